"""An archive that aad-backup wrote, as a source."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import UTC
from functools import cache
from pathlib import Path

import numpy as np

from aadhpc.core.archive import MANIFEST, Day, day_folders, readable_day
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
    def __init__(self, folder: Path, day: Day) -> None:
        self.start, self.end = day.start, day.end
        self.has_profiles = any(part.profiles for part in day.parts)
        self.from_prometheus = day.source.startswith("prometheus")
        self.files: dict[str, list[MetricFile]] = defaultdict(list)
        self.notes: list[Path] = []
        for part in day.parts:
            for file in part.files:
                if file.metric is not None:
                    by_job = part.slice is not None
                    self.files[file.metric].append(MetricFile(folder / file.path, file.node, by_job, part.profiles))
                elif file.path.endswith(".json"):
                    self.notes.append(folder / file.path)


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

    def metric_names(self) -> Sequence[str]:
        return sorted({metric for day in self._days for metric in day.files})

    def default_metrics(self) -> tuple[Metric, ...]:
        if any(day.has_profiles for day in self._days):
            return PROFILE_METRICS
        if self.metric_names() and PROBE_NAMES.issuperset(self.metric_names()):
            return PROBE_METRICS
        return tuple(map(self.describe, self.metric_names())) or super().default_metrics()

    def describe(self, name: str) -> Metric:
        """As the source that was copied would."""
        if any(day.has_profiles for day in self._days):
            return describe_column(name)
        is_exported = name in PROBE_NAMES or any(day.from_prometheus for day in self._days)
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
        days = [day for day in self._days if metric.name in day.files]
        starts, ends = {day.start for day in days}, {day.end for day in days}
        for day in days:
            first = max(day.start - REACH * (day.start not in ends), start)
            stop = min(day.end + REACH * (day.end not in starts), end)
            if first < stop:
                yield from self._scan_files(day.files[metric.name], metric, first, stop, node)

    def is_per_job(self, metric: Metric) -> bool:
        return super().is_per_job(metric) or any(day.has_profiles for day in self._days)

    def check_copyable(self) -> None:
        if any(file.by_job for day in self._days for files in day.files.values() for file in files):
            raise InputError(f"{self.location} was copied job by job; to copy it again, copy its folder")

    def files(self, metric: Metric, start: float, end: float, job: Job | None) -> Sequence[MetricFile]:
        """A PromQL template's results and the stored metric of the same name are different things."""
        return [
            file
            for day in self._days
            for file in day.files.get(metric.name, ())
            if (file.raw_profiles or file.by_job == bool(metric.query))
            and (day.start <= (job.end or 0) < day.end if job and file.by_job else day.start < end and day.end > start)
        ]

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
        paths = (path for day in self._days if day.start <= (job.end or 0) < day.end for path in day.notes)
        return next(filter(None, (self._read_notes(path).get(RunNotes.key(job)) for path in paths)), None)
