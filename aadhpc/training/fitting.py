"""From training jobs to a model: its window, scaling, familiar range and network."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from aadhpc.core.errors import InputError
from aadhpc.core.series import Floats
from aadhpc.learning.familiarity import FamiliarRange
from aadhpc.learning.scaling import Scaling
from aadhpc.scoring.coverage import MIN_SAMPLES, median_periods
from aadhpc.scoring.model import DETECTOR_LABELS, Settings
from aadhpc.training.augment import augment
from aadhpc.training.dataset import Dataset, Example
from aadhpc.training.recipe import Recipe
from aadhpc.training.sampler import Sampler

MIN_JOBS_A_LABEL = 2

_WINDOWS_FOR_SCALING = 2048
_LENGTHS = 4


class Fitted(NamedTuple):
    """`keras_network` is kept for benchmarks; only the TFLite `network` is ever saved."""

    settings: Settings
    network: bytes
    export_difference: float
    keras_network: Any


def fit_model(
    dataset: Dataset,
    examples: Sequence[Example],
    recipe: Recipe,
    seed: int,
    progress: Callable[[float], None] = lambda loss: None,
) -> Fitted:
    """Nothing but `examples` is looked at. Training runs a fixed number of batches, so no epoch is chosen."""
    labels, random = DETECTOR_LABELS, np.random.default_rng(seed)
    sampler = Sampler(dataset, examples, labels)
    lengths = _window_lengths(sampler, labels, recipe)
    samples = [sampler.draw(_WINDOWS_FOR_SCALING, steps, random)[0] for steps in (lengths[0], lengths[-1])]
    scaling = Scaling.fit(samples[-1])
    periods = median_periods(
        [np.array(series.periods, float) for example in examples for series in example.series],
        len(dataset.spec.channel_names),
    )
    settings = Settings(
        series=dataset.spec,
        labels=labels,
        periods=tuple(np.nan_to_num(periods, nan=dataset.spec.step).tolist()),
        window=lengths[-1],
        shortest_window=lengths[0],
        scaling=scaling,
        familiar=FamiliarRange.fit(np.concatenate([sample.mean(axis=1) for sample in samples]), scaling),
        threshold=0.5,
    )

    def batches() -> Iterator[tuple[Floats, NDArray[np.int64]]]:
        for batch in range(recipe.batches):
            windows, truth = sampler.draw(recipe.batch_size, lengths[batch % len(lengths)], random)
            yield scaling.apply(augment(windows, truth, recipe, random)), truth

    # TensorFlow takes seconds to import, and bad input has been refused by now.
    from aadhpc.training.export import export_network
    from aadhpc.training.tcn import build_network, fit_network

    network = build_network(recipe, len(scaling.knee), len(labels), settings.window, seed)
    fit_network(network, batches(), recipe, progress)
    return Fitted(settings, *export_network(network, scaling.apply(samples[-1][:16])), network)


def _window_lengths(sampler: Sampler, labels: Sequence[str], recipe: Recipe) -> list[int]:
    """Ascending. The longest fits in half the jobs of every label, so that length gives no label away."""
    medians = []
    for number, label in enumerate(labels):
        runs = sampler.longest_runs(number)
        if len(runs) < MIN_JOBS_A_LABEL:
            raise InputError(
                f"training needs {MIN_JOBS_A_LABEL} or more {label} jobs with at least {MIN_SAMPLES} samples of "
                f"every metric, and has {len(runs)}; label more jobs, or look at theirs with `aad series`"
            )
        medians.append(int(np.median(runs)))
    longest = min(*medians, recipe.longest_window)
    shortest = max(min(MIN_SAMPLES, longest // 3), 1)
    return sorted(set(np.geomspace(shortest, longest, _LENGTHS).round().astype(int).tolist()))
