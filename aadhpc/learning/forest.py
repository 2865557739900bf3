"""A random forest as plain arrays, so that it loads without pickle and predicts without scikit-learn."""

import io
import zipfile
from typing import Any

import numpy as np

from aadhpc.core.series import Floats

_LEAF = -1


class Forest:
    def __init__(self, content: bytes) -> None:
        with np.load(io.BytesIO(content), allow_pickle=False) as arrays:
            self._roots, self._children = arrays["roots"], arrays["children"]
            self._features, self._thresholds = arrays["features"], arrays["thresholds"]
            self._shares = arrays["shares"]

    def probabilities(self, features: Floats) -> Floats:
        """Rows × classes. All rows go down all trees together, a level at a time."""
        nodes = np.tile(self._roots, len(features))
        rows = np.repeat(np.arange(len(features)), len(self._roots))
        moving = np.flatnonzero(self._children[nodes, 0] != _LEAF)
        while len(moving):
            at = nodes[moving]
            goes_right = features[rows[moving], self._features[at]] > self._thresholds[at]
            nodes[moving] = self._children[at, goes_right.astype(int)]
            moving = moving[self._children[nodes[moving], 0] != _LEAF]
        return np.asarray(self._shares[nodes].reshape(len(features), len(self._roots), -1).mean(axis=1, dtype=float))


def export_forest(fitted: Any) -> bytes:
    """A fitted scikit-learn forest as an .npz file. It has no time stamps, so equal forests give equal bytes."""
    trees = [estimator.tree_ for estimator in fitted.estimators_]
    roots = np.cumsum([0, *(tree.node_count for tree in trees[:-1])])
    children = [np.column_stack([tree.children_left, tree.children_right]) for tree in trees]
    shares = np.concatenate([tree.value[:, 0] for tree in trees])
    arrays = {
        "roots": roots,
        "children": np.concatenate(
            [np.where(pairs == _LEAF, _LEAF, pairs + root) for pairs, root in zip(children, roots, strict=True)]
        ).astype(np.int32),
        "features": np.concatenate([tree.feature for tree in trees]).astype(np.int32),
        "thresholds": np.concatenate([tree.threshold for tree in trees]),
        "shares": (shares / shares.sum(axis=1, keepdims=True)).astype(np.float32),
    }
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as bundle:
        for name, array in arrays.items():
            entry = zipfile.ZipInfo(f"{name}.npy")
            entry.compress_type = zipfile.ZIP_DEFLATED
            with bundle.open(entry, "w") as file:
                np.save(file, array)
    return content.getvalue()
