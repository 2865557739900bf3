"""What a process has mapped, and reading it without bringing in pages that the process has not touched."""

import mmap
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from aadhpc.probe.processes import Process

DELETED, MEMFD = " (deleted)", "/memfd:"
GENERATED = "[generated code]"

# Those that are executable or read-only. The heap and other writable data hold whatever a program has merely read.
_CODE_OR_CONSTANTS = re.compile(rb"^(\w+)-(\w+) r(?:-(.)|w(x)). (\w+) \S+ (\d+) *(.*)", re.MULTILINE)
_MOST_MAPS_BYTES = 1 << 20
_PIECE, _MOST_PAGES = 1 << 18, 1 << 15
_IS_PRESENT, _IS_OF_FILE = 1 << 63, 1 << 61


class Mapping(NamedTuple):
    start: int
    end: int
    is_code: bool
    offset: int
    inode: int
    path: str

    @property
    def is_anonymous(self) -> bool:
        return not self.path or self.path.startswith(("[anon", "[heap", "[stack", "/dev/zero ", "/anon_hugepage "))

    @property
    def is_file(self) -> bool:
        is_device = self.path.startswith("/dev/") and not self.path.startswith("/dev/shm/")
        return self.path.startswith("/") and not is_device and not self.is_anonymous


class Stretch(NamedTuple):
    start: int
    end: int


def mappings_of(process: Process) -> list[Mapping]:
    rows = _CODE_OR_CONSTANTS.findall(process.read_all("maps", _MOST_MAPS_BYTES))
    return [
        Mapping(int(start, 16), int(end, 16), b"x" in (code, also), int(offset, 16), int(inode), os.fsdecode(path))
        for start, end, code, also, offset, inode, path in rows
    ]


def in_file(mappings: Sequence[Mapping], most: int) -> list[Stretch]:
    """Rules know a program mostly by its messages, so of a large one the code is left to the last."""
    if sum(one.end - one.start for one in mappings) > most:
        mappings = sorted(mappings, key=lambda one: one.is_code)
    return [Stretch(one.offset, one.offset + one.end - one.start) for one in mappings]


def resident(process: Process, mappings: Iterable[Mapping], *, only_changed: bool = False) -> list[Stretch]:
    """`only_changed` leaves out the pages that are still as in their file."""
    stretches, room, asked = [], _MOST_PAGES, _IS_PRESENT | _IS_OF_FILE * only_changed
    with process.opened("pagemap") as pagemap:
        for one in mappings:
            room -= (pages := min((one.end - one.start) // mmap.PAGESIZE, room, _MOST_PAGES // 4))
            entries, start = memoryview(os.pread(pagemap, 8 * pages, one.start // mmap.PAGESIZE * 8)), one.start
            for is_wanted, run in groupby(entry & asked == _IS_PRESENT for entry in entries.cast("Q")):
                end = start + sum(1 for _ in run) * mmap.PAGESIZE
                if is_wanted:
                    stretches.append(Stretch(start, end))
                start = end
    return stretches


def pieces(descriptor: int, stretches: Iterable[Stretch], most: int, check: Callable[[], None]) -> Iterator[bytes]:
    """`check` is called before each read, and may raise."""
    for start, end in stretches:
        for at in range(start, end, _PIECE):
            if most <= 0:
                return
            check()
            try:
                piece = os.pread(descriptor, min(_PIECE, end - at), at)
            except (OSError, OverflowError):
                break  # it has just been unmapped
            most -= max(len(piece), mmap.PAGESIZE)
            yield piece
