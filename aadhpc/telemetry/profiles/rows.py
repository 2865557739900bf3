"""What the columns of a profile's task tables mean, and the ways in which their rows mislead."""

from typing import NamedTuple

import numpy as np

from aadhpc.core.metrics import Metric
from aadhpc.core.series import Floats
from aadhpc.telemetry.presets import PROFILE_METRICS

DELTA_COLUMNS = ("CPUTime", "ReadMB", "WriteMB")
GAUGE_COLUMNS = ("RSS", "VMSize", "CPUUtilization", "CPUFrequency", "GPUUtilization", "GPUMemMB")
COUNTER_COLUMNS = ("Pages",)
TASK_COLUMNS = DELTA_COLUMNS + GAUGE_COLUMNS + COUNTER_COLUMNS


class Rows(NamedTuple):
    """Some rows of one table in time order, from its row `first`. `numbers` has the times, then each column."""

    table: str
    first: int
    columns: tuple[str, ...]
    numbers: Floats

    @property
    def times(self) -> Floats:
        return self.numbers[0, :]

    def column(self, name: str) -> Floats:
        return self.numbers[1 + self.columns.index(name), :]


def describe_column(name: str) -> Metric:
    other = Metric(name, "counter" if name in COUNTER_COLUMNS else "gauge", reduce="sum")
    return next((metric for metric in PROFILE_METRICS if metric.name == name), other)


def mend(column: str, times: Floats, values: Floats, *, is_head: bool, cpus: int | None) -> tuple[Floats, Floats]:
    """One task's rows of one column, in time order. `is_head` says that they begin with the table's first."""
    # Every task's exit adds a row for all tasks, often within the same second.
    times, firsts = np.unique(times, return_index=True)
    values = np.add.reduceat(values, firsts) if column in DELTA_COLUMNS else values[firsts]
    if is_head and column in GAUGE_COLUMNS:
        values[0] = np.nan  # taken before the user's program ran
    if column == "CPUTime" and cpus and len(times) > 2:
        # When a task's CPU total falls, Slurm records the whole total as that row's share.
        cores = values[1:] / np.diff(times)
        values[1:][cores > 4 * max(cpus, np.median(cores))] = np.nan
    return times, values
