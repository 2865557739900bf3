"""Advice for one planned job: what the policies give it, with its wait, its basis and whatever must be warned of."""

import logging
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from aadhpc.core.errors import InputError
from aadhpc.core.series import Floats
from aadhpc.slurm.batch_script import slurm_duration
from aadhpc.usage.advice import rivals
from aadhpc.usage.advice.memory_policy import MemoryEstimate, MemoryPolicy
from aadhpc.usage.advice.peers import FEWEST, Peers, jobs_needed
from aadhpc.usage.advice.planned import Plan
from aadhpc.usage.advice.runtime_model import RuntimeModel
from aadhpc.usage.advice.time_policy import LOST_AFTER, Estimate, TimePolicy
from aadhpc.usage.advice.timeline import Timeline, first_known, whole_minutes
from aadhpc.usage.advice.views import by_what_is_open, timeline_without
from aadhpc.usage.advice.wait import Waits, expected_waits

_SHOWN = 5

log = logging.getLogger(__name__)


class MemoryAdvice(NamedTuple):
    """Bytes for each node, or for each CPU. Where `advised` or `risk` is None, `basis` says why."""

    basis: str
    per_cpu: bool = False
    advised: float | None = None
    risk: float | None = None
    asked: float | None = None
    typical: float | None = None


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
    gpus: float | None
    memory: float | None
    high_memory: float | None
    memory_limit: MemoryAdvice
    basis: str
    peers: str
    similar_jobs: list[str]
    rests_on_like_size: bool


def advise(plan: Plan, model: RuntimeModel, risk: float, method: str = "default") -> Advice:
    history, last = plan.history, np.array([plan.row])
    (left_open,) = by_what_is_open(history, last)
    hidden = left_open | model.lacks
    policy = TimePolicy(history, plan.field, hidden)
    jobs, (peers, _) = policy.jobs, policy.peers(plan.row, risk, plan.seen_at)
    if not peers:
        raise InputError(
            f"too little history: {jobs.ran_its_course.sum()} jobs ran over 30 s without failing, and advice needs "
            f"{FEWEST}; reach further back with --since, or give --jobs"
        )
    if method == "paper":
        estimate, basis, waits = _by_paper(plan, jobs)
    else:
        believable = history.take(_believable(plan))
        queue = timeline_without(believable, plan.field, hidden)
        waits = expected_waits(queue, len(queue) - 1, queue_known=plan.queue_known)
        if method == "baseline":
            estimate, basis = _by_baseline(plan, jobs, peers)
        else:
            (estimate,) = filter(None, policy.estimates(last, risk, model, np.array([plan.seen_at])))
            basis = _basis(plan, estimate, model)
            _warn(plan, jobs, estimate, risk)

    alike, memory = (
        history.take(peers.rows),
        MemoryPolicy(history, jobs, per_cpu=plan.request.memory_is_per_cpu, named="name" not in hidden),
    )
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
        gpus=_quantile(alike.numbers("gpus"), 0.5),
        memory=_quantile(alike.numbers("memory"), 0.5),
        high_memory=_quantile(alike.numbers("memory"), 0.9),
        memory_limit=_memory_advice(plan, memory.estimate(plan.row, risk), risk, per_cpu=memory.per_cpu),
        basis=basis,
        peers=_describe(plan, peers),
        similar_jobs=history.table["job_id"].take(estimate.rows[:_SHOWN]).to_pylist() if history.has("job_id") else [],
        rests_on_like_size=bool(jobs.are_like_in_size(estimate.rows, plan.row).any()),
    )


def _believable(plan: Plan) -> np.ndarray:
    """Not the jobs of an old queue, nor those whose end accounting has missed, which seem to run past their limit."""
    jobs = timeline_without(plan.history, plan.field, frozenset())
    lost = plan.seen_at - jobs.start > jobs.limit + LOST_AFTER
    believed = np.isfinite(jobs.end) | np.where(np.isfinite(jobs.start), ~lost, plan.queue_known)
    return np.append(believed[:-1], True)


def _basis(plan: Plan, estimate: Estimate, model: RuntimeModel) -> str:
    if estimate.resting_on:
        return _describe(plan, estimate.resting_on) + ", since the request is a new one" * estimate.is_new_request
    count = len(estimate.rows)
    return f"{count} similar job{'s' * (count != 1)} of user {plan.user}, weighed as learnt from {model.studied:,} jobs"


def _warn(plan: Plan, jobs: Timeline, estimate: Estimate, accepted: float) -> None:
    peers, request = estimate.resting_on, plan.request.time_limit
    if peers and peers.whose != "user":
        can_name = plan.history.has(plan.field) and not plan.has_field
        hint = f"; give --{plan.field} to use that {plan.field}'s" * can_name
        log.info("user %s has too little history, so the advice rests on %s%s", plan.user, _describe(plan, peers), hint)
    if not jobs.are_like_in_size(estimate.rows, plan.row).any():
        size = "size, in CPUs and GPUs" if jobs.gpus.any() else "size"
        log.warning("none of the jobs that the advice rests on was near this one's %s, so its runtime may differ", size)

    if peers and estimate.is_beyond_peers:
        lack = f"too little history for a risk of {100 * accepted:g}%, which takes {jobs_needed(accepted)} like jobs"
        if peers.survival.open_ended:
            longest = slurm_duration(peers.took.max())
            lack = f"the longest like job had not finished after {longest}, and nothing shows how long it needs"
        log.warning("%s; the advice is %s", lack, "the request" if request else "a guess")
    elif estimate.risk is not None and estimate.risk > accepted + 1e-6:
        log.warning(
            "even at %s the risk of being killed is about %.2g%%, above the %g%% asked for; %s, or write checkpoints",
            slurm_duration(estimate.walltime),
            min(100 * estimate.risk, 99),
            100 * accepted,
            "ask for more" if request else "the history shows no longer limit that would be safe",
        )


def _memory_advice(plan: Plan, estimate: MemoryEstimate | None, accepted: float, *, per_cpu: bool) -> MemoryAdvice:
    if not estimate:
        if not plan.history.has("memory"):
            return MemoryAdvice("the history does not say how much memory jobs used (MaxRSS)")
        return MemoryAdvice(f"fewer than {FEWEST} jobs of user {plan.user} show how much memory they used")
    basis = _describe(plan, estimate.peers, request="a like request of memory")
    if estimate.killed:
        basis += f", of which {estimate.killed} ran out of memory"
    if estimate.advised is None:
        basis += "; none has finished with more, so nothing shows how much is enough"
    elif estimate.is_unlike:
        basis += "; none had this name and a like size, so it may need much more"
    elif estimate.risk is None:
        basis += f"; a risk of {100 * accepted:g}% takes {jobs_needed(accepted)} that finished"
    return MemoryAdvice(basis, per_cpu, estimate.advised, estimate.risk, estimate.asked, estimate.typical)


def _by_baseline(plan: Plan, jobs: Timeline, peers: Peers) -> tuple[Estimate, str]:
    (rows,), (runtime,), (walltime,) = rivals.baseline(jobs, np.array([plan.row]))
    if not len(rows := rows[rows >= 0]):
        instead = _describe(plan, peers)
        raise InputError(f"the baseline needs a job of {plan.user}'s own; the default method can go by {instead}")
    basis = f"1.2 × the longest of {plan.user}'s last {len(rows)} runtimes"
    return Estimate(_as_limit(plan, walltime), None, runtime, rows), basis


def _by_paper(plan: Plan, jobs: Timeline) -> tuple[Estimate, str, Waits]:
    history, last = plan.history, np.array([plan.row])
    wait, runtime, safe = rivals.paper(history.take(~np.isnan(jobs.runtime)), history.take(last), plan.field)
    known = plan.has_field and jobs.correct[jobs.field == jobs.field[-1]].any()
    basis = "the categories of jobs in " + (f"{plan.field} {plan.field_value}" if known else "the whole history")
    return Estimate(_as_limit(plan, safe[0]), None, runtime[0], last[:0]), basis, Waits(wait, wait * np.nan)


def _as_limit(plan: Plan, seconds: float) -> float:
    return min(float(whole_minutes(seconds)), plan.request.time_limit or math.inf)


def _describe(plan: Plan, peers: Peers, request: str = "a like time limit") -> str:
    whose = {"user": f"user {plan.user}", "field": f"{plan.field} {plan.field_value}", "site": "all users"}
    gpus = "GPUs" if plan.history.numbers("gpus")[-1] > 0 else "no GPU"
    traits = {"name": "this name", "request": request, "size": "a like size", "gpus": gpus}
    alike = " and ".join(traits[trait] for trait in peers.alike_in)
    count = len(peers.rows)
    return f"{count} recent job{'s' * (count != 1)} of {whose[peers.whose]}{f' with {alike}' * bool(alike)}"


def _quantile(values: Floats, level: float) -> float | None:
    values = values[values > 0]
    return float(np.quantile(values, level, method="inverted_cdf")) if len(values) else None


def _known(value: float) -> float | None:
    return None if math.isnan(value) else float(value)
