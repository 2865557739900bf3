"""Random windows of the probe's shares, varied so that a model learns kinds of code rather than the programs it saw."""

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from aadhpc.core.series import Floats, Ints
from aadhpc.learning.mix import SHORTEST_WINDOW, WINDOW, Layout
from aadhpc.probe.counters import INTAKES, SEARCHING
from aadhpc.training.dataset import Dataset, Example
from aadhpc.training.sampler import Batch

# Of each part of each job, so that memory does not grow with the jobs' lengths.
_STEPS_KEPT, _NODES_KEPT = 64, 4
# A part with less of its job's work may be a wrapper or a helper, to which the job's label does not apply.
_LEAST_SHARE = 0.15

_SMOOTHED, _BLENDED = 0.4, 0.4
_LEAST_OWN = 0.4
_GAIN_SPREAD = 0.25
_FED, _LEAST_FED, _GORGED = 0.15, 0.85, 0.7


class MixSampler:
    """Each label is as likely as another, and a group of n jobs weighs as much as √n unrelated ones."""

    def __init__(self, dataset: Dataset, examples: Sequence[Example], labels: Sequence[str]) -> None:
        layout, sizes = Layout(dataset.spec), Counter((example.label, example.group) for example in examples)
        self._searching, self._intakes = layout.place(SEARCHING), [layout.place(kind) for kind in INTAKES]
        runs, weights, run_labels = [], [], []
        self.jobs: Counter[str] = Counter()
        for example in examples:
            if parts := list(parts_of(dataset, example, layout)):
                self.jobs[example.label] += 1
                weight = sizes[example.label, example.group] ** -0.5 if example.group else 1
                runs += [steps for steps, _ in parts]
                weights += [weight * seconds / sum(every for _, every in parts) for _, seconds in parts]
                run_labels += [labels.index(example.label)] * len(parts)
        self._steps = np.concatenate([np.empty((0, len(layout.kinds)), np.float32), *runs])
        self._lengths, self._labels = np.array([len(run) for run in runs], int), np.array(run_labels, np.int64)
        self._offsets = np.cumsum(self._lengths) - self._lengths
        self._chances = np.array(weights) / np.bincount(self._labels, weights)[self._labels]

    def draw(self, count: int, steps: int, random: np.random.Generator) -> Batch:
        runs = self._runs(count, self._chances, random)
        return self._windows(runs, steps, random), self._labels[runs]

    def draw_varied(self, count: int, steps: int, random: np.random.Generator) -> Batch:
        """Some are as steady as a long job's, some share their cores with normal work, and all drift a little."""
        runs = self._runs(count, self._chances, random)
        others = self._runs(count, self._chances * (self._labels == 0), random)
        smoothed = random.random((count, 1, 1)) < _SMOOTHED
        own, other = (
            np.where(smoothed, self._steady(chosen, steps, random), self._windows(chosen, steps, random))
            for chosen in (runs, others)
        )
        share = np.where(random.random((count, 1, 1)) < _BLENDED, random.uniform(_LEAST_OWN, 1, (count, 1, 1)), 1)
        gains = random.lognormal(0, _GAIN_SPREAD, (count, 1, own.shape[-1]))
        windows, labels = np.minimum((share * own + (1 - share) * other) * gains, 1), self._labels[runs]
        is_fed = (labels == 1) & (random.random(count) < _FED)
        windows[is_fed], labels[is_fed] = self._well_fed(windows[is_fed], random), 0
        return windows, labels

    def batches(self, size: int, random: np.random.Generator, *, varied: bool) -> Iterator[Batch]:
        draw = self.draw_varied if varied else self.draw
        return (draw(size, steps, random) for steps in itertools.cycle((WINDOW, WINDOW, WINDOW, SHORTEST_WINDOW + 1)))

    def _well_fed(self, windows: Floats, random: np.random.Generator) -> Floats:
        """A search's code with plenty of input is a checksum. No set of recordings has one for every hash."""
        fed = random.uniform(_LEAST_FED, 1, (len(windows), 1, 1)).repeat(len(self._intakes), axis=2)
        windows[:, :, self._searching] *= 1 - fed[:, :, 0]
        fed[:, :, -1] *= random.random((len(windows), 1)) < _GORGED
        windows[:, :, self._intakes] = np.maximum(windows[:, :, self._intakes], fed)
        return windows

    def _runs(self, count: int, chances: Floats, random: np.random.Generator) -> Ints:
        return random.choice(len(chances), count, p=chances / chances.sum())

    def _windows(self, runs: Ints, steps: int, random: np.random.Generator) -> Floats:
        """A run is taken as a ring, so that a short one gives windows too."""
        lengths = self._lengths[runs, None]
        places = self._offsets[runs, None] + (random.integers(lengths) + np.arange(steps)) % lengths
        return np.asarray(self._steps[places])

    def _steady(self, runs: Ints, steps: int, random: np.random.Generator) -> Floats:
        """Each step is the mean of several, or all are the same, as where readings are far apart."""
        means = np.mean([self._windows(runs, steps, random) for _ in range(4)], axis=0)
        return np.asarray(np.where(random.random((len(runs), 1, 1)) < 0.5, means, means.mean(axis=1, keepdims=True)))


def parts_of(dataset: Dataset, example: Example, layout: Layout) -> Iterator[tuple[Floats, float]]:
    """The steps that can be learnt from, and the seconds that they stand for."""
    for series in [one for one in example.series if one.steps][:_NODES_KEPT]:
        work = layout.work(dataset.labelled_pieces(example, series), example.end or 0)
        least = _LEAST_SHARE * sum(part.seconds.sum() for part in work.parts)
        for steps in (part.steps() for part in work.parts if part.seconds.sum() >= least):
            shares = steps.shares[steps.seconds > 0]
            if len(shares) >= SHORTEST_WINDOW:
                kept = np.linspace(0, len(shares) - 1, min(len(shares), _STEPS_KEPT)).round().astype(int)
                yield shares[kept].astype(np.float32), float(steps.seconds.sum())
