"""The jobs that are clustered, and how all the others get their categories from them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree
from scipy.spatial.distance import pdist, squareform

from aadhpc.core.series import Floats

Labels = NDArray[np.intp]


@dataclass(frozen=True)
class Sample:
    """`points` are these `rows` of a larger set."""

    points: Floats
    rows: NDArray[np.intp]
    seed: int

    def __len__(self) -> int:
        return len(self.points)

    @cached_property
    def distances(self) -> Floats:
        return np.asarray(squareform(pdist(self.points)))

    @cached_property
    def distinct(self) -> int:
        return len(np.unique(self.points, axis=0))


def draw_sample(points: Floats, size: int, seed: int) -> Sample:
    """From the jobs that have every feature. If none has, a gap counts as the mean, or as zero without one."""
    known = ~np.isnan(points)
    if not len(rows := np.flatnonzero(known.all(axis=1))):
        rows = np.arange(len(points))
        points = np.where(known, points, np.nansum(points, axis=0) / np.maximum(known.sum(axis=0), 1))
    if len(rows) > size:
        rows = np.sort(np.random.default_rng(seed).choice(rows, size, replace=False))
    return Sample(points[rows], rows, seed)


def label_all(points: Floats, sample: Sample, labels: Labels) -> Labels:
    """Each job takes the label of the nearest sampled job, by the features that it has."""
    known = ~np.isnan(points)
    patterns = known @ (1 << np.arange(points.shape[1]))
    found = np.empty(len(points), dtype=np.intp)
    for pattern in np.flatnonzero(np.bincount(patterns)):
        rows = np.flatnonzero(patterns == pattern)
        columns = known[rows[0]]
        # A job array's copies of one point would make a leaf of the tree long.
        anchors, first = np.unique(sample.points[:, columns], axis=0, return_index=True)
        found[rows] = labels[first][KDTree(anchors).query(points[np.ix_(rows, columns)])[1]]
    return found
