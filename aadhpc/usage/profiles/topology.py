"""The shape of a series: its delay embedding, Vietoris-Rips persistence, Betti curves, and their distances.

The embedding is Takens', with the delay and dimension that minimise the L-statistic of Uzal et al. (2011).
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from ripser import ripser

from aadhpc.core.series import Floats
from aadhpc.usage.profiles.series import evenly, squared_distances

_NEIGHBOURS = 3
_HORIZON = 4
# Jobs repeat exactly, so a neighbourhood can have no width. It is given this share of the series' variance.
_RESOLUTION = 1e-3
# A larger embedding has to lower the statistic by this much, or chance would choose it.
_WORTHWHILE = 0.01

# Betti numbers count points, so every cloud has the same number.
CLOUD_POINTS = 32
# In doublings: a job of one second on one CPU is 32 from one of a week on 128.
SCALES = np.linspace(0, 32, 641)
CRITERIA = ("wasserstein_0", "wasserstein_1", "l1_0", "l1_1")

_MOST_CLOUDS = 100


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


def persistence(points: NDArray[np.floating], top: int = 1) -> list[Floats]:
    """For each dimension up to `top`, rows of the distances at which a feature is born and dies."""
    diagrams: list[Floats] = ripser(np.sqrt(squared_distances(points, points)), top, distance_matrix=True)["dgms"]
    return diagrams


def betti_curves(diagrams: list[Floats], scales: Floats = SCALES) -> Floats:
    """Dimensions × scales: how many features have been born and have not died."""
    births_and_deaths = (np.sort(diagram, axis=0).T for diagram in diagrams)
    alive = [
        np.searchsorted(births, scales, "right") - np.searchsorted(deaths, scales, "right")
        for births, deaths in births_and_deaths
    ]
    return np.array(alive, dtype=np.float64)


def cloud_curves(values: NDArray[np.floating], embedding: Embedding, points: int = CLOUD_POINTS) -> Floats:
    """Clouds × dimensions × scales, for runs of consecutive points that cover the series, or a sample of them."""
    jobs = points + embedding.span
    clouds = min(_MOST_CLOUDS, -(-(len(values) - embedding.span) // points))
    starts = evenly(len(values) - jobs + 1, clouds)
    return np.array([betti_curves(persistence(embed(values[start : start + jobs], embedding))) for start in starts])


def distances(curves: Floats, reference: Floats, scales: Floats = SCALES) -> Floats:
    """The CRITERIA, along the last axis. `curves` may be a stack of profiles."""
    return np.concatenate([wasserstein(curves, reference, scales), l1(curves, reference, scales)], axis=-1)


def l1(curves: Floats, reference: Floats, scales: Floats = SCALES) -> Floats:
    """The area between the curves, in each dimension."""
    return np.asarray(np.abs(curves - reference)[..., :-1] @ np.diff(scales))


def wasserstein(curves: Floats, reference: Floats, scales: Floats = SCALES) -> Floats:
    """How far along the scale one curve's area must move to take the other's shape, in each dimension."""
    return l1(_cumulative_share(curves), _cumulative_share(reference), scales)


def _cumulative_share(curves: Floats) -> Floats:
    """The component that never dies is left out. A curve without area counts as all at scale 0."""
    mortal = curves.copy()
    mortal[..., 0, :] -= 1
    running = mortal.cumsum(axis=-1)
    whole = running[..., -1:]
    return np.asarray(np.divide(running, whole, out=np.ones_like(running), where=whole > 1e-9))


def scales_in_use(profiles: Floats) -> int:
    """How many of SCALES a plot of these profiles needs, before every curve has all but settled."""
    unsettled = (np.abs(profiles - profiles[..., -1:]) > 0.05).any(axis=(0, 1))
    return min(len(SCALES), int(np.flatnonzero(unsettled).max(initial=0)) + 20)
