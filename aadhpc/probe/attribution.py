"""Sorting a drain's samples by whose they are."""

import contextlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import chain
from operator import itemgetter
from typing import NamedTuple

from aadhpc.probe.owners import Owner, Owners
from aadhpc.probe.processes import Process
from aadhpc.probe.reader import Known, Work
from aadhpc.probe.sampler import Sample

# A process can change hands, as when it is adopted by a job or leaves one.
_IDENTITY_SECONDS = 30
# These bound the time and the descriptors that a fork storm can take.
_NEWCOMERS_A_DRAIN, _MOST_KNOWN = 64, 4096
_CORE_MEMORY_SECONDS = 2
_PID = itemgetter(1)


class Sorted(NamedTuple):
    """`gone` counts the samples of processes that had ended, for the owner who last had their core, or for None."""

    samples: dict[Owner, list[Sample]]
    gone: Counter[Owner | None]


class Attribution:
    def __init__(self, owners: Owners) -> None:
        self._owners = owners
        self.known: dict[int, Known] = {}
        self.sampled: list[Known] = []  # in the latest drain
        self._last_on_core: dict[int, tuple[Owner, float]] = {}

    def sort(self, cores: Sequence[Sequence[Sample]], period: float, now: float) -> Sorted:
        counts = Counter(map(_PID, chain.from_iterable(cores)))
        owner_of = self._identify(counts, period, now)
        found = Sorted(defaultdict(list), Counter())
        for core, samples in enumerate(cores):
            if not samples:
                continue
            owner, gone = None, 0
            if len(pids := set(map(_PID, samples))) == 1 and (owner := owner_of.get(pids.pop())):
                found.samples[owner] += samples  # the usual case on a busy node
            else:
                for sample in samples:
                    if its_owner := owner_of.get(sample[1]):
                        found.samples[owner := its_owner].append(sample)
                    else:
                        gone += 1
            if owner:
                self._last_on_core[core] = owner, now
            if gone:
                last, when = self._last_on_core.get(core, (None, now))
                found.gone[last if now - when < _CORE_MEMORY_SECONDS else None] += gone
        return found

    def forget_ended(self) -> None:
        self.known = {pid: known for pid, known in self.known.items() if known.process.exists}

    def forget_all(self) -> None:
        self.known, self.sampled = {}, []

    def _identify(self, counts: Counter[int], period: float, now: float) -> dict[int, Owner]:
        """The busiest come first, so that a crowd of brief processes cannot keep one that matters waiting."""
        owner_of, newcomers, self.sampled = {}, 0, []
        for pid, count in counts.most_common():
            if (known := self.known.get(pid)) and not known.process.exists:
                known = None  # its id may be another's by now
            if (not known or now - known.identified_at > _IDENTITY_SECONDS) and newcomers < _NEWCOMERS_A_DRAIN:
                newcomers += 1
                known = self._look_up(pid, now)
            if known:
                known.cpu += count * period
                known.work.cpu += count * period
                self.sampled.append(known)
                owner_of[pid] = known.owner
        return owner_of

    def _look_up(self, pid: int, now: float) -> Known | None:
        known = self.known.pop(pid, None)
        with contextlib.suppress(OSError):
            if known and known.process.exists:
                known.process = known.process.living()
                if (owner := self._owners.of(known.process)) != known.owner:
                    known.work = Work(pid, known.process.status().uid)
                known.owner, known.identified_at = owner, now
            else:
                process = Process(pid).living()
                known = Known(process, self._owners.of(process), now, Work(pid, process.status().uid))
            if len(self.known) >= _MOST_KNOWN:
                del self.known[next(iter(self.known))]
            self.known[pid] = known
            return known
        return None
