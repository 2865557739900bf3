"""UPGMA, which merges clusters, and DIANA, which divides them."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage

from aadhpc.usage.categories.features import Floats
from aadhpc.usage.categories.sample import Labels, Sample
from aadhpc.usage.filters import Mask

_ROUNDING = 1e-9


def upgma(sample: Sample, counts: Sequence[int]) -> dict[int, Labels]:
    if len(sample) == 1:
        return dict.fromkeys(counts, np.zeros(1, dtype=np.intp))
    tree = linkage(sample.points, "average")
    tree[:, 2] = np.arange(len(tree))  # merges at one height must still be undone one at a time
    return {k: fcluster(tree, k, "maxclust").astype(np.intp) - 1 for k in counts}


def diana(sample: Sample, counts: Sequence[int]) -> dict[int, Labels]:
    found = zip(range(1, max(counts) + 1), divisions(sample.distances), strict=False)
    return {k: labels for k, labels in found if k in counts}


def divisions(distances: Floats) -> Iterator[Labels]:
    """One cluster, then two, and so on: each time, the one with the largest diameter loses a splinter group."""
    labels, diameters = np.zeros(len(distances), dtype=np.intp), [float(distances.max())]
    yield labels.copy()
    while max(diameters) > 0:
        widest = int(np.argmax(diameters))
        members = np.flatnonzero(labels == widest)
        inside = distances[np.ix_(members, members)]
        leaving = _splinter(inside)
        labels[members[leaving]] = len(diameters)
        diameters[widest] = float(inside[np.ix_(~leaving, ~leaving)].max())
        diameters.append(float(inside[np.ix_(leaving, leaving)].max()))
        yield labels.copy()


def _splinter(distances: Floats) -> Mask:
    """The most remote object leaves. Others follow, keenest first, while nearer on average to those that left."""
    size = len(distances)
    left, to_all, to_left = np.zeros(size, dtype=bool), distances.sum(axis=1), np.zeros(size)
    mover = to_all.argmax()
    for gone in range(1, size):
        left[mover] = True
        to_left += distances[mover]
        if gone == size - 1:
            break
        gains = np.where(left, -np.inf, (to_all - to_left) / (size - gone - 1) - to_left / gone)
        if gains[mover := gains.argmax()] <= _ROUNDING:
            break
    return left
