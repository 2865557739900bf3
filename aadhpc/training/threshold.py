"""Setting a detector's threshold for a budget, on jobs that it was not trained on.

A score here is 0 unless some threshold would make the job `suspect`.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from aadhpc.core.errors import InputError
from aadhpc.core.times import DAY
from aadhpc.scoring.model import EVEN_ODDS
from aadhpc.training.dataset import Example

# Scores are rounded to this, and a threshold must stay below 1.
_SMALLEST_STEP = 1e-6
# So many false alarms that a budget would give them less often than this do not fit it.
_UNLIKELY = 0.05
# Of the abuse, so little may be weaker still.
_WEAKEST_SHARE = 0.1
# Whatever the budget of cases: a few cases can hold very many jobs.
_MOST_FALSE_ALARMS = 0.05


class Calibration(NamedTuple):
    """`supported` is the share of false alarms that the threshold can be expected to keep within.

    `for_half` is the share that catching half of the abuse would bring, if any threshold catches that much.
    """

    threshold: float
    budget: float
    supported: float
    normal_jobs: int
    for_half: float | None = None


class CaseCalibration(NamedTuple):
    """All in cases a day. `expected` is what the threshold would have opened in the time that was sampled."""

    threshold: float
    cases_a_day: float
    expected: float
    normal_jobs: int
    for_half: float | None


def calibrate(normal_scores: Sequence[float], budget: float, abuse_scores: Sequence[float] = ()) -> Calibration:
    """A new normal job outscores the kth highest of n others with a chance of k / (n + 1).

    So n jobs support no budget below 1 / (n + 1). The threshold never falls below even odds, however much of the
    budget that leaves unspent.
    """
    ranked, abuse, count = sorted(normal_scores, reverse=True), np.array(abuse_scores), len(normal_scores)
    rank = min(max(math.floor(budget * (count + 1) + 1e-9), 1), count)
    # One or two odd jobs must not blind the model, while chance alone could have put them there.
    ranks = range(rank, min(max(_most_by_chance(count, budget) + 1, rank), count) + 1)
    if abuse_scores and budget * (count + 1) < 1:
        threshold = max(_just_above(ranked[ranks[-1] - 1]), _midway(abuse_scores))
        rank = sum(score >= threshold for score in ranked) + 1
    else:
        caught = {rank: (abuse >= _just_above(ranked[rank - 1])).sum() for rank in ranks}
        rank = next(rank for rank in ranks if 2 * caught[rank] >= caught[ranks[-1]])
        threshold = _just_above(ranked[rank - 1])
    half = _catching_half(abuse_scores)
    for_half = None if half is None else round(sum(score >= half for score in ranked) / count, 4)
    return Calibration(threshold, budget, max(budget, rank / (count + 1)), count, for_half)


def calibrate_cases(
    leads: Sequence[tuple[float, float]], budget: float, normal_scores: Sequence[float], abuse_scores: Sequence[float]
) -> CaseCalibration:
    """`leads` has a score for each case that could be opened, and the cases a day that it stands for."""
    scores, weights = np.array(sorted(leads, reverse=True), float).reshape(-1, 2).T
    beyond = scores[np.cumsum(weights) > budget + 1e-9]
    threshold = _just_above(float(beyond.max(initial=0)))
    if weights.max(initial=0) > budget:
        threshold = max(threshold, _midway(abuse_scores))
    if normal_scores:
        threshold = max(threshold, calibrate(normal_scores, _MOST_FALSE_ALARMS, abuse_scores).threshold)

    def opened(least: float) -> float:
        return round(float(weights[scores >= least].sum()), 2)

    half = _catching_half(abuse_scores)
    for_half = None if half is None else opened(half)
    return CaseCalibration(threshold, budget, opened(threshold), len(normal_scores), for_half)


def budget_for(alerts_a_day: float, examples: Sequence[Example]) -> float:
    """As a share of jobs, taking the dataset's normal jobs as all that the site ran in their time."""
    ends = [example.end for example in examples if example.label == "normal" and example.end is not None]
    days = (max(ends, default=0) - min(ends, default=0)) / DAY
    if days < 1:
        raise InputError("--alerts-a-day needs a day or more of normal jobs to tell their rate; give --false-alarms")
    return min(alerts_a_day * days / len(ends), 1)


def _just_above(score: float) -> float:
    return round(min(max(score + _SMALLEST_STEP, EVEN_ODDS), 1 - _SMALLEST_STEP), 6)


def _midway(abuse_scores: Sequence[float]) -> float:
    """From even odds to the weaker abuse. It serves where too few normal jobs show how high the others go."""
    caught = [score for score in abuse_scores if score >= EVEN_ODDS] or [EVEN_ODDS]
    return round((EVEN_ODDS + float(np.quantile(caught, _WEAKEST_SHARE, method="lower"))) / 2, 6)


def _catching_half(abuse_scores: Sequence[float]) -> float | None:
    middle = sorted(abuse_scores)[len(abuse_scores) // 2] if abuse_scores else 0
    return middle if middle >= EVEN_ODDS else None


def _most_by_chance(count: int, budget: float) -> int:
    """The most false alarms among `count` jobs that are not unlikely within the budget, by Poisson's law."""
    mean, alarms, at_least = count * budget, 0, 1.0
    while (at_least := at_least - math.exp(alarms * math.log(mean) - mean - math.lgamma(alarms + 1))) >= _UNLIKELY:
        alarms += 1
    return alarms
