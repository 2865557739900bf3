"""The recent jobs most like a planned one, and plain statistics of them, for when there is too little to learn from."""

import math
from typing import NamedTuple

import numpy as np

from aadhpc.core.errors import InputError
from aadhpc.usage.advice.timeline import Floats, Rows, Timeline, place_in_run, previous

FEWEST = 5
_ENOUGH = 100
_SEARCHED = 30  # times as many jobs as are wanted


class Peers(NamedTuple):
    rows: Rows  # in order of submission
    whose: str  # user, field or site
    alike_in: str  # name, request or nothing


class Survival(NamedTuple):
    """Kaplan-Meier's curve, in which a job that hit its limit would have run on, and the next job is counted too."""

    runtimes: Floats
    outlasts: Floats  # the chance of running past each

    @classmethod
    def of(cls, jobs: Timeline, rows: Rows) -> "Survival":
        order = rows[np.lexsort((jobs.hit_limit[rows], jobs.runtime[rows]))]
        hazards = ~jobs.hit_limit[order] / np.arange(len(order) + 1, 1, -1)
        return cls(jobs.runtime[order], np.cumprod(1 - hazards, dtype=np.float64))

    def risk_at(self, seconds: float) -> float:
        return float(np.append(1, self.outlasts)[np.searchsorted(self.runtimes, seconds, side="right")])

    def within(self, risk: float) -> float | None:
        """The shortest runtime that the next job outlasts with at most this chance. None if the jobs show none."""
        safe = self.runtimes[self.outlasts <= risk + 1e-9]
        return float(safe[0]) if len(safe) else None


def find_peers(jobs: Timeline, risk: float, *, named: bool, has_field: bool) -> Peers:
    """For the last of `jobs`: the user's own if there are a few, else the field's, else anyone's."""
    usable = jobs.ran_its_course & (jobs.end < jobs.submit[-1])
    owners = {"user": jobs.user == jobs.user[-1], "field": (jobs.field == jobs.field[-1]) & has_field, "site": usable}
    kinds = {
        "name": (jobs.name == jobs.name[-1]) & named,
        "request": np.abs(np.log(jobs.limit / jobs.limit[-1])) < np.log(2),
        "": usable,
    }
    for whose, owned in owners.items():
        for alike_in, alike in kinds.items():
            if len(rows := np.flatnonzero(usable & owned & alike)) >= FEWEST:
                return Peers(_latest_by_turns(jobs, rows, max(_ENOUGH, 2 * jobs_needed(risk))), whose, alike_in)
    raise InputError(
        f"too little history: {usable.sum()} jobs ran over 30 s without failing, and advice needs {FEWEST}; "
        "reach further back with --since, or give --jobs"
    )


def jobs_needed(risk: float) -> int:
    """The next of n + 1 like jobs is the longest with a chance of 1 / (n + 1)."""
    return math.ceil(1 / risk - 1e-9) - 1


def _latest_by_turns(jobs: Timeline, rows: Rows, count: int) -> Rows:
    """Each user's latest, then each one's last but one, and so on: one person's array must not speak for a field."""
    rows = rows[::-1][: _SEARCHED * count]
    turn = place_in_run(jobs.user[rows], previous(jobs.user[rows]) < 0)
    return np.sort(rows[np.argsort(turn, kind="stable")[:count]])
