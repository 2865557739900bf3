"""The four logarithmic features of equation 2, their statistics by group of jobs, and the class of massive jobs."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from aadhpc.core.history import History
from aadhpc.core.series import Floats, Mask

MASSIVE_CPUS = 50_000

_KRAKEN_CPUS = 112_896
_MOST_MASSIVE = 0.05
_LEAST_KNOWN = 0.5

PERCENTILES = (5, 25, 50, 75, 95)


class Feature(NamedTuple):
    """The logarithm of `key` over `unit`. `needs` names the sacct fields; `low` and `high` describe a category."""

    key: str
    title: str
    needs: str
    low: str
    high: str
    unit: float = 1


NODES = Feature("nodes", "nodes", "NNodes", "narrow", "wide")
CPUS = Feature("cpus", "CPUs", "NNodes or NCPUS", "narrow", "wide")
MEMORY = Feature("memory_bytes", "memory", "MaxRSS, of job steps", "little memory", "much memory", 2**20)
WAIT = Feature("wait_s", "wait", "Submit and Start", "prompt", "queued")
RUNTIME = Feature("runtime_s", "runtime", "Elapsed", "short", "long")


@dataclass(frozen=True)
class Features:
    """`logs` has a row for each job and a column for each of `every`, with NaN where a record does not tell.

    `columns` are those that enough jobs have to be clustered by.
    """

    every: tuple[Feature, ...]
    logs: Floats
    columns: list[int]

    @property
    def used(self) -> list[Feature]:
        return [self.every[column] for column in self.columns]

    @property
    def points(self) -> Floats:
        return self.logs[:, self.columns]


class Massive(NamedTuple):
    cpus: int
    jobs: Mask


def job_features(history: History, kept: Mask, cores_per_node: int | None = None) -> Features:
    size, sizes = _sizes(history, cores_per_node)
    wait = history.numbers("start") - history.numbers("submit")
    # Accounting counts whole seconds, and a job that starts at once must have a logarithm too.
    wait = np.where(wait >= 0, np.maximum(wait, 1), np.nan)
    values = sizes, history.numbers("memory") / MEMORY.unit, wait, history.numbers("runtime")
    logs = np.column_stack([logarithm(column[kept]) for column in values])
    return Features((size, MEMORY, WAIT, RUNTIME), logs, _usable(logs))


def logarithm(values: ArrayLike) -> Floats:
    """NaN for whatever has none."""
    numbers = np.asarray(values, dtype=np.float64)
    return np.asarray(np.log10(np.where(np.isfinite(numbers) & (numbers > 0), numbers, np.nan)))


def cpus_of(history: History) -> Floats:
    return _first_known(history, "cpus", "requested_cpus")


def massive_jobs(history: History, kept: Mask, least_cpus: int | None = None) -> Massive:
    """The paper's 50,000 cores were 44% of Kraken, so a smaller machine's class begins at 44% of it.

    The machine is as large as the CPUs in use at its busiest times. That is too low in a thin history, which shows
    in the class not being rare; the paper's own number then stands.
    """
    cpus = cpus_of(history)[kept]
    if least_cpus is None:
        scaled = min(math.ceil(_peak_cpus(history) * MASSIVE_CPUS / _KRAKEN_CPUS), MASSIVE_CPUS)
        least_cpus = scaled if scaled > 1 and np.mean(cpus >= scaled) <= _MOST_MASSIVE else MASSIVE_CPUS
    return Massive(least_cpus, cpus >= least_cpus)


def _sizes(history: History, cores_per_node: int | None) -> tuple[Feature, Floats]:
    if cores_per_node:
        return NODES, cpus_of(history) / cores_per_node
    if history.has("node_count") or history.has("requested_nodes"):
        return NODES, _first_known(history, "node_count", "requested_nodes")
    return CPUS, cpus_of(history)


def _first_known(history: History, column: str, other: str) -> Floats:
    values = history.numbers(column)
    return np.where(values > 0, values, history.numbers(other))


def _usable(logs: Floats) -> list[int]:
    """As many features as leave enough jobs that have them all, the best known first."""
    known = ~np.isnan(logs)
    columns, complete = [], np.ones(len(logs), dtype=bool)
    for column in np.argsort(-known.sum(axis=0), kind="stable").tolist():
        if (complete & known[:, column]).mean() >= _LEAST_KNOWN:
            complete &= known[:, column]
            columns.append(column)
    return sorted(columns)


def _peak_cpus(history: History) -> float:
    start, runtime, cpus = history.numbers("start"), history.numbers("runtime"), cpus_of(history)
    ran = np.isfinite(start + runtime + cpus) & (runtime > 0)
    # Ends come first, so that a job that starts as another ends does not overlap it.
    order = np.argsort(np.concatenate([(start + runtime)[ran], start[ran]]), kind="stable")
    in_use = np.concatenate([-cpus[ran], cpus[ran]])[order].cumsum()
    # Not the very highest, which a few records with wrong times can double.
    return float(max(np.percentile(in_use, 99), cpus[ran].max())) if ran.any() else 0


def group_means(values: Floats, groups: NDArray[np.integer], count: int) -> Floats:
    """By group and column. Groups are numbered from zero, and NaN is passed over."""
    with np.errstate(invalid="ignore"):
        return np.column_stack(
            [
                np.bincount(groups, np.nan_to_num(column), count) / np.bincount(groups, ~np.isnan(column), count)
                for column in values.T
            ]
        )


def group_boxes(values: Floats, groups: NDArray[np.integer], count: int) -> Floats:
    """By group, column and percentile. Each is some job's own value: the nearest rank's."""
    boxes = np.full((count, values.shape[1], len(PERCENTILES)), np.nan)
    for number, column in enumerate(values.T):
        known = ~np.isnan(column)
        ordered = column[known][np.lexsort((column[known], groups[known]))]
        sizes = np.bincount(groups[known], minlength=count)
        ranks = (sizes[:, None] * PERCENTILES - 1) // 100
        boxes[sizes > 0, number] = ordered[((sizes.cumsum() - sizes)[:, None] + ranks)[sizes > 0]]
    return boxes
