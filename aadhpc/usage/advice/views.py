"""Whatever a job leaves open is hidden in the history too, so that the other jobs are not all unlike it."""

from dataclasses import replace

import numpy as np

from aadhpc.core.history import TEXTS, History
from aadhpc.core.series import Mask
from aadhpc.usage.advice.timeline import Rows, Timeline, timeline_of

Hidden = frozenset[str]

# What a job may leave open, and the columns that hold it.
_TRAITS = {
    "limit": ("time_limit",),
    "name": ("name",),
    "cpus": ("requested_cpus", "cpus"),
    "nodes": ("requested_nodes", "node_count"),
    "memory": ("requested_memory",),
    "partition": ("partition",),
    "qos": ("qos",),
}


def by_what_is_open(history: History, rows: Rows) -> dict[Hidden, Rows]:
    """The rows, by the traits that they lack."""
    asked = history.take(rows)
    lacks = np.column_stack([~_gives(asked, columns) for columns in _TRAITS.values()])
    kinds, places = np.unique(lacks, axis=0, return_inverse=True)
    traits = np.array(list(_TRAITS))
    return {frozenset(traits[kind].tolist()): rows[places.ravel() == place] for place, kind in enumerate(kinds)}


def lacked_by(history: History) -> Hidden:
    return frozenset(trait for trait, columns in _TRAITS.items() if not any(map(history.has, columns)))


def timeline_without(history: History, field: str, hidden: Hidden) -> Timeline:
    columns = [column for trait in hidden for column in _TRAITS[trait] if history.has(column)]
    jobs = timeline_of(History(history.table.drop_columns(columns), history.origin), field)
    # With the limits hidden, a job that reached its own must still be known to have been cut short.
    return replace(jobs, hit_limit=timeline_of(history, field).hit_limit) if "time_limit" in columns else jobs


def _gives(history: History, columns: tuple[str, ...]) -> Mask:
    if columns[0] in TEXTS:
        return ~history.is_one_of(columns[0], [""])
    numbers = np.array([history.numbers(column) for column in columns])
    return np.asarray((np.isfinite(numbers) & (numbers > 0)).any(axis=0))
