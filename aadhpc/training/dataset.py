"""A dataset folder: labelled jobs and their assembled series, read without loading them."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

import numpy as np
from msgspec import Struct

from aadhpc.core.errors import InputError
from aadhpc.core.files import atomic_folder
from aadhpc.core.job import Job
from aadhpc.core.manifest import read_manifest, write_manifest
from aadhpc.core.metrics import SeriesSpec
from aadhpc.core.series import Floats, Series
from aadhpc.scoring.coverage import MIN_SAMPLES, Coverage
from aadhpc.telemetry.assembly import PIECE_STEPS, assemble
from aadhpc.telemetry.source import Source
from aadhpc.training.labels import Label

VERSION = 1
MANIFEST = "dataset.json"
VALUES = "values.f32"

_VALUE = np.dtype("<f4")
_FIX = "build it again with aad-dataset"


class NodeSeries(Struct, frozen=True):
    """Where one node's series lies in the values file, in rows."""

    node: str
    offset: int
    steps: int
    samples: tuple[int, ...]
    periods: tuple[float | None, ...]

    @property
    def is_usable(self) -> bool:
        return min(self.samples) >= MIN_SAMPLES


class Example(Struct, frozen=True):
    """A labelled run. One without usable telemetry is kept too, so that quality figures count it."""

    job_id: str
    raw_id: str
    cluster: str
    user: str
    account: str
    start: float | None
    end: float | None
    gpus: int
    label: str
    group: str
    series: tuple[NodeSeries, ...]

    @property
    def job(self) -> Job:
        nodes = tuple(series.node for series in self.series)
        return Job(self.job_id, self.raw_id, nodes, self.start, self.end, cluster=self.cluster, gpus=self.gpus)


class Manifest(Struct, frozen=True):
    version: int
    series: SeriesSpec
    jobs: list[Example]


class Dataset:
    def __init__(self, folder: Path) -> None:
        manifest = read_manifest(folder / MANIFEST, Manifest, newest=VERSION, what="dataset", fix=_FIX)
        self.folder, self.spec, self.examples = folder, manifest.series, manifest.jobs
        self._channels = len(self.spec.channel_names)
        self._row_bytes = self._channels * _VALUE.itemsize
        rows = sum(series.steps for example in self.examples for series in example.series)
        if not (folder / VALUES).is_file() or (folder / VALUES).stat().st_size != rows * self._row_bytes:
            raise InputError(f"{folder / VALUES} is missing or is not the size that {MANIFEST} says; {_FIX}")

    def read(self, offsets: Iterable[int], steps: int) -> Floats:
        """Windows × steps × channels. Not a memory map, whose pages would count against the process."""
        with (self.folder / VALUES).open("rb", buffering=0) as file:
            parts = [os.pread(file.fileno(), steps * self._row_bytes, row * self._row_bytes) for row in offsets]
        return np.frombuffer(b"".join(parts), _VALUE).reshape(-1, steps, self._channels)

    def pieces(self, example: Example, series: NodeSeries) -> Iterator[Series]:
        """As `assemble` gave them, with all the samples counted in the first."""
        for first in range(0, series.steps, PIECE_STEPS):
            yield Series(
                node=series.node,
                start=(example.start or 0) + first * self.spec.step,
                step=self.spec.step,
                values=self.read([series.offset + first], min(PIECE_STEPS, series.steps - first))[0],
                samples=np.array(series.samples) * (first == 0),
                periods=np.array(series.periods, float),
            )


def write_dataset(folder: Path, source: Source, spec: SeriesSpec, runs: Iterable[tuple[Job, Label]]) -> Dataset:
    with atomic_folder(folder, MANIFEST) as draft:
        examples = []
        with (draft / VALUES).open("wb") as values:
            for job, label in runs:
                nodes = source.nodes(job) if job.span else ()
                examples.append(
                    Example(
                        job_id=job.job_id,
                        raw_id=job.raw_id,
                        cluster=job.cluster,
                        user=job.user,
                        account=job.account,
                        start=job.start,
                        end=job.end,
                        gpus=job.gpus,
                        label=label.name,
                        group=label.group,
                        series=tuple(_write_series(values, source, job, node, spec) for node in nodes),
                    )
                )
        if not any(any(series.samples) for example in examples for series in example.series):
            raise InputError(
                f"{source.location} has no samples for any labelled job; check their nodes and times (--timezone)"
            )
        write_manifest(draft / MANIFEST, Manifest(VERSION, spec, examples))
    return Dataset(folder)


def _write_series(values: IO[bytes], source: Source, job: Job, node: str, spec: SeriesSpec) -> NodeSeries:
    offset = values.tell() // (len(spec.channel_names) * _VALUE.itemsize)
    coverage = Coverage(node, spec)
    for piece in coverage.watch(assemble(source, job, node, spec)):
        values.write(np.clip(piece.values, -1e30, 1e30).astype(_VALUE).tobytes())
    periods = tuple(None if np.isnan(period) else round(period, 3) for period in coverage.periods.tolist())
    return NodeSeries(node, offset, coverage.steps, tuple(coverage.samples.tolist()), periods)
