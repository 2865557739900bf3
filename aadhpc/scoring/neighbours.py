"""When other jobs were on a job's nodes. A node's own metrics cannot say whose work they show."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from aadhpc.core.job import Job
from aadhpc.core.metrics import SeriesSpec
from aadhpc.core.series import Floats
from aadhpc.slurm.accounting import JobSource
from aadhpc.telemetry.source import Source

# One job's end and the next one's start may be recorded this far out of order.
_HANDOVER_SECONDS = 2


class Company(NamedTuple):
    """The other runs on one node, with their times."""

    runs: Sequence[Job] = ()
    starts: Floats = np.empty(0)
    ends: Floats = np.empty(0)

    def during(self, window_starts: Floats, seconds: float) -> NDArray[np.bool_]:
        """For each window, whether any of them ran in it."""
        begun = np.sort(self.starts).searchsorted(window_starts + seconds - _HANDOVER_SECONDS)
        over = np.sort(self.ends).searchsorted(window_starts + _HANDOVER_SECONDS, "right")
        return np.asarray(begun > over)


class Neighbours:
    def __init__(self, runs: Iterable[Job] = ()) -> None:
        by_node = defaultdict(list)
        for run in runs:
            if run.start is not None:
                for node in run.nodes:
                    by_node[run.cluster, node].append(run)
        self._by_node = {place: _company(of_node) for place, of_node in by_node.items()}

    def of(self, job: Job, node: str) -> Company:
        """The tasks of the job's own array, and its other components, are one piece of work with it."""
        every = self._by_node.get((job.cluster, node), Company())
        overlap = np.minimum(every.ends, job.end or np.inf) - np.maximum(every.starts, job.start or 0)
        overlapping = (every.runs[index] for index in np.flatnonzero(overlap > _HANDOVER_SECONDS).tolist())
        return _company([run for run in overlapping if run.parent_id != job.parent_id])


NO_NEIGHBOURS = Neighbours()


def find_neighbours(jobs: Sequence[Job], records: JobSource, source: Source, spec: SeriesSpec) -> Neighbours:
    """With one question to `records`, and none if every metric is the job's own."""
    ran = [job for job in jobs if job.nodes and job.start is not None]
    if not ran or all(source.is_per_job(metric) for metric in spec.metrics):
        return NO_NEIGHBOURS
    return Neighbours(records.runs_beside(ran))


def _company(runs: Sequence[Job]) -> Company:
    return Company(runs, np.array([run.start for run in runs], float), np.array([run.end or np.inf for run in runs]))
