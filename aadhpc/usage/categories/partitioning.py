"""k-means and partitioning around medoids (PAM)."""

from collections.abc import Sequence

import kmedoids
import numpy as np
from sklearn.cluster import KMeans
from threadpoolctl import threadpool_limits

from aadhpc.usage.categories.features import Floats
from aadhpc.usage.categories.groups import group_means
from aadhpc.usage.categories.sample import Labels, Sample

_STARTS = 10
_REFINING_STEPS = 30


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
