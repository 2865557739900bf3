"""Summarising the training jobs, so that an explanation can compare a job with them."""

from collections.abc import Iterator, Sequence

import numpy as np

from aadhpc.core.series import Floats
from aadhpc.scoring.model import Model
from aadhpc.scoring.reference import VALUE, VERSION, Reference, ReferenceJob, summarise
from aadhpc.training.dataset import Dataset, Example
from aadhpc.training.mix_sampler import MixSampler
from aadhpc.training.sampler import Sampler

# Shared evenly among the labels. A model with many channels gets fewer of each, which keeps the file near a megabyte.
_JOBS, _JOBS_BY_CHANNELS = 1000, 20_000
_EXCERPTS, _EXCERPT_VALUES = 48, 100_000
_FEWEST_A_LABEL = 2
_WINDOWS_A_JOB = 16


def build_reference(dataset: Dataset, examples: Sequence[Example], model: Model, seed: int) -> Reference:
    settings, random = model.settings, np.random.default_rng(seed)
    channels, labels = len(settings.channels), settings.labels
    most_jobs, most_excerpts = (
        max(count // len(labels), _FEWEST_A_LABEL)
        for count in (
            min(_JOBS, _JOBS_BY_CHANNELS // channels),
            min(_EXCERPTS, _EXCERPT_VALUES // (channels * settings.window)),
        )
    )
    # Jobs may have been grouped by their owners, and a model's folder is passed around.
    people = {example.user for example in dataset.examples}
    jobs = []
    for label in labels:
        drawn = _draw(dataset, [example for example in examples if example.label == label], model, random)
        for number, (example, windows) in zip(range(most_jobs), drawn, strict=False):
            level, change = (tuple(float(f"{value:.5g}") for value in part) for part in summarise(windows))
            excerpt = windows[0].astype(VALUE).tobytes() if number < most_excerpts else b""
            group = "" if example.group in people else example.group
            jobs.append(ReferenceJob(example.job.key, example.job_id, label, group, level, change, excerpt))
    return Reference(VERSION, model.id, dataset.spec.step, jobs)


def _draw(
    dataset: Dataset, examples: Sequence[Example], model: Model, random: np.random.Generator
) -> Iterator[tuple[Example, Floats]]:
    """The jobs that have a window, in random order, each with some of its windows."""
    settings = model.settings
    for index in random.permutation(len(examples)).tolist():
        if settings.series.is_probes:
            if (of_mix := MixSampler(dataset, [examples[index]], settings.labels)).jobs:
                yield examples[index], of_mix.draw(_WINDOWS_A_JOB, settings.window, random)[0]
        elif (sampler := Sampler(dataset, [examples[index]], settings.labels)).longest_run >= settings.shortest_window:
            yield examples[index], sampler.draw(_WINDOWS_A_JOB, min(settings.window, sampler.longest_run), random)[0]
