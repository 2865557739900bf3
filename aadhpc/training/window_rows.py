"""Jobs as a table, for the recipes that have no network: a row of summary statistics for each of some windows."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from aadhpc.core.series import Floats
from aadhpc.learning.features import summary_statistics
from aadhpc.learning.windows import cut_windows
from aadhpc.scoring.model import Settings
from aadhpc.training.coarsen import coarsen, coarsening_factors
from aadhpc.training.dataset import Dataset, Example

_WINDOWS_A_JOB = 16


class WindowRows(NamedTuple):
    """`jobs` has each row's place among the examples."""

    features: Floats
    labels: NDArray[np.intp]
    weights: Floats
    jobs: NDArray[np.intp]


def window_rows(
    dataset: Dataset, examples: Sequence[Example], settings: Settings, seed: int, *, balanced: bool
) -> WindowRows:
    """Each job weighs the same within its label."""
    random = np.random.default_rng(seed)
    rows, labels, weights, jobs = [], [], [], []
    for job, example in enumerate(examples):
        if of_job := [summary_statistics(windows) for windows in _windows(dataset, example, settings)]:
            rows.append(random.permutation(np.concatenate(of_job))[:_WINDOWS_A_JOB].copy())
            labels += [settings.labels.index(example.label)] * len(rows[-1])
            weights += [1 / len(rows[-1])] * len(rows[-1])
            jobs += [job] * len(rows[-1])
    shares = np.array(weights) / (np.bincount(labels, weights)[labels] if balanced else 1)
    return WindowRows(np.concatenate(rows), np.array(labels), shares / shares.mean(), np.array(jobs))


def _windows(dataset: Dataset, example: Example, settings: Settings) -> Iterator[Floats]:
    usable = [series for series in example.series if series.is_usable]
    for series, factor in itertools.product(usable, coarsening_factors(dataset.spec.step, settings.coarsest_step)):
        pieces = (
            replace(piece, values=coarsen(piece.values, factor, dataset.spec))
            for piece in dataset.labelled_pieces(example, series)
            if len(piece.values) >= factor
        )
        yield from (windows.values for windows in cut_windows(pieces, settings.window, settings.shortest_window))
