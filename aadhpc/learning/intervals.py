"""95% confidence intervals for quality figures. They take the test jobs, or groups of rows, as independent."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from aadhpc.learning.quality import Figures

Intervals = dict[str, tuple[float, float]]

_Z = 1.959964
_RESAMPLES = 200


def wilson(share: float, count: float) -> tuple[float, float]:
    """Unlike a bootstrap's, this interval does not shrink to a point when a few jobs happen to be all right."""
    middle = share + _Z**2 / (2 * count)
    spread = _Z * math.sqrt(share * (1 - share) / count + _Z**2 / (4 * count**2))
    scale = 1 + _Z**2 / count
    return round(max((middle - spread) / scale, 0), 4), round(min((middle + spread) / scale, 1), 4)


def grouped_wilson(right: NDArray[np.bool_], groups: NDArray[np.intp]) -> tuple[float, float]:
    """For rows that come in groups, such as repeats: with as many independent rows as would vary as much."""
    share, group_of_row = float(right.mean()), np.unique(groups, return_inverse=True)[1]
    variance = float(np.square(np.bincount(group_of_row, right - share)).sum()) / len(right) ** 2
    return wilson(share, min(share * (1 - share) / variance, len(right)) if variance else int(group_of_row.max()) + 1)


def detector_intervals(figures: Figures, is_abuse: Sequence[bool], flagged: Sequence[bool]) -> Intervals:
    abusive, either = sum(is_abuse), sum(np.logical_or(is_abuse, flagged).tolist())
    counts = {
        "accuracy": len(is_abuse),
        "precision": sum(flagged),
        "recall": abusive,
        "false_alarm_rate": len(is_abuse) - abusive,
        # An AUC varies no more than a share of the smaller class does.
        "auc": min(abusive, len(is_abuse) - abusive),
    }
    intervals = {name: wilson(value, count) for name, count in counts.items() if (value := figures[name]) is not None}
    if (f1 := figures["f1"]) is not None:
        # F1 is 2J / (1 + J), where J is the share of abusive or flagged jobs that are both.
        low, high = (round(2 * share / (1 + share), 4) for share in wilson(f1 / (2 - f1), either))
        intervals["f1"] = low, high
    return intervals


def bootstrap_intervals(figures_of: Callable[[list[int]], Figures], jobs: int) -> Intervals:
    """`figures_of` gets the indexes of a resample."""
    random = np.random.default_rng(0)
    resamples = [figures_of(random.integers(jobs, size=jobs).tolist()) for _ in range(_RESAMPLES)]
    intervals = {}
    for name in resamples[0]:
        if values := [value for figures in resamples if (value := figures[name]) is not None]:
            low, high = np.percentile(values, [2.5, 97.5]).round(4).tolist()
            intervals[name] = low, high
    return intervals
