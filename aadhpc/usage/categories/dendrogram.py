"""The top of the sample's tree, as lines that a plot or a page can draw."""

from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import ClusterNode, linkage, to_tree
from scipy.spatial.distance import squareform

from aadhpc.usage.categories.sample import Labels, Sample

_LEAVES = 48


class Joint(NamedTuple):
    """A bar at `height` from one branch's place to another's, with legs down to them. Leaves are at 0, 1, 2..."""

    left: float
    left_height: float
    right: float
    right_height: float
    height: float
    category: int | None


class Leaf(NamedTuple):
    category: int
    jobs: int


class Dendrogram(NamedTuple):
    joints: list[Joint]
    leaves: list[Leaf]

    @property
    def height(self) -> float:
        return max(joint.height for joint in self.joints)

    def middles(self) -> dict[int, float]:
        """Where each category's name belongs."""
        categories = np.array([leaf.category for leaf in self.leaves])
        return {one: float(np.flatnonzero(categories == one).mean()) for one in np.unique(categories).tolist()}


def dendrogram_of(sample: Sample, labels: Labels) -> Dendrogram:
    """Average linkage within each category, and then between them. For UPGMA's categories, that is UPGMA's tree."""
    apart = 2 * sample.distances.max()
    tree = linkage(squareform(sample.distances + apart * (labels[:, None] != labels), checks=False), "average")
    first_shown = 2 * len(sample) - min(_LEAVES, sample.distinct)
    found = Dendrogram([], [])

    def place(node: ClusterNode) -> tuple[float, float, int | None]:
        if node.id < first_shown:
            category = int(labels[node.pre_order()[0]])
            found.leaves.append(Leaf(category, node.count))
            return len(found.leaves) - 1, 0, category
        (left, left_height, one), (right, right_height, other) = place(node.left), place(node.right)
        shared = one if one == other else None
        # Another method's categories can lie closer together than the halves of one of them.
        height = max(node.dist - apart * (shared is None), left_height, right_height)
        found.joints.append(Joint(left, left_height, right, right_height, float(height), shared))
        return (left + right) / 2, height, shared

    place(to_tree(tree))
    return found
