"""The three internal measures by which clusterings of one sample are compared."""

import math

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import silhouette_score

from aadhpc.usage.categories.features import Floats
from aadhpc.usage.categories.sample import Labels

NEIGHBOURS = 10


def nearest_neighbours(distances: Floats, count: int = NEIGHBOURS) -> NDArray[np.intp]:
    """For each object, the nearest others in order."""
    others = distances.copy()
    np.fill_diagonal(others, np.inf)
    return others.argsort(axis=1, kind="stable")[:, : min(count, len(distances) - 1)].copy()


def connectivity(neighbours: NDArray[np.intp], labels: Labels) -> float:
    """The sum of 1/j over every object whose j-th neighbour is in another cluster. Lower is better."""
    return float(((labels[neighbours] != labels[:, None]) / np.arange(1, neighbours.shape[1] + 1)).sum())


def dunn_index(distances: Floats, labels: Labels) -> float:
    """The least distance between clusters over the largest within one. Higher is better."""
    gap, diameter = math.inf, 0.0
    for label in np.unique(labels):
        inside = labels == label
        rows = distances[inside]
        gap, diameter = min(gap, rows.min(axis=0)[~inside].min()), max(diameter, rows.max(axis=0)[inside].max())
    return float(gap / diameter) if diameter else math.inf if gap else 0.0


def silhouette_width(distances: Floats, labels: Labels) -> float:
    """From -1 to 1, and higher is better. An object that is alone in its cluster counts as 0."""
    if len(np.unique(labels)) == len(labels):
        return 0.0
    return float(silhouette_score(distances, labels, metric="precomputed"))
