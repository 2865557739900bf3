"""Whether a user's latest jobs ran programs that the user had not run before. Only the probe knows that."""

import math
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from aadhpc.core.series import Floats
from aadhpc.core.times import DAY
from aadhpc.scoring.subjects import without_numbers
from aadhpc.store.programs import ProgramDay

Ran = Mapping[str, list[ProgramDay]]  # by user


class Programs(NamedTuple):
    """The names of those that some jobs ran.

    `surprise` is the share that is new, weighed by how seldom this user takes up a program.
    """

    ran: list[str]
    new: list[str]
    surprise: float


class Repertoire:
    """A program is known if the user has run that file, or one of that name: a rebuild or a copy is nothing new."""

    def __init__(self, days: Iterable[ProgramDay]) -> None:
        self._days = sorted(days, key=lambda one: one.first_end)
        self._first_ends = np.array([one.first_end for one in self._days])
        self._last_ends = np.array([one.last_end for one in self._days])
        self._first_seen: dict[str, float] = {}
        for one in self._days:
            self._first_seen |= dict.fromkeys(_marks(one), min(one.first_end, self._known_since(one)))
        self._at_work, self._took_up = (
            _first_of_each_day(self._first_ends),
            _first_of_each_day(self._first_seen.values()),
        )

    def between(self, first: float, last: float) -> list[ProgramDay]:
        return [self._days[at] for at in np.flatnonzero((self._first_ends <= last) & (first <= self._last_ends))]

    def compare(self, recent: list[ProgramDay], past_end: float) -> Programs | None:
        """With what had run by `past_end`. None if the probe saw nothing of the one or of the other."""
        at_work, took_up = (np.count_nonzero(days <= past_end) for days in (self._at_work, self._took_up))
        if not recent or not at_work:
            return None
        ran = {without_numbers(one.name): one.name for one in recent}
        known = {without_numbers(one.name) for one in recent if self._known_since(one) <= past_end}
        new = [name for pattern, name in ran.items() if pattern not in known]
        weight = (1 + math.log2(at_work / took_up)) / 2
        return Programs(sorted(ran.values()), sorted(new), len(new) / len(ran) * weight)

    def _known_since(self, program: ProgramDay) -> float:
        return min(self._first_seen.get(mark, math.inf) for mark in _marks(program))


def _marks(program: ProgramDay) -> tuple[str, str]:
    return program.key, without_numbers(program.name)


def _first_of_each_day(times: Iterable[float]) -> Floats:
    ordered = np.sort(np.fromiter(times, float))
    return ordered[np.unique(ordered // DAY, return_index=True)[1]]
