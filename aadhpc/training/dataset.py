"""A dataset folder: labelled jobs and their assembled series, read without loading them."""

import dataclasses
import os
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from aadhpc.core.errors import InputError, listing
from aadhpc.core.files import atomic_folder
from aadhpc.core.job import Job
from aadhpc.core.manifest import read_manifest, write_manifest
from aadhpc.core.metrics import SeriesSpec
from aadhpc.core.series import Floats, Series
from aadhpc.scoring.coverage import MIN_SAMPLES, Coverage
from aadhpc.telemetry.absence import why_no_samples
from aadhpc.telemetry.assembly import PIECE_STEPS, assemble
from aadhpc.telemetry.source import Source
from aadhpc.training.labels import Label

VERSION = 1
MANIFEST = "dataset.json"
VALUES = "values.f32"

_VALUE = np.dtype("<f4")
# A stretch is in planned seconds, which count from when the job's first program began.
_START_UP = 2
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
    stretch: tuple[float, float] | None = None
    cpus: int | None = None

    @property
    def job(self) -> Job:
        nodes = tuple(series.node for series in self.series)
        return Job(
            self.job_id, self.raw_id, nodes, self.start, self.end, cluster=self.cluster, cpus=self.cpus, gpus=self.gpus
        )


class Manifest(Struct, frozen=True):
    version: int
    series: SeriesSpec
    jobs: list[Example]


class Dataset:
    """Several folders are read as one, with their rows in order."""

    def __init__(self, *folders: Path) -> None:
        manifests = [
            read_manifest(folder / MANIFEST, Manifest, newest=VERSION, what="dataset", fix=_FIX) for folder in folders
        ]
        self.folders, self.name, self.spec = folders, listing(map(str, folders)), manifests[0].series
        self.examples: list[Example] = []
        self._channels = len(self.spec.channel_names)
        self._row_bytes = self._channels * _VALUE.itemsize
        self._first_rows = [0]
        for folder, manifest in zip(folders, manifests, strict=True):
            self._append(folder, manifest)

    def _append(self, folder: Path, manifest: Manifest) -> None:
        if manifest.series != self.spec:
            raise InputError(f"{folder} has other metrics or another step than {self.folders[0]}; build them alike")
        known = {example.job.key for example in self.examples}
        if twice := [example.job_id for example in manifest.jobs if example.job.key in known]:
            raise InputError(f"job {listing(twice)} of {folder} is in another of the datasets too; keep it in one")
        rows = sum(series.steps for example in manifest.jobs for series in example.series)
        if not (folder / VALUES).is_file() or (folder / VALUES).stat().st_size != rows * self._row_bytes:
            raise InputError(f"{folder / VALUES} is missing or is not the size that {MANIFEST} says; {_FIX}")
        first = self._first_rows[-1]
        for example in manifest.jobs:
            moved = tuple(replace(series, offset=first + series.offset) for series in example.series)
            self.examples.append(replace(example, series=moved))
        self._first_rows.append(first + rows)

    def read(self, offsets: Iterable[int], steps: int) -> Floats:
        """Windows × steps × channels. Not a memory map, whose pages would count against the process."""
        parts = []
        with ExitStack() as stack:
            files = [stack.enter_context((folder / VALUES).open("rb", buffering=0)) for folder in self.folders]
            for row in offsets:
                number = bisect_right(self._first_rows, row) - 1
                position = (row - self._first_rows[number]) * self._row_bytes
                parts.append(os.pread(files[number].fileno(), steps * self._row_bytes, position))
        return np.frombuffer(b"".join(parts), _VALUE).reshape(-1, steps, self._channels)

    def labelled_pieces(self, example: Example, series: NodeSeries) -> Iterator[Series]:
        """What can be learnt from: where a program was hidden in another's job, only its own stretch."""
        for piece in self.pieces(example, series):
            if example.stretch:
                seconds = piece.times - (example.start or 0)
                inside = (seconds >= example.stretch[0] + _START_UP) & (seconds + piece.step <= example.stretch[1])
                piece = dataclasses.replace(piece, values=np.where(inside[:, None], piece.values, np.nan))
            yield piece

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
        examples, runs = [], list(runs)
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
                        cpus=round(job.cpus_a_node * len(nodes)) or None,
                        gpus=job.gpus,
                        label=label.name,
                        group=label.group,
                        stretch=label.stretch,
                        series=tuple(_write_series(values, source, job, node, spec) for node in nodes),
                    )
                )
        if not any(any(series.samples) for example in examples for series in example.series):
            why = why_no_samples(source, spec.metrics, (job for job, _ in runs))
            raise InputError(f"there are no samples for any labelled job: {why}")
        write_manifest(draft / MANIFEST, Manifest(VERSION, spec, examples))
    return Dataset(folder)


def _write_series(values: IO[bytes], source: Source, job: Job, node: str, spec: SeriesSpec) -> NodeSeries:
    offset = values.tell() // (len(spec.channel_names) * _VALUE.itemsize)
    coverage = Coverage(node, spec.channel_names, spec.step)
    for piece in coverage.watch(assemble(source, job, node, spec)):
        values.write(np.clip(piece.values, -1e30, 1e30).astype(_VALUE).tobytes())
    periods = tuple(None if np.isnan(period) else round(period, 3) for period in coverage.periods.tolist())
    return NodeSeries(node, offset, coverage.steps, tuple(coverage.samples.tolist()), periods)
