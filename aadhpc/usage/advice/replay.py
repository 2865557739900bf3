"""Advice for the later jobs of a history, each from what was known at its submission, and how good it was."""

import logging
import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from aadhpc.core.errors import InputError
from aadhpc.core.history import NUMBERS, History
from aadhpc.core.series import Floats, Mask
from aadhpc.usage.advice import rivals, shared_risk
from aadhpc.usage.advice.runtime_model import RuntimeModel
from aadhpc.usage.advice.timeline import SHORTEST, Timeline, by_submission, size_columns, timeline_of, whole_minutes
from aadhpc.usage.advice.wait import expected_waits

Progress = Callable[[int, int], None]

_FEWEST_ENDED = 5

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Replay:
    """`history` has the replayed jobs, which are those of `jobs` from `first` on. NaN where a method has no answer."""

    history: History
    jobs: Timeline
    first: int
    walltime: Floats
    risk: Floats
    runtime: Floats
    wait: Floats

    def figures(self) -> dict[str, float | None]:
        """Accuracy is the paper's equation 6, and `wait_mape` its equation 7 over the jobs that waited at all."""
        later = slice(self.first, None)
        ran, limit, waited = self.jobs.runtime[later], self.jobs.limit[later], self.jobs.wait[later]
        scored = self.jobs.correct[later] & ~np.isnan(self.walltime)
        fits = ran <= self.walltime
        timed = ~np.isnan(waited + self.wait)
        miss, waited = np.abs(self.wait - waited)[timed], waited[timed]
        return {
            "jobs": len(ran),
            "scored": int(scored.sum()),
            "accuracy": _mean((ran / self.walltime)[scored & fits]),
            "under_estimate_rate": _mean(~fits[scored]),
            "request_accuracy": _mean((ran / limit)[scored & ~np.isnan(limit)]),
            "reached_request": int((self.jobs.hit_limit & ~self.jobs.correct)[later].sum()),
            "wait_median_error_s": float(np.median(miss)) if len(miss) else None,
            "wait_mean_error_s": _mean(miss),
            "wait_mape": _mean(miss[waited > 0] / waited[waited > 0]),
        }


def replay(
    history: History,
    share: float,
    risk: float,
    *,
    method: str = "default",
    field: str = "account",
    per_job: bool = False,
    state_risks: bool = True,
    progress: Progress = lambda done, total: None,
) -> Replay:
    """`risk` is the rate of under-estimates over all correct jobs or, with `per_job`, the most that each job bears.

    The risk stated for a job is always what a planned job would be told. Without `per_job` that takes a second pass.
    """
    history = by_submission(history)
    jobs = timeline_of(history, field)
    first = min(math.floor(len(jobs) * (1 - share) + 1e-6), len(jobs) - 1)
    if (ended := np.count_nonzero(jobs.runtime > SHORTEST)) < _FEWEST_ENDED:
        raise InputError(f"too little history to replay: {history.origin} has {ended} jobs that ran over 30 s")
    rows = np.arange(first, len(jobs))
    replayed, own_risk = history.take(rows), np.full(len(rows), np.nan)
    if method != "baseline":
        _note_allocations(replayed, *(rivals.paper_size_columns if method == "paper" else size_columns)(history))
    if method == "paper":
        wait, runtime, walltime = rivals.paper(history.take(jobs.end < jobs.submit[first]), replayed, field)
    else:
        wait = expected_waits(jobs, first, queue_known=False).median
        if method == "baseline":
            _, runtime, walltime = rivals.baseline(jobs, rows)
        elif per_job:
            runtime, walltime, own_risk = _each_job(jobs, first, risk, progress)
        else:
            passes = 1 + state_risks
            runtime, walltime = _all_jobs(jobs, first, risk, lambda done, total: progress(done, passes * total))
            if state_risks:
                own_risk = _risks(jobs, first, walltime, lambda done, total: progress(total + done, 2 * total))
    limit = jobs.limit[rows]
    walltime, runtime = np.fmin(np.ceil(walltime), limit), np.where(runtime > limit, limit, runtime)
    return Replay(replayed, jobs, first, walltime, own_risk, runtime, wait)


def _note_allocations(replayed: History, asked: str, given: str) -> None:
    if count := np.count_nonzero(np.isnan(replayed.numbers(asked)) & (replayed.numbers(given) > 0)):
        message = "%d replayed jobs lack %s, so %s stands in, although it was not known at their submission"
        log.info(message, count, NUMBERS[asked], NUMBERS[given])


def _each_job(jobs: Timeline, first: int, risk: float, progress: Progress) -> Floats:
    """By the rule for a planned job."""
    parts = []
    for forecast in RuntimeModel(jobs, jobs.ran_its_course).forecasts(first):
        walltime = whole_minutes(forecast.within(risk))
        parts.append(np.array([forecast.median(), walltime, forecast.risk_at(walltime)]))
        progress(forecast.rows[-1] + 1 - first, len(jobs) - first)
    return np.hstack(parts)


def _risks(jobs: Timeline, first: int, walltime: Floats, progress: Progress) -> Floats:
    risks = np.empty(len(walltime))
    for forecast in RuntimeModel(jobs, jobs.ran_its_course).forecasts(first):
        places = forecast.rows - first
        risks[places] = forecast.risk_at(walltime[places])
        progress(places[-1] + 1, len(risks))
    return risks


def _all_jobs(jobs: Timeline, first: int, rate: float, progress: Progress) -> Floats:
    # The rate is over every job that ends under its request, so here one that fails just before it is no exception.
    jobs = replace(jobs, hit_limit=jobs.hit_limit & ~jobs.correct)
    lead = max(first - shared_risk.WINDOW, first // 2)
    shape = len(jobs) - lead, len(shared_risk.PRICES) + 1
    offered = shared_risk.Offers(np.empty(shape, dtype=np.float32), np.empty(shape, dtype=np.float32))
    runtime, overrun = np.empty(shape[0]), np.empty(shape[0], dtype=np.float32)
    surcharges = shared_risk.surcharges(jobs, first, rate)
    for forecast in RuntimeModel(jobs, jobs.runtime > SHORTEST).forecasts(lead):
        places = forecast.rows - lead
        offered.seconds[places], offered.risk[places] = shared_risk.offers(forecast, rate, surcharges[forecast.rows])
        runtime[places], overrun[places] = forecast.median(), forecast.overrun
        progress(places[-1] + 1, shape[0])
    places = np.arange(first - lead, shape[0])
    taken = places, shared_risk.choose_prices(jobs, offered, overrun, first, rate)
    return np.array([runtime[places], offered.seconds[taken]])


def _mean(values: Floats | Mask) -> float | None:
    return float(values.mean()) if len(values) else None
