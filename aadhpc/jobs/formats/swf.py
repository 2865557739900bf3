"""The Standard Workload Format of the Parallel Workloads Archive: 18 numbers a job, with -1 for what is unknown."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aadhpc.core.errors import InputError
from aadhpc.tables.reader import Table, check_row_count, read_lines

HEADER = (
    *("JobID", "User", "Group", "Partition", "JobName", "State", "Submit", "Start", "End", "ElapsedRaw"),
    *("time_limit_s", "NCPUS", "ReqCPUS", "TotalCPU", "used_memory_bytes", "requested_memory_bytes", "interactive"),
)

_FIELDS = 18
_START = re.compile(r"\s*;\s*UnixStartTime\s*:\s*(\d{1,11})\b", re.IGNORECASE)
# 2 is a part of a job that went on later; 3 and 4 are the last parts.
_STATES = np.array(["FAILED", "COMPLETED", "PREEMPTED", "COMPLETED", "FAILED", "CANCELLED", ""])


def columns(table: Table) -> Sequence[NDArray[Any]]:
    """Those of HEADER: the state as text, and the rest as numbers, with NaN for what is unknown."""
    began: list[int] = []
    fields = _numbers(table, began)
    fields[~(fields >= 0)] = np.nan
    is_part = np.isin(fields[:, 10], (2, 3, 4))
    if is_part.any():  # where a line sums up the whole job, its parts would count it twice
        fields = fields[~(is_part & np.isin(fields[:, 0], fields[~is_part, 0]))]
    job, submit, wait, run, cpus, cpu_time, memory, asked_cpus, limit, asked_memory, status = fields.T[:11]
    user, group, program, queue, partition = fields.T[11:16]
    submit, cpus = submit + sum(began[:1]), np.where(cpus > 0, cpus, asked_cpus)
    start = np.where(np.isnan(run), np.nan, submit + wait)
    end = submit + wait + np.where((status == 5) & np.isnan(run), 0, run)
    state = _STATES[np.where(status <= 5, status, -1).astype(int)]
    # CPU time and memory are given for each processor, memory in kilobytes. Queue 0 is for interactive jobs.
    return (
        *(job, user, group, np.where(np.isnan(queue), partition, queue), program, state, submit, start, end, run),
        *(limit, cpus, asked_cpus, cpu_time * cpus, memory * cpus * 1024),
        asked_memory * np.where(asked_cpus > 0, asked_cpus, cpus) * 1024,
        np.where(np.isnan(queue), np.nan, queue == 0),
    )


def rows(table: Table) -> Iterator[tuple[int, list[str]]]:
    for number, row in enumerate(zip(*(column.tolist() for column in columns(table)), strict=True), 1):
        yield number, [cell if isinstance(cell, str) else f"{cell:.15g}".replace("nan", "") for cell in row]


def _numbers(table: Table, began: list[int]) -> NDArray[np.float64]:
    number = 0

    def records() -> Iterator[str]:
        nonlocal number
        for number, line in enumerate(read_lines(table), 1):
            check_row_count(table, number)
            if ";" not in line:
                yield line
            elif found := _START.match(line):
                began.append(int(found[1]))
            else:
                yield line.partition(";")[0]

    try:
        return np.loadtxt(records(), comments=None, ndmin=2)
    except UnicodeError:
        raise
    except ValueError as error:
        raise InputError(f"{table.where(number)} is not the {_FIELDS} numbers of a job in SWF") from error
