"""The `forest` recipe: summary statistics and a random forest, the baseline that a network has to beat."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from aadhpc.core.errors import AadError, missing_extra
from aadhpc.core.series import Floats
from aadhpc.learning.features import summary_statistics
from aadhpc.learning.forest import Forest, export_forest
from aadhpc.learning.windows import cut_windows
from aadhpc.scoring.model import Settings
from aadhpc.training.coarsen import coarsen, coarsening_factors
from aadhpc.training.dataset import Dataset, Example

_TREES = 200
_WINDOWS_A_JOB = 16


def fit_forest(
    dataset: Dataset, examples: Sequence[Example], settings: Settings, seed: int, *, balanced: bool
) -> tuple[bytes, float]:
    """The forest's file, and its largest difference from scikit-learn. Each job weighs the same within its label."""
    try:
        from sklearn.ensemble import RandomForestClassifier
    except ModuleNotFoundError as error:
        raise missing_extra("training", "train", error) from error
    random = np.random.default_rng(seed)
    rows, labels, weights = [], [], []
    for example in examples:
        if of_job := [summary_statistics(windows) for windows in _windows(dataset, example, settings)]:
            rows.append(random.permutation(np.concatenate(of_job))[:_WINDOWS_A_JOB].copy())
            labels += [settings.labels.index(example.label)] * len(rows[-1])
            weights += [1 / len(rows[-1])] * len(rows[-1])
    features = np.concatenate(rows)
    shares = np.array(weights) / (np.bincount(labels, weights)[labels] if balanced else 1)
    fitted = RandomForestClassifier(_TREES, random_state=seed).fit(features, labels, shares / shares.mean())
    content, trial = export_forest(fitted), features[:: len(features) // 200 + 1]
    difference = float(np.abs(Forest(content).probabilities(trial) - fitted.predict_proba(trial)).max())
    if not difference < 1e-4:
        raise AadError(f"the exported forest differs from scikit-learn's by {difference:.3g}, so it was not saved")
    return content, difference


def _windows(dataset: Dataset, example: Example, settings: Settings) -> Iterator[Floats]:
    usable = [series for series in example.series if series.is_usable]
    for series, factor in itertools.product(usable, coarsening_factors(dataset.spec.step, settings.coarsest_step)):
        pieces = (
            replace(piece, values=coarsen(piece.values, factor, dataset.spec))
            for piece in dataset.labelled_pieces(example, series)
            if len(piece.values) >= factor
        )
        yield from (windows.values for windows in cut_windows(pieces, settings.window, settings.shortest_window))
