"""The four methods that stand for each cluster by one point.

They are k-means, partitioning around medoids (PAM), Kohonen's self-organising feature map (SOFM), and the
self-organising tree algorithm (SOTA).
"""

import math
from collections.abc import Iterator, Sequence

import kmedoids
import numpy as np
from minisom import MiniSom
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from threadpoolctl import threadpool_limits

from aadhpc.core.series import Floats
from aadhpc.usage.categories.features import group_means
from aadhpc.usage.categories.sample import Labels, Sample

_STARTS = 10
_REFINING_STEPS = 30

_MAP_STEPS_A_CELL = 500

_WINNER_RATE, _SISTER_RATE = 0.01, 0.001
_SHORTEST_EPOCH, _MOST_EPOCHS, _SETTLED = 1000, 20, 0.001


def kmeans(sample: Sample, counts: Sequence[int]) -> dict[int, Labels]:
    with threadpool_limits(1):
        return {
            k: KMeans(k, n_init=_STARTS, random_state=sample.seed).fit_predict(sample.points).astype(np.intp)
            for k in counts
        }


def refine_kmeans(points: Floats, labels: Labels) -> Labels:
    """k-means needs no sample, so it goes on from the sample's answer with every job that has all the features."""
    complete = ~np.isnan(points).any(axis=1)
    present, dense = np.unique(labels[complete], return_inverse=True)
    if len(present) < 2:
        return labels
    centres, refined = group_means(points[complete], dense, len(present)), labels.copy()
    with threadpool_limits(1):
        model = KMeans(len(present), init=centres, n_init=1, max_iter=_REFINING_STEPS)
        refined[complete] = present[model.fit_predict(points[complete])]
    return refined


def pam(sample: Sample, counts: Sequence[int]) -> dict[int, Labels]:
    """FastPAM1 makes the swaps that PAM does. BUILD is greedy, so one run of it gives the start for every k."""
    built = kmedoids.pam_build(sample.distances, max(counts)).medoids
    return {k: kmedoids.fastpam1(sample.distances, built[:k].copy()).labels.astype(np.intp) for k in counts}


def sofm(sample: Sample, counts: Sequence[int]) -> dict[int, Labels]:
    """A chain of k cells, each of which is a cluster."""
    found = {}
    for k in counts:
        chain = MiniSom(1, k, sample.points.shape[1], decay_function="linear_decay_to_zero", random_seed=sample.seed)
        chain.random_weights_init(sample.points)
        chain.train(sample.points, max(_MAP_STEPS_A_CELL * k, len(sample)), random_order=True)
        found[k] = cdist(sample.points, chain.get_weights()[0]).argmin(axis=1)
    return found


def sota(sample: Sample, counts: Sequence[int]) -> dict[int, Labels]:
    grown = zip(range(1, max(counts) + 1), growth(sample.points, sample.seed), strict=False)
    return {k: labels for k, labels in grown if k in counts}


def growth(points: Floats, seed: int) -> Iterator[Labels]:
    """A tree with one leaf, then two, and so on: the leaf whose points are farthest from it on average divides.

    Only leaves compete for points, so the inner nodes, which SOTA also moves, need not be kept.
    """
    random = np.random.default_rng(seed)
    leaves: list[list[float]] = [points.mean(axis=0).tolist()]
    sisters: dict[int, int] = {}
    while True:
        distances = cdist(points, leaves)
        yield (labels := distances.argmin(axis=1))
        divisible = [leaf for leaf in np.unique(labels).tolist() if np.ptp(points[labels == leaf], axis=0).any()]
        if not divisible:
            return
        mother = max(divisible, key=lambda leaf: distances[labels == leaf, leaf].mean())
        if mother in sisters:
            del sisters[sisters[mother]]
        sisters |= {mother: len(leaves), len(leaves): mother}
        leaves.append(leaves[mother])
        _adapt(leaves, sisters, points, random)


def _adapt(leaves: list[list[float]], sisters: dict[int, int], points: Floats, random: np.random.Generator) -> None:
    """Each point draws the nearest leaf, and more weakly its sister if that is a leaf, until the error settles."""
    error = math.inf
    for _ in range(_MOST_EPOCHS):
        order = random.permutation(max(len(points), _SHORTEST_EPOCH)) % len(points)
        for point in points[order].tolist():  # with so few features, plain floats are quicker than arrays
            distances = [math.dist(point, leaf) for leaf in leaves]
            winner = distances.index(min(distances))
            leaves[winner] = _moved(leaves[winner], point, _WINNER_RATE)
            if (sister := sisters.get(winner)) is not None:
                leaves[sister] = _moved(leaves[sister], point, _SISTER_RATE)
        apart = cdist(points, leaves)
        before, error = error, apart.min(axis=1).sum()
        # One of two new sisters often wins every point at first, while the other is still catching up.
        if before - error <= _SETTLED * error and len(np.unique(apart.argmin(axis=1))) == len(leaves):
            return


def _moved(leaf: list[float], point: list[float], rate: float) -> list[float]:
    return [weight + rate * (value - weight) for weight, value in zip(leaf, point, strict=True)]
