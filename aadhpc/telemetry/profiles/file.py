"""Parsing one of Slurm's HDF5 profile files: the tables of one step on one node. Only `child` may do so."""

import bisect
import contextlib
import fcntl
import os
import re
import stat
from typing import Any

import h5py
import numpy as np

from aadhpc.core.times import LARGEST_EPOCH_SECONDS
from aadhpc.telemetry.profiles.messages import (
    MAX_COLUMNS,
    NUMBERS_A_REPLY,
    ReadRows,
    Reply,
    Slice,
    Stamp,
    UnusableProfileError,
)

MAX_BYTES = 16 << 30
MAX_TASKS = 4096
MAX_ROWS = 10_000_000
# Slurm's own files are not compressed at all. This leaves room for one that h5repack has been through.
MAX_EXPANSION = 50

_LARGEST_CHUNK = 8 << 20
_LARGEST_VALUE = 1e30
_ROWS_READ_WHOLE = 4096
# Datasets that are open cost HDF5 memory, and time that counts against one reply's deadline.
_TABLES_A_REPLY = 512
_NODE_TABLES = ("Energy", "Filesystem", "Network")
_TIME_COLUMNS = ("EpochTime", "ElapsedTime")
_TASK = re.compile(r"[0-9]{1,10}")
_COLUMN = re.compile(r"[A-Za-z0-9_][ -~]{0,63}")
_BUILT_IN_FILTERS = {h5py.h5z.FILTER_DEFLATE, h5py.h5z.FILTER_SHUFFLE, h5py.h5z.FILTER_FLETCHER32}


def read_rows(folder: int, request: ReadRows) -> Reply:
    """`folder` is a descriptor of the folder that holds the file."""
    # Before opening too, because opening a device or a FIFO can have effects.
    _check_file(folder, os.stat(request.file, dir_fd=folder, follow_symlinks=False))
    with os.fdopen(os.open(request.file, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder), "rb") as file:
        _check_file(folder, status := os.fstat(file.fileno()))
        _refuse_if_being_written(file.fileno())
        # Given a file object, HDF5 takes no lock that could get in slurmstepd's way.
        with h5py.File(file, "r") as profile:
            reply = _read_tables(_member(profile, request.node), request, status.st_size)
    reply.stamp = Stamp(status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    return reply


def _check_file(folder: int, status: os.stat_result) -> None:
    if stat.S_ISLNK(status.st_mode):
        raise UnusableProfileError("is a symbolic link")
    if not stat.S_ISREG(status.st_mode):
        raise UnusableProfileError("is not a regular file")
    if status.st_nlink > 1 and status.st_uid != os.fstat(folder).st_uid:
        raise UnusableProfileError("is a hard link to another user's file")
    if status.st_size > MAX_BYTES:
        raise UnusableProfileError(f"is larger than {MAX_BYTES >> 30} GiB")


def _refuse_if_being_written(descriptor: int) -> None:
    with contextlib.suppress(OSError):  # a file system without locks; an unfinished file then fails to open
        try:
            fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UnusableProfileError("is still being written") from None
        fcntl.flock(descriptor, fcntl.LOCK_UN)


def _read_tables(node: Any, request: ReadRows, file_bytes: int) -> Reply:
    own_tables = [name for name in _NODE_TABLES if node.id.links.exists(name.encode())]
    group = _member(node, "Tasks") if request.of_tasks else node
    names = _task_names(group) if request.of_tasks else own_tables
    slices, room, unpacked = [], NUMBERS_A_REPLY, 0
    (first_table, row), more = request.cursor, None
    for place in range(first_table, len(names)):
        if room <= 0 or place - first_table >= _TABLES_A_REPLY:
            more = place, 0
            break
        table = _member(group, names[place])
        columns = _checked_columns(table)
        if (unpacked := unpacked + table.nbytes) > MAX_EXPANSION * file_bytes:
            raise UnusableProfileError(f"claims over {MAX_EXPANSION} times as much data as it holds")
        rows = table[:] if len(table) <= _ROWS_READ_WHOLE else table
        first, stop = _range_between(rows, request.start, request.end)
        first, row = max(first, row), 0
        last = min(stop, first + max(room // (1 + len(columns)), _ROWS_READ_WHOLE))
        if last > first:
            slices.append(Slice(names[place], first, columns, _as_numbers(rows[first:last], columns)))
            room -= (last - first) * (1 + len(columns))
        if last < stop:
            more = place, last
            break
    return Reply(has_node_tables=bool(own_tables), slices=tuple(slices), more=more)


def _task_names(tasks: Any) -> list[str]:
    if len(tasks) > MAX_TASKS:
        raise UnusableProfileError(f"has more than {MAX_TASKS:,} tasks")
    if not all(map(_TASK.fullmatch, names := list(tasks))):
        raise ValueError("a task has no number")
    return names


def _member(group: Any, name: str) -> Any:
    """Slurm writes no links, and following one could read any file."""
    if not group.id.links.exists(name.encode()):
        raise UnusableProfileError("has no task samples")
    if group.id.links.get_info(name.encode()).type != h5py.h5l.TYPE_HARD:
        raise UnusableProfileError("refers to data outside itself")
    return group[name]


def _checked_columns(table: Any) -> tuple[str, ...]:
    """Before the table's size is asked for, which would open a virtual one's sources."""
    storage = table.id.get_create_plist()
    if storage.get_external_count() or storage.get_layout() == h5py.h5d.VIRTUAL:
        raise UnusableProfileError("refers to data outside itself")
    if not {storage.get_filter(place)[0] for place in range(storage.get_nfilters())} <= _BUILT_IN_FILTERS:
        raise UnusableProfileError("is compressed in a way that Slurm's files are not")
    row, names = table.dtype, table.dtype.names or ()
    if len(table.shape) != 1 or "EpochTime" not in names or not all(map(_COLUMN.fullmatch, names)):
        raise ValueError("a table is not laid out as Slurm's are")
    if any(row[name].kind not in "iuf" for name in names):
        raise ValueError("a column holds no numbers")
    if len(table) > MAX_ROWS or len(names) > MAX_COLUMNS or row.itemsize > 8 * MAX_COLUMNS:
        raise UnusableProfileError(f"has a table of more than {MAX_ROWS:,} rows or {MAX_COLUMNS} columns")
    if storage.get_layout() == h5py.h5d.CHUNKED and storage.get_chunk()[0] * row.itemsize > _LARGEST_CHUNK:
        raise UnusableProfileError(f"is stored in chunks of more than {_LARGEST_CHUNK >> 20} MiB")
    return tuple(name for name in names if name not in _TIME_COLUMNS)


def _range_between(rows: Any, start: float, end: float) -> tuple[int, int]:
    if start <= 0 and end == np.inf:
        return 0, len(rows)
    first, stop = (bisect.bisect_left(rows, time, key=lambda row: row["EpochTime"]) for time in (start, end))
    return first, stop


def _as_numbers(rows: Any, columns: tuple[str, ...]) -> bytes:
    numbers = np.array([rows[name] for name in ("EpochTime", *columns)], float)
    if not ((numbers[0] >= 0) & (numbers[0] < LARGEST_EPOCH_SECONDS) & (numbers[0] % 1 == 0)).all():
        raise ValueError("a row has an impossible time")
    numbers[np.abs(numbers) > _LARGEST_VALUE] = np.nan  # sums of them must not overflow
    return numbers[:, np.argsort(numbers[0], kind="stable")].tobytes()
