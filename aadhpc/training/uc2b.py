"""The `uc2b` recipe: the ensemble, on the summary statistics of jobs' windows."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from aadhpc.ensemble.local import LocalWorkers, default_count
from aadhpc.ensemble.plan import BAG_SECONDS, Plan, require_libraries
from aadhpc.learning.features import statistic_names
from aadhpc.scoring.model import Settings
from aadhpc.training.dataset import Dataset, Example
from aadhpc.training.window_rows import window_rows

# With fewer groups of a label, none could be spared for each of the ensemble's own splits.
_GROUPS_A_LABEL = 8


def fit_uc2b(
    dataset: Dataset,
    examples: Sequence[Example],
    settings: Settings,
    seed: int,
    show: Callable[[str, int, int], None],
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
