"""Takens' delay embedding, with the delay and dimension that minimise the L-statistic of Uzal et al. (2011)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from aadhpc.usage.profiles.series import Floats, squared_distances

_NEIGHBOURS = 3
_HORIZON = 4
# Jobs repeat exactly, so a neighbourhood can have no width. It is given this share of the series' variance.
_RESOLUTION = 1e-3
# A larger embedding has to lower the statistic by this much, or chance would choose it.
_WORTHWHILE = 0.01


class Embedding(NamedTuple):
    """A point is `dimension` whole jobs, each `delay` jobs before the last."""

    delay: int
    dimension: int

    @property
    def span(self) -> int:
        return self.delay * (self.dimension - 1)


CANDIDATES = (Embedding(1, 1), *(Embedding(delay, dimension) for dimension in range(2, 6) for delay in (1, 2, 3)))


def embed(values: NDArray[np.floating], embedding: Embedding) -> Floats:
    """Rows of x(t), x(t - delay), …, scaled so that distances do not grow with the dimension."""
    lagged = [values[embedding.span - lag : len(values) - lag] for lag in _lags(embedding)]
    return np.asarray(np.hstack(lagged, dtype=np.float64) / np.sqrt(embedding.dimension))


def choose_embedding(values: NDArray[np.floating], candidates: Sequence[Embedding] = CANDIDATES) -> Embedding:
    """The first candidate that is about as good as the best. Time and memory are quadratic in the rows."""
    if not np.ptp(values, axis=0).any():
        return candidates[0]
    statistics = l_statistics(values, candidates)
    return candidates[int(np.argmax(statistics <= statistics.min() + _WORTHWHILE))]


def l_statistics(values: NDArray[np.floating], candidates: Sequence[Embedding]) -> Floats:
    """How much each embedding amplifies noise: L = ½ log₁₀(Σ E²/ε² / Σ 1/ε²), over the same points.

    ε² is the mean squared distance within a point's neighbourhood, and E² the variance of the neighbours' futures.
    """
    apart = squared_distances(values, values)
    first, stop = max(candidate.span for candidate in candidates), len(values) - _HORIZON
    floor = _RESOLUTION * apart.mean()

    def mean_at(shifts: Sequence[int]) -> Floats:
        total = sum(apart[first + shift : stop + shift, first + shift : stop + shift] for shift in shifts)
        return np.asarray(total / len(shifts))

    futures, points = mean_at(range(1, _HORIZON + 1)), np.arange(stop - first)
    # A Theiler window: points that follow each other are close for no deeper reason.
    too_soon = np.where(np.abs(points[:, None] - points) <= _HORIZON, np.inf, 0)
    statistics = []
    for candidate in candidates:
        embedded = mean_at([-lag for lag in _lags(candidate)])
        nearest = np.argpartition(embedded + too_soon, _NEIGHBOURS - 1)[:, :_NEIGHBOURS]
        members = np.column_stack([points, nearest])
        pairs = members[:, :, None], members[:, None, :]
        widths = embedded[pairs].sum(axis=(1, 2)) / (_NEIGHBOURS * (_NEIGHBOURS + 1))
        spreads = futures[pairs].mean(axis=(1, 2)) / 2
        statistics.append(np.log10(np.average(spreads + floor, weights=1 / (widths + floor))) / 2)
    return np.array(statistics)


def _lags(embedding: Embedding) -> range:
    return range(0, embedding.span + 1, embedding.delay)
