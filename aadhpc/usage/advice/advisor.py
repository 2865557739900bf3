"""Advice for one planned job. Here the risk is that job's own, and includes its reaching the request."""

import logging
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from aadhpc.core.errors import InputError
from aadhpc.core.series import Floats
from aadhpc.slurm.batch_script import slurm_duration
from aadhpc.usage.advice import rivals
from aadhpc.usage.advice.peers import Peers, find_peers, jobs_needed, near_last
from aadhpc.usage.advice.planned import Plan
from aadhpc.usage.advice.runtime_model import RuntimeModel
from aadhpc.usage.advice.timeline import Rows, first_known, whole_minutes
from aadhpc.usage.advice.wait import Waits, expected_waits

_FEWEST_TO_LEARN = 300
_FAMILIAR = 3  # jobs with the same request
_SHOWN = 5
_LOOSEST_BOUND = 0.5

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Advice:
    """Seconds and bytes. None where the history or the method cannot tell."""

    walltime: float
    risk: float | None
    risk_at_most: bool
    runtime: float | None
    runtime_at_least: bool
    wait: float | None
    long_wait: float | None
    nodes: float | None
    cpus: float | None
    memory: float | None
    high_memory: float | None
    basis: str
    peers: str
    similar_jobs: list[str]


class _Estimate(NamedTuple):
    walltime: float
    risk: float | None
    runtime: float
    basis: str
    rows: Rows  # the weightiest first
    risk_at_most: bool = False
    runtime_at_least: bool = False
    caveat: str = ""


def advise(plan: Plan, risk: float, method: str = "default") -> Advice:
    jobs, history = plan.jobs, plan.history
    named = bool(plan.request.name) and history.has("name")
    peers, closer = find_peers(jobs, risk, plan.seen_at, named=named, has_field=plan.has_field)
    if method == "paper":
        estimate, waits = _by_paper(plan)
    else:
        waits = expected_waits(jobs, len(jobs) - 1, queue_known=plan.queue_known)
        estimate = _by_baseline(plan, peers) if method == "baseline" else _by_default(plan, peers, closer, risk)

    if estimate.caveat:
        log.warning("%s", estimate.caveat)
    elif estimate.risk is not None and estimate.risk > risk + 1e-6:
        _warn_of_risk(plan, estimate.walltime, estimate.risk, risk)
    alike = history.take(peers.rows)
    return Advice(
        walltime=estimate.walltime,
        risk=estimate.risk,
        risk_at_most=estimate.risk_at_most,
        runtime=estimate.runtime,
        runtime_at_least=estimate.runtime_at_least,
        wait=_known(waits.median[0]),
        long_wait=_known(waits.long[0]),
        nodes=_quantile(first_known(alike.numbers("node_count"), alike.numbers("requested_nodes")), 0.5),
        cpus=_quantile(first_known(alike.numbers("cpus"), alike.numbers("requested_cpus")), 0.5),
        memory=_quantile(alike.numbers("memory"), 0.5),
        high_memory=_quantile(alike.numbers("memory"), 0.9),
        basis=estimate.basis,
        peers=_describe(plan, peers),
        similar_jobs=history.table["job_id"].take(estimate.rows[:_SHOWN]).to_pylist() if history.has("job_id") else [],
    )


def _by_default(plan: Plan, peers: Peers, closer: Peers | None, risk: float) -> _Estimate:
    jobs = plan.jobs
    learnt = jobs.ran_its_course.sum() >= _FEWEST_TO_LEARN and jobs.ran_its_course[jobs.user == jobs.user[-1]].any()
    estimate = _by_peers(plan, peers, risk)
    if learnt:
        estimate = _checked_by_peers(plan, peers, risk, _by_model(plan, risk), estimate)
    if closer and _overrules(plan, closer, estimate, risk):
        own = _by_peers(plan, closer, risk)
        estimate = own._replace(walltime=max(own.walltime, estimate.walltime))
    elif not learnt and peers.whose != "user":
        can_name = plan.history.has(plan.field) and not plan.has_field
        hint = f"; give --{plan.field} to use that {plan.field}'s" * can_name
        log.info("user %s has too little history, so the advice rests on %s%s", plan.user, _describe(plan, peers), hint)
    if not near_last(jobs.size)[estimate.rows].any():
        log.warning("none of the jobs that the advice rests on was near this one's size, so its runtime may differ")
    return estimate


def _overrules(plan: Plan, closer: Peers, estimate: _Estimate, risk: float) -> bool:
    """Whether one of the user's own few like jobs took all the time that others would advise."""
    already_warns = estimate.walltime == plan.request.time_limit and (estimate.risk or 0) > risk
    return bool(whole_minutes(closer.lasted.max()) >= estimate.walltime) and not already_warns


def _by_model(plan: Plan, risk: float) -> _Estimate:
    jobs = plan.jobs
    model = RuntimeModel.for_planned_jobs(jobs, jobs.submit[-1])
    forecast = model.forecast(np.array([len(jobs) - 1]))
    walltime = min(_as_limit(plan, forecast.within(risk)[0]), plan.longest_allowed)
    rows = forecast.precedents[0][np.argsort(-forecast.influence[0])]
    rows = rows[rows >= 0]
    own = np.count_nonzero(jobs.user[rows] == jobs.user[-1])
    basis = f"{len(rows)} similar jobs ({own} of user {plan.user}), weighed as learnt from {model.studied:,} jobs"
    own_risk, overruns = float(forecast.risk_at(np.array([walltime]))[0]), bool(forecast.outlasts()[0, -1] > 0.5)
    return _Estimate(walltime, own_risk, forecast.median()[0], basis, rows, runtime_at_least=overruns)


def _checked_by_peers(plan: Plan, peers: Peers, risk: float, learnt: _Estimate, plain: _Estimate) -> _Estimate:
    """The model has learnt that who asks for less time needs less. But who comes for advice may only be guessing.

    Nor can it see past the request, or past the point where all such jobs were cut short.
    """
    if peers.whose != "user":
        return learnt
    if learnt.runtime_at_least and plain.runtime > learnt.runtime:
        learnt = learnt._replace(runtime=plain.runtime, runtime_at_least=plain.runtime_at_least)
    if np.count_nonzero(plan.jobs.limit[peers.rows] == plan.jobs.limit[-1]) >= _FAMILIAR:
        return learnt
    survival = peers.survival
    if survival.open_ended and survival.within(risk) is None and plain.walltime > survival.runtimes[-1]:
        runtime = plain.runtime if plain.runtime_at_least else max(plain.runtime, learnt.runtime)
        return plain._replace(walltime=max(plain.walltime, learnt.walltime), runtime=runtime)
    if not plan.request.time_limit:
        return learnt
    walltime = _as_limit(plan, max(learnt.walltime, float(np.quantile(peers.lasted, 1 - risk, method="higher"))))
    outlasted = float(np.mean((peers.lasted > walltime) | (peers.cut_short & (peers.lasted == walltime))))
    if walltime == learnt.walltime and outlasted <= (learnt.risk or 0):
        return learnt
    basis = f"{plain.basis}, since the request is a new one"
    own_risk = max(outlasted, learnt.risk or 0)
    return _Estimate(walltime, own_risk, plain.runtime, basis, plain.rows, runtime_at_least=plain.runtime_at_least)


def _by_peers(plan: Plan, peers: Peers, risk: float) -> _Estimate:
    survival = peers.survival
    longest, safe, median = float(survival.runtimes[-1]), survival.within(risk), survival.within(0.5)
    guess = min(2 * longest, plan.longest_allowed) if plan.longest_allowed > longest else 2 * longest
    walltime = _as_limit(plan, safe or plan.request.time_limit or guess)
    own_risk, basis = survival.risk_at(walltime), _describe(plan, peers)
    estimate = _Estimate(walltime, own_risk, median or longest, basis, peers.rows[::-1], runtime_at_least=not median)
    if safe or walltime <= longest:
        return estimate

    # Beyond the longest runtime, the jobs give only a bound on the risk.
    advised = "the advice is the request" if plan.request.time_limit else "the advice is a guess"
    if not survival.open_ended:
        lack = f"too little history for a risk of {100 * risk:g}%, which takes {jobs_needed(risk)} like jobs"
        return estimate._replace(risk=None, caveat=f"{lack}; {advised}")
    lack = f"the longest like job had not finished after {slurm_duration(longest)}, and nothing shows how long it needs"
    bounded = own_risk < _LOOSEST_BOUND
    return estimate._replace(risk=own_risk if bounded else None, risk_at_most=bounded, caveat=f"{lack}; {advised}")


def _by_baseline(plan: Plan, peers: Peers) -> _Estimate:
    (rows,), (runtime,), (walltime,) = rivals.baseline(plan.jobs, np.array([len(plan.jobs) - 1]))
    if not len(rows := rows[rows >= 0]):
        instead = _describe(plan, peers)
        raise InputError(f"the baseline needs a job of {plan.user}'s own; the default method can go by {instead}")
    basis = f"1.2 × the longest of {plan.user}'s last {len(rows)} runtimes"
    return _Estimate(_as_limit(plan, walltime), None, runtime, basis, rows)


def _by_paper(plan: Plan) -> tuple[_Estimate, Waits]:
    history, last = plan.history, np.array([len(plan.jobs) - 1])
    wait, runtime, safe = rivals.paper(history.take(~np.isnan(plan.jobs.runtime)), history.take(last), plan.field)
    known = plan.has_field and plan.jobs.correct[plan.jobs.field == plan.jobs.field[-1]].any()
    basis = "the categories of jobs in " + (f"{plan.field} {plan.field_value}" if known else "the whole history")
    return _Estimate(_as_limit(plan, safe[0]), None, runtime[0], basis, last[:0]), Waits(wait, wait * np.nan)


def _as_limit(plan: Plan, seconds: float) -> float:
    return min(float(whole_minutes(seconds)), plan.request.time_limit or math.inf)


def _warn_of_risk(plan: Plan, walltime: float, risk: float, accepted: float) -> None:
    cure = "ask for more" if plan.request.time_limit else "the history shows no longer limit that would be safe"
    message = "even at %s the risk of being killed is about %.2g%%, above the %g%% asked for; %s, or write checkpoints"
    log.warning(message, slurm_duration(walltime), min(100 * risk, 99), 100 * accepted, cure)


def _describe(plan: Plan, peers: Peers) -> str:
    whose = {"user": f"user {plan.user}", "field": f"{plan.field} {plan.field_value}", "site": "all users"}
    traits = {"name": "this name", "request": "a like time limit", "size": "a like size"}
    alike = " and ".join(traits[trait] for trait in peers.alike_in)
    count = len(peers.rows)
    return f"{count} recent job{'s' * (count != 1)} of {whose[peers.whose]}{f' with {alike}' * bool(alike)}"


def _quantile(values: Floats, level: float) -> float | None:
    values = values[values > 0]
    return float(np.quantile(values, level, method="inverted_cdf")) if len(values) else None


def _known(value: float) -> float | None:
    return None if math.isnan(value) else float(value)
