"""Advice for the later jobs of a history, each from what was known at its submission, and how good it was."""

import logging
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from aadhpc.core.errors import InputError
from aadhpc.core.history import NUMBERS, History
from aadhpc.core.series import Floats, Mask
from aadhpc.usage.advice import rivals
from aadhpc.usage.advice.runtime_model import Learner, RuntimeModel
from aadhpc.usage.advice.time_policy import TimePolicy
from aadhpc.usage.advice.timeline import SHORTEST, Timeline, by_submission, size_columns, timeline_of
from aadhpc.usage.advice.views import by_what_is_open
from aadhpc.usage.advice.wait import expected_waits

Progress = Callable[[int, int], None]
Learning = Callable[[History, float], RuntimeModel]

_FEWEST_ENDED = 5
# The model is learnt anew once the history has grown by this share. Every night would take too long.
_GROWTH = 1 / 4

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
    learn: Learning = Learner,
    progress: Progress = lambda done, total: None,
) -> Replay:
    """Each job gets what it would have got as a planned job, with this `risk`."""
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
        else:
            runtime, walltime, own_risk = _as_planned(history, field, first, risk, learn, progress)
    limit = jobs.limit[rows]
    walltime, runtime = np.fmin(np.ceil(walltime), limit), np.where(runtime > limit, limit, runtime)
    return Replay(replayed, jobs, first, walltime, own_risk, runtime, wait)


def _note_allocations(replayed: History, asked: str, given: str) -> None:
    if count := np.count_nonzero(np.isnan(replayed.numbers(asked)) & (replayed.numbers(given) > 0)):
        message = "%d replayed jobs lack %s, so %s stands in, although it was not known at their submission"
        log.info(message, count, NUMBERS[asked], NUMBERS[given])


def _as_planned(history: History, field: str, first: int, risk: float, learn: Learning, progress: Progress) -> Floats:
    """The runtime, the time limit and its risk."""
    submit, count = history.numbers("submit"), len(history) - first
    starts = [first]
    while starts[-1] < len(history):
        starts.append(starts[-1] + 1 + int(_GROWTH * starts[-1]))
    models = [learn(history, submit[start]) for start in starts[:-1]]
    told, done = np.full((3, count), np.nan), 0
    for hidden, alike in by_what_is_open(history, np.arange(first, len(history))).items():
        policy = TimePolicy(history, field, hidden)
        for model, rows in zip(models, np.split(alike, np.searchsorted(alike, starts[1:-1])), strict=True):
            for row, estimate in zip(rows, policy.estimates(rows, risk, model, submit[rows]), strict=True):
                if estimate:
                    own_risk = np.nan if estimate.risk is None else estimate.risk
                    told[:, row - first] = estimate.runtime, estimate.walltime, own_risk
                progress(done := done + 1, count)
    return told


def _mean(values: Floats | Mask) -> float | None:
    return float(values.mean()) if len(values) else None
