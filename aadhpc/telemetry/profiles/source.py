"""The folder that Slurm's acct_gather_profile/hdf5 plugin writes to."""

import contextlib
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Self

from aadhpc.core.errors import UnavailableError, listing
from aadhpc.core.job import Job, Step
from aadhpc.core.metrics import Metric, SeriesSpec
from aadhpc.tables.reader import read_errors
from aadhpc.telemetry.nodes import names_of, short_name
from aadhpc.telemetry.presets import PROFILE_METRICS
from aadhpc.telemetry.profiles.messages import ListFiles, UnusableProfileError
from aadhpc.telemetry.profiles.reader import shared_reader
from aadhpc.telemetry.profiles.rows import TASK_COLUMNS, describe_column, mend
from aadhpc.telemetry.profiles.run import PATIENCE_SECONDS, RunProfiles
from aadhpc.telemetry.profiles.run_notes import CopiedProfile, RunNotes
from aadhpc.telemetry.profiles.tally import (
    SKEW_SECONDS,
    Tallies,
    Tally,
    disagreement,
    hide_little,
    is_owed_a_profile,
    is_too_short_to_sample,
)
from aadhpc.telemetry.source import BlindSpot, Source, Stream, tags_match

_FILE_NAME = re.compile(r"(\d+)_(batch|-?[0-9]{1,10})_(.+)\.h5")
_STEP_NUMBERS = {"extern": "4294967292", "interactive": "4294967290"}
_STEP_NAMES = {number: name for name, number in _STEP_NUMBERS.items()}

# Of one job on one node, where accounting lists none and the names of files must do.
MAX_UNLISTED_STEPS = 1000
# An extern step that used less than this held only Slurm's placeholder, and no adopted ssh session.
_IDLE_CORES = 0.01

_StepsAndSpots = list[tuple[Step, BlindSpot]]
_StepsByJobAndNode = dict[str, dict[str, list[str]]]


class ProfileSource(Source):
    """Files are `<folder>/<user>/<raw job id>_<step>_<node>.h5`, or lie in the folder itself."""

    written_at_step_end = True

    def __init__(self, folder: Path) -> None:
        self.location = str(folder)
        self.folder = folder
        self._has_had_files = not self._is_empty()
        self._real_folder = folder.resolve()  # the site may have made it a link, which no user's folder may be
        self._listings: dict[Path, tuple[int, _StepsByJobAndNode]] = {}
        self._run: tuple[Job, RunProfiles] | None = None
        # What is left of the time of each run that has used some up, so that looking again does not renew it.
        self._patience: dict[str, float] = {}
        shared_reader()

    @property
    def by_run(self) -> Self:
        return self

    def metric_names(self) -> Sequence[str]:
        return TASK_COLUMNS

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
                for rows in self.profiles_of(job).tasks_between(path, start, end):
                    tags, is_head = {"step": step.name, "task": rows.table}, rows.first == 0
                    for metric in metrics:
                        if metric.name in rows.columns and tags_match(tags, metric.filters()):
                            points = mend(
                                metric.name, rows.times, rows.column(metric.name), is_head=is_head, cpus=job.cpus
                            )
                            yield Stream(metric.name, tags, *points)

    def nodes(self, job: Job) -> Sequence[str]:
        """A node on which the job ran nothing has no file, and that is no fault of the job's."""
        if not (worked := {node for step in job.steps if is_owed_a_profile(step) for node in step.nodes}):
            return job.nodes
        return [node for node in job.nodes if node in worked or self._adopted_work(job, node)]

    def blind_spots(self, job: Job, node: str) -> Sequence[BlindSpot]:
        missed, too_short = self._unusable(job, node)
        if not hide_little(job, [step for step, _ in too_short]):
            missed += too_short
        return [spot for _, spot in missed]

    def disagreement(self, job: Job) -> str | None:
        return disagreement(job, self.tallies(job))

    def tallies(self, job: Job) -> Tallies:
        tallies: dict[str, dict[str, Tally]] = defaultdict(dict)
        for node in job.nodes:
            for step, path in self.files(job, node):
                with contextlib.suppress(UnusableProfileError):
                    tallies[step.name][node] = self._tally(job, step, path)
        return tallies

    def has_arrived(self, job: Job, spec: SeriesSpec) -> bool:
        """A file is whole once it opens, because Slurm writes it out only when the step ends."""
        whole = all(self.files(job, node) and not self._unusable(job, node)[0] for node in self.nodes(job))
        return whole or self.profiles_of(job).patience <= 0

    def profiles_of(self, job: Job) -> RunProfiles:
        """Only the latest run's are kept."""
        if self._run is None or (self._run[0].key, self._run[0].end) != (job.key, job.end):
            if self._run and self._run[1].patience < PATIENCE_SECONDS / 2:
                self._patience[self._run[0].key] = self._run[1].patience
            self._run = job, RunProfiles(job.span or (0, 0), self._patience.pop(job.key, PATIENCE_SECONDS))
        return self._run[1]

    def files(self, job: Job, node: str) -> list[tuple[Step, Path]]:
        """Accounting's steps name the files, which spares listing folders that are never cleaned."""
        folders = self._folders(job)
        if "/" in job.raw_id + node or "\0" in job.raw_id:
            return []
        if not job.steps or len(folders) > 1:
            return [
                (Step(step, (node,), None, None), _file_of(folder, job, step, own))
                for folder in folders
                for step, own in self._listed_steps(folder, job, node)
            ]
        files = []
        for step in (step for step in job.steps if node in step.nodes):
            # Records from elsewhere may give a node its domain.
            paths = [_file_of(folders[0], job, step.name, own) for own in dict.fromkeys([node, short_name(node)])]
            files.append((step, paths[-1] if paths[1:] and not os.path.lexists(paths[0]) else paths[0]))
        return files

    def instead_of(self, job: Job) -> str:
        folder = self._folders(job)[0]
        sought = _file_of(folder, job, "<step>", job.nodes[0])
        if spots := super().instead_of(job):
            return f"{spots}, and was looked for as {sought}"
        files = self._listing(folder)
        nodes, ids = sorted(files.get(job.raw_id, ())), sorted(files, key=int, reverse=True)
        has = f"the job's profiles are of {listing(nodes)}" if nodes else f"the folder has jobs {listing(ids)}"
        return f"{sought} was looked for, and {has if ids else 'the folder has no profiles'}"

    def copy_run(self, job: Job, is_wanted: Callable[[str], bool], keep: Callable[[str, Stream], bool]) -> RunNotes:
        nodes, tallies, copied = tuple(self.nodes(job)), self.tallies(job), []
        spots = {node: tuple(found) for node in nodes if (found := self.blind_spots(job, node))}
        for node in job.nodes:
            for step, path in self.files(job, node):
                with contextlib.suppress(UnusableProfileError):  # noted as a blind spot
                    profile = self.profiles_of(job).profile(path)
                    middle = (profile.tally.first + profile.tally.last) / 2
                    if not (job.start or 0) - SKEW_SECONDS <= middle <= (job.end or 0) + SKEW_SECONDS:
                        continue
                    kept = [keep(node, one) for one in self._columns(job, step, path) if is_wanted(one.metric)]
                    if all(kept):
                        name = str(path.relative_to(self._real_folder))
                        copied.append(CopiedProfile(name, profile.stamp.bytes, profile.stamp.modified_ns))
        return RunNotes(nodes, spots, tuple(copied), tallies)

    def _columns(self, job: Job, step: Step, path: Path) -> Iterator[Stream]:
        """As they were written. Those of the node's own tables are named as `Energy.Power`."""
        for of_tasks in (True, False):
            for rows in self.profiles_of(job).all_rows(path, of_tasks=of_tasks):
                tags = {"step": step.name} | ({"task": rows.table} if of_tasks else {})
                for column in rows.columns:
                    yield Stream(
                        column if of_tasks else f"{rows.table}.{column}", tags, rows.times, rows.column(column)
                    )

    def _unusable(self, job: Job, node: str) -> tuple[_StepsAndSpots, _StepsAndSpots]:
        """The steps that should have a good profile and do not, and those that were over before their first sample."""
        if job.span is None:
            return [], []
        found, period = [], 0.0
        for step, path in self.files(job, node):
            start, end = step.start or job.span[0], step.end or job.span[1]
            try:
                period = max(period, self._tally(job, step, path).period)
            except UnusableProfileError as problem:
                if is_owed_a_profile(step) and end > start:
                    found.append((step, BlindSpot(start, end, f"the profile of step {step.name} on {node} {problem}")))
        short = {step for step, _ in found if period and is_too_short_to_sample(step, period)}
        # Of a step with no start, only its CPU time tells how much is missed.
        if (untimed := {step for step, _ in found if step.start is None}) and hide_little(job, [*short, *untimed]):
            short |= untimed
        return [pair for pair in found if pair[0] not in short], [pair for pair in found if pair[0] in short]

    def _tally(self, job: Job, step: Step, path: Path) -> Tally:
        tally = self.profiles_of(job).profile(path).tally
        start, end = step.start or job.start or 0, step.end or job.end or 0
        # A requeue overwrites the file. Without steps to go by, one from another run is just ignored.
        if job.steps and (tally.first > end + SKEW_SECONDS or tally.last < start - SKEW_SECONDS):
            raise UnusableProfileError("is from another run")
        return tally

    def _adopted_work(self, job: Job, node: str) -> bool:
        start, end = job.span or (0, 0)
        for step, path in self.files(job, node):
            with contextlib.suppress(UnusableProfileError):
                if self._tally(job, step, path).cpu_seconds > _IDLE_CORES * (end - start):
                    return True
        return False

    def _folders(self, job: Job) -> list[Path]:
        """Only the owner's folder, where that is known: anyone can put a file of any name in their own."""
        top = self._real_folder
        named = job.user.strip(".") and not job.user.isdigit() and "/" not in job.user
        if named and os.path.isdir(top / job.user):  # noqa: PTH112 - Path's raises for a link to a closed place
            self._has_had_files = True
            return [top / job.user]
        if self._is_empty() and self._has_had_files:
            raise UnavailableError(f"{self.folder} has become empty; check that it is mounted")
        if named:
            return [top]
        with read_errors(top), os.scandir(top) as entries:
            return [top, *sorted(Path(entry) for entry in entries if entry.is_dir(follow_symlinks=False))]

    def _is_empty(self) -> bool:
        try:
            with os.scandir(self.folder) as entries:
                return not any(entries)
        except PermissionError:
            return False  # it may be entered although it cannot be listed
        except OSError as error:
            raise UnavailableError(f"cannot read {self.folder}: {error.strerror}; check that it is mounted") from error

    def _listed_steps(self, folder: Path, job: Job, node: str) -> list[tuple[str, str]]:
        """Each with the file's name for the node. None at all where the owner has filled the folder."""
        of_job = self._listing(folder).get(job.raw_id, {})
        steps = [(step, own) for own in names_of(node, of_job) for step in of_job[own]]
        return steps if len(steps) <= MAX_UNLISTED_STEPS else []

    def _listing(self, folder: Path) -> _StepsByJobAndNode:
        """Empty where the owner has made the folder unreadable."""
        changed = folder.lstat().st_ctime_ns
        if folder not in self._listings or self._listings[folder][0] != changed:
            steps: _StepsByJobAndNode = {}
            with contextlib.suppress(UnusableProfileError):
                reply, _ = shared_reader().ask(folder, ListFiles(), PATIENCE_SECONDS)
                for found in filter(None, map(_FILE_NAME.fullmatch, sorted(reply.files))):
                    steps.setdefault(found[1], {}).setdefault(found[3], []).append(_STEP_NAMES.get(found[2], found[2]))
            self._listings[folder] = changed, steps
        return self._listings[folder][1]


def _file_of(folder: Path, job: Job, step: str, node: str) -> Path:
    return folder / f"{job.raw_id}_{_STEP_NUMBERS.get(step, step)}_{node}.h5"
