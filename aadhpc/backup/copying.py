"""Copying one part of a day into a scratch folder."""

import contextlib
import hashlib
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from urllib.parse import quote

import msgspec
import numpy as np

from aadhpc.backup.points_writer import PointsWriter
from aadhpc.core.archive import JOB_START_TAG, JOB_TAG, JOBS_FILE, ArchivedFile, Part
from aadhpc.core.files import sha256_of
from aadhpc.core.job import Job
from aadhpc.core.series import Floats
from aadhpc.slurm.job_archive import write_jobs
from aadhpc.telemetry.profile_file import UnusableProfileError, read_everything, recorded_span
from aadhpc.telemetry.profiles import SKEW_SECONDS, ProfileSource
from aadhpc.telemetry.run_notes import CopiedProfile, RunNotes
from aadhpc.telemetry.source import Points, Source, Store

_LONGEST_FILE_NAME = 200
_SECONDS_A_READ = 86_400


def copy_jobs(jobs: Sequence[Job], scratch: Path) -> list[ArchivedFile]:
    write_jobs(scratch / JOBS_FILE, jobs)
    return [_describe(scratch, scratch / JOBS_FILE, len(jobs))]


def copy_by_time(store: Store, part: Part, span: tuple[float, float], scratch: Path) -> list[ArchivedFile]:
    (metric,) = part.metrics
    with _Writers(scratch, part.node and file_name(part.node)) as writers:
        for points in store.scan(metric, *span, part.node):
            writers.add(metric.name, points)
    return writers.files(part.node)


def copy_by_job(source: Source, part: Part, jobs: Sequence[Job], scratch: Path) -> list[ArchivedFile]:
    assert part.slice
    index, slices = part.slice
    notes = {}
    with _Writers(scratch, f"jobs-{index + 1}") as writers:
        for job in jobs:
            if job.span and zlib.crc32(job.raw_id.encode()) % slices == index:
                if isinstance(source, ProfileSource):
                    notes[RunNotes.key(job)] = _copy_profiles(source, part, job, writers)
                else:
                    _copy_queries(source, part, job, writers)
    if not notes:
        return writers.files()
    path = scratch / "runs" / f"{hashlib.sha256(part.name.encode()).hexdigest()[:8]}.json"
    path.parent.mkdir()
    path.write_bytes(msgspec.json.encode(notes))
    return [*writers.files(), _describe(scratch, path, len(notes))]


def file_name(name: str) -> str:
    """Metric names hold slashes, colons and worse."""
    quoted = quote(name, safe="")
    quoted = "%2E" + quoted[1:] if quoted.startswith(".") else quoted
    if len(quoted) > _LONGEST_FILE_NAME:
        return f"{quoted[: _LONGEST_FILE_NAME - 17]}~{hashlib.sha256(name.encode()).hexdigest()[:16]}"
    return quoted


class _Writers(contextlib.AbstractContextManager["_Writers"]):
    """A file for each metric: `metrics/<metric>.parquet`, or `metrics/<metric>/<piece>.parquet`."""

    def __init__(self, scratch: Path, piece: str | None) -> None:
        self._scratch, self._piece = scratch, piece
        self._writers: dict[str, PointsWriter] = {}

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        for writer in self._writers.values() if failure is None else ():
            writer.close()

    def add(self, metric: str, points: Points) -> None:
        if metric not in self._writers:
            stem = file_name(metric) + (f"/{self._piece}" if self._piece else "")
            path = self._scratch / "metrics" / f"{stem}.parquet"
            path.parent.mkdir(parents=True, exist_ok=True)
            self._writers[metric] = PointsWriter(path, metric)
        self._writers[metric].add(points)

    def files(self, node: str | None = None) -> list[ArchivedFile]:
        written = [writer for writer in self._writers.values() if writer.rows]
        return [_describe(self._scratch, writer.path, writer.rows, writer.metric, node) for writer in written]


def _copy_profiles(source: ProfileSource, part: Part, job: Job, writers: _Writers) -> RunNotes:
    names, copied = {metric.name for metric in part.metrics}, []
    for node in job.nodes:
        for step, path in source.files(job, node):
            with contextlib.suppress(UnusableProfileError):  # noted as a blind spot
                middle = sum(recorded_span(path, node)) / 2
                if not (job.start or 0) - SKEW_SECONDS <= middle <= (job.end or 0) + SKEW_SECONDS:
                    continue
                status = path.lstat()
                for tags, times, columns in read_everything(path, node):
                    for name, values in columns.items():
                        if name in names if names else name not in part.leaves_out:
                            writers.add(name, _of_job(job, node, tags | {"step": step.name}, times, values))
                copied.append(CopiedProfile(str(path.relative_to(source.folder)), status.st_size, status.st_mtime_ns))
    nodes = tuple(source.nodes(job))
    spots = {node: tuple(found) for node in nodes if (found := source.blind_spots(job, node))}
    return RunNotes(nodes, spots, tuple(copied))


def _copy_queries(source: Source, part: Part, job: Job, writers: _Writers) -> None:
    for node in job.nodes:
        for start, end in _days_of(job):
            for stream in source.read(job, node, part.metrics, start, end):
                writers.add(stream.metric, _of_job(job, node, dict(stream.tags), stream.times, stream.values))


def _days_of(job: Job) -> Iterator[tuple[float, float]]:
    start, end = job.span or (0, 0)
    while start < end:
        yield start, min(start + _SECONDS_A_READ, end)
        start += _SECONDS_A_READ


def _of_job(job: Job, node: str, tags: dict[str, str], times: Floats, values: Floats) -> Points:
    tags = tags | {JOB_TAG: job.raw_id, JOB_START_TAG: f"{job.start or 0:.0f}"}
    return Points(node, tags, np.rint(times * 1e6).astype(np.int64), values.astype(float))


def _describe(scratch: Path, path: Path, rows: int, metric: str | None = None, node: str | None = None) -> ArchivedFile:
    return ArchivedFile(str(path.relative_to(scratch)), rows, path.stat().st_size, sha256_of(path), metric, node)
