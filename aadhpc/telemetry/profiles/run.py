"""The profiles of one run. Each is read through once, and all of them share one allowance of time."""

import contextlib
import time
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from aadhpc.core.series import Floats
from aadhpc.telemetry.profiles.messages import ReadRows, Reply, Stamp, UnusableProfileError
from aadhpc.telemetry.profiles.reader import ReaderLostError, shared_reader
from aadhpc.telemetry.profiles.rows import Rows
from aadhpc.telemetry.profiles.tally import Tally, tally_of

# What a run's files may take to read, beyond what honest ones of their size would on a slow file system.
PATIENCE_SECONDS = 30
_SECONDS_A_REPLY, _SECONDS_A_TABLE, _SECONDS_A_BYTE = 0.25, 0.002, 1e-6

_BYTES_KEPT = 32 << 20
# Several times what one piece of a series has at a sample a second.
_MAX_ROWS_A_READ = 500_000
# For how long a file that only its owner may look at is taken not to have changed.
_TRUSTED_SECONDS = 10


class Profile(NamedTuple):
    """`rows` are its tasks', if they were few enough to keep."""

    tally: Tally
    stamp: Stamp
    has_node_tables: bool
    rows: list[Rows] | None
    read_at: float


class RunProfiles:
    """Every method raises UnusableProfileError for a file that cannot be used."""

    def __init__(self, span: tuple[float, float], patience: float) -> None:
        self._span, self.patience = span, patience
        self._profiles: dict[Path, Profile] = {}
        self._lost: dict[Path, str] = {}
        self._room = _BYTES_KEPT

    def profile(self, path: Path) -> Profile:
        if (known := self._profiles.pop(path, None)) is None or not _is_current(path, known):
            known = self._read_through(path)
        self._profiles[path] = known
        return known

    def tasks_between(self, path: Path, start: float, end: float) -> Iterator[Rows]:
        """Each task's rows in [start, end), in one piece."""
        if (kept := self.profile(path).rows) is not None:
            tasks: Iterable[Rows] = kept
        else:
            parts = _rows_of(self._replies(path, ReadRows(path.name, _node_of(path), start, end)))
            tasks = (_joined(of_task) for _, of_task in groupby(parts, key=lambda part: part.table))
        for rows in tasks:
            first, stop = rows.times.searchsorted([start, end]).tolist()
            if stop > first:
                yield rows._replace(first=rows.first + first, numbers=rows.numbers[:, first:stop])

    def all_rows(self, path: Path, *, of_tasks: bool) -> Iterable[Rows]:
        """Of the tasks' tables, or of the node's own, in parts."""
        profile = self.profile(path)
        if of_tasks and profile.rows is not None:
            return profile.rows
        if not of_tasks and not profile.has_node_tables:
            return ()
        return _rows_of(self._replies(path, ReadRows(path.name, _node_of(path), of_tasks=of_tasks), profile.stamp))

    def _read_through(self, path: Path) -> Profile:
        replies = self._replies(path, ReadRows(path.name, _node_of(path)))
        first = next(replies)
        head = list(_rows_of([first]))
        tally = tally_of((rows for part in (head, _rows_of(replies)) for rows in part), self._span)
        if tally is None or first.stamp is None:
            raise UnusableProfileError("has no task samples")
        size = sum(rows.numbers.nbytes + 1000 for rows in head)
        keep = first.more is None and size <= self._room
        self._room -= size * keep
        return Profile(tally, first.stamp, first.has_node_tables, head if keep else None, time.monotonic())

    def _replies(self, path: Path, request: ReadRows, stamp: Stamp | None = None) -> Iterator[Reply]:
        while True:
            reply = self._ask(path, request)
            if reply.stamp != (stamp := stamp or reply.stamp) or (reply.more and reply.more <= request.cursor):
                raise UnusableProfileError("changed while it was read")
            yield reply
            if reply.more is None:
                return
            request = replace(request, cursor=reply.more)

    def _ask(self, path: Path, request: ReadRows) -> Reply:
        if self.patience <= 0:
            raise UnusableProfileError(self._lost.get(path, "was not read, because the job's files took too long"))
        reader, began = shared_reader(), time.monotonic()
        try:
            reply, took = reader.ask(path.parent, request, self.patience)
        except ReaderLostError as error:
            self.patience, self._lost[path] = 0, str(error)
            raise
        except UnusableProfileError:
            self.patience -= max(time.monotonic() - began - _SECONDS_A_REPLY, 0)
            raise
        fair = _SECONDS_A_REPLY + sum(_SECONDS_A_TABLE + _SECONDS_A_BYTE * len(part.numbers) for part in reply.slices)
        self.patience = min(self.patience + fair - took, PATIENCE_SECONDS)
        return reply


def _is_current(path: Path, profile: Profile) -> bool:
    with contextlib.suppress(OSError):
        try:
            status = path.lstat()
        except PermissionError:
            return time.monotonic() - profile.read_at < _TRUSTED_SECONDS
        return Stamp(status.st_size, status.st_mtime_ns, status.st_ctime_ns) == profile.stamp
    return False


def _rows_of(replies: Iterable[Reply]) -> Iterator[Rows]:
    for reply in replies:
        for part in reply.slices:
            numbers = np.frombuffer(part.numbers).reshape(1 + len(part.columns), -1)
            yield Rows(part.table, part.first, part.columns, numbers)


def _joined(parts: Iterable[Rows]) -> Rows:
    kept: list[Rows] = []
    for part in parts:
        kept.append(part)
        if sum(len(one.times) for one in kept) > _MAX_ROWS_A_READ or part.columns != kept[0].columns:
            raise UnusableProfileError("has more rows than its time allows")
    numbers: Floats = np.concatenate([part.numbers for part in kept], axis=1)
    if (np.diff(numbers[0]) < 0).any():
        numbers = numbers[:, np.argsort(numbers[0], kind="stable")]
    return kept[0]._replace(numbers=numbers)


def _node_of(path: Path) -> str:
    """The file has the node under the name in its own."""
    return path.stem.split("_", 2)[2]
