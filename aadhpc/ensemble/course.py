"""One method's way through the iterations: its bags, its errors, and where it restarts from."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from aadhpc.core.series import Floats
from aadhpc.ensemble.plan import METHODS, Plan
from aadhpc.ensemble.problem import Probed, Problem
from aadhpc.ensemble.tasks import LARGEST_BAG, Outcome, Task, draw_bag

# The share of a restart's draws that come from the best bag. Were it all, each restart would lose a third of the rows.
_FROM_BEST_BAG = 1 / 3
# A row that every method got wrong once is this much likelier to be drawn than a training row, up to the limit.
_BOOST, _MOST_BOOST = 2, 3
# A plain bootstrap misses 37% of the rows, and so few bags do not make up for that. This many draws a row miss 5%.
_CLOSING_DRAWS = 3


class Round(NamedTuple):
    """The mean of a method's bags in one iteration, and how it did on the validation rows."""

    chances: Floats
    probed: Probed
    accuracy: float
    error: float


class Course:
    def __init__(self, method: str, problem: Problem, plan: Plan) -> None:
        self.method, self._problem, self._plan = method, problem, plan
        self.rounds: list[Round] = []
        self.times_wrong = np.zeros(len(problem.feedback))
        self.cpu_seconds = 0.0
        self.closing = False
        self._best_bag: tuple[float, Task] | None = None
        self._first_chances = np.zeros(len(problem.weights), np.float32)
        self._first_chances[problem.training] = problem.weights[problem.training]
        self._begin(self._first_chances)

    @property
    def running(self) -> int:
        return len(self._tasks) - len(self.waiting) - len(self._outcomes)

    @property
    def bags_done(self) -> int:
        return len(self._outcomes)

    @property
    def is_between_rounds(self) -> bool:
        return self.bags_done == len(self._tasks) and not self.closing

    @property
    def outcomes(self) -> list[Outcome]:
        """In the bags' order, whichever ended first."""
        return [self._outcomes[task.bag] for task in self._tasks]

    def best_round(self, among_first: int | None = None) -> Round:
        return min(self.rounds[:among_first], key=lambda one: one.error)

    def record(self, task: Task, outcome: Outcome) -> None:
        self._outcomes[task.bag] = outcome
        self.cpu_seconds += outcome.cpu_seconds
        if self.is_between_rounds:
            self._assess()

    def restart(self, peers: Sequence["Course"]) -> None:
        """From the best bag so far, and the false positives and negatives of all methods."""
        assert self._best_bag
        problem, first = self._problem, self._first_chances
        counts = draw_bag(problem.work, self._best_bag[1])
        chances = (1 - _FROM_BEST_BAG) * first + _FROM_BEST_BAG * counts * first.sum() / counts.sum()
        judged = [peer for peer in peers if peer.rounds]
        standing = [max(peer.rounds[-1].accuracy, 0.01) for peer in judged]
        blame = np.average([peer.times_wrong for peer in judged], axis=0, weights=standing)
        chances[problem.feedback] += problem.weights[problem.feedback] * np.minimum(_BOOST * blame, _MOST_BOOST)
        self._begin(chances.astype(np.float32))

    def close(self) -> None:
        """Fit the best iteration once more, now with the rows that were held back. These are the bags to save."""
        chances, held_back = self.best_round().chances.copy(), self._first_chances == 0
        chances[held_back] = np.maximum(chances, self._problem.weights)[held_back]
        self.closing = True
        self._begin(chances)

    def _begin(self, chances: Floats) -> None:
        draws = _CLOSING_DRAWS * len(chances) if self.closing else len(self._problem.training)
        size = min(draws, LARGEST_BAG[self.method])
        key = self._plan.seed, METHODS.index(self.method), 0 if self.closing else len(self.rounds) + 1
        # LightGBM's seed is a signed 32-bit number.
        seeds = np.random.default_rng(key).integers(2**31, size=self._plan.bags).tolist()
        self._tasks = [Task(self.method, bag, seed, size, chances, self.closing) for bag, seed in enumerate(seeds)]
        self.waiting = list(self._tasks)
        self._outcomes: dict[int, Outcome] = {}

    def _assess(self) -> None:
        problem = self._problem
        for task, outcome in zip(self._tasks, self.outcomes, strict=True):
            accuracy = problem.accuracy(problem.probed(outcome.probabilities).validation, problem.validation)
            if self._best_bag is None or accuracy > self._best_bag[0]:
                self._best_bag = accuracy, task
        probed = problem.probed(np.mean([outcome.probabilities for outcome in self.outcomes], axis=0))
        accuracy = problem.accuracy(probed.validation, problem.validation)
        error = problem.squared_error(probed.validation, problem.validation)
        self.rounds.append(Round(self._tasks[0].chances, probed, accuracy, error))
        self.times_wrong += probed.feedback.argmax(axis=1) != problem.work.labels[problem.feedback]
