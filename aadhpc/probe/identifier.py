"""Finding out what each job runs, and writing it down, in threads that the counting never waits for."""

import contextlib
import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from aadhpc.core.config import EvidenceConfig
from aadhpc.core.errors import first_line, if_unexpected
from aadhpc.probe.contents import Contents
from aadhpc.probe.counters import Reading, outside_uid
from aadhpc.probe.dossier import Budget, Dossier, Means
from aadhpc.probe.identities import Span, file_seconds, write_span
from aadhpc.probe.outbox import Sink
from aadhpc.probe.owners import Owner
from aadhpc.probe.peers import Peers
from aadhpc.probe.reader import Work

if TYPE_CHECKING:
    from aadhpc.signatures.scanner import Signatures

# CPU seconds that may be spent at once, on one job and on the node, and the share of a core at which they come back.
_JOB_SECONDS, _NODE_SECONDS, _SHARE_OF_A_CORE = 3, 10, 0.01
# After this long on one job, a thread is taken to be blocked, and another goes on with the other jobs.
_BLOCKED_SECONDS, _MOST_THREADS = 0.5, 256

_OUTSIDE_SPAN_SECONDS = 600
# Unless it has news, a busy job's file is written when its CPU time has grown by this much, or after this long.
_GROWTH, _JOB_WRITING_SECONDS, _OUTSIDE_WRITING_SECONDS = 1.25, 600, 15
# The counts wait this long for one file, and this long for all.
_FILE_PATIENCE, _PATIENCE = 2, 10
_MOST_WAITING, _COMPLAINT_SECONDS = 512, 600

log = logging.getLogger(__name__)


def load_signatures(site_rules: str | None) -> "Signatures | None":
    try:
        from aadhpc.signatures.scanner import Signatures
    except ImportError as error:
        log.warning("no signatures are looked for (%s); install yara-python", first_line(error))
        return None
    return Signatures(Path(site_rules) if site_rules else None)


@dataclass(slots=True)
class _Kept:
    dossier: Dossier
    is_present: bool = False
    written: Span | None = None
    written_at: float = 0


class Identifier:
    """All but `wait` is called by the probe's main thread, and returns at once."""

    def __init__(self, folder: Path, config: EvidenceConfig, clock: Callable[[], float] = time.time) -> None:
        contents = Contents(load_signatures(config.rules))
        self._means = Means(
            contents, Peers(config.cluster_networks), Budget(_NODE_SECONDS), config.command_lines, clock
        )
        self._kept: dict[Owner, _Kept] = {}
        self._lookers, self._writer = _Lookers(self._means.budget), _Writer(folder)

    def add(self, owner: Owner, work: Work) -> None:
        self._of(owner).dossier.add(work)

    def _of(self, owner: Owner) -> _Kept:
        if owner not in self._kept:
            self._kept[owner] = _Kept(Dossier(owner, self._means, Budget(_JOB_SECONDS)))
        return self._kept[owner]

    def census(self, members: Mapping[Owner, Mapping[int, int]], seconds: float) -> None:
        """A job that leaves and comes back may be another run, so it begins afresh."""
        for owner in [owner for owner, kept in self._kept.items() if kept.is_present and owner not in members]:
            self.end(owner)
        for owner, uids in members.items():
            (kept := self._of(owner)).is_present = True
            kept.dossier.set_members(uids)
        self._means.budget.add(_SHARE_OF_A_CORE * seconds)
        for kept in self._kept.values():
            kept.dossier.budget.add(_SHARE_OF_A_CORE * seconds / len(self._kept))

    def tick(self) -> None:
        now = self._means.time()
        self._lookers.look_at([kept.dossier for kept in self._kept.values() if kept.dossier.is_due(now)])

    def report(self, busy: Container[Owner]) -> None:
        """Before the counts are handed on. A job that is not `busy` may have ended."""
        now = self._means.time()
        for owner, kept in self._kept.items():
            is_outside = outside_uid(owner.job) is not None
            length = _OUTSIDE_SPAN_SECONDS if is_outside else file_seconds(owner.job)
            begins_anew = now // length != kept.dossier.since // length
            span, before = kept.dossier.span(begins_anew=begins_anew), kept.written
            is_old = now - kept.written_at >= (_OUTSIDE_WRITING_SECONDS if is_outside else _JOB_WRITING_SECONDS)
            growth = _GROWTH if owner in busy else 1.01
            if (
                not before
                or begins_anew
                or is_old
                or _facts(span) != _facts(before)
                or _cpu(span) > growth * _cpu(before)
            ):
                self._writer.put(owner, span)
                kept.written, kept.written_at = span, now

    def end(self, owner: Owner) -> None:
        if (kept := self._kept.pop(owner, None)) and (span := kept.dossier.span()) != kept.written:
            self._writer.put(owner, span)

    def settle(self, patience: float) -> None:
        deadline = time.monotonic() + patience
        while self._lookers.are_busy and time.monotonic() < deadline:
            time.sleep(0.0005)

    def wait(self, patience: float = _PATIENCE) -> None:
        self._writer.wait(patience)


def _facts(span: Span) -> set[object]:
    programs = (one.executable for one in span.sightings)
    return {(span.since, one.path, one.sha256, one.script, one.peers, one.matches) for one in programs}


def _cpu(span: Span) -> float:
    return sum(one.executable.cpu_seconds for one in span.sightings)


class AfterIdentities:
    """A job is scored as soon as its counts pass its end, so what it ran has to be there first."""

    def __init__(self, sink: Sink[Reading], identifier: Identifier) -> None:
        self._sink, self._identifier = sink, identifier

    def write(self, readings: Sequence[Reading]) -> None:
        self._identifier.wait()
        self._sink.write(readings)


class _Complainer:
    def __init__(self, message: str) -> None:
        self._message, self._said = message, float("-inf")

    def __call__(self, subject: object, error: Exception) -> None:
        if time.monotonic() - self._said > _COMPLAINT_SECONDS:
            self._said = time.monotonic()
            log.error(self._message, subject, first_line(error), exc_info=if_unexpected(error))


def _started(target: Callable[[], None], name: str) -> threading.Thread:
    """One that could not start, because there are too many, is not alive."""
    thread = threading.Thread(target=target, name=name, daemon=True)
    with contextlib.suppress(RuntimeError):
        thread.start()
    return thread


class _Lookers:
    """One thread goes through the jobs, which bounds the memory. Each job can tie up one more, and no other.

    A job that waits for a look comes before any that waits to be studied, as its processes may end soon.
    """

    def __init__(self, budget: Budget) -> None:
        self._budget, self._complain = budget, _Complainer("cannot tell what job %s runs: %s")
        self._to_look_at: deque[Dossier] = deque()
        self._to_study: deque[Dossier] = deque()
        self._taken: set[Owner] = set()
        self._threads: list[threading.Thread] = []
        self._turn, self._moved = 0, float("-inf")

    @property
    def are_busy(self) -> bool:
        return bool(self._taken)

    def look_at(self, dossiers: list[Dossier]) -> None:
        for dossier in dossiers:
            if dossier.owner not in self._taken:
                self._taken.add(dossier.owner)
                self._to_look_at.append(dossier)
        if self._to_look_at or self._to_study:
            is_moving = time.monotonic() < self._moved + _BLOCKED_SECONDS
            if not (is_moving and self._threads[-1].is_alive()):
                self._threads = [thread for thread in self._threads if thread.is_alive()]
                if len(self._threads) < _MOST_THREADS:
                    self._turn, self._moved = self._turn + 1, time.monotonic()
                    self._threads.append(_started(partial(self._serve, self._turn), "looker"))

    def _serve(self, turn: int) -> None:
        while turn == self._turn:
            is_look = bool(self._to_look_at)
            try:
                dossier = (self._to_look_at if is_look else self._to_study).popleft()
            except IndexError:
                return
            began, self._moved = time.thread_time(), time.monotonic()
            try:
                (dossier.look if is_look else dossier.study)()
            except Exception as error:  # noqa: BLE001 - it is logged, and the other jobs go on
                self._complain(dossier.owner.job, error)
            for budget in (dossier.budget, self._budget):
                budget.add(began - time.thread_time())
            if is_look:
                self._to_study.append(dossier)
            else:
                self._taken.discard(dossier.owner)


class _Writer:
    """What cannot be written is tried again with the next counts. The oldest is lost when too much is waiting."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._waiting: dict[tuple[Owner, float], Span] = {}
        self._lock = threading.Lock()
        self._thread: threading.Thread | None = None
        self._moved, self._complain = 0.0, _Complainer("cannot write what jobs ran to %s: %s")

    def put(self, owner: Owner, span: Span) -> None:
        if span.sightings:
            with self._lock:
                self._waiting[owner, span.since] = span
                if len(self._waiting) > _MOST_WAITING:
                    del self._waiting[next(iter(self._waiting))]

    def wait(self, patience: float) -> None:
        """Has all written that is waiting, unless the folder is slow or hung."""
        deadline = time.monotonic() + patience
        if self._has_finished(deadline) and self._waiting:
            self._moved = time.monotonic()
            self._thread = _started(self._serve, "identities")
            self._has_finished(deadline)

    def _has_finished(self, deadline: float) -> bool:
        while self._thread and self._thread.is_alive():
            if (left := min(self._moved + _FILE_PATIENCE, deadline) - time.monotonic()) <= 0:
                return False
            self._thread.join(left)
        return True

    def _serve(self) -> None:
        with self._lock:
            waiting = list(self._waiting.items())
        for key, span in waiting:
            self._moved = time.monotonic()
            try:
                write_span(self._folder, key[0].job, key[0].node, span)
            except Exception as error:  # noqa: BLE001 - it is logged, and tried again
                self._complain(self._folder, error)
                continue
            with self._lock:
                if self._waiting.get(key) is span:
                    del self._waiting[key]
