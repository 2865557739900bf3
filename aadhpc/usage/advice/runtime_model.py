"""The distribution of a job's runtime, learnt from the jobs that had ended before it."""

import itertools
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from aadhpc.core.history import History
from aadhpc.core.series import Floats
from aadhpc.usage.advice import grid
from aadhpc.usage.advice.grid import BEYOND, CELLS, Singles
from aadhpc.usage.advice.network import Layers, Network, forward
from aadhpc.usage.advice.precedents import SUGGESTIONS, Precedents
from aadhpc.usage.advice.timeline import SHORTEST, Rows, timeline_of, whole_minutes
from aadhpc.usage.advice.views import Hidden, lacked_by, timeline_without

# How many of the latest jobs are studied, and how many of them must have run their course.
STUDIED, FEWEST_TO_LEARN = 60_000, 300
# How often a job is studied on average, unless that takes too many steps.
BATCH, PASSES, MOST_STEPS = 128, 10, 1000
# A long burst of submissions says little more than its first jobs do, and must not drown the other users.
BURST = 10
# Jobs that the network thinks safest are killed more often than it says. This makes 1.0% of 0.5%, and 5% of 3.6%.
_DOUBT = 0.08
# The accuracy that a killed job counts as. More would gain accuracy by killing more jobs.
_IF_KILLED = 0.2
# These tell so much that a job which leaves one open has a network of its own, which has learnt to do without it.
_TELLING = {"limit": {"limit"}, "name": {"name"}, "size": {"cpus", "nodes"}}


class Forecast(NamedTuple):
    chances: Singles  # jobs × cells, if the job ends within its request
    outlasts: Singles  # jobs × cells: the chance of running past the cell's end, whether or not it does
    width: Floats  # of each job's cells
    precedents: Rows
    influence: Singles  # each precedent's share in the distribution

    def median(self) -> Floats:
        """The request itself, for a job that is more likely than not to reach it."""
        return grid.top_of(np.minimum((self.outlasts > 0.5).sum(axis=1), CELLS - 1), self.width)

    def best_within(self, risk: float) -> Floats:
        """Of the times that each job outlasts with at most this chance, the most accurate; or else its request.

        Accuracy is the expected runtime divided by the time in whole minutes, and a job that is killed counts for
        little. So a risk is taken only where it buys something.
        """
        tops = grid.top_of(np.arange(CELLS), self.width[:, None])
        limits = np.minimum(whole_minutes(tops), tops[:, -1:])
        expected = np.cumsum(self.chances * tops, axis=1) / limits + _IF_KILLED * (1 - np.cumsum(self.chances, axis=1))
        accuracy = np.where(self.outlasts <= risk, expected, -1)
        return grid.top_of(CELLS - 1 - accuracy[:, ::-1].argmax(axis=1), self.width)

    def risk_at(self, seconds: Floats) -> Singles:
        """The chance that each job outlasts its time, and so the last cell that ends within it."""
        cells = np.clip(np.log(seconds / SHORTEST) / self.width + 1e-6 - 1, 0, CELLS - 1).astype(np.intp)
        return np.asarray(self.outlasts[np.arange(len(cells)), cells])


class RuntimeModel(Protocol):
    """Learnt when it is needed, or prepared beforehand."""

    @property
    def studied(self) -> int:
        """Under FEWEST_TO_LEARN, there is no network."""

    @property
    def lacks(self) -> Hidden:
        """What the jobs that it studied did not say."""

    def network(self, name: str) -> Layers: ...


class Learner:
    """Learns from the jobs that had ended by `now`. `history` is in order of submission."""

    def __init__(self, history: History, now: float) -> None:
        stop = int(np.searchsorted(history.numbers("submit"), now))
        self._history, self._now = history.take(np.arange(max(stop - STUDIED, 0), stop)), now
        self._networks: dict[str, Layers] = {}
        self.lacks = lacked_by(history)

    @cached_property
    def studied(self) -> int:
        jobs = timeline_of(self._history, "user")
        return int(np.count_nonzero(jobs.ran_its_course & (jobs.end < self._now)))

    def network(self, name: str) -> Layers:
        if name not in self._networks:
            hidden = frozenset(trait for word in _TELLING if word not in name.split("+") for trait in _TELLING[word])
            self._networks[name] = _learn(Precedents(timeline_without(self._history, "user", hidden)), self._now)
        return self._networks[name]


def network_for(hidden: Hidden) -> str:
    """It is named for what it knows of a job."""
    return "+".join(["user", *(word for word, traits in _TELLING.items() if not traits <= hidden)])


def networks_needed(lacks: Hidden) -> list[str]:
    choices = itertools.product(*((set(), traits) for traits in _TELLING.values()))
    return sorted({network_for(lacks.union(*chosen)) for chosen in choices})


def forecast(layers: Layers, precedents: Precedents, rows: Rows) -> Forecast:
    evidence = precedents.evidence(rows)
    weights = forward(layers, evidence)[0]
    chances = grid.blend(evidence.shapes, weights)
    inside = chances[:, :CELLS] / chances[:, :CELLS].sum(axis=1, keepdims=True)
    overrun = np.minimum(chances[:, BEYOND], precedents.most_overrun(rows, evidence.precedents))
    ended = (1 - overrun[:, None]) * np.minimum(np.cumsum(inside, axis=1), 1)
    outlasts = 1 - ended + _DOUBT * np.sqrt(1 - ended) * ended**3
    suggested = weights[:, : evidence.precedents.shape[1] * SUGGESTIONS]
    influence = suggested.reshape(len(rows), -1, SUGGESTIONS).sum(axis=2)
    return Forecast(inside, outlasts, precedents.width[rows], evidence.precedents, influence)


def _learn(precedents: Precedents, now: float) -> Layers:
    """A job that fails early is killed by no limit, but must not make a short one look safe. It is no example."""
    jobs, random = precedents.jobs, np.random.default_rng(0)
    network = Network(precedents.evidence(np.arange(1)), random)
    kept = np.random.default_rng(1).random(len(jobs)) * (precedents.place_in_burst + 1) < BURST
    examples = np.flatnonzero(jobs.ran_its_course & (jobs.end < now) & kept)
    examples = examples[np.argsort(jobs.end[examples], kind="stable")][::-1]
    for _ in range(min(PASSES * len(examples) // BATCH, MOST_STEPS)):
        # Squaring favours the latest jobs.
        rows = examples[(len(examples) * random.random(BATCH) ** 2).astype(np.intp)]
        evidence, runtime, censored = precedents.evidence(rows), jobs.runtime[rows], jobs.hit_limit[rows]
        cells = grid.cell_of(np.log(runtime), precedents.width[rows])
        cells[(runtime >= precedents.ceiling[rows]) | (censored & ~np.isnan(jobs.limit[rows]))] = BEYOND
        network.learn(evidence, grid.likelihoods(evidence.shapes, cells, censored))
    return network.learnt
