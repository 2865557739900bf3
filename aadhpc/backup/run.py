"""Backing up one day: the job records, then each part of the plan, then the manifest."""

import logging
import stat
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import cache, partial
from pathlib import Path
from typing import Literal, NamedTuple, TypeVar

import msgspec

from aadhpc.backup.copying import copy_by_job, copy_by_time, copy_jobs
from aadhpc.backup.day_folder import DayFolder
from aadhpc.backup.days import check_neighbours, span_of
from aadhpc.backup.plan import JOBS_PART, not_yet_copied, plan_parts
from aadhpc.backup.selection import Selection
from aadhpc.core.archive import (
    JOBS_FILE,
    MANIFEST,
    MARKER,
    VERSION,
    ArchivedFile,
    Day,
    Part,
    is_archive,
    read_day,
    readable_day,
)
from aadhpc.core.errors import AadError, InputError, UnavailableError, listing
from aadhpc.core.job import Job
from aadhpc.core.manifest import read_manifest, write_manifest
from aadhpc.core.progress import Show, show_nothing
from aadhpc.core.times import Zone
from aadhpc.jobs.archive import read_archived_jobs
from aadhpc.slurm.accounting import JobSource
from aadhpc.telemetry.profiles.run_notes import RunNotes, read_run_notes
from aadhpc.telemetry.source import Source

# Seconds before each new attempt at something that the store or Slurm failed to answer.
RETRY_DELAYS = (1, 4)
# Collectors and accounting lag a little, so a day is not over at the stroke of midnight.
_SETTLING_SECONDS = 600
# With this many parts failed in a row, the store is down and the rest would fail as slowly.
_FAILURES_IN_A_ROW = 3

Result = TypeVar("Result")
State = Literal["complete", "provisional", "waiting for other shards", "incomplete"]

log = logging.getLogger(__name__)


class GapError(AadError):
    """The source answered, but has nothing for what it should have."""


class Outcome(NamedTuple):
    state: State
    parts: Sequence[Part]


class _Marker(msgspec.Struct):
    version: int


def prepare_archive(archive: Path) -> None:
    # Hidden files may be another process's draft of the marker.
    if archive.exists() and any(path.name[0] != "." and path.name != "lost+found" for path in archive.iterdir()):
        if not is_archive(archive):
            raise InputError(f"{archive} is not empty and is no archive; choose a new folder for --out")
        read_manifest(archive / MARKER, _Marker, newest=VERSION, what="archive", fix="remove that file")
    else:
        archive.mkdir(mode=0o700, parents=True, exist_ok=True)
        _close_to_others(archive)
        write_manifest(archive / MARKER, _Marker(VERSION))


def _close_to_others(archive: Path) -> None:
    """A folder that was made beforehand keeps what its group may do, which is how a site shares an archive."""
    if (mode := stat.S_IMODE(archive.stat().st_mode)) & stat.S_IRWXO:
        try:
            archive.chmod(mode & ~stat.S_IRWXO)
        except PermissionError:
            raise InputError(f"{archive} is open to all users; run `chmod o-rwx` on it, or give a new folder") from None


@dataclass
class Backup:
    """`shard` is (i, n): this process copies every nth part. `report` gets each part's name, number and total."""

    source: Source
    jobs: JobSource | None
    archive: Path
    zone: Zone
    selection: Selection
    shard: tuple[int, int] = (0, 1)
    accept_empty: bool = False
    report: Show = show_nothing
    _failures_in_a_row: int = field(default=0, init=False)

    def back_up(self, day: date, *, revisit: bool) -> Outcome:
        """Problems with single parts are logged, and leave the day incomplete.

        What the source has gained since a day was completed is looked for only with `revisit`.
        """
        check_neighbours(self.archive, day, self.zone)
        start, end = span_of(day, self.zone)
        provisional = time.time() < end + _SETTLING_SECONDS
        until = min(end, int(time.time()))
        blank = Day(VERSION, day.isoformat(), start, end, until, self.source.location, (), self.selection.everything)
        folder = DayFolder(self.archive / day.isoformat(), blank, provisional=provisional)
        manifest = read_day(folder.folder / MANIFEST)
        finished = manifest.parts if manifest else ()
        if manifest and not revisit and self._is_covered_by(manifest) and all(map(folder.is_intact, finished)):
            return Outcome("complete", finished)
        if manifest and revisit:
            folder.outdated = _outdated_parts(folder.folder, manifest, self.source, self.jobs)

        records = [JOBS_PART] if self.jobs or JOBS_PART.name in folder.finished_parts() else []
        whole = all(self._copy(folder, part, self._copy_jobs, wait=True) for part in records)

        @cache
        def jobs() -> list[Job]:
            if not folder.done(JOBS_PART):
                raise AadError(f"{self.source.location} is copied job by job, which takes the day's job records")
            return read_archived_jobs(folder.folder / JOBS_FILE)

        def make_plan() -> list[Part]:
            lost = [part for part in finished if not folder.done(part) and part.name != JOBS_PART.name]
            return lost + _retrying(lambda: plan_parts(self.source, self.selection, _span(blank), finished, jobs))

        parts = folder.plan(self.selection.digest, make_plan)
        whole &= self._copy_share(folder, parts, jobs)
        try:
            if whole and folder.finish(self.selection.digest, [*records, *parts], partial(self._check, finished, jobs)):
                written = readable_day(folder.folder) or blank
                return Outcome("provisional" if provisional else "complete", written.parts)
        except GapError as error:
            log.error("%s: %s", day, error)
            whole = False
        return Outcome("waiting for other shards" if whole else "incomplete", ())

    def _is_covered_by(self, manifest: Day) -> bool:
        has_records = any(part.name == JOBS_PART.name for part in manifest.parts)
        return (
            (has_records or not self.jobs)
            and (manifest.everything or not self.selection.everything)
            and not not_yet_copied(self.selection, manifest.parts)
        )

    def _copy_share(self, folder: DayFolder, parts: Sequence[Part], jobs: Callable[[], list[Job]]) -> bool:
        def write(part: Part, day: Day, scratch: Path) -> list[ArchivedFile]:
            if part.slice or not (store := self.source.by_time):
                return copy_by_job(self.source, part, jobs(), scratch)
            return copy_by_time(store, part, _span(day), scratch)

        index, shards = self.shard
        share, whole, busy = parts[index % shards :: shards], True, []
        for number, part in enumerate(share):
            self.report(f"{folder.blank.day} {part.name}", number, len(share))
            copied = self._copy(folder, part, write, wait=False)
            whole &= copied is not False
            busy += [part] * (copied is None)
        # Another run had these. It may have died, so they are seen through.
        return all([whole, *(self._copy(folder, part, write, wait=True) for part in busy)])

    def _copy(
        self, folder: DayFolder, part: Part, write: Callable[[Part, Day, Path], list[ArchivedFile]], *, wait: bool
    ) -> bool | None:
        """True if the part is done, False if it failed, None if another process is at it."""
        try:
            copied = _retrying(lambda: folder.copy(part, partial(write, part, folder.blank), wait=wait))
        except AadError as error:
            is_records = part.name == JOBS_PART.name
            self._failures_in_a_row += not is_records
            if self._failures_in_a_row >= _FAILURES_IN_A_ROW:
                raise
            advice = " (--no-jobs copies metrics alone)" if is_records and self.jobs else ""
            log.error("%s, %s: %s%s", folder.blank.day, part.name, error, advice)
            return False
        self._failures_in_a_row = 0
        return copied or None

    def _copy_jobs(self, part: Part, day: Day, scratch: Path) -> list[ArchivedFile]:
        if self.jobs is None:
            raise AadError(f"{JOBS_FILE} is lost; restore it, or run again with job records")
        return copy_jobs(_ended_on(day, self.jobs), scratch)

    def _check(self, earlier: Sequence[Part], jobs: Callable[[], list[Job]], parts: list[Part]) -> None:
        """A store that has lost a day answers just as one that was asked about a quiet one."""
        accepted = {part.name for part in earlier}
        due = [
            part
            for part in parts
            if part.name not in accepted
            and part.name != JOBS_PART.name
            and (part.slice is None or any(job.span for job in jobs()))
        ]
        filled = {file.metric for part in parts for file in part.files if file.metric}
        chosen = {metric.name for metric in self.selection.chosen if not metric.query}
        empty = sorted({metric.name for part in due for metric in part.metrics} & chosen - filled)
        if not self.accept_empty and due and (empty or not filled):
            raise GapError(
                f"{self.source.location} has no points of {listing(empty) or 'any metric'} on this day; "
                "if that is so, run again with --accept-empty"
            )


def _span(day: Day) -> tuple[float, float]:
    return day.start, day.until


def _retrying(attempt: Callable[[], Result]) -> Result:
    for delay in RETRY_DELAYS:
        try:
            return attempt()
        except UnavailableError:
            time.sleep(delay)
    return attempt()


def _ended_on(day: Day, jobs: JobSource) -> list[Job]:
    """A run is filed under the day on which it ended, so one that is still running is picked up later."""
    runs = jobs.runs_between(day.start, day.until)
    return [run for run in runs if run.finished and day.start <= (run.end or 0) < day.until]


def _outdated_parts(folder: Path, day: Day, source: Source, jobs: JobSource | None) -> list[Part]:
    """The parts that lack a job which accounting learnt of late, or a profile that could not be read then."""
    if not (folder / JOBS_FILE).exists():
        return []
    archived = read_archived_jobs(folder / JOBS_FILE)
    if jobs and len(_ended_on(day, jobs)) > len(archived):
        return [part for part in day.parts if part.slice or part.name == JOBS_PART.name]
    by_key = {RunNotes.key(job): job for job in archived}
    return [
        part
        for part in day.parts
        if any(
            len(source.blind_spots(by_key[key], node)) < len(spots)
            for file in part.files
            if part.profiles and file.metric is None and (folder / file.path).exists()
            for key, notes in read_run_notes(folder / file.path).items()
            for node, spots in notes.blind_spots.items()
        )
    ]
