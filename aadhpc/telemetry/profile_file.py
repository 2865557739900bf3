"""One of Slurm's HDF5 profile files: the task tables of one step on one node."""

import bisect
import fcntl
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from aadhpc.core.errors import InputError, first_line
from aadhpc.core.series import Floats

DELTA_COLUMNS = ("CPUTime", "ReadMB", "WriteMB")
GAUGE_COLUMNS = ("RSS", "VMSize", "CPUUtilization", "CPUFrequency", "GPUUtilization", "GPUMemMB")
COUNTER_COLUMNS = ("Pages",)

_ROWS_READ_WHOLE = 4096

Columns = dict[str, Floats]


class UnusableProfileError(Exception):
    """The file is missing, unfinished or damaged. Its owner can cause that, so it is no failure of ours."""


def read_tasks(path: Path, node: str, start: float, end: float, cpus: int | None) -> Iterator[tuple[str, Columns]]:
    """Each task's name and its rows in [start, end), with `EpochTime` among the columns."""
    with _task_tables(path, node) as tables:
        for task, table in tables.items():
            first, rows = _rows_between(table, start, end)
            if len(rows):
                yield task, _mend(rows, is_head=first == 0, cpus=cpus)


def recorded_span(path: Path, node: str) -> tuple[float, float]:
    """The times of the file's first and last rows."""
    with _task_tables(path, node) as tables:
        times = [float(table[row]["EpochTime"]) for table in tables.values() if len(table) for row in (0, -1)]
        if not times:
            raise UnusableProfileError("has no samples")
        return min(times), max(times)


@contextmanager
def _task_tables(path: Path, node: str) -> Iterator[dict[str, Any]]:
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    except FileNotFoundError:
        raise UnusableProfileError("is missing") from None
    except PermissionError as error:
        raise unreadable(path) from error
    except OSError as error:
        raise UnusableProfileError(f"cannot be opened ({error.strerror})") from error
    try:
        if not stat.S_ISREG(os.fstat(descriptor).st_mode):
            raise UnusableProfileError("is not a regular file")
        _refuse_if_being_written(descriptor)
        # Given a file object, HDF5 takes no lock that could get in slurmstepd's way.
        with os.fdopen(descriptor, "rb", closefd=False) as file, h5py.File(file, "r") as profile:
            tasks = _member(_member(profile, node), "Tasks")
            yield {task: _member(tasks, task) for task in tasks}
    except (OSError, KeyError, ValueError, TypeError, AttributeError, IndexError, RuntimeError) as error:
        raise UnusableProfileError(f"is unfinished or damaged ({first_line(error)})") from error
    finally:
        os.close(descriptor)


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


def _mend(rows: Any, *, is_head: bool, cpus: int | None) -> Columns:
    """Undo the ways in which Slurm's rows mislead."""
    rows = rows[np.argsort(rows["EpochTime"], kind="stable")]
    # Every task's exit adds a row for all tasks, often within the same second.
    times, firsts = np.unique(rows["EpochTime"].astype(float), return_index=True)
    columns = {"EpochTime": times}
    for name in rows.dtype.names:
        if name in DELTA_COLUMNS:
            columns[name] = np.add.reduceat(rows[name].astype(float), firsts)
        elif name in GAUGE_COLUMNS + COUNTER_COLUMNS:
            columns[name] = rows[name][firsts].astype(float)
            if is_head and name in GAUGE_COLUMNS:
                columns[name][0] = np.nan  # taken before the user's program ran
    if cpus and len(times) > 2:
        # When a task's CPU total falls, Slurm records the whole total as that row's share.
        cores = columns["CPUTime"][1:] / np.diff(times)
        spikes = 1 + np.flatnonzero(cores > 4 * max(cpus, np.median(cores)))
        for name in DELTA_COLUMNS:
            columns[name][spikes] = np.nan
    return columns
