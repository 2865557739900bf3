"""What one run of a job has run on this node."""

import contextlib
import math
import random
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from aadhpc.core.evidence import Match
from aadhpc.probe.contents import Contents
from aadhpc.probe.identities import MOST_EXECUTABLES, MOST_MATCHES, MOST_PEERS, Sighting, Span, importance
from aadhpc.probe.mappings import DELETED, GENERATED, mappings_of
from aadhpc.probe.owners import Owner
from aadhpc.probe.peers import Peers
from aadhpc.probe.processes import Process
from aadhpc.probe.programs import Inquiry, Program, as_text
from aadhpc.probe.reader import Work

_MOST_PROCESSES, _MOST_PROGRAMS, _MOST_PLACES, _MOST_ANCESTORS = 1024, 32, 32, 4
_NEWCOMERS_A_TURN, _ASKED_FOR_PEERS = 64, 32
# A job's processes are looked at again each time that it has doubled in age, and its memory is scanned more rarely.
_FIRST_SURVEY, _LONGEST_SURVEY, _SCAN_GROWTH = 1, 60, 4
_SCAN_SECONDS_A_TURN = 1


class Budget:
    """CPU seconds, which come back at a rate."""

    def __init__(self, most: float) -> None:
        self._most = self.left = most

    def add(self, seconds: float) -> None:
        self.left = min(self.left + seconds, self._most)


class Means(NamedTuple):
    """What all jobs share. `budget` is the node's."""

    contents: Contents
    peers: Peers
    budget: Budget
    command_lines: bool
    time: Callable[[], float]


class _Place(NamedTuple):
    start: int
    end: int
    name: str


@dataclass(slots=True)
class _Met:
    """A process, until it ends or executes something else. Without a `program` it is of no interest."""

    image: bytes
    program: Program | None
    seen: float
    work: Work | None = None
    places: list[_Place] = field(default_factory=list)


class _TurnOverError(Exception):
    pass


class Dossier:
    """`look` and `study` can block for ever, but not while they hold the lock. Nothing else here can."""

    def __init__(self, owner: Owner, means: Means, budget: Budget) -> None:
        self.owner, self._means, self.budget = owner, means, budget
        self.since = self._began = self._survey_at = means.time()
        self._arrivals: deque[Work] = deque(maxlen=_MOST_PROCESSES)
        self._members: Mapping[int, int] = {}
        self._newcomers: set[int] = set()
        self._met: dict[int, _Met] = {}
        self._programs: dict[object, Program] = {}
        self._lock = threading.Lock()
        self._has_more, self._token = False, object()

    def add(self, work: Work) -> None:
        if work.told_to is not self._token:
            work.told_to = self._token
            self._arrivals.append(work)

    def set_members(self, uids: Mapping[int, int]) -> None:
        """The user of each of the job's processes, however idle."""
        if uids != self._members:
            self._members, self._newcomers = uids, uids.keys() - self._met.keys()

    def is_due(self, now: float) -> bool:
        has_work = self._arrivals or self._newcomers or self._has_more
        return now >= self._survey_at or bool(has_work and self._has_budget())

    def _has_budget(self) -> bool:
        return self.budget.left > 0 and self._means.budget.left > 0

    def look(self) -> None:
        """The quick part: which processes there are, and what they run."""
        now = self._means.time()
        age = now - self._began
        if is_survey := now >= self._survey_at:
            self._survey_at = now + min(max(age, _FIRST_SURVEY), _LONGEST_SURVEY)
            for pid in list(self._met):
                self._visit(pid)
        for _ in range(min(len(self._arrivals), _NEWCOMERS_A_TURN)):
            work = self._arrivals.popleft()
            self._visit(work.pid, work)
        newcomers = self._newcomers
        for pid in sorted(newcomers)[:_NEWCOMERS_A_TURN]:
            newcomers.discard(pid)
            self._visit(pid)
        living = [(pid, met) for pid, met in self._met.items() if met.program]
        for pid, met in random.sample(living, min(len(living), _ASKED_FOR_PEERS)) if is_survey else ():
            with contextlib.suppress(OSError):
                self._ask_for_peers(self._again(pid, met), met.program, min(age, _LONGEST_SURVEY) / 4)

    def study(self) -> None:
        """The slow part: hashing large programs, and scanning. One process stands for all that run its program."""
        now, began, self._has_more = self._means.time(), time.thread_time(), False
        for program, (pid, met) in {met.program: (pid, met) for pid, met in self._met.items() if met.program}.items():
            if program.content.sha256 is None or now >= program.scan_at:
                try:
                    self._study(self._again(pid, met), program, began + _SCAN_SECONDS_A_TURN)
                except (FileNotFoundError, ProcessLookupError):
                    self._visit(pid)
                except OSError:
                    continue

    def _again(self, pid: int, met: _Met) -> Process:
        if (process := Process(pid).living()).read("auxv") != met.image:
            raise ProcessLookupError(pid)
        return process

    def _visit(self, pid: int, work: Work | None = None) -> None:
        try:
            process = Process(pid).living()
            # Its id may be another's by now. slurmstepd's child is root's at first.
            met = self._meet(pid, process, may_be_new=self._expected_uid(pid, work) in (process.status().uid, 0))
            if work and work.image in (b"", met.image):
                with self._lock:
                    self._settle(met)
                    met.work, work.image = work, met.image
            self._locate(process, met)
        except OSError:
            self._forget(pid)

    def _expected_uid(self, pid: int, work: Work | None) -> int | None:
        if not work and (met := self._met.get(pid)) and met.program:
            return met.program.uid
        return work.uid if work else self._members.get(pid)

    def _forget(self, pid: int) -> None:
        with self._lock:
            if met := self._met.pop(pid, None):
                self._settle(met)

    def _meet(self, pid: int, process: Process, *, may_be_new: bool = True, depth: int = 0) -> _Met:
        if not (image := process.read("auxv")):
            raise ProcessLookupError(pid)
        if not (met := self._met.get(pid)) or met.image != image:
            if not may_be_new or (not met and len(self._met) >= _MOST_PROCESSES):
                raise ProcessLookupError(pid)
            program = self._program_of(process, met.seen if met else 0, depth)
            if process.read("auxv") != image:  # it has executed something else meanwhile
                raise ProcessLookupError(pid)
            self._forget(pid)
            met = _Met(image, program, 0)
        with self._lock:
            met.seen, self._met[pid] = time.time(), met
            self._see(met)
        return met

    def _program_of(self, process: Process, other_until: float, depth: int) -> Program | None:
        if process.is_slurms:
            return None
        inquiry = Inquiry(process, self._means.contents)
        with contextlib.suppress(OSError):
            if depth < _MOST_ANCESTORS and inquiry.is_part_of(parent := Process(process.status().parent)):
                return self._meet(parent.pid, parent, depth=depth + 1).program
        program = inquiry.program(other_until, may_hash=self.budget.left > 0)
        if known := self._programs.get(program.key):
            return known
        self._add_matches(program, self._means.contents.in_text(inquiry.command))
        program.command = program.command if self._means.command_lines else None
        self._ask_for_peers(process, program, _FIRST_SURVEY / 4)
        return program

    def _ask_for_peers(self, process: Process, program: Program | None, staleness: float) -> None:
        if program and len(program.peers) < MOST_PEERS:
            program.peers = tuple(dict.fromkeys([*program.peers, *self._means.peers.of(process, staleness)]))

    def _add_matches(self, program: Program, matches: Iterable[Match]) -> None:
        for match in matches:
            if match not in program.matches and len(program.matches) < MOST_MATCHES:
                program.matches += (match,)

    def _locate(self, process: Process, met: _Met) -> None:
        """Only the mappings in which samples have fallen are kept."""
        addresses = set(met.work.addresses) if met.work else set()
        if unknown := [at for at in addresses if not any(start <= at < end for start, end, _ in met.places)]:
            code = (one for one in mappings_of(process) if one.is_code)
            hit = [one for one in code if any(one.start <= at < one.end for at in unknown)]
            names = (GENERATED if one.is_anonymous else as_text(one.path.removesuffix(DELETED)) for one in hit)
            found = [_Place(one.start, one.end, name) for one, name in zip(hit, names, strict=True)]
            met.places = [*found, *met.places][:_MOST_PLACES]
        with self._lock:
            self._settle(met, is_located=True)

    def _study(self, process: Process, program: Program, deadline: float) -> None:
        """What one scan leaves undone, the next takes up, since each file's result is kept."""

        def check() -> None:
            if time.thread_time() > deadline or not process.exists:
                raise _TurnOverError

        if program.content.sha256 is None and self.budget.left > 0:
            with process.opened("exe") as descriptor:
                program.content.hash_more(descriptor, process, is_program=True)
        if (now := self._means.time()) >= program.scan_at and self._has_budget() and time.thread_time() < deadline:
            program.scan_at = now + _SCAN_GROWTH * max(now - (program.first or now), _FIRST_SURVEY)
            matches = self._means.contents.in_process(process, mappings_of(process), program.content, check)
            with contextlib.suppress(_TurnOverError):
                self._add_matches(program, matches)
        self._has_more |= program.content.sha256 is None or now >= program.scan_at

    def _see(self, met: _Met) -> None:
        if program := met.program:
            program = met.program = self._programs.setdefault(program.key, program)
            program.see(self._means.time())
            if len(self._programs) > _MOST_PROGRAMS:
                others = (one for one in self._programs.values() if one is not program)
                del self._programs[min(others, key=lambda one: (bool(one.matches), one.cpu, one.last)).key]

    def _settle(self, met: _Met, *, is_located: bool = False) -> None:
        """Gives the program what its process has done since the last time."""
        if not (met.work and met.program):
            return
        cpu, searching = met.work.take_seconds()
        if cpu:
            self._see(met)
            met.program.cpu += cpu
            met.program.searching += searching
        names = Counter(
            next((name for start, end, name in met.places if start <= at < end), "") for at in met.work.addresses
        )
        if names and (is_located or "" not in names):
            seconds = met.work.take_addresses() / names.total()
            for name, count in names.items():
                if name in met.program.seconds_in or (name and len(met.program.seconds_in) < _MOST_PLACES):
                    met.program.seconds_in.update({name: count * seconds})

    def span(self, *, begins_anew: bool = False) -> Span:
        with self._lock:
            for met in self._met.values():
                self._settle(met)
            seen = [one for one in self._programs.values() if one.first]
            # What Slurm itself leaves waiting in a user's job.
            if uids := {one.uid for one in seen} - {0}:
                seen = [one for one in seen if one.uid or one.cpu]
            sightings = [Sighting(round(one.first or 0, 3), round(one.last, 3), one.executable()) for one in seen]
            sightings.sort(key=lambda one: importance(one.executable), reverse=True)
            span = Span(self.since, tuple(sorted(uids)) or (0,), tuple(sightings[:MOST_EXECUTABLES]))
            if begins_anew:
                self.since = math.nextafter(max(self._means.time(), self.since), math.inf)
                for one in self._programs.values():
                    one.first, one.cpu, one.searching, one.seconds_in, one.peers = None, 0, 0, Counter(), ()
                self._survey_at = 0
            return span
