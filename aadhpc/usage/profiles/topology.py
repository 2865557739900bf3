"""Vietoris-Rips persistence, Betti curves, and the distances between such curves."""

import numpy as np
from numpy.typing import NDArray
from ripser import ripser

from aadhpc.usage.profiles.embedding import Embedding, embed
from aadhpc.usage.profiles.series import Floats, evenly, squared_distances

# Betti numbers count points, so every cloud has the same number.
CLOUD_POINTS = 32
# In doublings: a job of one second on one CPU is 32 from one of a week on 128.
SCALES = np.linspace(0, 32, 641)
CRITERIA = ("wasserstein_0", "wasserstein_1", "l1_0", "l1_1")

_MOST_CLOUDS = 100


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
