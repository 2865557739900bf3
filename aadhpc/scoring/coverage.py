"""Whether a node's telemetry is enough to judge by."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from aadhpc.core.errors import listing
from aadhpc.core.series import Floats, Series, true_runs
from aadhpc.core.times import iso
from aadhpc.core.verdict import Reason

MIN_SAMPLES = 10
MIN_COVERAGE = 0.9
# Data may be this many times coarser than what the model was trained on.
MAX_COARSENESS = 2.5


class Shortfall(NamedTuple):
    reason: Reason
    detail: str


class Coverage:
    """A running account of one node's series, kept while its pieces go by."""

    def __init__(self, node: str, channels: Sequence[str], step: float) -> None:
        self.node, self._channels, self._step = node, channels, step
        self.samples = np.zeros(len(channels), np.int64)
        self.steps = self._complete_steps = 0
        self._periods: list[Floats] = []
        self._latest_gap = self._longest_gap = (0.0, 0.0)

    def watch(self, pieces: Iterable[Series]) -> Iterator[Series]:
        for piece in pieces:
            complete = piece.complete
            self.steps += len(complete)
            self._complete_steps += int(complete.sum())
            self.samples += piece.samples
            self._periods.append(piece.periods)
            for first, stop in true_runs(~complete):
                start, end = piece.start + first * piece.step, piece.start + stop * piece.step
                continues = start - self._latest_gap[1] < piece.step / 2
                self._latest_gap = self._latest_gap[0] if continues else start, end
                self._longest_gap = max(self._longest_gap, self._latest_gap, key=lambda gap: gap[1] - gap[0])
            yield piece

    @property
    def share(self) -> float:
        """Of the steps, those with every channel."""
        return self._complete_steps / self.steps if self.steps else 0.0

    @property
    def periods(self) -> Floats:
        return median_periods(self._periods, len(self.samples))

    def describe_gaps(self) -> str:
        if empty := [name for name, count in zip(self._channels, self.samples, strict=True) if not count]:
            return f"{self.node} has no samples" + (f" of {listing(empty)}" if self.samples.any() else "")
        if self.share == 1:
            return ""
        start, end = self._longest_gap
        return (
            f"{self.node} lacks {1 - self.share:.1%} of its telemetry; "
            f"the longest gap is {end - start:g} s from {iso(start)}"
        )

    def unusable(self, trained_periods: Sequence[float]) -> Shortfall | None:
        """Why even the stretches that are there cannot be scored."""
        if not self.samples.all():
            return Shortfall("partial-data" if self.samples.any() else "no-data", self.describe_gaps())
        expected = np.maximum(trained_periods, self._step)
        coarseness = np.nan_to_num(self.periods / expected)
        if coarseness[worst := int(coarseness.argmax())] > MAX_COARSENESS:
            return Shortfall(
                "too-coarse",
                f"{self._channels[worst]} on {self.node} has a sample every {self.periods[worst]:g} s, "
                f"and the model is for one every {expected[worst]:g} s",
            )
        if self.samples.min() < MIN_SAMPLES:
            few = f"{self.node} has {self.samples.min()} samples, and a score takes {MIN_SAMPLES}"
            return self.incomplete() or Shortfall("too-short", few)
        return None

    def incomplete(self) -> Shortfall | None:
        """Why the node cannot be called normal, although what is there may show abuse."""
        return Shortfall("partial-data", self.describe_gaps()) if self.share < MIN_COVERAGE else None


def median_periods(periods: Sequence[Floats | Sequence[float]], channels: int) -> Floats:
    """For each channel, the median of the periods that are known; NaN if none is."""
    if len(periods) == 1:
        return np.array(periods[0], float)
    known = [column[~np.isnan(column)] for column in np.array(periods, float).reshape(-1, channels).T]
    return np.array([np.median(column) if len(column) else np.nan for column in known])
