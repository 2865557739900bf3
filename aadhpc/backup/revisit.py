"""A day's job records, and what has turned up since the day was completed."""

from pathlib import Path

from aadhpc.backup.plan import JOBS_PART
from aadhpc.core.archive import JOBS_FILE, Day, Part
from aadhpc.core.job import Job
from aadhpc.jobs.archive import read_archived_jobs
from aadhpc.slurm.accounting import JobSource
from aadhpc.telemetry.profiles.run_notes import RunNotes, read_run_notes
from aadhpc.telemetry.source import Source


def ended_on(day: Day, jobs: JobSource) -> list[Job]:
    """A run is filed under the day on which it ended, so one that is still running is picked up later."""
    runs = jobs.runs_between(day.start, day.until)
    return [run for run in runs if run.finished and day.start <= (run.end or 0) < day.until]


def outdated_parts(folder: Path, day: Day, source: Source, jobs: JobSource | None) -> list[Part]:
    """The parts that lack a job which accounting learnt of late, or a profile that could not be read then."""
    if not (folder / JOBS_FILE).exists():
        return []
    archived = read_archived_jobs(folder / JOBS_FILE)
    if jobs and len(ended_on(day, jobs)) > len(archived):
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
