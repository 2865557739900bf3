"""When other jobs were on a job's nodes. A node's own metrics cannot say whose work they show."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from aadhpc.core.job import Job
from aadhpc.core.series import Floats
from aadhpc.slurm.accounting import JobSource

# One job's end and the next one's start may be recorded this far out of order.
_HANDOVER_SECONDS = 2


class Company(NamedTuple):
    """The other runs on one node, with their times."""

    runs: Sequence[Job] = ()
    starts: Floats = np.empty(0)
    ends: Floats = np.empty(0)

    def during(self, window_starts: Floats, window_ends: Floats) -> NDArray[np.bool_]:
        """For each window, whether any of them ran in it."""
        begun = np.sort(self.starts).searchsorted(window_ends - _HANDOVER_SECONDS)
        over = np.sort(self.ends).searchsorted(window_starts + _HANDOVER_SECONDS, "right")
        return np.asarray(begun > over)


class Neighbours:
    """`runs` are gone through only when a node is first asked about."""

    def __init__(self, runs: Iterable[Job] = ()) -> None:
        self._runs = runs

    @cached_property
    def _by_node(self) -> dict[tuple[str, str], Company]:
        by_node = defaultdict(list)
        for run in self._runs:
            if run.start is not None:
                for node in run.nodes:
                    by_node[run.cluster, node].append(run)
        return {place: _company(of_node) for place, of_node in by_node.items()}

    def of(self, job: Job, node: str) -> Company:
        """The tasks of the job's own array, and its other components, are one piece of work with it."""
        every = self._by_node.get((job.cluster, node), Company())
        overlap = np.minimum(every.ends, job.end or np.inf) - np.maximum(every.starts, job.start or 0)
        overlapping = (every.runs[index] for index in np.flatnonzero(overlap > _HANDOVER_SECONDS).tolist())
        return _company([run for run in overlapping if run.parent_id != job.parent_id])


NO_NEIGHBOURS = Neighbours()


def find_neighbours(jobs: Sequence[Job], records: JobSource) -> Neighbours:
    """With one question to `records`, and none if no model that reads whole nodes comes to be used."""
    return Neighbours(_RunsBeside([job for job in jobs if job.nodes and job.start is not None], records))


@dataclass
class _RunsBeside:
    jobs: Sequence[Job]
    records: JobSource

    def __iter__(self) -> Iterator[Job]:
        return iter(self.records.runs_beside(self.jobs))


def _company(runs: Sequence[Job]) -> Company:
    return Company(runs, np.array([run.start for run in runs], float), np.array([run.end or np.inf for run in runs]))
