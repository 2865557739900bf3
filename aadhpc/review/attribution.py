"""How much the model's opinion of some windows rests on each channel. It needs only scores, so any model will do."""

from collections.abc import Sequence

import numpy as np

from aadhpc.core.series import Floats
from aadhpc.review.trace import log_odds_of
from aadhpc.scoring.model import Model

_MOST_TRIALS, _FEWEST_TRIALS = 24, 2
# Steps to score in all, unless the fewest trials take more.
_STEPS = 16_384


def swap_channels(
    model: Model, windows: Sequence[Floats], donors: Sequence[Floats], label: int
) -> tuple[float, Floats]:
    """The mean log odds of `label`: as the windows are, and with each channel in turn taken from another job.

    Where two channels say the same thing, swapping either alone shows little.
    """
    steps, channels = max(map(len, windows)), windows[0].shape[1]
    trials = min(max(_STEPS // (steps * (channels + 1)), _FEWEST_TRIALS), _MOST_TRIALS)
    # The first variant swaps nothing.
    swapped = np.eye(channels + 1, channels, k=-1, dtype=bool)[:, None, :]
    results = []
    for trial in range(trials):
        window, donor = windows[trial * len(windows) // trials], donors[trial * len(donors) // trials]
        # A donor that is too short is mirrored, which adds no jump that it never made.
        donor = np.pad(donor, ((0, max(len(window) - len(donor), 0)), (0, 0)), "reflect")[: len(window)]
        results.append(log_odds_of(model.logits(np.where(swapped, donor, window)))[:, label])
    means = np.mean(results, axis=0)
    return float(means[0]), means[1:]
