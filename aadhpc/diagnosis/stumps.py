"""Gradient-boosted trees of one split each.

They have no interactions with which to recognise a training run by its memory levels, as deep trees do.
"""

from types import SimpleNamespace
from typing import Any

import numpy as np
from lightgbm import LGBMClassifier

from aadhpc.core.series import Floats

_LEAF = -1


def boosted_stumps(seed: int) -> Any:
    return LGBMClassifier(
        n_estimators=150,
        num_leaves=2,
        learning_rate=0.2,
        colsample_bytree=0.3,
        min_child_samples=5,
        class_weight="balanced",
        random_state=seed,
        n_jobs=1,
        verbose=-1,
    )


def as_trees(fitted: Any) -> tuple[list[Any], Floats]:
    """The stumps in the shape of scikit-learn's trees, and each node's vote: its log odds against the first class."""
    trees, votes, classes = [], [], len(fitted.classes_)
    for number, described in enumerate(fitted.booster_.dump_model()["tree_info"]):
        root = described["tree_structure"]
        if "split_feature" in root:
            values = [root["internal_value"], root["left_child"]["leaf_value"], root["right_child"]["leaf_value"]]
            trees.append(_tree([1, _LEAF, _LEAF], [2, _LEAF, _LEAF], root["split_feature"], root["threshold"]))
        else:
            values = [root["leaf_value"]]
            trees.append(_tree([_LEAF], [_LEAF], _LEAF, 0))
        # A round has a stump for each class; of two classes, only for the second.
        votes.append(np.outer(values, np.eye(classes)[number % classes if classes > 2 else 1]))
    shares = np.concatenate(votes)
    return trees, shares - shares[:, :1]


def _tree(left: list[int], right: list[int], feature: int, threshold: float) -> SimpleNamespace:
    return SimpleNamespace(
        node_count=len(left),
        children_left=left,
        children_right=right,
        feature=[feature, _LEAF, _LEAF][: len(left)],
        threshold=[threshold] * len(left),
    )
