"""Decision trees as plain arrays, so that they load without pickle and predict without the library that grew them."""

import io
import zipfile
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from aadhpc.core.series import Floats, Ints

_LEAF = -1


class Forest:
    def __init__(self, content: bytes) -> None:
        with np.load(io.BytesIO(content), allow_pickle=False) as arrays:
            self._roots, self._children = arrays["roots"], arrays["children"]
            self._features, self._thresholds = arrays["features"], arrays["thresholds"]
            self._shares = arrays["shares"]

    def __len__(self) -> int:
        return len(self._roots)

    def probabilities(self, features: Floats) -> Floats:
        """Rows × classes."""
        return np.asarray(self.votes(features).mean(axis=1, dtype=float))

    def votes(self, features: Floats) -> Floats:
        """Rows × trees × classes. All rows go down all trees together, a level at a time."""
        nodes = np.tile(self._roots, len(features))
        rows = np.repeat(np.arange(len(features)), len(self._roots))
        moving = np.flatnonzero(self._children[nodes, 0] != _LEAF)
        while len(moving):
            at = nodes[moving]
            goes_right = features[rows[moving], self._features[at]] > self._thresholds[at]
            nodes[moving] = self._children[at, goes_right.astype(int)]
            moving = moving[self._children[nodes[moving], 0] != _LEAF]
        return np.asarray(self._shares[nodes].reshape(len(features), len(self._roots), -1))

    def contributions(self, features: Floats, classes: Ints) -> Floats:
        """Rows × features: how much the splits on each feature raised the share of the row's class."""
        totals = np.zeros(features.shape)
        nodes = np.tile(self._roots, len(features))
        rows = np.repeat(np.arange(len(features)), len(self._roots))
        while (inner := self._children[nodes, 0] != _LEAF).any():
            at, rows = nodes[inner], rows[inner]
            nodes = self._children[at, (features[rows, self._features[at]] > self._thresholds[at]).astype(int)]
            gains = self._shares[nodes, classes[rows]] - self._shares[at, classes[rows]]
            np.add.at(totals, (rows, self._features[at]), gains)
        return totals / len(self._roots)


class Trees(NamedTuple):
    """What a `Forest` is made from. All but `roots` have a row for each node of each tree in turn.

    `shares` has a node's vote, and `features` the column that it splits on.
    """

    roots: Ints
    children: Ints
    features: Ints
    thresholds: Floats
    shares: Floats

    @classmethod
    def of_scikit_learn(cls, fitted: Any) -> "Trees":
        """One tree, or an ensemble of them. A vote is the share of each class."""
        trees = [estimator.tree_ for estimator in getattr(fitted, "estimators_", [fitted])]
        return cls._joined(
            [
                (
                    np.column_stack([tree.children_left, tree.children_right]),
                    tree.feature,
                    tree.threshold,
                    tree.value[:, 0] / tree.value[:, 0].sum(axis=1, keepdims=True),
                )
                for tree in trees
            ]
        )

    @classmethod
    def of_lightgbm(cls, booster: Any) -> "Trees":
        """A vote is one number, which adds to a class's log odds. Each round has a tree for each output."""
        trees = []
        for block in booster.model_to_string().partition("end of trees")[0].split("\nTree=")[1:]:
            tree = {key: cells.split() for key, _, cells in (line.partition("=") for line in block.splitlines())}
            splits, leaves = len(tree["threshold"]), len(tree["leaf_value"])
            # Leaf n is written as -n - 1. Here the leaves follow the splits.
            pairs = np.array([tree["left_child"], tree["right_child"]], int).T
            trees.append(
                (
                    np.vstack([np.where(pairs < 0, splits - pairs - 1, pairs), np.full((leaves, 2), _LEAF)]),
                    np.array(tree["split_feature"] + ["0"] * leaves, int),
                    np.array(tree["threshold"] + ["0"] * leaves, float),
                    np.array(tree["internal_value"] + tree["leaf_value"], float)[:, None],
                )
            )
        return cls._joined(trees)

    @classmethod
    def _joined(cls, trees: Sequence[tuple[Ints, Ints, Floats, Floats]]) -> "Trees":
        """From trees that each number their own nodes."""
        sizes = [len(children) for children, *_ in trees]
        roots = np.cumsum([0, *sizes[:-1]])
        children, features, thresholds, shares = map(np.concatenate, zip(*trees, strict=True))
        children = np.where(children == _LEAF, _LEAF, children + np.repeat(roots, sizes)[:, None])
        return cls(roots, children, features, thresholds, shares)

    @property
    def is_leaf(self) -> NDArray[np.bool_]:
        return np.asarray(self.children[:, 0] == _LEAF)

    @property
    def tree_of_node(self) -> Ints:
        return self.roots.searchsorted(np.arange(len(self.children)), "right") - 1

    def packed(self, **others: int) -> bytes:
        """The file that `Forest` reads."""
        narrow = {
            "children": self.children.astype(np.int32),
            "features": self.features.astype(np.int32),
            "shares": self.shares.astype(np.float32),
        }
        return pack_arrays(self._asdict() | narrow | others)


def pack_arrays(arrays: Mapping[str, Any]) -> bytes:
    """An .npz file. It has no time stamps, so equal arrays give equal bytes."""
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as bundle:
        for name, array in arrays.items():
            entry = zipfile.ZipInfo(f"{name}.npy")
            entry.compress_type = zipfile.ZIP_DEFLATED
            with bundle.open(entry, "w") as file:
                np.save(file, array, allow_pickle=False)
    return content.getvalue()
