"""An archive that aad-backup wrote, as a source."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import UTC
from functools import cache, cached_property
from pathlib import Path

import numpy as np

from aadhpc.core.archive import MANIFEST, Day, Part, day_folders, is_in_slice, readable_day
from aadhpc.core.config import SourceConfig
from aadhpc.core.errors import InputError
from aadhpc.core.job import Job
from aadhpc.core.metrics import Metric
from aadhpc.telemetry.files.parquet_store import MetricFile, ParquetStore
from aadhpc.telemetry.presets import PROFILE_METRICS, describe_exporter_metric
from aadhpc.telemetry.profiles.rows import describe_column
from aadhpc.telemetry.profiles.run_notes import RunNotes, read_run_notes
from aadhpc.telemetry.profiles.tally import disagreement
from aadhpc.telemetry.source import BlindSpot, Points, Stream
from aadhpc.telemetry.tallies import PROBE_METRICS, PROBE_NAMES, REACH

log = logging.getLogger(__name__)


class _ArchivedDay:
    """A year has a great many files, so a day's are listed only once it is read."""

    def __init__(self, folder: Path, day: Day) -> None:
        self._folder, self.start, self.end = folder, day.start, day.end
        self.has_profiles = any(part.profiles for part in day.parts)
        self.from_prometheus = day.source.startswith("prometheus")
        self.by_job = any(part.slice and file.metric is not None for part in day.parts for file in part.files)
        self.metrics = {file.metric for part in day.parts for file in part.files if file.metric is not None}

    def has(self, job: Job) -> bool:
        return self.start <= (job.end or 0) < self.end

    def files(self, metric: str, job: Job | None = None) -> list[MetricFile]:
        """Of a copy by job, only the slice that has the job."""
        return [file for part, file in self._files.get(metric, ()) if _may_hold(part, job)]

    def notes(self, job: Job) -> list[Path]:
        return [file.path for part, file in self._files.get(None, ()) if _may_hold(part, job) and _is_notes(file)]

    @cached_property
    def _files(self) -> dict[str | None, list[tuple[Part, MetricFile]]]:
        files, day = defaultdict(list), readable_day(self._folder)
        for part in day.parts if day else ():
            for file in part.files:
                found = MetricFile(self._folder / file.path, file.node, part.slice is not None, part.profiles)
                files[file.metric].append((part, found))
        return files


def _may_hold(part: Part, job: Job | None) -> bool:
    return not (job and part.slice) or is_in_slice(job.raw_id, *part.slice)


def _is_notes(file: MetricFile) -> bool:
    return file.path.suffix == ".json"


class ArchiveSource(ParquetStore):
    """Only files that a manifest lists are read. What was copied job by job lies in the day of the job's end."""

    tags_are_verbatim = True

    def __init__(self, folder: Path, config: SourceConfig) -> None:
        super().__init__(folder, config, UTC)
        self._days: list[_ArchivedDay] = []
        for day_folder in day_folders(folder):
            if day := readable_day(day_folder):
                self._days.append(_ArchivedDay(day_folder, day))
            else:
                log.warning("%s has no %s, so it is left out; aad-backup completes it", day_folder, MANIFEST)
        self._read_notes = cache(read_run_notes)
        self._has_profiles = any(day.has_profiles for day in self._days)
        self._from_prometheus = any(day.from_prometheus for day in self._days)
        self._metric_names = sorted({metric for day in self._days for metric in day.metrics})

    def metric_names(self) -> Sequence[str]:
        return self._metric_names

    def time_span(self) -> tuple[float, float] | None:
        return (min(day.start for day in self._days), max(day.end for day in self._days)) if self._days else None

    def default_metrics(self) -> tuple[Metric, ...]:
        if self._has_profiles:
            return PROFILE_METRICS
        if self.metric_names() and PROBE_NAMES.issuperset(self.metric_names()):
            return PROBE_METRICS
        return tuple(map(self.describe, self.metric_names())) or super().default_metrics()

    def describe(self, name: str) -> Metric:
        """As the source that was copied would."""
        if self._has_profiles:
            return describe_column(name)
        is_exported = name in PROBE_NAMES or self._from_prometheus
        return describe_exporter_metric(name) if is_exported else Metric(name)

    def read(self, job: Job, node: str, metrics: Sequence[Metric], start: float, end: float) -> Iterator[Stream]:
        """The probe's readings near midnight are in both days."""
        for stream in super().read(job, node, metrics, start, end):
            if stream.metric in PROBE_NAMES:
                times, firsts = np.unique(stream.times, return_index=True)
                stream = Stream(stream.metric, stream.tags, times, stream.values[firsts])
            yield stream

    def scan(self, metric: Metric, start: float, end: float, node: str | None = None) -> Iterator[Points]:
        """A day's margin is read only where the next day, or the one before, is missing."""
        if metric.name not in PROBE_NAMES:
            yield from super().scan(metric, start, end, node)
            return
        days = [day for day in self._days if metric.name in day.metrics]
        starts, ends = {day.start for day in days}, {day.end for day in days}
        for day in days:
            first = max(day.start - REACH * (day.start not in ends), start)
            stop = min(day.end + REACH * (day.end not in starts), end)
            if first < stop:
                yield from self._scan_files(day.files(metric.name), metric, first, stop, node)

    def is_per_job(self, metric: Metric) -> bool:
        return super().is_per_job(metric) or self._has_profiles

    def check_copyable(self) -> None:
        if any(day.by_job for day in self._days):
            raise InputError(f"{self.location} was copied job by job; to copy it again, copy its folder")

    def files(self, metric: Metric, start: float, end: float, job: Job | None) -> Sequence[MetricFile]:
        """A PromQL template's results and the stored metric of the same name are different things."""
        files: list[MetricFile] = []
        for day in self._days:
            in_range, has_job = day.start < end and day.end > start, job and day.has(job)
            for file in day.files(metric.name, job) if in_range or has_job else ():
                is_that_metric = file.raw_profiles or file.by_job == bool(metric.query)
                if is_that_metric and (has_job if job and file.by_job else in_range):
                    files.append(file)
        return files

    def nodes(self, job: Job) -> Sequence[str]:
        notes = self._notes(job)
        return notes.nodes if notes else job.nodes

    def blind_spots(self, job: Job, node: str) -> Sequence[BlindSpot]:
        notes = self._notes(job)
        return notes.blind_spots.get(node, ()) if notes else ()

    def disagreement(self, job: Job) -> str | None:
        notes = self._notes(job)
        return disagreement(job, notes.tallies) if notes and notes.tallies is not None else None

    def _notes(self, job: Job) -> RunNotes | None:
        paths = (path for day in self._days if day.has(job) for path in day.notes(job))
        return next(filter(None, (self._read_notes(path).get(RunNotes.key(job)) for path in paths)), None)
