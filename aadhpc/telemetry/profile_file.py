"""One of Slurm's HDF5 profile files: the tables of one step on one node."""

import bisect
import errno
import fcntl
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from aadhpc.core.errors import InputError, UnavailableError, first_line
from aadhpc.core.series import Floats

_ROWS_READ_WHOLE = 4096
# Faults of the file system or of this process, which say nothing about the job.
_OUTAGES = (errno.EIO, errno.ESTALE, errno.ETIMEDOUT, errno.ENOTCONN, errno.ESHUTDOWN, errno.EMFILE, errno.ENFILE)
_ROWS_A_PART = 1 << 16
_TIME_COLUMNS = ("EpochTime", "ElapsedTime")

Columns = dict[str, Floats]


class UnusableProfileError(Exception):
    """The file is missing, unfinished or damaged. Its owner can cause that, so it is no failure of ours."""


def read_tasks(path: Path, node: str, start: float, end: float) -> Iterator[tuple[str, bool, Floats, Columns]]:
    """Each task's name, whether [start, end) includes its first row, and the times and columns in that range."""
    with _node_group(path, node) as group:
        for task, table in _task_tables(group).items():
            first, rows = _rows_between(table, start, end)
            if len(rows):
                yield task, first == 0, *_as_columns(rows)


def read_everything(path: Path, node: str) -> Iterator[tuple[dict[str, str], Floats, Columns]]:
    """The tags, times and columns of all rows, in parts. Those of the node's own tables are named `Energy.Power`."""
    with _node_group(path, node) as group:
        tables = [({"task": task}, "", table) for task, table in _task_tables(group).items()]
        tables += [({}, f"{name}.", _member(group, name)) for name in group if name != "Tasks"]
        for tags, prefix, table in tables:
            for first in range(0, len(table), _ROWS_A_PART):
                times, columns = _as_columns(table[first : first + _ROWS_A_PART])
                yield tags, times, {prefix + name: values for name, values in columns.items()}


def recorded_span(path: Path, node: str) -> tuple[float, float]:
    """The times of the file's first and last rows."""
    with _node_group(path, node) as group:
        times = [
            float(table[row]["EpochTime"]) for table in _task_tables(group).values() if len(table) for row in (0, -1)
        ]
        if not times:
            raise UnusableProfileError("has no samples")
        return min(times), max(times)


@contextmanager
def _node_group(path: Path, node: str) -> Iterator[Any]:
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    except FileNotFoundError:
        raise UnusableProfileError("is missing") from None
    except PermissionError as error:
        raise unreadable(path) from error
    except OSError as error:
        _raise_if_outage(path, error)
        raise UnusableProfileError(f"cannot be opened ({error.strerror})") from error
    try:
        if not stat.S_ISREG(os.fstat(descriptor).st_mode):
            raise UnusableProfileError("is not a regular file")
        _refuse_if_being_written(descriptor)
        # Given a file object, HDF5 takes no lock that could get in slurmstepd's way.
        with os.fdopen(descriptor, "rb", closefd=False) as file, h5py.File(file, "r") as profile:
            yield _member(profile, node)
    except (OSError, KeyError, ValueError, TypeError, AttributeError, IndexError, RuntimeError) as error:
        _raise_if_outage(path, error)
        raise UnusableProfileError(f"is unfinished or damaged ({first_line(error)})") from error
    finally:
        os.close(descriptor)


def _raise_if_outage(path: Path, error: Exception) -> None:
    if isinstance(error, OSError) and error.errno in _OUTAGES:
        raise UnavailableError(f"cannot read {path}: {error.strerror}; check its file system") from error


def unreadable(path: Path) -> InputError:
    return InputError(f"no permission to read {path}; other users' profiles take root or CAP_DAC_READ_SEARCH")


def _refuse_if_being_written(descriptor: int) -> None:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
        fcntl.flock(descriptor, fcntl.LOCK_UN)
    except BlockingIOError:
        raise UnusableProfileError("is still being written") from None
    except OSError:
        pass  # a file system without locks; an unfinished file then fails to open


def _task_tables(group: Any) -> dict[str, Any]:
    tasks = _member(group, "Tasks")
    return {task: _member(tasks, task) for task in tasks}


def _member(group: Any, name: str) -> Any:
    """Slurm writes no links, and following one could read any file."""
    link = group.get(name, getlink=True)
    if link is None:
        raise UnusableProfileError("has no task samples")
    member = group[name] if isinstance(link, h5py.HardLink) else None
    if member is None or (isinstance(member, h5py.Dataset) and (member.external or member.is_virtual)):
        raise UnusableProfileError("refers to data outside itself")
    return member


def _rows_between(table: Any, start: float, end: float) -> tuple[int, Any]:
    if len(table) <= _ROWS_READ_WHOLE:
        table = table[:]
        first, stop = np.searchsorted(table["EpochTime"], [start, end])
    else:
        first, stop = (bisect.bisect_left(table, time, key=lambda row: row["EpochTime"]) for time in (start, end))
    return int(first), table[first:stop]


def _as_columns(rows: Any) -> tuple[Floats, Columns]:
    rows = rows[np.argsort(rows["EpochTime"], kind="stable")]
    columns = {name: rows[name].astype(float) for name in rows.dtype.names if name not in _TIME_COLUMNS}
    return rows["EpochTime"].astype(float), columns
