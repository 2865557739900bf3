"""The wait in the queue: quantile regressions of its logarithm on the request, recent waits and the queue's state."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from aadhpc.core.series import Floats
from aadhpc.usage.advice.timeline import Past, Rows, Timeline, key_of, previous

_RECENT = (5, 40)
_FITTED_ON, _FEWEST_TO_FIT = 10_000, 200
_REFIT_EVERY = 2000
_ROUNDS = 12
_BLOCK = 50_000
# Waits under a minute are all much the same to a person.
_GRAIN = 60.0


class Waits(NamedTuple):
    """NaN where no wait was known yet."""

    median: Floats
    long: Floats  # exceeded one time in ten


def expected_waits(jobs: Timeline, first: int, *, queue_known: bool) -> Waits:
    """For the jobs from `first` on, each from the jobs that had ended, and perhaps the queue, at its submission."""
    log_wait = np.log1p(jobs.wait / _GRAIN)
    seen = jobs.start if queue_known else np.where(np.isnan(log_wait), np.inf, jobs.end)
    features = _features(jobs, log_wait, seen, queue_known)
    in_order = np.argsort(seen, kind="stable")
    seen, parts = seen[in_order], []
    while first < len(jobs):
        stop = first + min(_REFIT_EVERY, 1 + first // 8)
        known = in_order[: np.searchsorted(seen, jobs.submit[first])][-_FITTED_ON:]
        parts.append(_predict(features[known].astype(float), log_wait[known], features[first:stop]))
        first = stop
    return Waits(*(_GRAIN * np.expm1(np.hstack(parts))))


def _predict(examples: Floats, targets: Floats, asked: NDArray[Any]) -> Floats:
    if not len(targets):
        return np.full((2, len(asked)), np.nan)
    if len(targets) < _FEWEST_TO_FIT:
        return np.repeat(np.quantile(targets, [[0.5], [0.9]]), len(asked), axis=1)
    median, long = (asked @ _quantile_fit(examples, targets, level) for level in (0.5, 0.9))
    # A line through logarithms soon runs wild where there are few examples.
    median = median.clip(targets.min(), np.quantile(targets, 0.97))
    return np.array([median, long.clip(median, targets.max())])


def _quantile_fit(features: Floats, targets: Floats, level: float) -> Floats:
    """Iteratively reweighted least squares, with a slight ridge."""
    weights, ridge = np.ones(len(targets)), np.diag([1e-6, *np.ones(features.shape[1] - 1)])
    for _ in range(_ROUNDS):
        weighted = features.T * weights
        slopes = np.linalg.solve(weighted @ features + ridge, weighted @ targets)
        misses = targets - features @ slopes
        weights = np.where(misses > 0, level, 1 - level) / np.maximum(np.abs(misses), 0.05)
    return np.asarray(slopes, dtype=float)


def _features(jobs: Timeline, log_wait: Floats, seen: Floats, queue_known: bool) -> NDArray[np.float32]:
    log_size, log_limit = np.log(jobs.size), np.nan_to_num(np.log(jobs.limit), nan=12) - 9
    columns = [np.ones(len(jobs)), log_size, log_limit, log_size * log_limit, log_size**2, np.log1p(jobs.gpus)]
    # Jobs with GPUs wait for those, even in a partition that they share with others.
    pool = key_of(jobs.partition, jobs.gpus > 0)
    kind = key_of(pool, np.round(log_size), np.round(log_limit), np.round(np.log1p(jobs.gpus)))
    left_queue = np.minimum(jobs.start, jobs.end)
    for key in (kind, key_of(jobs.user, jobs.gpus > 0), pool):
        past = Past(jobs, key, seen)
        lately, usually = (_median_of_latest(past, log_wait, count) for count in _RECENT)
        columns += [lately, usually]
        if queue_known:
            queued = _size_between(jobs, key, np.minimum(jobs.eligible, left_queue), left_queue)
            before = previous(key)
            still_waits = (before >= 0) & (left_queue[before] >= jobs.submit)
            so_far = np.log1p((jobs.submit - jobs.submit[before]).clip(0) / _GRAIN)
            columns += [np.log1p(queued), queued > 0, lately * (queued > 0), still_waits, still_waits * so_far]
    columns.append(np.log1p(_size_between(jobs, jobs.user, jobs.submit, jobs.end) / jobs.size))
    if queue_known:
        needed = _size_between(jobs, pool, left_queue, jobs.end) + jobs.size
        columns.append((needed / np.maximum.accumulate(needed)) ** 4)
    return np.stack(columns, axis=1, dtype=np.float32)


def _size_between(jobs: Timeline, key: Rows, entered: Floats, left: Floats) -> Floats:
    """At each submission, the CPUs of the jobs with the same key that had entered a state and not left it."""
    inside = Past(jobs, key, entered).total(jobs.size) - Past(jobs, key, left).total(jobs.size)
    return np.asarray(inside.clip(0), dtype=float)


def _median_of_latest(past: Past, log_wait: Floats, count: int) -> Floats:
    """0, which stands for no wait, where there is no job to go by."""
    medians = np.empty(len(log_wait))
    for first in range(0, len(medians), _BLOCK):
        rows = np.arange(first, min(first + _BLOCK, len(medians)))
        latest = past.latest(rows, count)
        ranked = np.sort(np.where(latest < 0, np.inf, log_wait[latest]), axis=1)
        medians[rows] = ranked[np.arange(len(rows)), (latest >= 0).sum(axis=1) // 2]
    return np.where(np.isfinite(medians), medians, 0)
