"""What aadhpc needs of Slurm's accounting database, and what may be sent to it: job ids, and one job's comment."""

import re
from collections.abc import Sequence
from typing import Protocol

from aadhpc.core.config import SlurmConfig
from aadhpc.core.errors import InputError
from aadhpc.core.job import Job

COMMENT_FIELDS = ("AdminComment", "SystemComment", "Comment")
IDS_PER_QUERY = 200

_JOB_ID = re.compile(r"\d{1,10}([_+]\d{1,10})?", re.ASCII)
# slurmdbd puts a comment between quotes in SQL without escaping it.
_SAFE_COMMENT = re.compile(r"[a-z0-9:=. -]*")


class JobSource(Protocol):
    def runs_of(self, job_ids: Sequence[str]) -> list[Job]:
        """Every run of these jobs. An array's or a heterogeneous job's own id brings all its parts."""

    def runs_between(self, since: float | None, until: float | None) -> list[Job]:
        """At least the runs that overlap a stretch of time."""

    def runs_beside(self, jobs: Sequence[Job]) -> list[Job]:
        """At least the runs that were on a node of one of these jobs while it ran. They may lack their steps."""


class Accounting(JobSource, Protocol):
    def runs_of(self, job_ids: Sequence[str], cluster: str | None = None) -> list[Job]: ...

    def runs_ended(self, first: int, last: int) -> list[Job]:
        """The runs that ended in [first, last], without their steps."""

    def write_comment(self, runs: Sequence[Job], field: str, text: str) -> None:
        """Set a comment on the newest run of each of these jobs, which are of one cluster.

        Slurm offers no way to address an older run.
        """


def is_chosen(cluster: str, config: SlurmConfig) -> bool:
    """As in sacct, the configured cluster may be a list or `all`. One with no name is the local one."""
    return not (cluster and config.cluster) or bool({cluster.lower(), "all"} & set(config.cluster.lower().split(",")))


def id_batches(job_ids: Sequence[str]) -> list[Sequence[str]]:
    for job_id in job_ids:
        if not _JOB_ID.fullmatch(job_id):
            raise InputError(f"{job_id!r} is not a job id such as 123, 123_4 or 123+0")
    return [job_ids[first : first + IDS_PER_QUERY] for first in range(0, len(job_ids), IDS_PER_QUERY)]


def check_comment(field: str, text: str) -> None:
    if field not in COMMENT_FIELDS or not _SAFE_COMMENT.fullmatch(text):
        raise ValueError(f"unsafe comment {field}={text!r}")


def comment_address(run: Job) -> str:
    """The raw id, unless it is also the id of the whole array or heterogeneous job, which would change all."""
    address = run.job_id if run.raw_id == run.parent_id else run.raw_id
    if not _JOB_ID.fullmatch(address):
        raise InputError(f"{address!r} is not one job, so it cannot be given a comment")
    return address
