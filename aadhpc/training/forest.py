"""The `forest` recipe: summary statistics and a random forest, the baseline that a network has to beat."""

from collections.abc import Sequence

import numpy as np

from aadhpc.core.errors import AadError, missing_extra
from aadhpc.learning.forest import Forest, export_forest
from aadhpc.scoring.model import Settings
from aadhpc.training.dataset import Dataset, Example
from aadhpc.training.window_rows import window_rows

_TREES = 200


def fit_forest(
    dataset: Dataset, examples: Sequence[Example], settings: Settings, seed: int, *, balanced: bool
) -> tuple[bytes, float]:
    """The forest's file, and its largest difference from scikit-learn."""
    try:
        from sklearn.ensemble import RandomForestClassifier
    except ModuleNotFoundError as error:
        raise missing_extra("training", "train", error) from error
    rows = window_rows(dataset, examples, settings, seed, balanced=balanced)
    features = rows.features
    fitted = RandomForestClassifier(_TREES, random_state=seed).fit(features, rows.labels, rows.weights)
    content, trial = export_forest(fitted), features[:: len(features) // 200 + 1]
    difference = float(np.abs(Forest(content).probabilities(trial) - fitted.predict_proba(trial)).max())
    if not difference < 1e-4:
        raise AadError(f"the exported forest differs from scikit-learn's by {difference:.3g}, so it was not saved")
    return content, difference
