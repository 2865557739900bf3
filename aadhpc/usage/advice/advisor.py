"""Advice for one planned job. Here the risk is that job's own, and includes its reaching the request."""

import logging
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from aadhpc.core.errors import InputError
from aadhpc.slurm.batch_script import slurm_duration
from aadhpc.usage.advice import rivals
from aadhpc.usage.advice.peers import Peers, Survival, find_peers, jobs_needed
from aadhpc.usage.advice.planned import Plan
from aadhpc.usage.advice.runtime_model import RuntimeModel
from aadhpc.usage.advice.timeline import Floats, Rows, first_known, whole_minutes
from aadhpc.usage.advice.wait import Waits, expected_waits

_FEWEST_TO_LEARN = 300
_FAMILIAR = 3  # jobs with the same request
_SHOWN = 5

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Advice:
    """Seconds and bytes. None where the history or the method cannot tell."""

    walltime: float
    risk: float | None
    runtime: float | None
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


def advise(plan: Plan, risk: float, method: str = "default") -> Advice:
    jobs, history = plan.jobs, plan.history
    peers = find_peers(jobs, risk, named=bool(plan.request.name) and history.has("name"), has_field=plan.has_field)
    if method == "paper":
        estimate, waits = _by_paper(plan)
    else:
        waits = expected_waits(jobs, len(jobs) - 1, queue_known=plan.queue_known)
        if method == "baseline":
            estimate = _by_baseline(plan, peers)
        elif jobs.ran_its_course.sum() >= _FEWEST_TO_LEARN and jobs.ran_its_course[jobs.user == jobs.user[-1]].any():
            estimate = _doubting_a_new_request(plan, peers, risk, _by_model(plan, risk))
        else:
            estimate = _by_peers(plan, peers, risk)

    if estimate.risk is not None and estimate.risk > risk + 1e-6:
        _warn_of_risk(plan, estimate.walltime, estimate.risk, risk)
    alike = history.take(peers.rows)
    return Advice(
        walltime=estimate.walltime,
        risk=estimate.risk,
        runtime=min(estimate.runtime, estimate.walltime if risk <= 0.5 else plan.request.time_limit or math.inf),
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


def _by_model(plan: Plan, risk: float) -> _Estimate:
    jobs = plan.jobs
    model = RuntimeModel.for_planned_jobs(jobs, jobs.submit[-1])
    forecast = model.forecast(np.array([len(jobs) - 1]))
    walltime = min(_as_limit(plan, forecast.within(risk)[0]), plan.longest_allowed)
    rows = forecast.precedents[0][np.argsort(-forecast.influence[0])]
    rows = rows[rows >= 0]
    own = np.count_nonzero(jobs.user[rows] == jobs.user[-1])
    basis = f"{len(rows)} similar jobs ({own} of user {plan.user}), weighed as learnt from {model.studied:,} jobs"
    return _Estimate(walltime, float(forecast.risk_at(np.array([walltime]))[0]), forecast.median()[0], basis, rows)


def _doubting_a_new_request(plan: Plan, peers: Peers, risk: float, estimate: _Estimate) -> _Estimate:
    """The model has learnt that who asks for less time needs less. But who comes for advice may only be guessing."""
    runtimes, familiar = plan.jobs.runtime[peers.rows], plan.jobs.limit[peers.rows] == plan.jobs.limit[-1]
    if peers.whose != "user" or not plan.request.time_limit or familiar.sum() >= _FAMILIAR:
        return estimate
    walltime = _as_limit(plan, max(estimate.walltime, np.quantile(runtimes, 1 - risk, method="higher")))
    outlasted = float(np.mean(runtimes > walltime))
    if walltime == estimate.walltime and outlasted <= (estimate.risk or 0):
        return estimate
    basis = f"{_describe(plan, peers)}, since the request is a new one"
    return _Estimate(walltime, max(outlasted, estimate.risk or 0), float(np.median(runtimes)), basis, peers.rows[::-1])


def _by_peers(plan: Plan, peers: Peers, risk: float) -> _Estimate:
    if peers.whose != "user":
        can_name = plan.history.has(plan.field) and not plan.has_field
        hint = f"; give --{plan.field} to use that {plan.field}'s" * can_name
        log.info("user %s has too little history, so the advice rests on %s%s", plan.user, _describe(plan, peers), hint)
    survival, needed = Survival.of(plan.jobs, peers.rows), jobs_needed(risk)
    longest = float(survival.runtimes[-1])
    walltime = _as_limit(plan, survival.within(risk) or plan.request.time_limit or 2 * longest)
    own_risk: float | None = survival.risk_at(walltime)
    # Beyond the longest runtime, so few jobs give only a bound on the risk, and a loose one.
    if len(peers.rows) < needed and walltime > longest and not plan.jobs.hit_limit[peers.rows].any():
        advised, own_risk = "the request" if plan.request.time_limit else "twice the longest runtime", None
        message = "too little history for a risk of %g%%, which takes %d like jobs; the advice is %s"
        log.warning(message, 100 * risk, needed, advised)
    return _Estimate(walltime, own_risk, survival.within(0.5) or longest, _describe(plan, peers), peers.rows[::-1])


def _by_baseline(plan: Plan, peers: Peers) -> _Estimate:
    (rows,), (runtime,), (walltime,) = rivals.baseline(plan.jobs, np.array([len(plan.jobs) - 1]))
    if not len(rows := rows[rows >= 0]):
        instead = _describe(plan, peers)
        raise InputError(f"the baseline needs a job of {plan.user}'s own; the default method can go by {instead}")
    basis = f"1.2 × the longest of {plan.user}'s last {len(rows)} runtimes"
    return _Estimate(_as_limit(plan, walltime), None, runtime, basis, rows)


def _by_paper(plan: Plan) -> tuple[_Estimate, Waits]:
    history, last = plan.history, np.array([len(plan.jobs) - 1])
    wait, runtime, safe = rivals.paper(history.take(np.isfinite(plan.jobs.end)), history.take(last), plan.field)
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
    alike = {"name": " with this name", "request": " with a like time limit", "": ""}
    return f"{len(peers.rows)} recent jobs of {whose[peers.whose]}{alike[peers.alike_in]}"


def _quantile(values: Floats, level: float) -> float | None:
    values = values[values > 0]
    return float(np.quantile(values, level, method="inverted_cdf")) if len(values) else None


def _known(value: float) -> float | None:
    return None if math.isnan(value) else float(value)
