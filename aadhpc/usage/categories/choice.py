"""Trying methods and numbers of clusters on one sample, and choosing among them by section 5.1's three measures."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.stats import rankdata
from sklearn.metrics import silhouette_score

from aadhpc.core.series import Floats
from aadhpc.usage.categories.hierarchical import diana, upgma
from aadhpc.usage.categories.prototypes import kmeans, pam, sofm, sota
from aadhpc.usage.categories.sample import Labels, Sample

CLUSTERERS: Mapping[str, Callable[[Sample, Sequence[int]], dict[int, Labels]]] = {
    "kmeans": kmeans,
    "pam": pam,
    "diana": diana,
    "upgma": upgma,
    "sofm": sofm,
    "sota": sota,
}

_SIZEABLE = 0.01
_STRONG_SILHOUETTE = 0.7  # Kaufman and Rousseeuw's "strong structure"
_PLATEAU = 0.1

NEIGHBOURS = 10


class Trial(NamedTuple):
    """`largest` is the biggest cluster's share of the sample, and `sizeable` counts those with at least 1% of it."""

    method: str
    k: int
    connectivity: float
    dunn: float
    silhouette: float
    largest: float
    sizeable: int
    labels: Labels


def trials_of(sample: Sample, methods: Sequence[str], counts: Sequence[int]) -> Iterator[Trial]:
    """A map or a tree may leave a cell empty. That is no clustering into k, and is passed over."""
    neighbours = nearest_neighbours(sample.distances)
    for method in methods:
        for k, labels in CLUSTERERS[method](sample, counts).items():
            shares = np.bincount(labels) / len(labels)
            if np.count_nonzero(shares) == k:
                measures = (
                    connectivity(neighbours, labels),
                    dunn_index(sample.distances, labels),
                    silhouette_width(sample.distances, labels),
                )
                yield Trial(method, k, *measures, float(shares.max()), int((shares >= _SIZEABLE).sum()), labels)


def mean_ranks(trials: Sequence[Trial]) -> dict[str, float]:
    """Each method's place among the methods, from 1, averaged over the three measures and every k."""
    places: dict[str, list[float]] = defaultdict(list)
    for k in sorted({trial.k for trial in trials}):
        rivals = [trial for trial in trials if trial.k == k]
        ranks = rankdata([(trial.connectivity, -trial.dunn, -trial.silhouette) for trial in rivals], axis=0)
        for trial, rank in zip(rivals, ranks.mean(axis=1).tolist(), strict=True):
            places[trial.method].append(rank)
    return {method: float(np.mean(ranks)) for method, ranks in places.items()}


def choose(trials: Sequence[Trial]) -> Trial:
    """The method that is best throughout, with as many clusters as it gives without becoming much worse.

    Two clusters nearly always measure best and tell little, so the plateau is judged from three on, unless some
    k shows a strong structure. A cluster of a few outliers counts neither as a structure nor as finer detail.
    """
    ranks = mean_ranks(trials)
    method = min(ranks, key=ranks.__getitem__)
    own = [trial for trial in trials if trial.method == method]
    divided = [trial for trial in own if trial.sizeable >= 2]
    if strong := [trial for trial in divided if trial.silhouette > _STRONG_SILHOUETTE]:
        return max(strong, key=lambda trial: trial.silhouette)
    finer = [trial for trial in divided if trial.sizeable > 2] or divided or own
    top = max(trial.silhouette for trial in finer)
    plateau = [trial for trial in finer if trial.silhouette >= top - _PLATEAU * abs(top)]
    return max(plateau, key=lambda trial: (trial.sizeable, -trial.k))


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
