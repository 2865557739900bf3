"""The recipes without a network, `forest` and `uc2b`, which learn from a row of statistics for each window."""

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from aadhpc.core.errors import AadError, require_extra
from aadhpc.core.progress import Show
from aadhpc.core.series import Floats, Ints
from aadhpc.ensemble.local import LocalWorkers, default_count
from aadhpc.ensemble.plan import BAG_SECONDS, Plan, require_libraries
from aadhpc.learning.features import statistic_names, summary_statistics
from aadhpc.learning.forest import Forest, Trees
from aadhpc.learning.windows import cut_windows
from aadhpc.scoring.model import Settings
from aadhpc.training.augment import augment, coarsen, coarsening_factors
from aadhpc.training.dataset import Dataset, Example
from aadhpc.training.recipe import Recipe
from aadhpc.training.sampler import Sampler

_WINDOWS_A_JOB = 16
_VARIED_BATCHES, _VARIED_BATCH_SIZE = 16, 256

_TREES = 200

# With fewer groups of a label, none could be spared for each of the ensemble's own splits.
_GROUPS_A_LABEL = 8


class WindowRows(NamedTuple):
    """`jobs` has each row's place among the examples."""

    features: Floats
    labels: Ints
    weights: Floats
    jobs: Ints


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


def varied_rows(
    sampler: Sampler, shapes: Sequence[tuple[int, int]], recipe: Recipe, random: np.random.Generator
) -> tuple[Floats, Ints]:
    """A detector's rows and their labels, varied as a network's windows are. `shapes` are steps and coarsenings.

    On the windows as they are, trees learn the exact level of each program, and are sure of it.
    """
    rows, labels = [], []
    for steps, factor in itertools.islice(itertools.cycle(shapes), _VARIED_BATCHES):
        windows, truth = sampler.draw(_VARIED_BATCH_SIZE, steps, random, factor)
        rows.append(summary_statistics(augment(windows, truth, recipe, random)))
        labels.append(truth)
    return np.concatenate(rows), np.concatenate(labels)


def _windows(dataset: Dataset, example: Example, settings: Settings) -> Iterator[Floats]:
    usable = [series for series in example.series if series.is_usable]
    for series, factor in itertools.product(usable, coarsening_factors(dataset.spec.step, settings.coarsest_step)):
        pieces = (
            replace(piece, values=coarsen(piece.values, factor, dataset.spec))
            for piece in dataset.labelled_pieces(example, series)
            if len(piece.values) >= factor
        )
        yield from (windows.values for windows in cut_windows(pieces, settings.window, settings.shortest_window))


def fit_forest(features: Floats, labels: Ints, weights: Floats | None, seed: int) -> tuple[bytes, float]:
    """The baseline that a network has to beat: its file, and its largest difference from scikit-learn."""
    require_extra("training", "train", "sklearn")
    from sklearn.ensemble import RandomForestClassifier

    fitted = RandomForestClassifier(_TREES, random_state=seed).fit(features, labels, weights)
    content, trial = Trees.of_scikit_learn(fitted).packed(), features[:: len(features) // 200 + 1]
    difference = float(np.abs(Forest(content).probabilities(trial) - fitted.predict_proba(trial)).max())
    if not difference < 1e-4:
        raise AadError(f"the exported forest differs from scikit-learn's by {difference:.3g}, so it was not saved")
    return content, difference


def fit_uc2b(
    dataset: Dataset,
    examples: Sequence[Example],
    settings: Settings,
    seed: int,
    show: Show,
    *,
    balanced: bool,
) -> tuple[bytes, float, list[dict[str, Any]]]:
    """The ensemble's file, its largest difference from the libraries, and a row for each method."""
    require_libraries()
    from aadhpc.ensemble.fitting import Examples, fit_ensemble

    rows = window_rows(dataset, examples, settings, seed, balanced=balanced)
    columns = dict(zip(statistic_names(settings.series.channel_names), rows.features.T, strict=True))
    groups = np.unique(_units(examples), return_inverse=True)[1][rows.jobs]
    with LocalWorkers(default_count(), BAG_SECONDS) as workers:
        fit = fit_ensemble(Examples(columns, rows.labels, groups, rows.weights), Plan(seed=seed), workers, show=show)
    difference = max(outcome.export_difference for course in fit.courses for outcome in course.outcomes)
    return fit.packed(), difference, fit.summary()


def _units(examples: Sequence[Example]) -> list[str]:
    """What stays together while the methods are weighed: a group if there are enough of them, or else a job."""
    groups = Counter(label for label, group in {(example.label, example.group) for example in examples} if group)
    by_group = min(groups[example.label] for example in examples) >= _GROUPS_A_LABEL
    return [(by_group and example.group) or f"job {example.job_id}" for example in examples]
