"""What aadhpc needs of Slurm's accounting database."""

from collections.abc import Sequence
from typing import Protocol

from aadhpc.core.config import SlurmConfig
from aadhpc.core.job import Job
from aadhpc.slurm.addressing import IDS_PER_QUERY

__all__ = ["IDS_PER_QUERY", "Accounting", "JobSource", "is_chosen"]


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
