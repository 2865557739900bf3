"""Each user's finished jobs as one multivariate series, in the order in which they ended."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from aadhpc.core.errors import InputError
from aadhpc.core.history import History
from aadhpc.core.job import UNFINISHED_STATES
from aadhpc.core.series import Floats, Mask
from aadhpc.core.times import DAY

Rows = NDArray[np.float32]

FEWEST_JOBS = 50
PARTITION = "partition"

# The paper's parameters, by the column that gives each. CPU time is Slurm's CPUTimeRAW: runtime × CPUs.
_NUMBERS = {
    "requested nodes": "requested_nodes",
    "requested CPUs": "requested_cpus",
    "CPU time": "",
    "runtime": "runtime",
    "nodes": "node_count",
    "CPUs": "cpus",
    "time limit": "time_limit",
    "priority": "priority",
}
# Slurm records some jobs that have no time limit as having one of a year.
_NO_TIME_LIMIT = 365 * DAY
_SIZES = ("CPUs", "requested CPUs", "nodes", "requested nodes")
# A runtime varies with no change in what its user does.
_RUNTIME_IN_HABITS = 0.5
_MOST_PARTITIONS = 16
# Another partition is as far away as a number that is four times as large.
_PARTITION_DISTANCE = 2
# These say nothing of how well a user prepared the job.
_NOT_THE_USERS_DOING = frozenset({"", "NODE_FAIL", "BOOT_FAIL", "PREEMPTED", "REQUEUED", "RESIZING", "REVOKED"})


@dataclass(frozen=True)
class UserSeries:
    """A row for each job. `values` are the paper's parameters, and `habits` what a user decides, both in doublings.

    `succeeded` is 1, 0 or NaN, and `request_errors` are |ln(time limit / runtime)|. The gaps mark what a job lacks,
    and has from a neighbour.
    """

    user: str
    ends: Floats
    values: Rows
    habits: Rows
    value_gaps: Mask
    habit_gaps: Mask
    succeeded: Floats
    request_errors: Floats

    def __len__(self) -> int:
        return len(self.ends)


@dataclass(frozen=True)
class SiteSeries:
    """`features` and `habits` name the columns of a user's values and habits. Those of the partition share a name."""

    users: dict[str, UserSeries]
    features: list[str]
    habits: list[str]
    lacking: list[str]
    first_end: float
    last_end: float

    def with_enough_jobs(self) -> list[UserSeries]:
        return [series for series in self.users.values() if len(series) >= FEWEST_JOBS]


def site_series(history: History) -> SiteSeries:
    history.require("profiling users", "user")
    if not history.has("cpus") and not history.has("node_count"):
        history.require("profiling users", "runtime")
    users, ends = history.coded("user"), _ends(history)
    rows = np.flatnonzero(_ran(history) & np.isfinite(ends) & ~history.is_one_of("user", [""]))
    if not len(rows):
        raise InputError(f"{history.origin} has no job with a user that ran to its end; check --since and --until")
    rows = rows[np.lexsort((ends[rows], users.codes[rows]))]
    columns = [*_number_columns(history, rows), *_partition_columns(history, rows)]
    if not (habit_columns := list(_habit_columns(history, rows, columns))):
        raise InputError(f"no finished job in {history.origin} has a runtime, CPUs or nodes")
    (features, values), (habit_names, habits) = _stacked(columns), _stacked(habit_columns)
    del columns, habit_columns
    gaps = np.isnan(values), np.isnan(habits)
    for column in (*values.T, *habits.T):
        _fill(column, users.codes[rows])
    completed = history.is_one_of("state", ["COMPLETED"])
    succeeded = np.where(history.is_one_of("state", _NOT_THE_USERS_DOING), np.nan, completed)[rows]
    if not (succeeded == 0).any():  # such a site may not record failures at all
        succeeded[:] = np.nan
    limits, runtimes = (_known(_numbers(history, name)[rows]) for name in ("time limit", "runtime"))
    errors = np.abs(np.log(np.where(limits > 0, limits, np.nan) / np.maximum(runtimes, 1)))
    codes, starts = np.unique(users.codes[rows], return_index=True)
    ends = ends[rows]
    wholes = ends, values, habits, *gaps, succeeded, errors
    parts = zip(*(np.split(whole, starts[1:]) for whole in wholes), strict=True)
    by_user = {users.names[code]: UserSeries(users.names[code], *part) for code, part in zip(codes, parts, strict=True)}
    lacking = [name for name in (*_NUMBERS, PARTITION) if name not in features]
    return SiteSeries(by_user, features, habit_names, lacking, float(ends.min()), float(ends.max()))


def _ran(history: History) -> Mask:
    ran = ~history.is_one_of("state", UNFINISHED_STATES)
    if history.has("runtime"):
        runtimes = history.numbers("runtime")
        ran &= (runtimes > 0) | ((runtimes == 0) & ~history.is_one_of("state", ["CANCELLED", "DEADLINE"]))
    return ran


def _ends(history: History) -> Floats:
    """The order of the records cannot stand in for a time: a file may have been sorted by anything."""
    column = next((column for column in ("end", "start", "submit") if history.has(column)), "end")
    history.require("putting each user's jobs in order", column)
    return history.numbers(column)


def _stacked(columns: list[tuple[str, Rows]]) -> tuple[list[str], Rows]:
    return [name for name, _ in columns], np.column_stack([values for _, values in columns])


def _habit_columns(
    history: History, rows: NDArray[np.intp], columns: list[tuple[str, Rows]]
) -> Iterator[tuple[str, Rows]]:
    """A job's size counts once, and its priority, which is the scheduler's doing, not at all."""
    size = next((name for name in _SIZES if name in dict(columns)), None)
    for name, values in columns:
        if name in (size, "time limit", PARTITION):
            yield name, values
        elif name == "runtime":
            yield name, values * np.float32(_RUNTIME_IN_HABITS)
    if (gpus := np.nan_to_num(_known(history.numbers("gpus")[rows]))).any():
        # The first GPU is as great a step as another partition.
        yield "GPUs", np.log2(np.maximum(gpus * 2**_PARTITION_DISTANCE, 1)).astype(np.float32)


def _numbers(history: History, name: str) -> Floats:
    column = _NUMBERS[name]
    numbers = history.numbers(column) if column else history.numbers("runtime") * history.numbers("cpus")
    return np.where(numbers == _NO_TIME_LIMIT, np.nan, numbers) if column == "time_limit" else numbers


def _number_columns(history: History, rows: NDArray[np.intp]) -> Iterator[tuple[str, Rows]]:
    """Logarithms, and no scaling by the site's spread, so that one user's shape does not depend on the others."""
    for name in _NUMBERS:
        doublings = np.log2(np.maximum(_known(_numbers(history, name)[rows]), 1)).astype(np.float32)
        if not np.isnan(doublings).all():
            yield name, doublings


def _fill(values: Rows, users: NDArray[np.int32]) -> None:
    """Give each gap its user's previous value, or else their next."""
    if (missing := np.isnan(values)).any():
        gaps, known = np.flatnonzero(missing), np.flatnonzero(~missing)
        # For a user with no value at all, any constant has the same shape.
        values[gaps] = np.median(values[known])
        after = np.searchsorted(known, gaps)
        for neighbours in known.take(after, mode="clip"), known.take(after - 1, mode="clip"):
            own = users[neighbours] == users[gaps]
            values[gaps[own]] = values[neighbours[own]]


def _partition_columns(history: History, rows: NDArray[np.intp]) -> Iterator[tuple[str, Rows]]:
    """One for each of the commonest partitions, since partitions have no order."""
    if history.has(PARTITION):
        codes = history.coded(PARTITION).codes[rows]
        counts = np.bincount(codes)
        for code in np.argsort(-counts, kind="stable")[: min(_MOST_PARTITIONS, np.count_nonzero(counts))]:
            yield PARTITION, (codes == code) * np.float32(_PARTITION_DISTANCE / np.sqrt(2))


def _known(numbers: Floats) -> Floats:
    return np.where(np.isfinite(numbers) & (numbers >= 0), numbers, np.nan)


def evenly(count: int, most: int) -> NDArray[np.intp]:
    """At most `most` positions spread over `count`, which always include the last."""
    return np.linspace(count - 1, 0, min(count, most)).round().astype(np.intp)[::-1]


def squared_distances(these: NDArray[np.floating], those: NDArray[np.floating]) -> Floats:
    """Between each row of `these` and each of `those`. Equal rows are exactly 0 apart, and a NaN adds nothing."""
    squares = np.zeros((len(these), len(those)))
    for one, other in zip(these.T, those.T, strict=True):
        squares += np.fmax(np.square(one[:, None] - other), 0)
    return squares
