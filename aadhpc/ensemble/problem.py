"""The rows to learn from, and the part that each plays."""

from typing import NamedTuple, Self

import numpy as np

from aadhpc.core.series import Floats, Ints
from aadhpc.ensemble.tasks import Work
from aadhpc.learning.splits import hold_out

_VALIDATION_SHARE, _MOST_VALIDATION = 0.2, 10_000
_FEEDBACK_SHARE, _MOST_FEEDBACK = 0.125, 5_000
# Of the training rows and of the unseen ones: those that are followed through the iterations, for the plot.
_MOST_FOLLOWED = 3_000


class Probed(NamedTuple):
    """A model's probabilities for each kind of row."""

    validation: Floats
    feedback: Floats
    training: Floats
    unseen: Floats


class Problem(NamedTuple):
    """The errors on the `feedback` rows join later bags, so those rows cannot also judge. `validation` rows do that.

    `weights` says how much each row counts.
    """

    work: Work
    weights: Floats
    training: Ints
    feedback: Ints
    validation: Ints
    followed_training: Ints
    followed_unseen: Ints

    @classmethod
    def split(cls, rows: Floats, labels: Ints, groups: Ints, weights: Floats, unseen: Floats, seed: int) -> Self:
        """The rows of a group stay together. Where there are too few groups to spare any, training rows judge."""
        random, every = np.random.default_rng([seed, 1]), np.arange(len(rows))
        held = hold_out(groups, labels, min(_VALIDATION_SHARE, _MOST_VALIDATION / len(rows)), random)
        validation, rest = every[held], every[~held]
        held = hold_out(groups[rest], labels[rest], min(_FEEDBACK_SHARE, _MOST_FEEDBACK / len(rest)), random)
        feedback, training = rest[held], rest[~held]
        validation = validation if len(validation) else training
        followed = [np.sort(random.permutation(of)[:_MOST_FOLLOWED]) for of in (training, np.arange(len(unseen)))]
        probes = np.concatenate([rows[validation], rows[feedback], rows[followed[0]], unseen[followed[1]]])
        work = Work(rows, labels, np.bincount(labels, weights) / weights.sum(), probes, unseen)
        return cls(work, weights, training, feedback, validation, *followed)

    @property
    def validates_every_label(self) -> bool:
        return len(np.unique(self.work.labels[self.validation])) > int(self.work.labels.max())

    def probed(self, probabilities: Floats) -> Probed:
        sizes = len(self.validation), len(self.feedback), len(self.followed_training)
        return Probed(*np.split(probabilities, np.cumsum(sizes)))

    def truth(self, rows: Ints) -> tuple[Ints, Floats]:
        """Their labels and weights."""
        return self.work.labels[rows], self.weights[rows]

    def accuracy(self, probabilities: Floats, rows: Ints) -> float:
        labels, weights = self.truth(rows)
        return float(np.average(probabilities.argmax(axis=1) == labels, weights=weights))

    def squared_error(self, probabilities: Floats, rows: Ints) -> float:
        """The Brier score. It tells two fits apart on fewer rows than accuracy can."""
        labels, weights = self.truth(rows)
        errors = np.square(probabilities - np.eye(probabilities.shape[1])[labels]).sum(axis=1)
        return float(np.average(errors, weights=weights))
