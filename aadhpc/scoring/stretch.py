"""From the odds of a node's windows to the one stretch of time that stands out."""

import numpy as np
from numpy.typing import NDArray

from aadhpc.core.series import Floats, true_runs

# In log odds. Where no window is likely, those this near to the likeliest count as high.
_NEAR_THE_PEAK = 1.5
# The stretch goes on past a low window only if more than this many high ones follow.
_COST_OF_A_DIP = 2


def find_stretch(starts: Floats, ends: Floats, log_odds: Floats) -> NDArray[np.intp]:
    """The high windows of the stretch, in order.

    A score is a mean of odds, so the stretch begins as the run of high windows that adds most to that mean. It then
    grows both ways for as long as high windows outweigh the dips. Missing telemetry counts as a dip.
    """
    peak = log_odds.max()
    high = log_odds >= min(0, peak - _NEAR_THE_PEAK)
    firsts = np.array([first for first, _ in true_runs(high)])
    anchor = int(firsts[np.add.reduceat(np.exp(log_odds - peak) * high, firsts).argmax()])
    gains = np.where(high, 1, -_COST_OF_A_DIP)
    gaps = _COST_OF_A_DIP * np.maximum(starts[1:] - ends[:-1], 0) / ((ends - starts).max() / 2)
    first = anchor - _best_reach((gains[:anchor] - gaps[:anchor])[::-1])
    last = anchor + _best_reach(gains[anchor + 1 :] - gaps[anchor:])
    return first + np.flatnonzero(high[first : last + 1])


def _best_reach(gains: Floats) -> int:
    return int(np.concatenate([[0], gains]).cumsum().argmax())
