"""The real probe on a generated node. Its programs and their samples are real, and its clock and its jobs are not.

So minutes of a node pass in a moment, with any fault at any time, and need no more rights than `aad try`.
"""

import contextlib
import random
import signal
import subprocess
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, cast

import pytest

from aadhpc.core.errors import AadError
from aadhpc.probe.counters import Reading
from aadhpc.probe.identifier import Identifier
from aadhpc.probe.outbox import Outbox
from aadhpc.probe.owners import Owner
from aadhpc.probe.processes import Process
from aadhpc.probe.sampler import RING_SECONDS, Sample, Sampler, Scope
from aadhpc.probe.service import Pace, Probe, decoder
from aadhpc.testbed.samples import T0

_RATE, _START_UP_SECONDS = 2000, 0.3


class Frozen(NamedTuple):
    """A process that has been stopped, and samples from while it ran."""

    pid: int
    samples: Sequence[Sample]


def sampler_of(scope: Scope, rate: float) -> Sampler:
    """A test is skipped where this user may not sample."""
    try:
        return Sampler(scope, rate)
    except AadError as error:
        pytest.skip(str(error))


@contextlib.contextmanager
def frozen(command: Sequence[str], count: int = 1000) -> Iterator[Frozen]:
    samples: list[Sample] = []
    with sampler_of(Scope(children=True), _RATE) as sampler:
        child = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        try:
            while len(samples) < count + _RATE * _START_UP_SECONDS:
                assert child.poll() is None, f"{command} has ended"
                time.sleep(0.05)
                samples += (sample for core in sampler.drain() for sample in core if sample[1] == child.pid)
            child.send_signal(signal.SIGSTOP)
            sampler.close()
            yield Frozen(child.pid, samples[-count:])
        finally:
            child.kill()
            child.wait()


class ReplayedNode:
    """Stands in for the probe's sampler, its owners and its clock. Each of `cores` has a job's id and what it runs.

    `seconds` have passed since T0, and the node's own clock is `ahead` of that.
    """

    def __init__(self, outbox: Outbox[Reading], node: str = "n1", pace: Pace | None = None, seconds: float = 0) -> None:
        self.node, self.seconds, self.ahead = node, seconds, 0.0
        self.cores: list[tuple[str, Frozen]] = []
        self.identifier: Identifier | None = None
        self._outbox, self._pace, self._random = outbox, pace or Pace(), random.Random(0)
        self.vary_period()
        self.restart()

    def restart(self) -> None:
        """As after kill -9: what the probe had not handed on is lost."""
        self._drained = self.seconds
        self.probe = Probe(cast(Sampler, self), self, decoder(), self._outbox, self._pace, self, self.identifier)

    def run(self, seconds: float, patience: float = 60) -> None:
        """At each tick, the readers have `patience` real seconds to finish."""
        for _ in range(round(seconds / self._pace.tick)):
            self.seconds += self._pace.tick
            self.probe.step()
            self.probe.settle(patience)

    def monotonic(self) -> float:
        return self.seconds

    def time(self) -> float:
        return T0 + self.seconds + self.ahead

    def drain(self) -> list[list[Sample]]:
        count, self._drained = min(self.seconds - self._drained, 2 * RING_SECONDS) / self.period, self.seconds
        return [self._random.choices(one.samples, k=int(count + self._random.random())) for _, one in self.cores]

    def vary_period(self) -> None:
        self.period = self._random.uniform(0.9, 1.1) / self._pace.rate

    def follow_cpus(self) -> None:
        """They never change."""

    def of(self, process: Process) -> Owner:
        for job, one in self.cores:
            if one.pid == process.pid:
                return Owner(self.node, job)
        raise ProcessLookupError(process.pid)

    def census(self) -> Iterable[Owner]:
        return {Owner(self.node, job) for job, _ in self.cores if job.isdecimal()}

    def members(self) -> Mapping[Owner, Mapping[int, int]]:
        return {owner: {} for owner in self.census()}
