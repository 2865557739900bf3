"""From the typed cells of a Cassandra job table to the text rows that `records` reads."""

from collections.abc import Collection, Mapping
from datetime import UTC, datetime

from aadhpc.core.errors import InputError, listing, suggestion
from aadhpc.core.job import UNFINISHED_STATES
from aadhpc.jobs.formats.fields import COLUMNS
from aadhpc.tables.reader import plain_name

REQUIRED = ("job_id", "nodes", "start", "end")

# The columns that say what a job is part of and which part it is, by the mark that sacct puts between them.
PARTS = {"_": ("array_job_id", "array_task_id"), "+": ("het_job_id", "het_job_offset")}

_EXAMON_NAMES: Mapping[str, tuple[str, ...]] = {
    "submit": ("qtime",),
    "elapsed": ("run_time",),
    "nodes": ("used_nodes",),
    "cpus": ("ncpus_req",),
    "gpus": ("gpus", "num_gpus", "ngpus_req"),
    "tres": ("tres_alloc_str",),
    **{column: (column,) for pair in PARTS.values() for column in pair},
}
_NAMES = {ours: COLUMNS.get(ours, ()) + _EXAMON_NAMES.get(ours, ()) for ours in (*COLUMNS, *_EXAMON_NAMES)}
_TIMES = ("submit", "start", "end")
# Slurm's records have zero for a time that has not come.
_NO_TIME = (None, 0, datetime.fromtimestamp(0, UTC).replace(tzinfo=None))


def check_names(chosen: Mapping[str, str]) -> None:
    for ours in chosen:
        if ours not in _NAMES:
            raise InputError(f"jobs.columns has the unknown key {ours!r}. {suggestion(ours, _NAMES, most=len(_NAMES))}")


def find_columns(present: Collection[str], chosen: Mapping[str, str], location: str) -> dict[str, str]:
    """The table's name for each of ours that it has."""
    by_plain_name = {plain_name(name): name for name in present}
    found = {}
    for ours, names in _NAMES.items():
        if ours in chosen:
            if chosen[ours] not in present:
                raise InputError(f"{location} has no column {chosen[ours]!r}. {suggestion(chosen[ours], present)}")
            found[ours] = chosen[ours]
        elif usual := [by_plain_name[name] for name in map(plain_name, names) if name in by_plain_name]:
            found[ours] = usual[0]
    if missing := [ours for ours in REQUIRED if ours not in found]:
        raise InputError(
            f"{location} has no {' or '.join(missing)} column; name it under jobs.columns. "
            f"The table has {listing(sorted(present), 12)}"
        )
    return found


def time_text(cells: Mapping[str, object], column: str, wall_clock: bool) -> str:
    """A `timestamp` is in UTC, unless the table holds `wall_clock` times. Those are left without a zone."""
    cell = cells.get(column)
    # Until a job ends, its end time is only when its limit will run out.
    if cell in _NO_TIME or (column == "end" and str(cells.get("state")).upper() in UNFINISHED_STATES):
        return ""
    if isinstance(cell, datetime):
        return (cell if wall_clock else cell.replace(tzinfo=UTC)).isoformat()
    return str(cell)


def id_texts(cells: Mapping[str, object]) -> dict[str, str]:
    """The id as sacct shows it, and the raw one."""
    job_id = _text(cells["job_id"])
    for mark, (whole, part) in PARTS.items():
        if _text(cells.get(whole)) not in ("", "0") and cells.get(part) is not None:
            return {"job_id": f"{cells[whole]}{mark}{cells[part]}", "raw_id": _text(cells.get("raw_id")) or job_id}
    return {"job_id": job_id, "raw_id": _text(cells.get("raw_id"))}


def text_row(cells: Mapping[str, object], wall_clock: bool) -> dict[str, str]:
    row = {column: _text(cell) for column, cell in cells.items()} | id_texts(cells)
    row |= {column: time_text(cells, column, wall_clock) for column in _TIMES}
    return row


def _text(cell: object) -> str:
    """A list, a set or a map's keys become a host list."""
    if isinstance(cell, Collection) and not isinstance(cell, str):
        return ",".join(map(str, cell))
    return "" if cell is None else str(cell).strip()
