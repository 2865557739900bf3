"""What programs and scripts hold: their SHA-256, and the rules that they match. Each file is read once."""

import contextlib
import hashlib
import os
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import TYPE_CHECKING

from aadhpc.core.evidence import Match
from aadhpc.probe.interpreters import Language, language_in
from aadhpc.probe.mappings import MEMFD, Mapping, Stretch, in_file, pieces, resident
from aadhpc.probe.processes import Process
from aadhpc.probe.reach import Reach

if TYPE_CHECKING:
    from aadhpc.signatures.scanner import Signatures

# In bytes: the largest file that is hashed, and how much is scanned.
LARGEST_FILE = 1 << 30
_OF_PROGRAM, _OF_LIBRARY, _OF_ANONYMOUS, _OF_MEMFD, _OF_SCRIPT = 32 << 20, 4 << 20, 16 << 20, 4 << 20, 64 << 10
# At one time, so that other jobs get their turn and the probe stays small.
_HASHED_AT_ONCE, _SCANNED_AT_ONCE, _PIECE = 64 << 20, 2 << 20, 1 << 18
# Most programs are no larger than the first, and an interpreter's marks are within the second.
HASHED_AT_FIRST, _MARKS_WITHIN = 8 << 20, 3 << 20
_MOST_FILES, _MOST_LIBRARIES = 2048, 128


@dataclass(slots=True, eq=False)
class Content:
    """`sha256` is None while there is more to read, and empty for a file that is too large."""

    size: int = 0
    changed: float = 0
    sha256: str | None = None
    language: Language | None = None
    as_code: tuple[Match, ...] | None = None
    as_script: tuple[Match, ...] | None = None
    _hash: "hashlib._Hash | None" = None
    _hashed: int = 0
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def hash_more(self, descriptor: int, process: Process, *, is_program: bool, most: int = _HASHED_AT_ONCE) -> None:
        """It stops when the process ends, as a file that is held open could keep the job from clearing up."""
        if self.sha256 is not None or not self._lock.acquire(timeout=1):
            return
        try:
            is_too_large = self.size > LARGEST_FILE
            digest = self._hash = self._hash or hashlib.sha256()
            until = min(self.size, self._hashed + most)
            while self._hashed < until and not is_too_large and process.exists:
                if not (piece := os.pread(descriptor, min(_PIECE, until - self._hashed), self._hashed)):
                    return
                if is_program and self._hashed < _MARKS_WITHIN and not self.language:
                    self.language = language_in(piece)
                digest.update(piece)
                self._hashed += len(piece)
            if is_too_large or self._hashed == self.size:
                self.sha256, self._hash = "" if is_too_large else digest.hexdigest(), None
        finally:
            self._lock.release()


class Contents:
    def __init__(self, signatures: "Signatures | None") -> None:
        self._signatures = signatures
        self._known = lru_cache(_MOST_FILES)(lambda size, changed, *_: Content(size, changed / 1e9))

    def of(self, descriptor: int, uid: int) -> Content:
        """Each user has their own, because on a file system of theirs they can forge all that names a file."""
        found = os.fstat(descriptor)
        return self._known(found.st_size, found.st_ctime_ns, found.st_mtime_ns, found.st_dev, found.st_ino, uid)

    def in_text(self, text: bytes) -> tuple[Match, ...]:
        return self._signatures.in_script(text[:_OF_SCRIPT]) if self._signatures else ()

    def in_script(self, content: Content, descriptor: int) -> tuple[Match, ...]:
        if content.as_script is None:
            text = os.pread(descriptor, min(content.size, _OF_SCRIPT), 0)
            content.as_script = () if b"\0" in text[:80] else self.in_text(text)
        return content.as_script

    def in_process(
        self, process: Process, mappings: Sequence[Mapping], program: Content, check: Callable[[], None]
    ) -> Iterator[Match]:
        """Files are read as files where they can be, so the job's own use of memory stays as it was."""
        if not self._signatures:
            return
        reach, files = Reach(process), defaultdict(list)
        for one in mappings:
            if one.is_file:
                files[one.path].append(one)
        own = files.pop(process.link("exe"), [])
        with process.opened("mem") as memory:

            def in_memory(stretches: list[Stretch], most: int) -> tuple[Match, ...]:
                return self._scan(pieces(memory, stretches, most, check))

            try:
                with process.opened("exe") as descriptor:
                    if own and self.of(descriptor, reach.uid) is program:
                        yield from self._in_file(program, descriptor, own, _OF_PROGRAM, check)
            except PermissionError:
                yield from in_memory(resident(process, own), _OF_PROGRAM)
            # Where a packed program unpacks itself.
            anonymous = sorted((one for one in mappings if one.is_anonymous), key=lambda one: one.is_code)
            stretches = resident(process, own, only_changed=True) + resident(process, anonymous)
            yield from in_memory(stretches, _OF_ANONYMOUS)
            libraries = [(path, its) for path, its in files.items() if any(one.is_code for one in its)]
            for path, its in libraries[:_MOST_LIBRARIES]:
                if path.startswith(MEMFD):
                    constants_first = sorted(its, key=lambda one: one.is_code)
                    yield from in_memory([Stretch(one.start, one.end) for one in constants_first], _OF_MEMFD)
                elif (found := self._in_library(reach, its, check)) is not None:
                    yield from found
                else:
                    yield from in_memory(resident(process, its), _OF_LIBRARY)

    def _in_library(self, reach: Reach, its: list[Mapping], check: Callable[[], None]) -> tuple[Match, ...] | None:
        """None if its path does not lead to it."""
        with contextlib.suppress(OSError), reach.file(its[0].path) as descriptor:
            if os.fstat(descriptor).st_ino == its[0].inode:
                return self._in_file(self.of(descriptor, reach.uid), descriptor, its, _OF_LIBRARY, check)
        return None

    def _in_file(
        self, content: Content, descriptor: int, its: list[Mapping], most: int, check: Callable[[], None]
    ) -> tuple[Match, ...]:
        if content.as_code is None:
            content.as_code = self._scan(pieces(descriptor, in_file(its, most), most, check))
        return content.as_code

    def _scan(self, parts: Iterator[bytes]) -> tuple[Match, ...]:
        """Each lot begins with the last piece of the one before."""
        assert self._signatures
        matches: list[Match] = []
        carried = [piece] if (piece := next(parts, None)) else []

        def lot() -> Iterator[bytes]:
            size = len(piece := carried.pop())
            yield piece
            for piece in parts:
                yield piece
                if (size := size + len(piece)) >= _SCANNED_AT_ONCE:
                    carried.append(piece)
                    return

        while carried:
            matches += self._signatures.in_memory(lot())
        return tuple(dict.fromkeys(matches))
