"""The probe's loop: drain the samples, have some of them read, and hand on each job's totals."""

import logging
import math
import platform
import random
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Container, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from aadhpc.core.errors import first_line
from aadhpc.probe.attribution import Attribution
from aadhpc.probe.counters import NODE_COLUMNS, SINCE_TAG, Reading, outside_uid
from aadhpc.probe.identifier import Identifier
from aadhpc.probe.outbox import Outbox
from aadhpc.probe.outsiders import Surveyor
from aadhpc.probe.owners import Owner, Owners
from aadhpc.probe.processes import ShortageError
from aadhpc.probe.reader import Decode, Look, Reader
from aadhpc.probe.sampler import RING_SECONDS, Sample, Sampler
from aadhpc.probe.tally import Tally

_CENSUS_SECONDS = 2
# A job is reported for this long after it was last seen, so that its counters pass the end that Slurm records.
_LINGER_SECONDS = 3

# A smaller step of the wall clock is let pass.
_CLOCK_STEP_SECONDS = 1
_SETTLING_SECONDS, _COMPLAINT_SECONDS = 1, 600

# Readings grow further apart as the youngest job ages, and as jobs grow many. That bounds a day's output.
_LONGEST_PERIOD, _AGES_A_PERIOD = 30, 20
_SECONDS_A_JOB, _LONGEST_CROWDED_PERIOD = 0.8, 240

# A job that has had fewer looks than this gets a larger share of them, as it may end soon.
_YOUNG_LOOKS, _YOUNG_SHARE = 1000, 4
# Waking a reader costs as much as several looks.
_LOOKS_A_WAKING = 10

# Work outside any job is counted while its user has had this many CPU seconds in the last half minute or so.
_HEAVY_SECONDS, _LOAD_MEMORY_SECONDS = 2, 30
_MOST_OUTSIDE = 64
# A process is identified without waiting for a census once it has had this many CPU seconds.
_NOTABLE_SECONDS = 0.1

log = logging.getLogger(__name__)


class Pace(NamedTuple):
    """Samples a second of each busy core; seconds between drains, and between readings at the least; and how many
    samples a second are read, on the whole node and of one job."""

    rate: float = 49
    tick: float = 0.25
    shortest_period: float = 1
    looks_a_node: float = 256
    looks_a_job: float = 64


class Clock(Protocol):
    def monotonic(self) -> float: ...

    def time(self) -> float: ...


def decoder() -> Decode | None:
    if platform.machine() != "x86_64":
        log.warning(
            "instructions are read only on x86-64; on %s, CPU time and bytes read are counted", platform.machine()
        )
        return None
    from aadhpc.probe.blocks import counts_at

    return counts_at


@dataclass(slots=True)
class _Followed:
    tally: Tally
    reader: Reader
    began: float
    seen: float
    credit: float = _LOOKS_A_WAKING


class Probe:
    def __init__(
        self,
        sampler: Sampler,
        owners: Owners,
        decode: Decode | None,
        outbox: Outbox[Reading],
        pace: Pace,
        clock: Clock = time,
        identifier: Identifier | None = None,
        surveyor: Surveyor | None = None,
    ) -> None:
        self._sampler, self._owners, self._decode, self._outbox, self._pace = sampler, owners, decode, outbox, pace
        self._clock, self._attribution = clock, Attribution(owners)
        self._identifier, self._surveyor = identifier, surveyor
        self._followed: dict[Owner, _Followed] = {}
        # Those that are blocked in a read, of owners who are no longer followed.
        self._stuck: dict[Owner, Reader] = {}
        self._outside_load: dict[Owner, float] = {}
        # For each name that the node has, when it was first used and the seconds sampled since.
        self._up: dict[str, tuple[float, float]] = {}
        # Times are the monotonic clock's, which was zero at the `_epoch`. The totals hold all up to `_counted`.
        self._began = self._drained = self._counted = self._reported = clock.monotonic()
        self._epoch = clock.time() - self._began
        self._surveyed = self._complained = -math.inf
        self._is_after_gap = False

    def run(self, stop: threading.Event) -> None:
        self._census(self._clock.monotonic())
        try:
            while not stop.wait(self._pace.tick):
                self.step()
            self.step()
        finally:
            self.close()

    def close(self) -> None:
        """Hand on all that has been counted."""
        self.settle(_SETTLING_SECONDS)
        if self._identifier:
            self._identifier.report(busy=())
        self._report()
        for owner in list(self._followed):
            self._drop(owner)

    def settle(self, patience: float) -> None:
        """Give the readers this long to finish."""
        deadline = time.monotonic() + patience
        while any(one.reader.is_busy for one in self._followed.values()) and time.monotonic() < deadline:
            time.sleep(0.0005)
        if self._identifier:
            self._identifier.settle(deadline - time.monotonic())

    def step(self) -> None:
        """Whatever is not counted, because it could not be written or looked into, shows as a gap."""
        now = self._clock.monotonic()
        seconds, self._drained = min(now - self._drained, RING_SECONDS), now
        cores = self._sampler.drain()
        if self._outbox.is_full:
            return
        follows_gap = now - seconds - self._counted >= self._pace.shortest_period
        # Before this drain is handed out, while the readers have finished with the last. Readings on both sides of a
        # gap keep it from being spread over the time between two others.
        if follows_gap or self._is_after_gap or now - self._reported >= self._period(now) + self._pace.tick / 2:
            self._report()
        self._is_after_gap = follows_gap
        if abs((epoch := self._clock.time() - self._clock.monotonic()) - self._epoch) > _CLOCK_STEP_SECONDS:
            self._begin_again(epoch, now)
        try:
            self._count(cores, seconds, now)
            if now - self._surveyed >= _CENSUS_SECONDS:
                self._census(now)
            if self._identifier:
                self._identify(self._identifier)
        except (ShortageError, OSError) as error:
            self._attribution.forget_all()
            if now - self._complained > _COMPLAINT_SECONDS:
                self._complained = now
                log.error("cannot look at the node's processes, which will show as a gap: %s", first_line(error))

    def _identify(self, identifier: Identifier) -> None:
        for known in self._attribution.sampled:
            if known.work.cpu >= _NOTABLE_SECONDS and known.owner in self._followed:
                identifier.add(known.owner, known.work)
        identifier.tick()

    def _begin_again(self, epoch: float, now: float) -> None:
        """The wall clock has been set. Each series ends, since its times must only grow, and a new one begins."""
        self.close()
        self._up, self._epoch, self._began, self._surveyed = {}, epoch, now, -math.inf

    def _count(self, cores: Sequence[Sequence[Sample]], seconds: float, now: float) -> None:
        period = self._sampler.period
        samples, gone = self._attribution.sort(cores, period, now)
        if unclaimed := gone.pop(None, 0):
            gone += self._suspects(unclaimed, samples)
        busy = {}
        for owner in filter(None, samples.keys() | gone.keys()):
            if followed := self._follow(owner, now, (len(samples[owner]) + gone[owner]) * period, seconds):
                busy[owner] = followed, _YOUNG_SHARE if followed.tally.looks < _YOUNG_LOOKS else 1
        shares = sum(share for _, share in busy.values())
        for owner, (followed, share) in busy.items():
            followed.tally.add(samples[owner], period)
            followed.credit += seconds * min(self._pace.looks_a_node * share / shares, self._pace.looks_a_job)
            self._look(followed, samples[owner], gone[owner], now)
        for followed in self._followed.values():
            followed.tally.watched += seconds
        for node in {self._owners.node, *self._up, *(owner.node for owner in self._followed)}:
            since, up = self._up.get(node) or (self._epoch + now - seconds, 0)
            self._up[node] = since, up + seconds
        self._counted = now

    def _suspects(self, count: int, busy: Container[Owner]) -> Counter[Owner | None]:
        """Whose samples these may be. A job whose processes all end too soon to be found must not pass for idle."""
        jobs = [owner for owner in self._followed if outside_uid(owner.job) is None]
        return Counter(random.choices([job for job in jobs if job not in busy] or jobs, k=count) if jobs else ())

    def _follow(self, owner: Owner, now: float, cpu: float = 0, seconds: float = 0) -> _Followed | None:
        """None for light work outside any job, which is nobody's business."""
        if outside_uid(owner.job) is not None:
            load = self._outside_load[owner] = self._outside_load.get(owner, 0) + cpu
            if load < _HEAVY_SECONDS or (owner not in self._followed and self._outside_count() >= _MOST_OUTSIDE):
                return None
        if not (followed := self._followed.get(owner)):
            tally = Tally(owner, self._epoch + now - seconds)
            reader = Reader(tally, self._decode, after=self._stuck.pop(owner, None))
            followed = self._followed[owner] = _Followed(tally, reader, now, now)
        followed.seen = now
        return followed

    def _outside_count(self) -> int:
        return sum(outside_uid(owner.job) is not None for owner in self._followed)

    def _drop(self, owner: Owner) -> None:
        (reader := self._followed.pop(owner).reader).close()
        if reader.is_busy:
            self._stuck[owner] = reader
        if self._identifier:
            self._identifier.end(owner)

    def _look(self, followed: _Followed, samples: Sequence[Sample], gone: int, now: float) -> None:
        tally, every = followed.tally, len(samples) + gone
        wanted = min(int(followed.credit), every) if followed.credit >= min(_LOOKS_A_WAKING, every) else 0
        followed.credit = min(followed.credit - wanted, self._pace.looks_a_job)
        if not wanted and not gone:
            return
        errands: dict[int, list[Look]] = defaultdict(list)
        for place in random.sample(range(every), wanted):
            if place < len(samples):
                address, pid, tid = samples[place]
                errands[pid].append(Look(address, thread := tally.thread(tid), thread.part))
        tally.looks += wanted
        tally.add_gone(gone * self._sampler.period, wanted - sum(map(len, errands.values())))
        known = self._attribution.known
        if errands:
            followed.reader.send([(known[pid], looks) for pid, looks in errands.items() if pid in known], now)

    def _census(self, now: float) -> None:
        seconds, self._surveyed = min(now - self._surveyed, _LOAD_MEMORY_SECONDS), now
        fade = math.exp(-seconds / _LOAD_MEMORY_SECONDS)
        self._outside_load = {owner: load * fade for owner, load in self._outside_load.items() if load > 0.01}
        heavy = [owner for owner, load in self._outside_load.items() if load >= _HEAVY_SECONDS]
        jobs = list(self._owners.census())
        for owner in (*jobs, *heavy):
            self._follow(owner, now)
        if self._identifier:
            self._identifier.census(self._owners.members(), seconds)
        self._attribution.forget_ended()
        if self._surveyor:
            self._surveyor.census(set(jobs), self._attribution.known, self._epoch + now)
        self._sampler.follow_cpus()
        self._sampler.vary_period()
        self._stuck = {owner: reader for owner, reader in self._stuck.items() if reader.is_busy}
        last_readings = []
        for owner, followed in list(self._followed.items()):
            followed.tally.rank(seconds)
            followed.tally.collect()
            if now - followed.seen >= _LINGER_SECONDS:
                last_readings.append(followed.tally.reading(self._epoch + now))
                self._drop(owner)
        self._outbox.put(last_readings)

    def _period(self, now: float) -> float:
        youngest = min((now - followed.began for followed in self._followed.values()), default=now - self._began)
        crowded = min(len(self._followed) * _SECONDS_A_JOB * self._pace.shortest_period, _LONGEST_CROWDED_PERIOD)
        return max(min(youngest / _AGES_A_PERIOD, _LONGEST_PERIOD), crowded, self._pace.shortest_period)

    def _report(self) -> None:
        """All at once, so that the node's own reading vouches for every job's up to then."""
        if self._reported == self._counted:
            return
        self._reported, moment = self._counted, self._epoch + self._counted
        if self._identifier:
            self._identifier.report(busy={known.owner for known in self._attribution.sampled})
        readings = [followed.tally.reading(moment) for followed in self._followed.values()]
        for node, (since, up) in self._up.items():
            tags = ((SINCE_TAG, f"{since:.3f}"),)
            readings.append(Reading(node, tags, round(1000 * moment), NODE_COLUMNS, (round(1000 * up),)))
        self._outbox.put(readings)
