"""A user's work outside any job, as a run of the job `uid-N`. Slurm knows nothing of it."""

from dataclasses import dataclass, replace
from typing import Self

from aadhpc.core.job import Job, user_named
from aadhpc.core.verdict import Verdict
from aadhpc.probe.counters import outside_uid


@dataclass(frozen=True, slots=True)
class OutsideWork(Job):
    """On one node, from one whole second to another."""

    @classmethod
    def of(cls, job_id: str, node: str, start: float, end: float | None, user: str | None = None) -> Self:
        user = user or user_named(outside_uid(job_id) or 0)
        return cls(job_id, job_id, (node,), start, end, user=user, name=f"work outside any job, on {node}")

    @classmethod
    def from_key(cls, key: str, end: float, user: str) -> Self:
        place, _, start = key.removeprefix("/").rpartition("/")
        job_id, _, node = place.partition("@")
        return cls.of(job_id, node, float(start), end, user)

    @property
    def place(self) -> str:
        """Whose work it is, and where."""
        return f"{self.raw_id}@{self.nodes[0]}"

    @property
    def key(self) -> str:
        """A user can begin on many nodes in one second."""
        return f"/{self.place}/{self.start or 0:.0f}"


def is_outside(job_id: str) -> bool:
    return outside_uid(job_id) is not None


def with_its_node(verdict: Verdict) -> Verdict:
    """A person's judgement names no node, and outside any job no accounting says where the work was."""
    return replace(verdict, node=verdict.job.nodes[0]) if isinstance(verdict.job, OutsideWork) else verdict
