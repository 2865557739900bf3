"""From what `--jobs` says to the job records: Slurm's accounting, a file, an archive or ExaMon's table."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Protocol, runtime_checkable

from aadhpc.clients.access import split_address
from aadhpc.core.archive import is_archive, thesis_days
from aadhpc.core.clustercockpit import is_job_archive
from aadhpc.core.config import Config
from aadhpc.core.errors import InputError
from aadhpc.core.job import Job
from aadhpc.jobs.accounting import CommandAccounting, open_accounting
from aadhpc.jobs.clustercockpit import CockpitJobs
from aadhpc.jobs.jobfile import read_jobs
from aadhpc.jobs.selection import JobIndex, summary_of
from aadhpc.slurm.accounting import JobSource

_NOT_AT_WORK = frozenset({"PENDING", "SUSPENDED", "PD", "S"})


def open_jobs(config: Config, columns: Sequence[str] = ()) -> JobSource:
    """A file must have `columns`."""
    location = config.jobs.location
    if location is None or is_live(location):
        return open_accounting(config.slurm)
    if "://" not in location and is_archive(Path(location)):
        from aadhpc.jobs.archive_search import ArchivedJobs  # imports Arrow

        return ArchivedJobs(Path(location))
    if "://" not in location and is_job_archive(Path(location)):
        return CockpitJobs(Path(location), config.jobs.longest_run_days)
    if "://" not in location:
        return _SavedJobs(Path(location), config.jobs.timezone or config.timezone, columns, config.jobs.header_names)
    url = split_address(location)
    if url.scheme not in ("cassandra", "cassandra+tls"):
        raise InputError(
            f"job records cannot come from {url.scheme}://; give a file, or cassandra://host/keyspace/table"
        )
    from aadhpc.jobs.examon import ExamonJobs

    return ExamonJobs(url, config.jobs, config.timezone)


@runtime_checkable
class _Summed(Protocol):
    def summary(self) -> str: ...


def what_it_has(records: JobSource) -> str | None:
    """For a message that says what was not found, from records that can tell at little cost."""
    return records.summary() if isinstance(records, _Summed) else None


def holds_jobs(source: str) -> bool:
    """Whether a source of telemetry has its jobs' records too."""
    path = Path(source)
    return "://" not in source and bool(is_archive(path) or thesis_days(path / "Jobs") or is_job_archive(path))


def where_jobs_are(config: Config) -> str | None:
    """Unless told otherwise, an archive that is the source also gives the job records."""
    source = config.source.location or config.probe.source.location
    return config.jobs.location or (source if source and holds_jobs(source) else None)


def is_live(location: str) -> bool:
    return location == "sacct" and not Path(location).exists()


def runs_lately(config: Config, since: float, now: float) -> list[Job]:
    """The runs that had nodes at some time since `since`. A file is read anew on each call."""
    records = open_jobs(config, ("nodes", "start"))
    if isinstance(records, CommandAccounting):
        runs = records.running_within(now - since)
    else:
        runs = records.runs_between(since, None)
    return [
        run for run in runs if run.nodes and run.start is not None and run.start <= now and (run.end or now) >= since
    ]


def is_running(run: Job) -> bool:
    return not run.finished and run.state not in _NOT_AT_WORK


class _SavedJobs:
    def __init__(self, path: Path, timezone: str | None, columns: Sequence[str], header: Sequence[str]) -> None:
        self._jobs = read_jobs(path, timezone, columns, header)

    @cached_property
    def _index(self) -> JobIndex:
        return JobIndex(self._jobs)

    def summary(self) -> str:
        return summary_of(self._jobs)

    def runs_of(self, job_ids: Sequence[str]) -> list[Job]:
        wanted = {job for job_id in job_ids for job in self._index.find(job_id)}
        return [job for job in self._jobs if job in wanted]

    def runs_between(self, since: float | None, until: float | None) -> list[Job]:
        return self._jobs

    def runs_beside(self, jobs: Sequence[Job]) -> list[Job]:
        return self._jobs
