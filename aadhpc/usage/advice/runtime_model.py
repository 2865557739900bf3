"""The distribution of a job's runtime, learnt from the jobs that had ended before it."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from aadhpc.core.series import Floats, Mask
from aadhpc.usage.advice import grid
from aadhpc.usage.advice.grid import BEYOND, CELLS, Singles
from aadhpc.usage.advice.network import Network
from aadhpc.usage.advice.precedents import SUGGESTIONS, Precedents
from aadhpc.usage.advice.timeline import SHORTEST, Rows, Timeline

BATCH = 128
# How often a job is studied on average, before the first advice and after it; and how many jobs are kept for study.
FIRST_PASSES, LATER_PASSES, MEMORY = 10, 3, 100_000
# The most steps of learning before the first advice. Somebody is waiting for that on a planned job.
REPLAY_STEPS, PLANNED_STEPS = 2000, 500
# A long burst of submissions says little more than its first jobs do, and must not drown the other users.
BURST = 10
_FORECAST_BLOCK = 256
# Jobs that the network thinks safest are killed more often than it says. This makes 1.0% of 0.5%, and 5% of 3.6%.
_DOUBT = 0.08


class Forecast(NamedTuple):
    rows: Rows
    chances: Singles  # jobs × cells, if the job ends within its request
    overrun: Singles  # the chance that it does not
    width: Floats  # of each job's cells
    precedents: Rows
    influence: Singles  # each precedent's share in the distribution

    def median(self) -> Floats:
        """The request itself, for a job that is more likely than not to reach it."""
        return self.within(0.5)

    def within(self, risk: float) -> Floats:
        """The shortest time that each job outlasts with at most this chance, or else its request."""
        return grid.top_of(np.minimum((self.outlasts() > risk).sum(axis=1), CELLS - 1), self.width)

    def risk_at(self, seconds: Floats) -> Singles:
        """The chance that each job outlasts its time, and so the last cell that ends within it."""
        cells = np.clip(np.log(seconds / SHORTEST) / self.width + 1e-6 - 1, 0, CELLS - 1).astype(np.intp)
        return np.asarray(self.outlasts()[np.arange(len(cells)), cells])

    def outlasts(self) -> Singles:
        """Jobs × cells: the chance of running past the cell's end."""
        ended = (1 - self.overrun[:, None]) * np.minimum(np.cumsum(self.chances, axis=1), 1)
        return np.asarray(1 - ended + _DOUBT * np.sqrt(1 - ended) * ended**3)


class RuntimeModel:
    """Learns only from the `examples`. Other jobs still serve as precedents."""

    def __init__(self, jobs: Timeline, examples: Mask) -> None:
        self._jobs, self._precedents = jobs, Precedents(jobs)
        self._random = np.random.default_rng(0)
        self._network = Network(self._precedents.evidence(np.arange(1)), self._random)
        kept = np.random.default_rng(1).random(len(jobs)) * (self._precedents.place_in_burst + 1) < BURST
        rows = np.flatnonzero(examples & kept)
        self._examples = rows[np.argsort(jobs.end[rows], kind="stable")]
        self._ends = jobs.end[self._examples]
        self.studied = 0
        self._owed = 0.0

    @classmethod
    def for_planned_jobs(cls, jobs: Timeline, now: float) -> "RuntimeModel":
        """A job that fails early is killed by no limit, but must not make a short one look safe."""
        model = cls(jobs, jobs.ran_its_course)
        model.catch_up(now, PLANNED_STEPS)
        return model

    def catch_up(self, now: float, most_steps: int) -> None:
        """Study the jobs that have ended since last time, mixed with older ones."""
        known = int(np.searchsorted(self._ends, now))
        passes = LATER_PASSES if self.studied else FIRST_PASSES
        self._owed = min(self._owed + passes * (known - self.studied) / BATCH, most_steps)
        self.studied = known
        while self._owed >= 1:
            self._owed -= 1
            # Squaring favours the latest jobs.
            ages = (min(known, MEMORY) * self._random.random(BATCH) ** 2).astype(np.intp)
            self._study(self._examples[known - 1 - ages])

    def forecast(self, rows: Rows) -> Forecast:
        evidence = self._precedents.evidence(rows)
        weights = self._network.weights(evidence)
        chances = grid.blend(evidence.shapes, weights)
        inside = chances[:, :CELLS] / chances[:, :CELLS].sum(axis=1, keepdims=True)
        suggested = weights[:, : evidence.precedents.shape[1] * SUGGESTIONS]
        influence = suggested.reshape(len(rows), -1, SUGGESTIONS).sum(axis=2)
        overrun = np.minimum(chances[:, BEYOND], 1)
        return Forecast(rows, inside, overrun, self._precedents.width[rows], evidence.precedents, influence)

    def forecasts(self, first: int) -> Iterator[Forecast]:
        """For the jobs from `first` on, a block at a time, each by the model as it was when the block began."""
        while first < len(self._jobs):
            stop = min(first + min(_FORECAST_BLOCK, 1 + first // 16), len(self._jobs))
            self.catch_up(self._jobs.submit[first], REPLAY_STEPS)
            yield self.forecast(np.arange(first, stop))
            first = stop

    def _study(self, rows: Rows) -> None:
        evidence, runtime = self._precedents.evidence(rows), self._jobs.runtime[rows]
        cells, censored = grid.cell_of(np.log(runtime), self._precedents.width[rows]), self._jobs.hit_limit[rows]
        cells[(runtime >= self._precedents.ceiling[rows]) | (censored & ~np.isnan(self._jobs.limit[rows]))] = BEYOND
        self._network.learn(evidence, grid.likelihoods(evidence.shapes, cells, censored))
