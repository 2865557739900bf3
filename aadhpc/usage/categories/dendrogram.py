"""The top of the sample's UPGMA tree, as lines that a plot or a page can draw."""

from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import ClusterNode, linkage, to_tree

from aadhpc.usage.categories.sample import Labels, Sample

_LEAVES = 48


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
