"""From training jobs to a model: its window, scaling, familiar range and predictor."""

import dataclasses
import itertools
import logging
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from aadhpc.core.errors import InputError, listing
from aadhpc.core.progress import Show, show_nothing
from aadhpc.core.series import Floats
from aadhpc.core.times import DAY
from aadhpc.learning import mix
from aadhpc.learning.familiarity import FamiliarRange
from aadhpc.learning.scaling import Scaling
from aadhpc.scoring.coverage import MIN_SAMPLES, median_periods
from aadhpc.scoring.model import DETECTOR_LABELS, EVEN_ODDS, Settings
from aadhpc.training.augment import augment, coarsening_factors
from aadhpc.training.checkpoint import Checkpoint
from aadhpc.training.dataset import Dataset, Example
from aadhpc.training.mix_sampler import MixSampler
from aadhpc.training.recipe import Recipe
from aadhpc.training.sampler import Batch, Sampler, unbroken_runs
from aadhpc.training.shape_variations import vary_shapes
from aadhpc.training.tabular import fit_forest, fit_uc2b, varied_rows, window_rows

MIN_JOBS_A_LABEL = 2

_WINDOWS_FOR_SCALING = 2048
_LENGTHS = 4
_FEWEST_COARSE_STEPS = 4
_VALIDATION_BATCHES = 24
_THESIS_EPOCHS = 40
_WINDOWS_FOR_A_FOREST = 8000
# That of `aad try`.
_FINEST_PROBE_STEP = 0.25

log = logging.getLogger(__name__)


class Fitted(NamedTuple):
    """`keras_network` is kept for benchmarks; only the exported `predictor` is ever saved.

    An ensemble's `vote` has a row for each of its methods.
    """

    settings: Settings
    predictor: bytes
    export_difference: float
    history: Sequence[dict[str, Any]] = ()
    keras_network: Any = None
    vote: Sequence[dict[str, Any]] = ()


def labels_of(examples: Iterable[Example]) -> tuple[str, ...]:
    """`normal` and `abuse` make a detector, and any other labels a classifier."""
    labels = {example.label for example in examples}
    return DETECTOR_LABELS if labels == set(DETECTOR_LABELS) else tuple(sorted(labels))


def is_usable(dataset: Dataset, example: Example) -> bool:
    """Whether it has enough telemetry to be learnt from."""
    if dataset.spec.is_probes:
        return bool(MixSampler(dataset, [example], [example.label]).jobs)
    return any(unbroken_runs(dataset, example))


def fit_model(
    dataset: Dataset,
    examples: Sequence[Example],
    recipe: Recipe,
    seed: int,
    validation: Sequence[Example] = (),
    checkpoint: Checkpoint | None = None,
    show: Show = show_nothing,
) -> Fitted:
    """All is fitted on `examples`. The `validation` jobs only say when a network has trained long enough."""
    if dataset.spec.is_probes:
        return _fit_to_mix(dataset, examples, recipe, seed, validation, checkpoint, show)
    labels, random = labels_of(dataset.examples), np.random.default_rng(seed)
    sampler = Sampler(dataset, examples, labels, balanced=recipe.balanced, discount_repeats=recipe.discount_repeats)
    lengths = _common_lengths(sampler, labels, recipe)
    # A detector's labels come from decoys, whose lengths say nothing of real abuse. A classifier may use length.
    whole_jobs = recipe.name == "thesis" or labels != DETECTOR_LABELS
    if whole_jobs and recipe.coarsest_step:
        raise InputError("--coarsest-step is for a detector of the default, forest or uc2b recipe")
    shapes = _shapes(sampler, lengths, coarsening_factors(dataset.spec.step, recipe.coarsest_step))
    samples = [sampler.draw(_WINDOWS_FOR_SCALING, steps, random)[0] for steps in (lengths[0], lengths[-1])]
    _check_channels(samples[-1], dataset)
    scaling = Scaling.fit(samples[-1])
    periods = median_periods(
        [np.array(series.periods, float) for example in examples for series in example.series],
        len(dataset.spec.channel_names),
    )
    settings = Settings(
        series=dataset.spec,
        labels=labels,
        periods=tuple(np.nan_to_num(periods, nan=dataset.spec.step).tolist()),
        window=recipe.longest_window if whole_jobs else lengths[-1],
        shortest_window=lengths[0],
        scaling=scaling,
        familiar=FamiliarRange.fit(np.concatenate([sample.mean(axis=1) for sample in samples]), scaling),
        threshold=EVEN_ODDS,
        kind="tcn" if recipe.name == "default" else recipe.name,
        coarsest_step=recipe.coarsest_step,
    )
    if recipe.by_shape:
        settings = replace(settings, by_shape=True, familiar=FamiliarRange.of_everything(len(settings.channels)))
    if recipe.name == "forest" and not whole_jobs:
        return Fitted(settings, *fit_forest(*varied_rows(sampler, shapes, recipe, random), None, seed))
    if recipe.name == "forest":
        rows = window_rows(dataset, examples, settings, seed, balanced=recipe.balanced)
        return Fitted(settings, *fit_forest(rows.features, rows.labels, rows.weights, seed))
    if recipe.name == "uc2b":
        predictor, difference, vote = fit_uc2b(dataset, examples, settings, seed, show, balanced=recipe.balanced)
        return Fitted(settings, predictor, difference, vote=vote)

    def windows_of(jobs: Sampler, random: np.random.Generator) -> Iterator[Batch]:
        count = Recipe.batch_size if recipe.name == "thesis" else recipe.batch_size
        for steps, factor in itertools.cycle([shape for shape in shapes if math.prod(shape) <= jobs.longest_run]):
            yield (
                jobs.draw_nearly_whole(count, settings.window, random)
                if whole_jobs
                else jobs.draw(count, steps, random, factor)
            )

    held_out = windows_of(Sampler(dataset, validation, labels), np.random.default_rng(seed))
    batches: Iterator[Batch]
    if recipe.name == "thesis":
        batches = sampler.oversampled_epochs(settings.window, random)
    elif recipe.by_shape:
        batches = (vary_shapes(batch, dataset.spec, random) for batch in windows_of(sampler, random))
    else:
        batches = ((augment(windows, truth, recipe, random), truth) for windows, truth in windows_of(sampler, random))
    recipe = dataclasses.replace(recipe, batches=recipe.batches or _THESIS_EPOCHS * sampler.oversampled_epoch_size)
    return _fit_network(settings, recipe, seed, samples[-1], batches, held_out, checkpoint, show)


def _fit_to_mix(
    dataset: Dataset,
    examples: Sequence[Example],
    recipe: Recipe,
    seed: int,
    validation: Sequence[Example],
    checkpoint: Checkpoint | None,
    show: Show,
) -> Fitted:
    """A model of the probe's counts. Its steps are of equal work, so it suits any period and any size of job."""
    labels, random = labels_of(dataset.examples), np.random.default_rng(seed)
    if labels != DETECTOR_LABELS or recipe.name not in ("default", "forest") or not recipe.balanced:
        raise InputError("the probe's counts take the labels normal and abuse, and the default or the forest recipe")
    sampler, checker = (MixSampler(dataset, jobs, labels) for jobs in (examples, validation))
    if (fewest := min(sampler.jobs[label] for label in labels)) < MIN_JOBS_A_LABEL:
        raise InputError(
            f"training needs {MIN_JOBS_A_LABEL} or more jobs of each label that were busy for some seconds under the "
            f"probe, and has {fewest}; label more jobs"
        )
    sample = sampler.draw(_WINDOWS_FOR_SCALING, mix.WINDOW, random)[0]
    settings = Settings(
        series=replace(dataset.spec, step=_FINEST_PROBE_STEP),
        labels=labels,
        periods=(_FINEST_PROBE_STEP,),
        window=mix.WINDOW,
        shortest_window=mix.SHORTEST_WINDOW,
        scaling=Scaling.fit(sample),
        familiar=FamiliarRange((0,) * sample.shape[-1], (1,) * sample.shape[-1]),
        threshold=EVEN_ODDS,
        kind="forest" if recipe.name == "forest" else "tcn",
        coarsest_step=DAY,
    )
    if recipe.name == "forest":
        windows, truth = sampler.draw_varied(_WINDOWS_FOR_A_FOREST, mix.WINDOW, random)
        return Fitted(settings, *fit_forest(settings.inputs(windows), truth, None, seed))
    batches = sampler.batches(recipe.batch_size, random, varied=True)
    held_out = checker.batches(recipe.batch_size, np.random.default_rng(seed), varied=False) if checker.jobs else ()
    return _fit_network(settings, recipe, seed, sample, batches, held_out, checkpoint, show)


def _fit_network(
    settings: Settings,
    recipe: Recipe,
    seed: int,
    sample: Floats,
    batches: Iterable[Batch],
    held_out: Iterable[Batch],
    checkpoint: Checkpoint | None,
    show: Show,
) -> Fitted:
    # TensorFlow takes seconds to import, and bad input has been refused by now.
    from aadhpc.training.network import build_network, export_network, fit_network

    checks = [(settings.inputs(windows), truth) for windows, truth in itertools.islice(held_out, _VALIDATION_BATCHES)]
    trial = settings.inputs(sample[:16])
    network = build_network(recipe, trial.shape[-1], len(settings.labels), settings.window, seed)
    scaled = ((settings.inputs(windows), truth) for windows, truth in batches)
    history = fit_network(network, scaled, checks, recipe, recipe.batches or 0, checkpoint, show)
    return Fitted(settings, *export_network(network, trial), history, network)


def _check_channels(windows: Floats, dataset: Dataset) -> None:
    names, spans = dataset.spec.channel_names, np.ptp(windows, axis=(0, 1))
    if constant := [name for name, span in zip(names, spans, strict=True) if not span]:
        problem = f"{listing(constant)} never changes in the training jobs"
        if len(constant) == len(names):
            raise InputError(f"{problem}; choose other metrics, perhaps with `aad metrics`")
        log.warning("%s, so any other value will be unfamiliar; consider leaving it out", problem)


def _shapes(sampler: Sampler, lengths: Sequence[int], factors: Sequence[int]) -> list[tuple[int, int]]:
    """The steps and the coarsening of each batch in a round. Coarse windows fit a tenth of the jobs of both labels."""
    shapes = [(steps, 1) for steps in lengths]
    for factor in factors[1:]:
        rows = min(np.percentile(sampler.longest_runs(label), 90, method="lower") for label in (0, 1))
        # Not quite all of it, or the one longest job would be all that is learnt from.
        steps = min(max(int(0.7 * rows / factor), _FEWEST_COARSE_STEPS), lengths[-1])
        if steps * factor > rows:
            raise InputError(
                f"the jobs are too short for --coarsest-step: a tenth of each label's must last "
                f"{_FEWEST_COARSE_STEPS} such steps; label longer jobs, or choose a finer one"
            )
        shapes.append((steps, factor))
    return shapes


def _common_lengths(sampler: Sampler, labels: Sequence[str], recipe: Recipe) -> list[int]:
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
    longest = min(*medians, recipe.longest_window, Recipe.longest_window)
    shortest = max(min(MIN_SAMPLES, longest // 3), 1)
    return sorted(set(np.geomspace(shortest, longest, _LENGTHS).round().astype(int).tolist()))
