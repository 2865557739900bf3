"""What a model made of one node's windows, summed up as they go by."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from aadhpc.core.series import Floats
from aadhpc.learning.windows import Windows
from aadhpc.scoring.model import Model
from aadhpc.scoring.neighbours import Company


class Peak(NamedTuple):
    """The window with the highest odds."""

    log_odds: float
    start: float | None
    end: float | None


_NO_PEAK = Peak(-np.inf, None, None)


@dataclass
class Evidence:
    """Odds of abuse are kept as logarithms of their sum over windows. `logits` is a plain sum, for a classifier.

    Only a window that is like the training data, on a node that the job had to itself, can accuse.
    """

    node: str
    company: Company
    windows: int = 0
    unfamiliar_windows: int = 0
    shared_windows: int = 0
    logits: Floats = field(default_factory=lambda: np.zeros(1))
    odds: float = -np.inf
    accusing_odds: float = -np.inf
    peak: Peak = _NO_PEAK
    accusing_peak: Peak = _NO_PEAK
    unfamiliar_example: str = ""

    def add(self, model: Model, windows: Windows) -> None:
        settings = model.settings
        logits = model.logits(windows.values)
        log_odds = logits[:, 1] - logits[:, 0]
        outside = settings.familiar.outside(windows.values)
        unfamiliar = outside.any(axis=1)
        seconds = windows.values.shape[1] * settings.series.step
        shared = self.company.during(windows.starts, seconds)
        accusing = ~unfamiliar & ~shared
        self.shared_windows += int(shared.sum())
        self.logits = self.logits + logits.sum(axis=0)
        self.windows += len(log_odds)
        self.unfamiliar_windows += int(unfamiliar.sum())
        self.odds = float(np.logaddexp.reduce(log_odds, initial=self.odds))
        self.accusing_odds = float(np.logaddexp.reduce(log_odds[accusing], initial=self.accusing_odds))
        self.peak = _higher(self.peak, log_odds, windows.starts, seconds)
        self.accusing_peak = _higher(self.accusing_peak, log_odds[accusing], windows.starts[accusing], seconds)
        if unfamiliar.any() and not self.unfamiliar_example:
            window, channel = np.argwhere(outside)[0]
            mean = windows.values[window, :, channel].mean()
            self.unfamiliar_example = (
                f"{settings.series.channel_names[channel]} on {self.node} averages {mean:.3g}, "
                f"{'below' if mean < settings.familiar.low[channel] else 'above'} anything in the training data"
            )


def _higher(peak: Peak, log_odds: Floats, starts: Floats, seconds: float) -> Peak:
    if not len(log_odds) or log_odds[worst := log_odds.argmax()] <= peak.log_odds:
        return peak
    return Peak(float(log_odds[worst]), float(starts[worst]), float(starts[worst]) + seconds)
