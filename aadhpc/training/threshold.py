"""Setting a detector's threshold for a budget of false alarms, on normal jobs that it was not trained on."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from aadhpc.core.errors import InputError
from aadhpc.core.times import DAY
from aadhpc.scoring.model import EVEN_ODDS
from aadhpc.training.dataset import Example

# Scores are rounded to this, and a threshold must stay below 1.
_SMALLEST_STEP = 1e-6


class Calibration(NamedTuple):
    """`supported` is the share of false alarms that the threshold can be expected to keep within."""

    threshold: float
    budget: float
    supported: float
    normal_jobs: int


def calibrate(normal_scores: Sequence[float], budget: float) -> Calibration:
    """A new normal job outscores the kth highest of n others with a chance of k / (n + 1).

    So n jobs support no budget below 1 / (n + 1). The threshold never falls below even odds, however much of the
    budget that leaves unspent.
    """
    count = len(normal_scores)
    rank = min(max(math.floor(budget * (count + 1) + 1e-9), 1), count)
    just_above = sorted(normal_scores, reverse=True)[rank - 1] + _SMALLEST_STEP
    threshold = round(min(max(just_above, EVEN_ODDS), 1 - _SMALLEST_STEP), 6)
    return Calibration(threshold, budget, max(budget, rank / (count + 1)), count)


def budget_for(alerts_a_day: float, examples: Sequence[Example]) -> float:
    """As a share of jobs, taking the dataset's normal jobs as all that the site ran in their time."""
    ends = [example.end for example in examples if example.label == "normal" and example.end is not None]
    days = (max(ends, default=0) - min(ends, default=0)) / DAY
    if days < 1:
        raise InputError("--alerts-a-day needs a day or more of normal jobs to tell their rate; give --false-alarms")
    return min(alerts_a_day * days / len(ends), 1)
