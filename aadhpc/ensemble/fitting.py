"""The controller of the paper's algorithm 2: it hands out bags, holds the vote, and restarts the methods."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import nnls

from aadhpc.core.errors import AadError, InputError
from aadhpc.core.progress import Show, show_nothing
from aadhpc.core.series import Floats, Ints
from aadhpc.ensemble.columns import Columns, row_count
from aadhpc.ensemble.course import Course
from aadhpc.ensemble.encoding import Feature, choose_features, encode
from aadhpc.ensemble.plan import METHODS, Plan
from aadhpc.ensemble.problem import Probed, Problem
from aadhpc.ensemble.tasks import LARGEST_BAG, Task, Workers
from aadhpc.ensemble.vote import pack_vote

# The work goes to a worker as one message, and MPI counts its bytes in 31 bits.
MAX_VALUES = 400_000_000
ENSEMBLE = "ensemble"

# In rows' worth of squared error. It keeps the weights near equal until there are enough rows to tell methods apart.
_RIDGE = 2.0
_SUM_TO_ONE = 1e4
# A method with less is not worth storing and running.
_LEAST_WEIGHT = 0.02

log = logging.getLogger(__name__)


class Examples(NamedTuple):
    """`labels` count from 0, with none left out. The rows of a group are never split."""

    columns: Columns
    labels: Ints
    groups: Ints
    weights: Floats


class Standing(NamedTuple):
    """The weighted vote of some methods, each as it was in its best iteration."""

    weights: dict[str, float]
    probed: Probed
    accuracy: float


class Fit(NamedTuple):
    """`courses` are those of the methods that did not fail."""

    features: tuple[Feature, ...]
    problem: Problem
    courses: list[Course]
    failures: dict[str, str]
    standing: Standing

    @property
    def iterations(self) -> int:
        return max(len(course.rounds) for course in self.courses)

    def summary(self) -> list[dict[str, Any]]:
        """Each method's weight and validation accuracy, and last the ensemble's."""
        weights = self.standing.weights
        rows = [(course.method, weights[course.method], course.best_round().accuracy) for course in self.courses]
        return [
            {"method": method, "weight": weight, "validation": round(accuracy, 4)}
            for method, weight, accuracy in (*rows, (ENSEMBLE, 1.0, self.standing.accuracy))
        ]

    def packed(self) -> bytes:
        bags = {course.method: [outcome.predictor for outcome in course.outcomes] for course in self.courses}
        return pack_vote(self.features, self.standing.weights, bags)

    def on_unseen(self) -> dict[str, Floats]:
        """Each method's probabilities, from its exported bags, and the ensemble's."""
        each = {
            course.method: np.mean([outcome.probabilities for outcome in course.outcomes], axis=0, dtype=float)
            for course in self.courses
        }
        return each | {ENSEMBLE: combined(each, self.standing.weights)}


def fit_ensemble(
    examples: Examples, plan: Plan, workers: Workers, unseen: Columns | None = None, show: Show = show_nothing
) -> Fit:
    """The `unseen` rows are only scored along the way. Their labels never come here."""
    features = choose_features(examples.columns, examples.labels, plan.most_features)
    if not features:
        raise InputError("there is nothing to learn from: each column has one value throughout, or a word for each row")
    if (len(examples.labels) + (row_count(unseen) if unseen else 0)) * len(features) > MAX_VALUES:
        raise InputError(f"rows times features come to over {MAX_VALUES:,}; give fewer rows, or fewer --features")
    rows = encode(features, examples.columns)
    others = encode(features, unseen) if unseen else rows[:0]
    problem = Problem.split(rows, examples.labels, examples.groups, examples.weights, others, plan.seed)
    workers.share(problem.work)
    controller = _Controller(problem, plan, workers)
    controller.run(show)
    courses = list(controller.courses.values())
    return Fit(features, problem, courses, controller.failures, hold_vote(problem, courses))


def hold_vote(problem: Problem, courses: Sequence[Course], iterations: int | None = None) -> Standing:
    """As it stood after so many `iterations`."""
    best = {course.method: course.best_round(iterations).probed for course in courses if course.rounds}
    weights = vote_weights({method: one.validation for method, one in best.items()}, *problem.truth(problem.validation))
    parts = (dict(zip(best, part, strict=True)) for part in zip(*best.values(), strict=True))
    probed = Probed(*(combined(part, weights) for part in parts))
    return Standing(weights, probed, problem.accuracy(probed.validation, problem.validation))


class _Controller:
    def __init__(self, problem: Problem, plan: Plan, workers: Workers) -> None:
        self._problem, self._plan, self._workers = problem, plan, workers
        self.courses = {method: Course(method, problem, plan) for method in METHODS if method in plan.methods}
        self.failures: dict[str, str] = {}
        self._on_target = False
        self._reported = 0

    def run(self, show: Show) -> None:
        running = 0
        while running or any(course.waiting for course in self.courses.values()):
            while self._workers.has_room() and (task := self._next_task()):
                self._workers.submit(task)
                running += 1
            task, outcome = self._workers.collect()
            running -= 1
            if task.method in self.failures:
                continue
            if outcome.error:
                self._leave_out(task.method, outcome.error)
            else:
                self.courses[task.method].record(task, outcome)
            self._advance()
            show(*self._progress())

    def _next_task(self) -> Task | None:
        if not (courses := [course for course in self.courses.values() if course.waiting]):
            return None
        if self._plan.asynchronous:
            # Methods get equal shares of the workers, so a slow one cannot occupy them all.
            course = min(courses, key=lambda course: (course.running, course.cpu_seconds))
        else:
            # The longest go first, and the short ones fill in the wait before the next iteration.
            course = min(courses, key=lambda course: list(LARGEST_BAG).index(course.method))
        return course.waiting.pop(0)

    def _leave_out(self, method: str, why: str) -> None:
        del self.courses[method]
        self.failures[method] = why
        if not self.courses:
            raise AadError(f"every method failed; the last was {method}: {why}")
        log.warning("%s failed, and is left out of the ensemble: %s", method, why)

    def _advance(self) -> None:
        courses, plan = list(self.courses.values()), self._plan
        ready = [course for course in courses if course.is_between_rounds]
        if not ready or (len(ready) < len(courses) and not plan.asynchronous):
            return
        accuracy = hold_vote(self._problem, courses).accuracy
        self._on_target |= accuracy >= plan.target and self._problem.validates_every_label
        if (iteration := max(len(course.rounds) for course in ready)) > self._reported:
            log.info("iteration %d: the vote is right on %.2f%% of the validation rows", iteration, 100 * accuracy)
            self._reported = iteration
        # Once most methods are through, the slower ones begin no further iteration.
        most_are_through = 2 * sum(course.closing for course in courses) >= len(courses)
        for course in ready:
            if self._on_target or most_are_through or len(course.rounds) == plan.iterations:
                course.close()
            else:
                course.restart(courses)

    def _progress(self) -> tuple[str, int, int]:
        courses, plan = self.courses.values(), self._plan
        rounds = [plan.iterations if course.closing else len(course.rounds) for course in courses]
        bags = sum(course.bags_done for course in courses if not course.is_between_rounds)
        stage = "Closing round" if min(rounds) == plan.iterations else f"Iteration {min(rounds) + 1}"
        return stage, sum(rounds) * plan.bags + bags, len(rounds) * (plan.iterations + 1) * plan.bags


def vote_weights(probabilities: Mapping[str, Floats], labels: Ints, row_weights: Floats) -> dict[str, float]:
    """How much each method counts, so that the vote has its lowest squared error.

    Weights in proportion to accuracy would let five middling methods outvote the one good one.
    """
    scale, count = np.sqrt(row_weights / row_weights.mean())[:, None], len(probabilities)
    errors = [(scale * (given - np.eye(given.shape[1])[labels])).ravel() for given in probabilities.values()]
    system = np.vstack([np.column_stack(errors), np.sqrt(_RIDGE) * np.eye(count), np.full(count, _SUM_TO_ONE)])
    weights = nnls(system, np.append(np.zeros(len(system) - 1), _SUM_TO_ONE))[0]
    weights[weights < _LEAST_WEIGHT] = 0
    return dict(zip(probabilities, (weights / weights.sum()).round(6).tolist(), strict=True))


def combined(probabilities: Mapping[str, Floats], weights: Mapping[str, float]) -> Floats:
    return np.asarray(sum(weight * probabilities[method] for method, weight in weights.items()))
