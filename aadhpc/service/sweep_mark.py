"""How far the sweep has got, and the stretches before that which it must come back to.

slurmctld holds its records back while it cannot reach slurmdbd, and then sends them in order. So the mark follows the
newest end that accounting shows, and never the clock.
"""

import contextlib
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import msgspec

from aadhpc.core.job import Job
from aadhpc.core.times import DAY, HOUR
from aadhpc.store.journal import Journal

_VERSION = 1
# Stretches that are closer than this share their questions to accounting.
_JOINED_WITHIN = HOUR
# A long silence may be records that are still on their way. It has no runs, so asking again costs next to nothing.
_SILENCE_WATCHED_FOR = DAY


class Stretch(NamedTuple):
    """Of ends, in whole seconds. Both are included, as in accounting."""

    first: int
    last: int


class _Note(msgspec.Struct):
    version: int
    unfinished: list[Stretch] = []
    silent: list[Stretch] = []


class SweepMark:
    """One sweep's. It is saved after each slice, so that a sweep which is cut short loses no more than that."""

    def __init__(self, journal: Journal, name: str, now: float, look_back: float) -> None:
        self._journal, self._name, self._now, self._look_back = journal, name, now, look_back
        mark, note = journal.mark(name), _Note(_VERSION)
        with contextlib.suppress(msgspec.DecodeError):  # the first release wrote none
            note = msgspec.json.decode(mark.note if mark else "", type=_Note)
        self._reached = min(mark.at, now) if mark else now
        self.latest = Stretch(int(self._reached - look_back), int(now))
        self._unfinished = self._before_latest(note.unfinished)
        self._silent = self._before_latest(one for one in note.silent if now < one.last + _SILENCE_WATCHED_FOR)
        self.earlier = _joined([*self._unfinished, *self._silent], within=1)
        self._newest_ends: dict[str, float] = {}
        self._last_end = self.latest.first
        if not mark:
            self._save()  # before anything can fail, so that no job falls out of range

    def pass_over(self, listed: Sequence[Job], unfinished: Iterable[Job]) -> None:
        """The next slice of `latest` is done."""
        for end, cluster in sorted((int(run.end or 0), run.cluster) for run in listed):
            if end - self._last_end > max(self._look_back, HOUR):
                self._silent.append(Stretch(self._last_end + 1, end - 1))
            if end > self._reached:
                self._newest_ends[cluster] = end
            self._last_end = end
        self._keep(unfinished)

    def revisited(self, done: Stretch, listed: Sequence[Job], unfinished: Iterable[Job]) -> None:
        """A slice of one of `earlier` is done. Of a silence, what follows its newest run remains."""
        self._unfinished = [
            part
            for first, last in self._unfinished
            for part in (Stretch(first, min(last, done.first - 1)), Stretch(max(first, done.last + 1), last))
            if part.first <= part.last
        ]
        ends = [int(run.end or 0) for run in listed]
        self._silent = [
            Stretch(max((end for end in ends if first <= end <= last), default=first), last)
            for first, last in self._silent
        ]
        self._keep(unfinished)

    def _before_latest(self, stretches: Iterable[Stretch]) -> list[Stretch]:
        limit = self.latest.first
        return [Stretch(first, min(last, limit - 1)) for first, last in stretches if first < limit]

    def _keep(self, unfinished: Iterable[Job]) -> None:
        ends = (Stretch(int(run.end or 0), int(run.end or 0)) for run in unfinished)
        self._unfinished = _joined([*self._unfinished, *ends], within=_JOINED_WITHIN)
        self._save()

    def _save(self) -> None:
        # Each cluster's controller sends at its own pace.
        reached = min(self._newest_ends.values(), default=self._reached)
        note = msgspec.json.encode(_Note(_VERSION, self._unfinished, self._silent)).decode()
        self._journal.set_mark(self._name, note, at=reached)


def _joined(stretches: Iterable[Stretch], within: float) -> list[Stretch]:
    joined: list[Stretch] = []
    for stretch in sorted(stretches):
        if joined and stretch.first - joined[-1].last <= within:
            joined[-1] = Stretch(joined[-1].first, max(joined[-1].last, stretch.last))
        else:
            joined.append(stretch)
    return joined
