"""Making jobs and their samples, and sources that hold what they are given."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from aadhpc.core.job import Job
from aadhpc.core.metrics import Metric
from aadhpc.telemetry.source import Source, Stream, tags_match

T0 = 1_797_768_000  # 2026-12-20T12:00:00Z

# Each stream with its node: the form in which telemetry is put into a store.
Recording = Sequence[tuple[str, Stream]]


def make_job(
    seconds: float = 60, nodes: Iterable[str] = ("n1",), start: float = T0, job_id: str = "1", **fields: Any
) -> Job:
    fields = {"raw_id": job_id, "state": "COMPLETED", "cluster": "lab"} | fields
    return Job(job_id=job_id, nodes=tuple(nodes), start=start, end=start + seconds, **fields)


def stream(metric: str, seconds: ArrayLike, values: ArrayLike, **tags: str) -> Stream:
    """Samples at these seconds after T0."""
    times = T0 + np.asarray(seconds, float)
    return Stream(metric, tags, times, np.broadcast_to(np.asarray(values, float), times.shape))


def recording_of(source: Source, job: Job, metrics: Sequence[Metric]) -> list[tuple[str, Stream]]:
    assert job.start is not None
    assert job.end is not None
    return [(node, one) for node in job.nodes for one in source.read(job, node, metrics, job.start, job.end)]


def write_long_csv(path: Path, recording: Recording) -> Path:
    tags = sorted({tag for _, one in recording for tag in one.tags})
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["timestamp", "node", "name", "value", *tags])
        for node, one in recording:
            for time, value in zip(one.times.tolist(), one.values.tolist(), strict=True):
                writer.writerow([time, node, one.metric, value, *(one.tags.get(tag, "") for tag in tags)])
    return path


class MemorySource(Source):
    location = "memory"

    def __init__(self, recording: Iterable[tuple[str, Stream]]) -> None:
        self.recording = list(recording)

    def metric_names(self) -> list[str]:
        return sorted({one.metric for _, one in self.recording})

    def read(self, job: Job, node: str, metrics: Sequence[Metric], start: float, end: float) -> Iterator[Stream]:
        for metric in metrics:
            for its_node, one in self.recording:
                inside = slice(*one.times.searchsorted([start, end]))
                wanted = (its_node, one.metric) == (node, metric.name) and tags_match(one.tags, metric.filters(job))
                if wanted and inside.stop > inside.start:
                    yield Stream(one.metric, one.tags, one.times[inside], one.values[inside])
