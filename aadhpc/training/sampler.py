"""Random windows from a dataset's training jobs, with every label equally likely."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from aadhpc.core.series import Floats, true_runs
from aadhpc.scoring.coverage import MIN_SAMPLES
from aadhpc.training.dataset import Dataset, Example


def unbroken_runs(dataset: Dataset, example: Example) -> Iterator[tuple[int, int]]:
    """The offset and length of each stretch of a job that can be learnt from."""
    for series in example.series:
        if min(series.samples) >= MIN_SAMPLES:
            complete = np.concatenate([piece.complete for piece in dataset.pieces(example, series)])
            yield from ((series.offset + first, stop - first) for first, stop in true_runs(complete))


class Sampler:
    """Within a label, each job is equally likely however long or wide it is."""

    def __init__(self, dataset: Dataset, examples: Sequence[Example], labels: Sequence[str]) -> None:
        self._dataset = dataset
        runs = [
            (offset, length, job, labels.index(example.label))
            for job, example in enumerate(examples)
            for offset, length in unbroken_runs(dataset, example)
        ]
        self._offsets, self._lengths, self._jobs, self._labels = np.array(runs, np.int64).reshape(-1, 4).T
        self._chances: dict[int, Floats] = {}

    def longest_runs(self, label: int) -> NDArray[np.int64]:
        """The length of the longest unbroken stretch of each job with this label that has one."""
        longest = np.zeros(self._jobs.max(initial=0) + 1, np.int64)
        np.maximum.at(longest, self._jobs[self._labels == label], self._lengths[self._labels == label])
        return longest[longest > 0]

    def draw(self, count: int, steps: int, random: np.random.Generator) -> tuple[Floats, NDArray[np.int64]]:
        """Windows × steps × channels, and each window's label."""
        if steps not in self._chances:
            self._chances[steps] = self._cumulative_chances(steps)
        runs = self._chances[steps].searchsorted(random.random(count), "right")
        offsets = self._offsets[runs] + random.integers(self._lengths[runs] - steps + 1)
        return self._dataset.read(offsets.tolist(), steps), self._labels[runs]

    def _cumulative_chances(self, steps: int) -> Floats:
        usable = np.where(self._lengths >= steps, self._lengths, 0)
        share_of_job = usable / np.maximum(np.bincount(self._jobs, usable)[self._jobs], 1)
        jobs_of_label = np.bincount(self._labels, share_of_job)
        chances = np.cumsum(share_of_job / np.maximum(jobs_of_label[self._labels], 1))
        return np.asarray(chances / chances[-1])
