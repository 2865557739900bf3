"""The recent jobs most like a planned one, and plain statistics of them, for when there is too little to learn from."""

import math
from typing import NamedTuple

import numpy as np

from aadhpc.core.errors import InputError
from aadhpc.core.series import Floats, Mask
from aadhpc.usage.advice.timeline import SHORTEST, Rows, Timeline, place_in_run, previous

FEWEST = 5
_ENOUGH = 100
_SEARCHED = 30  # times as many jobs as are wanted
_KINDS = (("name", "size"), ("name",), ("request", "size"), ("request",), ("size",), ())


class Peers(NamedTuple):
    rows: Rows  # in order of submission
    lasted: Floats
    cut_short: Mask  # killed, cancelled or still running: the work takes longer than it lasted
    whose: str  # user, field or site
    alike_in: tuple[str, ...]  # name or request, and size

    @property
    def survival(self) -> "Survival":
        order = np.lexsort((self.cut_short, self.lasted))
        hazards = ~self.cut_short[order] / np.arange(len(order) + 1, 1, -1)
        return Survival(self.lasted[order], np.cumprod(1 - hazards, dtype=np.float64), bool(self.cut_short[order[-1]]))


class Survival(NamedTuple):
    """Kaplan-Meier's curve, in which the next job is counted too."""

    runtimes: Floats
    outlasts: Floats  # the chance of running past each
    open_ended: bool  # the longest job was cut short

    def risk_at(self, seconds: float) -> float:
        return float(np.append(1, self.outlasts)[np.searchsorted(self.runtimes, seconds, side="right")])

    def within(self, risk: float) -> float | None:
        """The shortest runtime that the next job outlasts with at most this chance. None if the jobs show none."""
        safe = self.runtimes[self.outlasts <= risk + 1e-9]
        return float(safe[0]) if len(safe) else None


def find_peers(jobs: Timeline, risk: float, now: float, *, named: bool, has_field: bool) -> tuple[Peers, Peers | None]:
    """For the last of `jobs`: the user's own if there are a few, else the field's, else anyone's.

    Then the user's own that are more like it than those, but too few to go by alone. `now` is when `jobs` were seen.
    """
    ended = jobs.end <= now
    lasted = np.where(ended, np.fmax(jobs.runtime, np.where(jobs.hit_limit, jobs.limit, 0)), now - jobs.start)
    cut_short = ~ended | jobs.hit_limit | jobs.stopped
    counted = jobs.ran_its_course & ended
    usable = counted | (cut_short & (lasted > SHORTEST))
    owners = {"user": jobs.user == jobs.user[-1], "field": (jobs.field == jobs.field[-1]) & has_field, "site": usable}
    traits = {"name": (jobs.name == jobs.name[-1]) & named, "request": near_last(jobs.limit)}
    traits["size"] = near_last(jobs.size)
    kinds = [kind for kind in _KINDS if "size" not in kind or not traits["size"].all()]
    closer = None
    for whose, owned in owners.items():
        for kind in kinds:
            rows = np.flatnonzero(np.logical_and.reduce([usable, owned, *(traits[trait] for trait in kind)]))
            rows = _latest_by_turns(jobs, rows, counted, max(_ENOUGH, 2 * jobs_needed(risk)))
            found = Peers(rows, lasted[rows], cut_short[rows], whose, kind)
            if counted[rows].sum() >= FEWEST:
                return found, closer
            if closer is None and whose == "user" and len(rows):
                closer = found
    raise InputError(
        f"too little history: {counted.sum()} jobs ran over 30 s without failing, and advice needs {FEWEST}; "
        "reach further back with --since, or give --jobs"
    )


def near_last(values: Floats) -> Mask:
    """Within a factor of two of the planned job's."""
    return np.asarray(np.abs(np.log(values / values[-1])) < np.log(2))


def jobs_needed(risk: float) -> int:
    """The next of n + 1 like jobs is the longest with a chance of 1 / (n + 1)."""
    return math.ceil(1 / risk - 1e-9) - 1


def _latest_by_turns(jobs: Timeline, rows: Rows, counted: Mask, count: int) -> Rows:
    """Each user's latest, then each one's last but one, and so on: one person's array must not speak for a field."""

    def until(enough: int, queue: Rows) -> Rows:
        return queue[: np.searchsorted(np.cumsum(counted[queue]), enough) + 1]

    rows = until(_SEARCHED * count, rows[::-1])
    turn = place_in_run(jobs.user[rows], previous(jobs.user[rows]) < 0)
    return np.sort(until(count, rows[np.argsort(turn, kind="stable")]))
