"""Copying one part of a day into a scratch folder."""

import contextlib
import hashlib
import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from urllib.parse import quote

import msgspec
import numpy as np

from aadhpc.backup.points_writer import PointsWriter
from aadhpc.core.archive import JOB_START_TAG, JOB_TAG, JOBS_FILE, ArchivedFile, Part, is_in_slice
from aadhpc.core.files import sha256_of
from aadhpc.core.job import MAX_RUN_DAYS, Job
from aadhpc.core.times import DAY
from aadhpc.jobs.archive import write_jobs
from aadhpc.telemetry.profiles.rows import TASK_COLUMNS
from aadhpc.telemetry.profiles.run_notes import RunNotes
from aadhpc.telemetry.source import Points, RunFiles, Source, Store, Stream
from aadhpc.telemetry.tallies import PROBE_NAMES, REACH

# A profile's owner can make up names for columns, and each would be a file.
MAX_PROFILE_METRICS = 200

_LONGEST_FILE_NAME = 200
_SECONDS_A_READ = DAY

log = logging.getLogger(__name__)


def copy_jobs(jobs: Sequence[Job], scratch: Path) -> list[ArchivedFile]:
    write_jobs(scratch / JOBS_FILE, jobs)
    return [_describe(scratch, scratch / JOBS_FILE, len(jobs))]


def copy_by_time(store: Store, part: Part, span: tuple[float, float], scratch: Path) -> list[ArchivedFile]:
    """A day of the probe's counts has a margin, so that it alone gives the verdict of a job near midnight."""
    (metric,), (start, end) = part.metrics, span
    margin = REACH * (metric.name in PROBE_NAMES)
    with _Writers(scratch, part.node and file_name(part.node)) as writers:
        for points in store.scan(metric, start - margin, end + margin, part.node):
            writers.add(metric.name, points)
    return writers.files(part.node)


def copy_by_job(source: Source, part: Part, jobs: Sequence[Job], scratch: Path) -> list[ArchivedFile]:
    assert part.slice
    index, slices = part.slice
    notes = {}
    with _Writers(scratch, f"jobs-{index + 1}") as writers:
        for job in jobs:
            if job.span and is_in_slice(job.raw_id, index, slices):
                if files := source.by_run:
                    notes[RunNotes.key(job)] = _copy_files(files, part, job, writers)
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

    def has_room_for(self, metric: str) -> bool:
        return metric in self._writers or len(self._writers) < MAX_PROFILE_METRICS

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


def _copy_files(files: RunFiles, part: Part, job: Job, writers: _Writers) -> RunNotes:
    names = {metric.name for metric in part.metrics}

    def keep(node: str, stream: Stream) -> bool:
        if has_room := stream.metric in TASK_COLUMNS or writers.has_room_for(stream.metric):
            writers.add(stream.metric, _of_job(job, node, stream))
        return has_room

    return files.copy_run(job, lambda name: name in names if names else name not in part.leaves_out, keep)


def _copy_queries(source: Source, part: Part, job: Job, writers: _Writers) -> None:
    if job.is_too_long:
        log.warning(
            "job %s claims to have run for over %d days, so only its record is copied", job.job_id, MAX_RUN_DAYS
        )
        return
    for node in job.nodes:
        for start, end in _days_of(job):
            for stream in source.read(job, node, part.metrics, start, end):
                writers.add(stream.metric, _of_job(job, node, stream))


def _days_of(job: Job) -> Iterator[tuple[float, float]]:
    start, end = job.span or (0, 0)
    while start < end:
        yield start, min(start + _SECONDS_A_READ, end)
        start += _SECONDS_A_READ


def _of_job(job: Job, node: str, stream: Stream) -> Points:
    tags = {**stream.tags, JOB_TAG: job.raw_id, JOB_START_TAG: f"{job.start or 0:.0f}"}
    return Points(node, tags, np.rint(stream.times * 1e6).astype(np.int64), stream.values.astype(float))


def _describe(scratch: Path, path: Path, rows: int, metric: str | None = None, node: str | None = None) -> ArchivedFile:
    return ArchivedFile(str(path.relative_to(scratch)), rows, path.stat().st_size, sha256_of(path), metric, node)
