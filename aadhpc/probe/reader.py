"""Reading the code at sampled addresses, and how much their processes read.

A process's owner can make such a read block for ever. So each job has a thread, and the probe never waits for one.
"""

import contextlib
import logging
import mmap
import os
import queue
import threading
from array import array
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from aadhpc.core.errors import first_line, if_unexpected
from aadhpc.probe.counters import INTAKES, ONE, SEARCHING
from aadhpc.probe.owners import Owner
from aadhpc.probe.processes import Process
from aadhpc.probe.tally import Tally, Thread

# Code is read from this many bytes before an address to this many after it.
BEFORE, AFTER = 512, 768

_INTAKE_HALF_LIFE = 1
_INTAKE_PERIOD = 2
_MOST_THREADS_ASKED = 32
# In ranking threads, beside a sample that is searching.
_WORTH_OF_MIXING = 0.1
# A reader that is a little behind loses nothing.
_BATCHES_WAITING = 4
_MOST_ADDRESSES = 128

log = logging.getLogger(__name__)

# From code, and the place in it of the sampled instruction, to one sample's packed counts.
Decode = Callable[[bytes, int], int]


@dataclass(slots=True)
class Intake:
    """How fast a process takes in data: by reading it, or by touching more of the files that it has mapped."""

    counts: int = 0
    due: float = 0
    _read: int = 0
    _read_by_threads: int = 0
    _mapped: int = 0
    _cpu: float = 0
    _recent_bytes: float = 0
    _recent_cpu: float = 0

    def update(self, process: Process, cpu: float) -> int:
        """Returns the bytes since the last time."""
        read, mapped = _bytes_read(process, "io"), int(process.read("statm").split()[2]) * mmap.PAGESIZE
        taken, spent = read - self._read, cpu - self._cpu
        # A process is credited with all that its children read, when they end. Its threads are not.
        if taken > INTAKES["fed"] * spent and (by_threads := _read_by_threads(process)) is not None:
            taken, self._read_by_threads = min(taken, max(by_threads - self._read_by_threads, 0)), by_threads
        taken += max(mapped - self._mapped, 0)
        self._read, self._mapped, self._cpu = read, mapped, cpu
        fade = 0.5 ** (spent / _INTAKE_HALF_LIFE)
        self._recent_bytes, self._recent_cpu = self._recent_bytes * fade + taken, self._recent_cpu * fade + spent
        self.counts = sum(ONE[kind] for kind, speed in INTAKES.items() if self._recent_bytes > speed * self._recent_cpu)
        return taken


@dataclass(slots=True)
class Work:
    """What a process has done since it last executed a program, which gave it the auxiliary vector `image`.

    The main thread adds to `cpu`, the reader notes its looks, and the job's dossier takes what is new.
    """

    pid: int
    uid: int
    image: bytes = b""
    told_to: object = None
    cpu: float = 0
    addresses: "array[int]" = field(default_factory=lambda: array("Q"))
    _looks: int = 0
    _searching: int = 0
    _taken: tuple[float, int, int] = (0, 0, 0)
    _share: float = 0
    _placed_cpu: float = 0

    def note(self, looks: "list[Look]", counts: int) -> None:
        self._looks += len(looks)
        self._searching += counts // ONE[SEARCHING] & 0xFFFF_FFFF
        if len(self.addresses) < _MOST_ADDRESSES:
            self.addresses.extend([look.address for look in looks])

    def take_seconds(self) -> tuple[float, float]:
        """Of CPU time, and the part of it that looked like a search."""
        before, self._taken = self._taken, (self.cpu, self._looks, self._searching)
        cpu, looks, searching = (now - then for now, then in zip(self._taken, before, strict=True))
        self._share = min(searching / looks, 1) if looks else self._share
        return cpu, cpu * self._share

    def take_addresses(self) -> float:
        """Returns the CPU time that they stood for."""
        before, self._placed_cpu, self.addresses = self._placed_cpu, self.cpu, array("Q")
        return self._placed_cpu - before


@dataclass(slots=True)
class Known:
    """A process that has been sampled. `cpu` is its sampled time."""

    process: Process
    owner: Owner
    identified_at: float
    work: Work
    cpu: float = 0
    intake: Intake = field(default_factory=Intake)


class Look(NamedTuple):
    address: int
    thread: Thread
    part: int


Errands = list[tuple[Known, list[Look]]]


class Reader:
    """Without `decode`, as on another processor, only the bytes that processes read are counted.

    It starts no thread while the owner's reader that it comes `after` is blocked, so nobody can pile threads up.
    """

    def __init__(self, tally: Tally, decode: Decode | None, after: "Reader | None" = None) -> None:
        self._tally, self._decode = tally, decode
        self._after: Reader | None = after and (after._after or after)
        self._inbox: queue.SimpleQueue[tuple[Errands, float] | None] = queue.SimpleQueue()
        self._thread: threading.Thread | None = None
        self._sent = self._served = 0
        self._has_complained = False

    @property
    def is_busy(self) -> bool:
        return self._served < self._sent or bool(self._after and self._after.is_busy)

    def send(self, errands: Errands, now: float) -> None:
        if self._sent - self._served <= _BATCHES_WAITING and (self._thread or self._start()):
            self._sent += 1
            self._inbox.put((errands, now))
        else:
            for _, looks in errands:
                self._fail(looks, "refused")

    def close(self) -> None:
        self._inbox.put(None)

    def _start(self) -> threading.Thread | None:
        if self.is_busy:
            return None
        self._after = None
        thread = threading.Thread(target=self._serve, name=f"reader {self._tally.owner.job}", daemon=True)
        with contextlib.suppress(RuntimeError):  # out of threads
            thread.start()
            self._thread = thread
        return self._thread

    def _serve(self) -> None:
        for errands, now in iter(self._inbox.get, None):
            for known, looks in errands:
                try:
                    self._read(known, looks, now)
                except Exception as error:
                    self._fail(looks, "refused")
                    if not self._has_complained:
                        message, job = "cannot read the code of job %s: %s", self._tally.owner.job
                        log.error(message, job, first_line(error), exc_info=if_unexpected(error))
                    self._has_complained = True
            self._served += 1

    def _read(self, known: Known, looks: list[Look], now: float) -> None:
        try:
            self._count(known, looks, now)
        except OSError as error:
            # Once a process has ended, its files are root's.
            is_refused = isinstance(error, PermissionError) and known.process.has_memory
            self._fail(looks, "refused" if is_refused else "gone")

    def _count(self, known: Known, looks: list[Look], now: float) -> None:
        counts, taken = [0, 0], 0
        if now >= known.intake.due:
            taken = known.intake.update(known.process, known.cpu)
            known.intake.due = now + min(known.cpu, _INTAKE_PERIOD)
            if known.work.image and known.work.image != known.process.read("auxv"):
                known.work = Work(known.work.pid, known.process.status().uid)
        if self._decode:
            memory = known.process.open("mem")
            try:
                for address, thread, part in looks:
                    if found := _code_around(memory, address):
                        counts[part] += _noted(self._decode(*found) + known.intake.counts, thread)
                    else:
                        counts[part] += ONE["gone"]
            finally:
                os.close(memory)
        known.work.note(looks, sum(counts))
        self._tally.results.extend([(0, counts[0], taken), (1, counts[1], 0)])

    def _fail(self, looks: list[Look], outcome: str) -> None:
        self._tally.results.extend([(look.part, ONE[outcome], 0) for look in looks])


def _bytes_read(process: Process, name: str) -> int:
    return int(process.read(name).split()[1])


def _read_by_threads(process: Process) -> int | None:
    """None if there are too many to ask."""
    if len(threads := process.threads()) > _MOST_THREADS_ASKED:
        return None
    total = 0
    for thread in threads:
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            total += _bytes_read(process, f"task/{thread}/io")
    return total


def _noted(sample: int, thread: Thread) -> int:
    """Adds what follows from both the code and the intake, and ranks the thread by it."""
    is_fed = sample & ONE["well-fed"]
    is_searching = bool(sample & ONE["cryptographic"] and not is_fed)
    thread.note(1 if is_searching else _WORTH_OF_MIXING * bool(sample & ONE["mixing"] and not is_fed))
    return sample + ONE[SEARCHING] * is_searching


def _code_around(memory: int, address: int) -> tuple[bytes, int] | None:
    """The page before the address may not be mapped. None if the process has ended, or dropped that code."""
    for before in (BEFORE, min(address % mmap.PAGESIZE, BEFORE)):
        try:
            if len(code := os.pread(memory, before + AFTER, address - before)) > before:
                return code, before
        except (OSError, OverflowError):
            continue
    return None
