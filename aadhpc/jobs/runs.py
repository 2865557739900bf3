"""Runs and their steps as columns, and what is settled once all are known: which never ran, and which are repeats."""

import itertools
import logging
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from aadhpc.core.job import UNFINISHED_STATES
from aadhpc.core.series import Mask
from aadhpc.jobs import cells
from aadhpc.jobs.rows import Column, Positions
from aadhpc.slurm.hostlist import NONE_ASSIGNED

_RUN = ("cluster", "job_id", "raw_id", "submit", "start", "end", "state")
_DETAILS = ("nodes", "user", "name", "runtime")
# By which a job's CPU time may differ from the sum of its steps'.
_ROUNDING_SECONDS = 1

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Fields:
    """Columns of one length, by name. A number that is not known is NaN."""

    texts: dict[str, Column] = field(default_factory=dict)
    values: dict[str, NDArray[Any]] = field(default_factory=dict)

    @staticmethod
    def joined(parts: Sequence["Fields"]) -> "Fields":
        return Fields(
            {name: first.joined([part.texts[name] for part in parts]) for name, first in parts[0].texts.items()},
            {name: np.concatenate([part.values[name] for part in parts]) for name in parts[0].values},
        )

    def __len__(self) -> int:
        return len(next(iter(self.values.values())))

    def __getitem__(self, rows: Mask | Positions) -> "Fields":
        texts = {name: column[rows] for name, column in self.texts.items()}
        return Fields(texts, {name: column[rows] for name, column in self.values.items()})

    def __or__(self, other: "Fields") -> "Fields":
        return Fields(self.texts | other.texts, self.values | other.values)

    def with_values(self, **values: NDArray[Any]) -> "Fields":
        return self | Fields(values=values)

    def rows(self, *names: str) -> Iterator[tuple[Any, ...]]:
        """With None for NaN."""
        return zip(*map(self._listed, names), strict=True)

    def _listed(self, name: str) -> Any:
        if name in self.texts:
            return self.texts[name].tolist()
        values = self.values[name]
        return (np.where(np.isnan(values), np.array(None), values) if values.dtype == float else values).tolist()


@dataclass(frozen=True)
class Runs:
    """A step's `job` is the place of its run in `jobs`. `repeats` counts the rows that were left out as such."""

    jobs: Fields
    steps: Fields
    repeats: int = 0

    def keeping(self, jobs: Mask, steps: Mask | Positions) -> "Runs":
        kept_steps = self.steps[steps]
        places = (np.cumsum(jobs) - 1)[kept_steps.values["job"]]
        return replace(self, jobs=self.jobs[jobs], steps=kept_steps.with_values(job=places))

    def note_repeats(self, origin: str) -> None:
        if self.repeats:
            log.info(
                "%s: rows that repeat a run's id, times and nodes count once; %d are left out", origin, self.repeats
            )


def settled(runs: Runs) -> Runs:
    return _without_repeats(replace(runs, jobs=_without_nominal_starts(runs.jobs)))


def _without_nominal_starts(jobs: Fields) -> Fields:
    """Up to 22.05 Slurm gives a start to a job that is cancelled in the queue. Later releases give it none."""
    nodes, states, start, runtime = (
        jobs.texts["nodes"],
        jobs.texts["state"],
        jobs.values["start"],
        jobs.values["runtime"],
    )
    never_ran = nodes.matches(f"(?i)^{NONE_ASSIGNED}$") | states.is_one_of("PENDING")
    never_ran |= (runtime == 0) & states.is_one_of("CANCELLED") & nodes.is_one_of("")
    return jobs.with_values(
        start=np.where(never_ran, np.nan, start),
        nominal_start=np.where(never_ran, start, np.nan),
        runtime=np.where(never_ran, np.nan, runtime),
    )


def _without_repeats(runs: Runs) -> Runs:
    """Exports that overlap repeat a run. Array tasks and requeued runs only share its id."""
    shared, places = runs.jobs.texts["job_id"].repeated(), np.arange(len(runs.jobs))
    if not len(shared):
        return runs
    kept = places.copy()
    kept[shared] = shared[_kept_rows(list(map(_Sighting.of, runs.jobs[shared].rows(*_RUN, *_DETAILS))))]
    if (kept == places).all():
        return runs
    order, step_seconds = _pooled_steps(runs.steps, kept)
    # sacct leaves out the steps that lie outside the time asked for, and their CPU time too.
    own_seconds = runs.jobs.values["cpu_seconds"]
    cpu_seconds = np.where(step_seconds > np.nan_to_num(own_seconds) + _ROUNDING_SECONDS, step_seconds, own_seconds)
    steps = runs.steps.with_values(job=kept[runs.steps.values["job"]])
    pooled = Runs(runs.jobs.with_values(cpu_seconds=cpu_seconds), steps, repeats=int((kept != places).sum()))
    return pooled.keeping(kept == places, order)


def _pooled_steps(steps: Fields, kept: Positions) -> tuple[Positions, NDArray[np.float64]]:
    """A repeated run has each step of any of its rows once. Gives the steps to keep, and such runs' CPU time."""
    rows = steps.values["job"]
    is_pooled = np.bincount(kept)[kept[rows]] > 1
    pooled = np.flatnonzero(is_pooled)
    pooled = pooled[np.argsort(kept[rows[pooled]] == rows[pooled], kind="stable")]  # the kept row's own come last
    best: dict[tuple[int, str], tuple[float, int]] = {}
    for step, (row, name, cpu_time) in zip(pooled.tolist(), steps[pooled].rows("job", "name", "cpu_time"), strict=True):
        key, seconds = (kept[row], name.lower()), cells.seconds_if_any(cpu_time) or 0
        if key not in best or seconds >= best[key][0]:
            best[key] = seconds, step
    totals = np.zeros(len(kept))
    for (run, _), (seconds, _) in best.items():
        totals[run] += seconds
    return np.append(np.flatnonzero(~is_pooled), [step for _, step in best.values()]).astype(np.int64), totals


class _Sighting(NamedTuple):
    """One row. `details` is whatever else could tell two finished tasks apart."""

    cluster: str
    job_id: str
    raw_id: str
    submit: float | None
    start: float | None
    end: float | None
    state: str
    details: Hashable

    @classmethod
    def of(cls, values: Sequence[Any]) -> "_Sighting":
        """From those of _RUN and _DETAILS. The details of a run that has not ended still change."""
        row = cls._make((*values[: len(_RUN)], None))
        return row if row.unfinished else row._replace(details=values[len(_RUN) :])

    @property
    def unfinished(self) -> bool:
        return self.state in UNFINISHED_STATES or (not self.state and self.start is not None and self.end is None)


def _shared_by_tasks(rows: Sequence[_Sighting]) -> set[Hashable]:
    """The ids, with their submit times, of which two different runs went on at once."""
    spans = defaultdict(list)
    for row in set(rows):
        if not row.unfinished and row.start is not None and row.end is not None:
            spans[row[:4]].append((row.start, row.end))
    return {
        job for job, own in spans.items() if any(later[0] < one[1] for one, later in itertools.pairwise(sorted(own)))
    }


def _kept_rows(rows: Sequence[_Sighting]) -> list[int]:
    """For each row, the position of the one that stands for its run: the last of those that know most."""
    # An id that sacct cut short says nothing.
    # Nor does one that an array's tasks share, for two of those can be alike in everything.
    arrays = _shared_by_tasks(rows)
    named = {place: row for place, row in enumerate(rows) if not (row.job_id.endswith("+") or row[:4] in arrays)}
    latest = {row: position for position, row in named.items()}
    later: dict[Hashable, int] = {}  # than a row that was saved while its run waited or ran
    for row, position in sorted(latest.items(), key=lambda entry: not entry[0].unfinished):
        if row.start is not None or not row.unfinished:
            later[*row[:4], None] = position
        if not row.unfinished:
            later[row[:5]] = position
    kept = list(range(len(rows)))
    for position, row in named.items():
        kept[position] = later.get(row[:5], latest[row]) if row.unfinished else latest[row]
    return kept
