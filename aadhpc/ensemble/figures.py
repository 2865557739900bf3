"""How well probabilities match a table's labels."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from aadhpc.core.series import Floats
from aadhpc.ensemble.columns import Ints
from aadhpc.learning.intervals import grouped_wilson
from aadhpc.learning.quality import auc


def figures(probabilities: Floats, truth: Ints, groups: Ints, labels: Sequence[str]) -> dict[str, Any]:
    """All but accuracy are averages over the labels that occur, or None if only one does.

    A truth of -1, an unknown label, is always missed.
    """
    given = probabilities.argmax(axis=1)
    right = given == truth
    occurring = np.unique(truth)
    hits, true, claimed = (
        np.bincount(of + 1, minlength=len(labels) + 1)[occurring + 1] for of in (truth[right], truth, given)
    )
    known = [label for label in occurring.tolist() if label >= 0]
    areas = [auc((truth == label).tolist(), probabilities[:, label].tolist()) for label in known]
    recalls = dict(zip(occurring.tolist(), (hits / true).round(4).tolist(), strict=True))
    low, high = grouped_wilson(right, groups)
    averages = {
        "precision": _mean(hits / np.maximum(claimed, 1)),
        "recall": _mean(hits / true),
        "f1": _mean(2 * hits / (true + claimed)),
        "auc": _mean([area for area in areas if area is not None]),
    }
    return {
        "n": len(truth),
        "accuracy": _mean(right),
        "accuracy_low": low,
        "accuracy_high": high,
        **(averages if len(occurring) > 1 else dict.fromkeys(averages)),
        "recalls": {labels[label]: recalls[label] for label in known},
    }


def absent_labels(truth: Ints, labels: Sequence[str]) -> str:
    """Every label that no row has, as a list for a message."""
    return ", ".join(repr(labels[label]) for label in np.setdiff1d(np.arange(len(labels)), truth))


def _mean(values: Any) -> float | None:
    return round(float(np.mean(values)), 4) if len(values) else None
