"""The folder that Slurm's acct_gather_profile/hdf5 plugin writes to."""

import contextlib
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from aadhpc.core.errors import UnavailableError
from aadhpc.core.job import Job, Step
from aadhpc.core.metrics import Metric, SeriesSpec
from aadhpc.telemetry.presets import PROFILE_METRICS
from aadhpc.telemetry.profile_file import (
    UnusableProfileError,
    read_tasks,
    recorded_span,
    unreadable,
)
from aadhpc.telemetry.profile_rows import COUNTER_COLUMNS, DELTA_COLUMNS, GAUGE_COLUMNS, describe_column, mend
from aadhpc.telemetry.source import BlindSpot, Source, Stream, tags_match

_FILE_NAME = re.compile(r"(\d+)_([^_]+)_(.+)\.h5")
_STEP_NUMBERS = {"extern": "4294967292", "interactive": "4294967290"}
_STEP_NAMES = {number: name for name, number in _STEP_NUMBERS.items()}

# Between the clocks of a node and of the controller.
SKEW_SECONDS = 2
# An extern step that used less than this held only Slurm's placeholder, and no adopted ssh session.
_IDLE_CORES = 0.01


class ProfileSource(Source):
    """Files are `<folder>/<user>/<raw job id>_<step>_<node>.h5`, or lie in the folder itself."""

    def __init__(self, folder: Path) -> None:
        self.location = str(folder)
        self.folder = folder
        self._has_had_files = not self._is_empty()
        self._listings: dict[Path, tuple[int, dict[tuple[str, str], list[str]]]] = {}

    def metric_names(self) -> Sequence[str]:
        return DELTA_COLUMNS + GAUGE_COLUMNS + COUNTER_COLUMNS

    def default_metrics(self) -> tuple[Metric, ...]:
        return PROFILE_METRICS

    def describe(self, name: str) -> Metric:
        return describe_column(name)

    def is_per_job(self, metric: Metric) -> bool:
        return True

    def read(self, job: Job, node: str, metrics: Sequence[Metric], start: float, end: float) -> Iterator[Stream]:
        for step, path in self.files(job, node):
            if (step.start or start) - SKEW_SECONDS >= end or (step.end or end) + SKEW_SECONDS < start:
                continue
            with contextlib.suppress(UnusableProfileError):  # reported as a blind spot
                for task, is_head, times, columns in read_tasks(path, node, start, end):
                    tags = {"step": step.name, "task": task}
                    for metric in metrics:
                        if metric.name in columns and tags_match(tags, metric.filters()):
                            points = mend(metric.name, times, columns[metric.name], is_head=is_head, cpus=job.cpus)
                            yield Stream(metric.name, tags, *points)

    def nodes(self, job: Job) -> Sequence[str]:
        """A node on which the job ran nothing has no file, and that is no fault of the job's."""
        worked = {node for step in job.steps if step.name != "extern" for node in step.nodes}
        if not worked:
            return job.nodes
        return [node for node in job.nodes if node in worked or self._adopted_work(job, node)]

    def blind_spots(self, job: Job, node: str) -> Sequence[BlindSpot]:
        if job.span is None:
            return []
        spots = []
        for step, path in self.files(job, node):
            start, end = step.start or job.span[0], step.end or job.span[1]
            if step.name == "extern" or end <= start:
                continue
            try:
                first, last = recorded_span(path, node)
                # A requeue overwrites the file. Without steps to go by, one from another run is just ignored.
                if job.steps and (first > end + SKEW_SECONDS or last < start - SKEW_SECONDS):
                    raise UnusableProfileError("is from another run")
            except UnusableProfileError as problem:
                spots.append(BlindSpot(start, end, f"the profile of step {step.name} on {node} {problem}"))
        return spots

    def has_arrived(self, job: Job, spec: SeriesSpec) -> bool:
        """A file is whole once it opens, because Slurm writes it out only when the step ends."""
        return all(self.files(job, node) and not self.blind_spots(job, node) for node in self.nodes(job))

    def _adopted_work(self, job: Job, node: str) -> bool:
        start, end = job.span or (0, 0)
        streams = self.read(job, node, [self.describe("CPUTime")], start, end)
        return bool(sum(np.nansum(stream.values) for stream in streams) > _IDLE_CORES * (end - start))

    def files(self, job: Job, node: str) -> list[tuple[Step, Path]]:
        """Accounting's steps name the files, which spares listing folders that are never cleaned."""
        folders = self._folders(job)
        if job.steps and len(folders) == 1:
            steps = [(step, folders[0]) for step in job.steps if node in step.nodes]
        else:
            steps = [
                (Step(name, (node,), None, None), folder)
                for folder in folders
                for name in self._listing(folder).get((job.raw_id, node), [])
            ]
        return [
            (step, folder / f"{job.raw_id}_{_STEP_NUMBERS.get(step.name, step.name)}_{node}.h5")
            for step, folder in steps
        ]

    def _folders(self, job: Job) -> list[Path]:
        """Only the owner's folder, where that is known: anyone can put a file of any name in their own."""
        named = job.user and not job.user.isdigit() and "/" not in job.user
        if named and (self.folder / job.user).is_dir():
            self._has_had_files = True
            return [self.folder / job.user]
        if self._is_empty() and self._has_had_files:
            raise UnavailableError(f"{self.folder} has become empty; check that it is mounted")
        return [self.folder] if named else [self.folder, *sorted(filter(Path.is_dir, self.folder.iterdir()))]

    def _is_empty(self) -> bool:
        try:
            with os.scandir(self.folder) as entries:
                return not any(entries)
        except PermissionError:
            return False  # it may be entered although it cannot be listed
        except OSError as error:
            raise UnavailableError(f"cannot read {self.folder}: {error.strerror}; check that it is mounted") from error

    def _listing(self, folder: Path) -> dict[tuple[str, str], list[str]]:
        """The steps in a folder, by raw job id and node."""
        changed = folder.stat().st_mtime_ns
        if folder not in self._listings or self._listings[folder][0] != changed:
            steps = defaultdict(list)
            try:
                names = sorted(path.name for path in folder.iterdir())
            except PermissionError as error:
                raise unreadable(folder) from error
            for found in filter(None, map(_FILE_NAME.fullmatch, names)):
                steps[found[1], found[3]].append(_STEP_NAMES.get(found[2], found[2]))
            self._listings[folder] = changed, steps
        return self._listings[folder][1]
