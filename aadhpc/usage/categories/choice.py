"""Trying methods and numbers of clusters on one sample, and choosing among them as section 5.1 does."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.stats import rankdata

from aadhpc.usage.categories.hierarchical import diana, upgma
from aadhpc.usage.categories.neural import sofm, sota
from aadhpc.usage.categories.partitioning import kmeans, pam
from aadhpc.usage.categories.sample import Labels, Sample
from aadhpc.usage.categories.validity import connectivity, dunn_index, nearest_neighbours, silhouette_width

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
