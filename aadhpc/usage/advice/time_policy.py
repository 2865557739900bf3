"""The time limit to advise for a job, and its risk: that job's own chance of being killed, at its request too.

A planned job and a replay both get their advice from `TimePolicy.estimates`, and from nowhere else.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from aadhpc.core.history import History
from aadhpc.core.series import Floats
from aadhpc.core.times import HOUR
from aadhpc.usage.advice.peers import Peers, PeerSearch, Sample
from aadhpc.usage.advice.precedents import Precedents
from aadhpc.usage.advice.runtime_model import FEWEST_TO_LEARN, RuntimeModel, forecast, network_for
from aadhpc.usage.advice.timeline import SHORTEST, Past, Rows, key_of, whole_minutes
from aadhpc.usage.advice.views import Hidden, timeline_without

# A job that seems to run this long past its limit has ended, and accounting has missed that.
LOST_AFTER = HOUR

_BLOCK = 256
_FAMILIAR = 3  # jobs with the same request
_LOOSEST_BOUND = 0.5
# Above this risk, one long job is no reason to overrule the model, which has weighed it.
_CAUTIOUS = 0.1


class Estimate(NamedTuple):
    walltime: float
    risk: float | None
    runtime: float
    rows: Rows  # the jobs that it rests on, the weightiest first
    resting_on: Peers | None = None  # None for the model
    risk_at_most: bool = False
    runtime_at_least: bool = False
    is_new_request: bool = False
    is_beyond_peers: bool = False  # they show no time that is safe enough


class _Job(NamedTuple):
    row: int
    request: float | None
    longest_allowed: float  # the request or, without one, the longest limit that a job in the partition has had

    def as_limit(self, seconds: float) -> float:
        return min(float(whole_minutes(seconds)), self.request or math.inf)


class TimePolicy:
    """For those jobs of `history`, which is in order of submission, that leave open what is `hidden`."""

    def __init__(self, history: History, field: str, hidden: Hidden) -> None:
        self.jobs = jobs = timeline_without(history, field, hidden)
        self._network, self._precedents = network_for(hidden), Precedents(jobs)
        self._search = PeerSearch(jobs, jobs.limit, ~history.is_one_of(field, [""]), named="name" not in hidden)
        limits = history.numbers("time_limit")
        self._lost_at = jobs.start + limits + LOST_AFTER
        self._longest = Past(jobs, jobs.partition, jobs.end, jobs.ran_its_course).largest(
            np.nan_to_num(limits, posinf=0)
        )
        self._has_own = Past(jobs, jobs.user, jobs.end, jobs.ran_its_course).count() > 0
        self._has_own_kind = Past(jobs, key_of(jobs.user, jobs.gpus > 0), jobs.end, jobs.ran_its_course).count() > 0

    def peers(self, row: int, risk: float, seen_at: float) -> tuple[Peers | None, Peers | None]:
        """`seen_at` is until when the jobs that had not ended are known to have run."""
        jobs = self.jobs

        def measure(rows: Rows) -> Sample:
            ended, hit_limit = jobs.end[rows] < jobs.submit[row], jobs.hit_limit[rows]
            so_far = np.where(self._lost_at[rows] < seen_at, 0, seen_at - jobs.start[rows])
            lasted = np.where(ended, np.fmax(jobs.runtime[rows], np.where(hit_limit, jobs.limit[rows], 0)), so_far)
            cut_short = (~ended | hit_limit | jobs.stopped[rows]) & (lasted > SHORTEST)
            return Sample(lasted, jobs.ran_its_course[rows] & ended, cut_short)

        return self._search.find(row, risk, measure)

    def estimates(self, rows: Rows, risk: float, model: RuntimeModel, seen_at: Floats) -> Iterator[Estimate | None]:
        """None for a job before which too few had ended."""
        for row, learnt, moment in zip(rows.tolist(), self._by_model(rows, risk, model), seen_at, strict=True):
            peers, closer = self.peers(row, risk, moment)
            if not peers:
                yield None
                continue
            job = self._job(row)
            estimate = _by_peers(job, peers, risk)
            if learnt and (self._has_own_kind[row] or "gpus" not in peers.alike_in):
                closer = closer if risk <= _CAUTIOUS else None
                estimate = self._checked_by_peers(job, peers, risk, learnt, estimate)
            if closer and _overrules(job, closer, estimate, risk):
                own = _by_peers(job, closer, risk)
                estimate = own._replace(walltime=max(own.walltime, estimate.walltime))
            yield estimate

    def _job(self, row: int) -> _Job:
        request = None if np.isnan(self.jobs.limit[row]) else float(self.jobs.limit[row])
        return _Job(row, request, request or float(self._longest[row]) or math.inf)

    def _by_model(self, rows: Rows, risk: float, model: RuntimeModel) -> Iterator[Estimate | None]:
        for block in np.split(rows, range(_BLOCK, len(rows), _BLOCK)):
            if model.studied < FEWEST_TO_LEARN or not self._has_own[block].any():
                yield from [None] * len(block)
                continue
            told = forecast(model.network(self._network), self._precedents, block)
            longest = [self._job(row).longest_allowed for row in block]
            walltimes = np.minimum(whole_minutes(told.best_within(risk)), longest)
            risks, runtimes = told.risk_at(walltimes).tolist(), told.median().tolist()
            for place, row in enumerate(block):
                like = told.precedents[place][np.argsort(-told.influence[place])]
                learnt = Estimate(float(walltimes[place]), risks[place], runtimes[place], like[like >= 0])
                overruns = bool(told.outlasts[place, -1] > 0.5)
                yield learnt._replace(runtime_at_least=overruns) if self._has_own[row] else None

    def _checked_by_peers(self, job: _Job, peers: Peers, risk: float, learnt: Estimate, plain: Estimate) -> Estimate:
        """The model has learnt that who asks for less time needs less. But who comes for advice may only be guessing.

        Nor can it see past the request, or past the point where all such jobs were cut short.
        """
        if peers.whose != "user":
            return learnt
        if learnt.runtime_at_least and plain.runtime > learnt.runtime:
            learnt = learnt._replace(runtime=plain.runtime, runtime_at_least=plain.runtime_at_least)
        if np.count_nonzero(self.jobs.limit[peers.rows] == job.request) >= _FAMILIAR:
            return learnt
        survival = peers.survival
        if survival.open_ended and survival.within(risk) is None and plain.walltime > survival.amounts[-1]:
            runtime = plain.runtime if plain.runtime_at_least else max(plain.runtime, learnt.runtime)
            return plain._replace(walltime=max(plain.walltime, learnt.walltime), runtime=runtime)
        if not job.request:
            return learnt
        walltime = job.as_limit(max(learnt.walltime, float(np.quantile(peers.took, 1 - risk, method="higher"))))
        outlasted = float(np.mean((peers.took > walltime) | (peers.cut_short & (peers.took == walltime))))
        if walltime == learnt.walltime and outlasted <= (learnt.risk or 0):
            return learnt
        own_risk = max(outlasted, learnt.risk or 0)
        return Estimate(
            walltime, own_risk, plain.runtime, plain.rows, peers, False, plain.runtime_at_least, is_new_request=True
        )


def _overrules(job: _Job, closer: Peers, estimate: Estimate, risk: float) -> bool:
    """Whether one of the user's own few like jobs took all the time that others would advise."""
    already_warns = estimate.walltime == job.request and (estimate.risk or 0) > risk
    return bool(whole_minutes(closer.took.max()) >= estimate.walltime) and not already_warns


def _by_peers(job: _Job, peers: Peers, risk: float) -> Estimate:
    survival = peers.survival
    longest, safe, median = float(survival.amounts[-1]), survival.within(risk), survival.within(0.5)
    guess = min(2 * longest, job.longest_allowed) if job.longest_allowed > longest else 2 * longest
    walltime = job.as_limit(safe or job.request or guess)
    own_risk = survival.risk_at(walltime)
    estimate = Estimate(walltime, own_risk, median or longest, peers.rows[::-1], peers, runtime_at_least=not median)
    if safe or walltime <= longest:
        return estimate
    # Beyond the longest runtime, the jobs give at best a bound on the risk.
    bounded = survival.open_ended and own_risk < _LOOSEST_BOUND
    return estimate._replace(risk=own_risk if bounded else None, risk_at_most=bounded, is_beyond_peers=True)
