"""A stretch of one node's telemetry on a regular time grid."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]
Ints = NDArray[np.intp]
Mask = NDArray[np.bool_]


@dataclass(frozen=True, slots=True)
class Series:
    """Row `i` of `values` covers [start + i × step, start + (i + 1) × step). NaN marks a long gap.

    A long job arrives as consecutive pieces. For each channel, `samples` counts the real samples behind this
    piece and `periods` gives their median spacing in seconds (NaN where there are too few to tell).
    """

    node: str
    start: float
    step: float
    values: Floats
    samples: NDArray[np.int64]
    periods: Floats

    @property
    def times(self) -> Floats:
        return self.start + self.step * np.arange(len(self.values))

    @property
    def complete(self) -> NDArray[np.bool_]:
        """For each row, whether every channel has a value."""
        return np.asarray(~np.isnan(self.values).any(axis=1))


def true_runs(mask: NDArray[np.bool_]) -> list[tuple[int, int]]:
    """The [first, stop) indexes of each run of true values."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False)).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))
