"""The memory to advise for a job, and its risk: the chance that the job needs more."""

import math
from typing import NamedTuple

import numpy as np

from aadhpc.core.history import History
from aadhpc.usage.advice.peers import Peers, PeerSearch, Sample
from aadhpc.usage.advice.timeline import Rows, Timeline, first_known

# Slurm samples memory, by default every 30 s, so it misses short peaks and all that a very short job does.
HEADROOM, _SHORTEST_MEASURED = 1.25, 60
# Where the jobs cannot show a risk.
_WIDE_HEADROOM = 2
_MEBIBYTE, _LEAST = 2**20, 100 * 2**20


class MemoryEstimate(NamedTuple):
    """Bytes for each node, or for each CPU."""

    advised: float | None  # None if nothing shows how much is enough
    risk: float | None
    asked: float | None
    typical: float
    killed: int  # how many of the peers ran out of memory
    peers: Peers
    is_unlike: bool = False  # none of the peers was near both its name and its size


class MemoryPolicy:
    """Goes by the user's own jobs alone: what others' programs need says nothing of theirs.

    Slurm holds each node to its limit, so it is the fullest node that counts. The records give only the mean of the
    nodes and the largest task, and the greater of those stands for it.
    """

    def __init__(self, history: History, jobs: Timeline, *, per_cpu: bool, named: bool) -> None:
        nodes = first_known(history.numbers("node_count"), history.numbers("requested_nodes"))
        cpus = first_known(history.numbers("cpus"), history.numbers("requested_cpus"))
        self.per_cpu = bool(per_cpu or np.isnan(nodes).all()) and not np.isnan(cpus).all()
        # As in sbatch, what a job does not count is one node, and one CPU on each.
        nodes = np.fmax(nodes, 1)
        units = np.fmax(cpus, nodes) if self.per_cpu else nodes
        used = np.fmax(history.numbers("memory"), history.numbers("task_memory") * nodes) / units
        self._jobs, self._asked = jobs, history.numbers("requested_memory") / units
        self._killed = history.is_one_of("state", ["OUT_OF_MEMORY"])
        # A job that was killed needed more than it had, however little the last sample shows.
        self._took = np.nan_to_num(np.where(self._killed, np.fmax(used, self._asked), used))
        self._measured = (self._took > 0) & (self._killed | (jobs.runtime >= _SHORTEST_MEASURED))
        self._search = PeerSearch(jobs, self._asked, None, named=named)

    def estimate(self, row: int, risk: float) -> MemoryEstimate | None:
        """None if too few of the user's jobs have a figure of memory."""
        jobs = self._jobs

        def measure(rows: Rows) -> Sample:
            known, killed = self._measured[rows] & (jobs.end[rows] < jobs.submit[row]), self._killed[rows]
            whole = jobs.ran_its_course[rows]
            return Sample(self._took[rows], known & (whole | killed), known & (killed | ~whole))

        peers, closer = self._search.find(row, risk, measure)
        if not peers:
            return None
        # A name that differs in more than its digits may be another program's.
        is_unlike = not ((jobs.stem[peers.rows] == jobs.stem[row]) & jobs.are_like_in_size(peers.rows, row)).any()
        estimate = self._from(peers, row, risk, may_state_risk=not is_unlike)._replace(is_unlike=is_unlike)
        # A few jobs that are more like this one, and took more, are not to be outvoted.
        if closer and estimate.advised and closer.took.max() >= estimate.advised:
            return self._from(closer, row, risk, may_state_risk=False)
        return estimate

    def _from(self, peers: Peers, row: int, risk: float, *, may_state_risk: bool) -> MemoryEstimate:
        survival, killed = peers.survival, self._killed[peers.rows]
        asked = None if np.isnan(self._asked[row]) else float(self._asked[row])
        most, safe = float(survival.amounts[-1]), survival.within(risk) if may_state_risk else None
        estimate = MemoryEstimate(None, None, asked, survival.within(0.5) or most, int(killed.sum()), peers)
        if not safe and peers.took[killed].max(initial=0) == most:
            return estimate
        advised = _rounded_up(HEADROOM * safe if safe else _WIDE_HEADROOM * most)
        if asked and (safe or most) <= asked < advised:
            advised = asked
        return estimate._replace(advised=advised, risk=survival.risk_at(advised) if safe else None)


def _rounded_up(size: float) -> float:
    """To two digits of gibibytes from 10G, and else of mebibytes."""
    unit = 1024 * _MEBIBYTE if size >= 10 * 1024 * _MEBIBYTE else _MEBIBYTE
    amount = max(size, _LEAST) / unit
    step = 10 ** (math.floor(math.log10(amount)) - 1)
    return float(unit * step * math.ceil(amount / step))
