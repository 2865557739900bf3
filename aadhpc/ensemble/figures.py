"""How well probabilities match a table's labels."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from aadhpc.core.series import Floats
from aadhpc.ensemble.columns import Ints
from aadhpc.learning.quality import Tally, auc, grouped_wilson, mean_over_labels, rounded


def figures(probabilities: Floats, truth: Ints, groups: Ints, labels: Sequence[str]) -> dict[str, Any]:
    """All but accuracy are averages over the labels that occur, or None if only one does.

    A truth of -1, an unknown label, is always missed.
    """
    given = probabilities.argmax(axis=1)
    right = given == truth
    tallies = {label: Tally.of(truth == label, given == label) for label in np.unique(truth).tolist()}
    known = [label for label in tallies if label >= 0]
    low, high = grouped_wilson(right, groups)
    by_label: dict[str, list[float | None]] = {
        "precision": [tally.precision or 0 for tally in tallies.values()],
        "recall": [tally.recall for tally in tallies.values()],
        "f1": [tally.f1 for tally in tallies.values()],
        "auc": [auc((truth == label).tolist(), probabilities[:, label].tolist()) for label in known],
    }
    return {
        "n": len(truth),
        "accuracy": rounded(float(right.mean())),
        "accuracy_low": low,
        "accuracy_high": high,
        **{name: rounded(mean_over_labels(each)) if len(tallies) > 1 else None for name, each in by_label.items()},
        "recalls": {labels[label]: rounded(tallies[label].recall) for label in known},
    }


def absent_labels(truth: Ints, labels: Sequence[str]) -> str:
    """Every label that no row has, as a list for a message."""
    return ", ".join(repr(labels[label]) for label in np.setdiff1d(np.arange(len(labels)), truth))
