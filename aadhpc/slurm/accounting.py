"""Slurm's accounting database: reading runs with sacct, and writing comments with sacctmgr."""

import re
import secrets
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Protocol

from aadhpc.core.config import SlurmConfig
from aadhpc.core.errors import InputError, UnavailableError
from aadhpc.core.job import Job
from aadhpc.slurm.commands import run_slurm
from aadhpc.slurm.records import COLUMNS, jobs_from_rows

IDS_PER_QUERY = 200

_JOB_ID = re.compile(r"\d{1,10}([_+]\d{1,10})?")
# slurmdbd puts a comment between quotes in SQL without escaping it.
_SAFE_COMMENT = re.compile(r"[a-z0-9:=. -]*")


class JobSource(Protocol):
    def runs_of(self, job_ids: Sequence[str]) -> list[Job]:
        """Every run of these jobs. An array's or a heterogeneous job's own id brings all its parts."""

    def runs_between(self, since: float | None, until: float | None) -> list[Job]:
        """At least the runs that overlap a stretch of time."""


class Accounting(JobSource, Protocol):
    def runs_of(self, job_ids: Sequence[str], cluster: str | None = None) -> list[Job]: ...

    def write_comment(self, runs: Sequence[Job], field: str, text: str) -> None:
        """Set a comment on the newest run of each of these jobs, which are of one cluster.

        Slurm offers no way to address an older run.
        """


def open_accounting(config: SlurmConfig) -> Accounting:
    return CommandAccounting(config)


class CommandAccounting:
    def __init__(self, config: SlurmConfig) -> None:
        self._config = config

    def runs_of(self, job_ids: Sequence[str], cluster: str | None = None) -> list[Job]:
        for job_id in job_ids:
            if not _JOB_ID.fullmatch(job_id):
                raise InputError(f"{job_id!r} is not a job id such as 123, 123_4 or 123+0")
        runs: dict[str, Job] = {}
        for first in range(0, len(job_ids), IDS_PER_QUERY):
            wanted = ",".join(job_ids[first : first + IDS_PER_QUERY])
            runs |= {run.key: run for run in self._sacct([f"--jobs={wanted}"], cluster)}
        return list(runs.values())

    def runs_between(self, since: float | None, until: float | None) -> list[Job]:
        """Runs that overlap a stretch of time; by default, since midnight."""
        bounds = {"--starttime": since, "--endtime": until}
        return self._sacct([f"{flag}={_local(time)}" for flag, time in bounds.items() if time is not None], None)

    def write_comment(self, runs: Sequence[Job], field: str, text: str) -> None:
        if not _SAFE_COMMENT.fullmatch(text):
            raise ValueError(f"unsafe comment {text!r}")
        where = [f"jobid={','.join(map(_address, runs))}"]
        if cluster := runs[0].cluster:
            where.append(f"cluster={cluster}")
        try:
            run_slurm(self._config, "sacctmgr", ["-i", "modify", "job", "where", *where, "set", f"{field}={text}"])
        except UnavailableError as error:
            raise UnavailableError(f"{error} (writing a comment takes AdminLevel=Operator)") from error

    def _sacct(self, selection: Sequence[str], cluster: str | None) -> list[Job]:
        # sacct escapes nothing, so the delimiter must be one that no job's name could have guessed.
        delimiter = f"<{secrets.token_hex(8)}>"
        fields = ",".join(names[0] for names in COLUMNS.values())
        arguments = ["--allusers", "--duplicates", "--noheader", "--noconvert", "--parsable"]
        arguments += [f"--delimiter={delimiter}", f"--format={fields}", *selection]
        if cluster := cluster or self._config.cluster:
            arguments.append(f"--clusters={cluster}")
        *cells, rest = run_slurm(self._config, "sacct", arguments).split(delimiter)
        if len(cells) % len(COLUMNS) or rest.strip():
            raise UnavailableError("sacct's output stops in the middle of a record; try again")
        rows = (
            dict(zip(COLUMNS, (cell.strip() for cell in cells[first : first + len(COLUMNS)]), strict=True))
            for first in range(0, len(cells), len(COLUMNS))
        )
        return jobs_from_rows(((f"sacct, job {row['job_id']}", row) for row in rows), UTC)


def _address(run: Job) -> str:
    """The raw id, unless it is also the id of the whole array or heterogeneous job, which would change all."""
    address = run.job_id if run.raw_id == run.parent_id else run.raw_id
    if not _JOB_ID.fullmatch(address):
        raise InputError(f"{address!r} is not one job, so it cannot be given a comment")
    return address


def _local(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).astimezone().strftime("%Y-%m-%dT%H:%M:%S")
