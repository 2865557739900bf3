"""Reading the code at sampled addresses, and how much their processes read.

A process's owner can make such a read block for ever. So each job has a thread, and the probe never waits for one.
"""

import contextlib
import mmap
import os
import queue
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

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
class Known:
    """A process that has been sampled. `cpu` is its sampled time."""

    process: Process
    owner: Owner
    identified_at: float
    cpu: float = 0
    intake: Intake = field(default_factory=Intake)


class Look(NamedTuple):
    address: int
    thread: Thread
    part: int


Errands = list[tuple[Known, list[Look]]]


class Reader:
    """Without `decode`, as on another processor, only the bytes that processes read are counted."""

    def __init__(self, tally: Tally, decode: Decode | None) -> None:
        self._tally, self._decode = tally, decode
        self._inbox: queue.SimpleQueue[Errands | None] = queue.SimpleQueue()
        self._thread: threading.Thread | None = None

    @property
    def is_alive(self) -> bool:
        return self._thread is not None and self._thread.is_alive()

    def send(self, errands: Errands) -> None:
        if not self.is_alive:
            self._thread = threading.Thread(target=self._serve, name=f"reader {self._tally.owner.job}", daemon=True)
            with contextlib.suppress(RuntimeError):  # out of threads: the inbox fills, and the rest is refused
                self._thread.start()
        if self._inbox.qsize() < _BATCHES_WAITING:
            self._inbox.put(errands)
        else:
            for _, looks in errands:
                self._fail(looks, "refused")

    def close(self) -> None:
        self._inbox.put(None)

    def _serve(self) -> None:
        while (errands := self._inbox.get()) is not None:
            for known, looks in errands:
                try:
                    self._read(known, looks)
                except OSError as error:
                    # Once a process has ended, its files are root's.
                    self._fail(looks, "refused" if isinstance(error, PermissionError) and _lives(known) else "gone")

    def _read(self, known: Known, looks: list[Look]) -> None:
        counts, taken = [0, 0], 0
        if (now := time.monotonic()) >= known.intake.due:
            taken = known.intake.update(known.process, known.cpu)
            known.intake.due = now + min(known.cpu, _INTAKE_PERIOD)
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


def _lives(known: Known) -> bool:
    try:
        return not known.process.read("statm").startswith(b"0 ")
    except OSError:
        return False


def _code_around(memory: int, address: int) -> tuple[bytes, int] | None:
    """The page before the address may not be mapped. None if the process has ended, or dropped that code."""
    for before in (BEFORE, min(address % mmap.PAGESIZE, BEFORE)):
        try:
            if len(code := os.pread(memory, before + AFTER, address - before)) > before:
                return code, before
        except (OSError, OverflowError):
            continue
    return None
