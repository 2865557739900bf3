"""Random windows from a dataset's training jobs, by default with every label equally likely."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from aadhpc.core.series import Floats, true_runs
from aadhpc.training.augment import choose_originals, coarsen, synthesise
from aadhpc.training.dataset import Dataset, Example

# Windows × steps × channels, and each window's label.
Batch = tuple[Floats, NDArray[np.int64]]

# How much of a job a window must cover to count as nearly all of it.
_NEARLY_WHOLE = 0.6


def unbroken_runs(dataset: Dataset, example: Example) -> Iterator[tuple[int, int]]:
    """The offset and length of each stretch of a job that can be learnt from."""
    for series in example.series:
        if series.is_usable:
            complete = np.concatenate([piece.complete for piece in dataset.labelled_pieces(example, series)])
            yield from ((series.offset + first, stop - first) for first, stop in true_runs(complete))


def _job_weights(examples: Sequence[Example]) -> Floats:
    """A group of n jobs weighs as much as √n unrelated ones: more runs of one program teach less than new programs."""
    sizes = Counter((example.label, example.group) for example in examples)
    return np.array([sizes[example.label, example.group] ** -0.5 if example.group else 1 for example in examples])


class Sampler:
    """Within a label, a job's chance does not depend on how long or wide it is."""

    def __init__(
        self,
        dataset: Dataset,
        examples: Sequence[Example],
        labels: Sequence[str],
        *,
        balanced: bool = True,
        discount_repeats: bool = True,
    ) -> None:
        self._dataset, self._balanced = dataset, balanced
        self._weights = _job_weights(examples) if discount_repeats else np.ones(len(examples))
        runs = [
            (offset, length, job, labels.index(example.label))
            for job, example in enumerate(examples)
            for offset, length in unbroken_runs(dataset, example)
        ]
        self._offsets, self._lengths, self._jobs, self._labels = np.array(runs, np.int64).reshape(-1, 4).T
        self._chances: dict[int, Floats] = {}

    @property
    def longest_run(self) -> int:
        return int(self._lengths.max(initial=0))

    def longest_runs(self, label: int) -> NDArray[np.int64]:
        """The length of the longest unbroken stretch of each job with this label that has one."""
        longest = np.zeros(self._jobs.max(initial=0) + 1, np.int64)
        np.maximum.at(longest, self._jobs[self._labels == label], self._lengths[self._labels == label])
        return longest[longest > 0]

    def draw(self, count: int, steps: int, random: np.random.Generator, factor: int = 1) -> Batch:
        """`factor` of the dataset's steps make one."""
        if (rows := steps * factor) not in self._chances:
            self._chances[rows] = self._chances_of(self._lengths >= rows)
        windows, labels = self._crops(self._chances[rows], count, rows, random)
        return coarsen(windows, factor, self._dataset.spec), labels

    def draw_nearly_whole(self, count: int, window: int, random: np.random.Generator) -> Batch:
        """A batch has one length, so it is drawn from jobs of about that length. Longer ones give a `window`."""
        if 0 not in self._chances:
            self._chances[0] = self._chances_of(self._lengths > 0)
        chances, lengths = self._chances[0], np.minimum(self._lengths, window / _NEARLY_WHOLE**0.5)
        anchor = lengths[random.choice(len(chances), p=chances)]
        steps = min(math.ceil(anchor * random.uniform(_NEARLY_WHOLE, 1)), window)
        alike = chances * (lengths >= steps) * (lengths * _NEARLY_WHOLE <= steps)
        return self._crops(alike / alike.sum(), count, steps, random)

    @property
    def oversampled_epoch_size(self) -> int:
        counts = np.bincount(self._labels)
        return int(len(counts) * counts.max() if self._balanced else counts.sum())

    def oversampled_epochs(self, window: int, random: np.random.Generator) -> Iterator[Batch]:
        """Whole series one at a time, for ever, with synthetic ones until every label has as many as the commonest."""
        lengths, counts = np.minimum(self._lengths, window), np.bincount(self._labels)
        # A synthetic series is made anew from its seed each time, so that none is kept in memory.
        epoch: list[tuple[int, int, int | None]] = [(run, steps, None) for run, steps in enumerate(lengths)]
        for label, count in enumerate(counts if self._balanced else ()):
            runs = np.flatnonzero(self._labels == label)
            for original, steps in choose_originals(lengths[runs].tolist(), counts.max() - count, random):
                epoch.append((runs[original], min(steps, window), int(random.integers(2**32))))
        while True:
            for run, steps, seed in (epoch[index] for index in random.permutation(len(epoch))):
                (series,) = self._dataset.read([self._offsets[run]], lengths[run])
                values = series if seed is None else synthesise(series, steps, np.random.default_rng(seed))
                yield values[None], self._labels[[run]]

    def _crops(self, chances: Floats, count: int, steps: int, random: np.random.Generator) -> Batch:
        cumulative = np.cumsum(chances)
        runs = (cumulative / cumulative[-1]).searchsorted(random.random(count), "right")
        offsets = self._offsets[runs] + random.integers(self._lengths[runs] - steps + 1)
        return self._dataset.read(offsets.tolist(), steps), self._labels[runs]

    def _chances_of(self, eligible: NDArray[np.bool_]) -> Floats:
        usable = self._lengths * eligible
        share_of_job = usable / np.maximum(np.bincount(self._jobs, usable)[self._jobs], 1)
        chances = share_of_job * self._weights[self._jobs]
        if self._balanced:
            chances /= np.maximum(np.bincount(self._labels, chances)[self._labels], 1e-9)
        return np.asarray(chances / chances.sum())
