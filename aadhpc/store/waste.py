"""The hours that jobs wasted. They are columns of the verdicts, and so expire and are erased with them."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from aadhpc.core.use import CORES_A_GPU
from aadhpc.store.database import Database
from aadhpc.store.search import Search

_COLUMNS = {"idle": "idle_core_hours", "idle-gpu": "idle_gpu_hours", "memory-unused": "unused_gib_hours"}
# It must be the condition of the index `wasteful` in migrations.py, or SQLite reads the whole table.
_IS_WASTEFUL = "coalesce(idle_core_hours, idle_gpu_hours, unused_gib_hours) NOT NULL"


class Wasted(NamedTuple):
    """`jobs` counts the user's jobs that have any finding of waste."""

    user: str
    jobs: int
    idle_core_hours: float
    idle_gpu_hours: float
    unused_gib_hours: float


def waste_columns(record: Mapping[str, Any]) -> dict[str, float | None]:
    return {_COLUMNS[one["kind"]]: one.get("hours") for one in record["findings"] if one["kind"] in _COLUMNS}


def waste_by_user(store: Database, search: Search) -> list[Wasted]:
    """The most first. A store from before these findings has none."""
    if not store.select_all("SELECT 1 FROM sqlite_master WHERE name = 'wasteful'"):
        return []
    condition, values = search.as_sql()
    totals = ", ".join(f"round(total({column}), 3)" for column in _COLUMNS.values())
    table = "verdicts" if search.job_ids else "verdicts INDEXED BY wasteful"
    rows = store.select_all(
        f"SELECT user, count(*), {totals} FROM {table} WHERE {_IS_WASTEFUL} AND current AND {condition} GROUP BY user",
        values,
    )
    return sorted(
        map(Wasted._make, rows),
        key=lambda one: (-one.idle_core_hours - CORES_A_GPU * one.idle_gpu_hours, -one.unused_gib_hours, one.user),
    )
