"""The recent jobs most like a planned one, and plain statistics of the time or the memory that they took."""

import itertools
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from aadhpc.core.series import Floats, Mask
from aadhpc.usage.advice.timeline import Rows, Timeline, is_near, place_in_run, previous

FEWEST = 5
# How far back peers are sought: among the site's jobs, and among a user's or a field's.
LATEST, LATEST_OWN = 20_000, 2000

_ENOUGH = 100
_KINDS = (("name", "size"), ("name",), ("request", "size"), ("request",), ("size",), ())


class Sample(NamedTuple):
    """What some jobs took. One that is neither `counted` nor `cut_short` shows nothing."""

    took: Floats
    counted: Mask  # it ran its course, if only into its limit
    cut_short: Mask  # the work needs more than it took


class Peers(NamedTuple):
    rows: Rows  # in order of submission
    took: Floats
    cut_short: Mask
    whose: str  # user, field or site
    alike_in: tuple[str, ...]  # name or request, size, and gpus

    @property
    def survival(self) -> "Survival":
        order = np.lexsort((self.cut_short, self.took))
        hazards = ~self.cut_short[order] / np.arange(len(order) + 1, 1, -1)
        return Survival(self.took[order], np.cumprod(1 - hazards, dtype=np.float64), bool(self.cut_short[order[-1]]))


class Survival(NamedTuple):
    """Kaplan-Meier's curve, in which the next job is counted too."""

    amounts: Floats
    outlasts: Floats  # the chance of needing more than each
    open_ended: bool  # the job that took most was cut short

    def risk_at(self, amount: float) -> float:
        return float(np.append(1, self.outlasts)[np.searchsorted(self.amounts, amount, side="right")])

    def within(self, risk: float) -> float | None:
        """The least amount that the next job exceeds with at most this chance. None if the jobs show none."""
        safe = self.amounts[self.outlasts <= risk + 1e-9]
        return float(safe[0]) if len(safe) else None


class PeerSearch:
    """`asked` is what each job requested of the thing that is measured. `in_field` marks those whose field is known."""

    def __init__(self, jobs: Timeline, asked: Floats, in_field: Mask | None, *, named: bool) -> None:
        self._jobs, self._asked, self._in_field, self._named = jobs, asked, in_field, named
        self._by_user = np.argsort(jobs.user, kind="stable")
        self._place = np.argsort(self._by_user)
        self._serial = place_in_run(jobs.user, previous(jobs.user) < 0)

    def own(self, row: int) -> Rows:
        return self._by_user[self._place[row] - min(self._serial[row], LATEST_OWN) : self._place[row]]

    def find(self, row: int, risk: float, measure: Callable[[Rows], Sample]) -> tuple[Peers | None, Peers | None]:
        """The user's own if there are a few, else the field's, else anyone's; with `in_field` None, only the user's.

        Then the user's own that are more like it than those, but too few to go by alone. Jobs with GPUs stand in for
        those without, and the reverse, only if there are no others.
        """
        jobs, closer, wanted = self._jobs, None, max(_ENOUGH, 2 * jobs_needed(risk))
        for by_gpus, whose in itertools.product((True, False), ("user", "field", "site")):
            if not len(rows := self._earlier(row, whose)):
                continue
            took, counted, cut_short = measure(rows)
            same_kind = (jobs.gpus[rows] > 0) == (jobs.gpus[row] > 0)
            usable = (counted | cut_short) & (same_kind | (not by_gpus))
            for kind, alike in self._likenesses(row, rows):
                if not len(places := np.flatnonzero(usable & alike)):
                    continue
                places = places[_latest_by_turns(jobs.user[rows[places]], counted[places], wanted)]
                kind += ("gpus",) * bool(by_gpus and (jobs.gpus[row] or not same_kind.all()))
                found = Peers(rows[places], took[places], cut_short[places], whose, kind)
                if counted[places].sum() >= FEWEST:
                    return found, closer
                if closer is None and whose == "user":
                    closer = found
        return None, closer

    def _earlier(self, row: int, whose: str) -> Rows:
        if whose == "user":
            return self.own(row)
        if self._in_field is None or (whose == "field" and not self._in_field[row]):
            return np.arange(0)
        if whose == "field":
            return np.flatnonzero(self._jobs.field[:row] == self._jobs.field[row])[-LATEST_OWN:]
        return np.arange(max(row - LATEST, 0), row)

    def _likenesses(self, row: int, rows: Rows) -> Iterator[tuple[tuple[str, ...], Mask]]:
        jobs = self._jobs
        traits = {
            "name": (jobs.name[rows] == jobs.name[row]) & self._named,
            "request": is_near(self._asked[rows], self._asked[row]),
            "size": jobs.are_like_in_size(rows, row),
        }
        for kind in _KINDS:
            if "size" not in kind or not traits["size"].all():
                yield kind, np.logical_and.reduce([np.ones(len(rows), bool), *(traits[trait] for trait in kind)])


def jobs_needed(risk: float) -> int:
    """The next of n + 1 like jobs is the longest with a chance of 1 / (n + 1)."""
    return math.ceil(1 / risk - 1e-9) - 1


def _latest_by_turns(users: Rows, counted: Mask, count: int) -> Rows:
    """Each user's latest, then each one's last but one, and so on: one person's array must not speak for a field."""
    queue = np.arange(len(users))[::-1]
    if (users != users[0]).any():
        queue = queue[np.argsort(place_in_run(users[queue], previous(users[queue]) < 0), kind="stable")]
    return np.sort(queue[: np.searchsorted(np.cumsum(counted[queue]), count) + 1])
