"""UPGMA, which merges clusters, with the top of its tree as lines to draw; and DIANA, which divides them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import ClusterNode, fcluster, linkage, to_tree

from aadhpc.core.series import Floats, Mask
from aadhpc.usage.categories.sample import Labels, Sample

_ROUNDING = 1e-9

_LEAVES = 48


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


class Joint(NamedTuple):
    """A bar at `height` from one branch's place to another's, with legs down to them. Leaves are at 0, 1, 2..."""

    left: float
    left_height: float
    right: float
    right_height: float
    height: float


class Part(NamedTuple):
    """A category's share of a leaf's jobs, and the share of those stacked before it."""

    category: int
    before: float
    share: float


class Leaf(NamedTuple):
    jobs: int
    parts: list[Part]


class Dendrogram(NamedTuple):
    joints: list[Joint]
    leaves: list[Leaf]

    @property
    def height(self) -> float:
        return max(joint.height for joint in self.joints)

    @property
    def categories(self) -> list[int]:
        return sorted({part.category for leaf in self.leaves for part in leaf.parts})


def dendrogram_of(sample: Sample, labels: Labels) -> Dendrogram:
    """The categories have no part in the tree, so a leaf may hold several."""
    first_shown = 2 * len(sample) - min(_LEAVES, sample.distinct)
    found = Dendrogram([], [])

    def place(node: ClusterNode) -> tuple[float, float]:
        if node.id < first_shown:
            found.leaves.append(_leaf(labels[node.pre_order()]))
            return len(found.leaves) - 1, 0
        joint = Joint(*place(node.left), *place(node.right), float(node.dist))
        found.joints.append(joint)
        return (joint.left + joint.right) / 2, joint.height

    place(to_tree(linkage(sample.points, "average")))
    return found


def _leaf(labels: Labels) -> Leaf:
    categories, jobs = np.unique(labels, return_counts=True)
    shares = jobs / len(labels)
    return Leaf(len(labels), list(map(Part, categories.tolist(), (shares.cumsum() - shares).tolist(), shares.tolist())))
