"""A random forest as plain arrays, so that it loads without pickle and predicts without scikit-learn."""

import io
import zipfile
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aadhpc.core.series import Floats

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

    def contributions(self, features: Floats, classes: NDArray[np.intp]) -> Floats:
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


def export_forest(fitted: Any) -> bytes:
    """A fitted scikit-learn forest as an .npz file. It has no time stamps, so equal forests give equal bytes."""
    trees = [estimator.tree_ for estimator in fitted.estimators_]
    return export_trees(trees, class_shares(trees), np.concatenate([tree.feature for tree in trees]))


def class_shares(trees: Sequence[Any]) -> Floats:
    """For each node of each tree in turn."""
    shares = np.concatenate([tree.value[:, 0] for tree in trees])
    return np.asarray(shares / shares.sum(axis=1, keepdims=True))


def export_trees(trees: Sequence[Any], shares: Floats, features: NDArray[np.intp]) -> bytes:
    """`shares` has each node's vote, and `features` the column that it splits on."""
    roots = np.cumsum([0, *(tree.node_count for tree in trees[:-1])])
    children = [np.column_stack([tree.children_left, tree.children_right]) for tree in trees]
    arrays = {
        "roots": roots,
        "children": np.concatenate(
            [np.where(pairs == _LEAF, _LEAF, pairs + root) for pairs, root in zip(children, roots, strict=True)]
        ).astype(np.int32),
        "features": features.astype(np.int32),
        "thresholds": np.concatenate([tree.threshold for tree in trees]),
        "shares": shares.astype(np.float32),
    }
    return pack_arrays(arrays)


def pack_arrays(arrays: Mapping[str, Any]) -> bytes:
    """An .npz file without time stamps."""
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as bundle:
        for name, array in arrays.items():
            entry = zipfile.ZipInfo(f"{name}.npy")
            entry.compress_type = zipfile.ZIP_DEFLATED
            with bundle.open(entry, "w") as file:
                np.save(file, array, allow_pickle=False)
    return content.getvalue()
