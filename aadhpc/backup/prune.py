"""Removing profile files that are safely in the archive. Slurm itself never removes any."""

import contextlib
import stat
from pathlib import Path

from aadhpc.backup.plan import holds_whole_profiles
from aadhpc.backup.verify import problems_of
from aadhpc.core.archive import MANIFEST, read_day
from aadhpc.core.errors import AadError
from aadhpc.core.times import DAY
from aadhpc.telemetry.profiles.run_notes import CopiedProfile, read_run_notes


def prune_day(folder: Path, profiles: Path, age_days: float, now: float) -> int:
    """Remove those of the day's profiles that are old enough, unchanged, and archived whole. Returns how many."""
    newest = now - age_days * DAY
    day = read_day(folder / MANIFEST)
    if day is None or day.start > newest:
        return 0
    notes = [file for part in day.parts if holds_whole_profiles(part) for file in part.files if file.metric is None]
    due = [
        copied
        for file in notes
        for run in read_run_notes(folder / file.path).values()
        for copied in run.copied
        if copied.modified_ns <= newest * 1e9 and _unchanged(profiles, copied)
    ]
    if due and (problem := next(problems_of(folder), None)):
        raise AadError(f"no profile is removed, because {problem}")
    # Checking a day takes a while, and a requeued job may have reused a file's name since.
    due = [copied for copied in due if _unchanged(profiles, copied)]
    for copied in due:
        (profiles / copied.path).unlink(missing_ok=True)
    return len(due)


def _unchanged(profiles: Path, copied: CopiedProfile) -> bool:
    with contextlib.suppress(FileNotFoundError):
        status = (profiles / copied.path).lstat()
        return stat.S_ISREG(status.st_mode) and (status.st_size, status.st_mtime_ns) == (
            copied.bytes,
            copied.modified_ns,
        )
    return False
