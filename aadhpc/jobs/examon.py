"""Job records from ExaMon's job table in Cassandra, read by its keys wherever they allow.

The table's typed cells become the text rows that `records` reads.
"""

import functools
import itertools
import math
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from typing import NamedTuple
from urllib.parse import SplitResult

from aadhpc.clients.cassandra import CassandraClient, Query, path_names, quoted
from aadhpc.core.config import JobsConfig
from aadhpc.core.errors import InputError, listing, suggestion
from aadhpc.core.job import TIME_FIELDS, UNFINISHED_STATES, Job
from aadhpc.core.times import DAY, parse_time, zone_named
from aadhpc.jobs.formats.fields import COLUMNS
from aadhpc.jobs.records import jobs_from_rows
from aadhpc.jobs.selection import time_covered
from aadhpc.tables.reader import plain_name

_INTEGER_BITS = {"smallint": 15, "int": 31, "bigint": 63, "varint": 63}
_TEXT_TYPES = ("text", "ascii")
_PART_ID = re.compile(r"(\d+)[_+]\d+")

Cells = dict[str, object]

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
# Slurm's records have zero for a time that has not come.
_NO_TIME = (None, 0, datetime.fromtimestamp(0, UTC).replace(tzinfo=None))


class _Schema(NamedTuple):
    """Columns go by the table's names, except as the keys of `found`."""

    found: dict[str, str]
    types: dict[str, str]
    partition_key: list[str]
    ordered_by: str | None
    indexed: set[str]


class ExamonJobs:
    """`url` is `cassandra[+tls]://[user@]host[:port]/keyspace/table`.

    `config.timezone` says that the table's timestamps are really wall-clock times of that zone. `timezone`
    applies only to times that are stored as text without a zone.
    """

    def __init__(self, url: SplitResult, config: JobsConfig, timezone: str | None) -> None:
        self._keyspace, self._table = path_names(url, "keyspace", "table")
        self._from = f"FROM {quoted(self._keyspace)}.{quoted(self._table)}"
        check_names(config.columns)
        self._chosen = config.columns
        self._wall_clock = config.timezone is not None
        self._zone = zone_named(config.timezone or timezone)
        self._longest_run = config.longest_run_days * DAY
        self._client = CassandraClient(url, config, "jobs")
        self.location = self._client.location

    def runs_of(self, job_ids: Sequence[str]) -> list[Job]:
        wanted = set(job_ids) - {""}
        if not wanted:
            return []
        rows = self._look_up("job_id", wanted)
        if rows is None:
            rows = self._select()
        elif wholes := self._wholes(wanted, rows := list(rows)):
            # The parts of an array have ids of their own, which only its other columns tie to it.
            by_whole = [self._look_up(whole, wholes) for whole, _ in PARTS.values() if whole in self._schema.found]
            if None in by_whole:
                rows = self._select()
            else:
                rows += [cells for found in by_whole for cells in found or ()]
        return self._jobs(cells for cells in self._one_row_a_run(rows) if wanted & _names_of(cells))

    def runs_between(self, since: float | None, until: float | None) -> list[Job]:
        """Runs that overlap a stretch of time, those still running too; by default, all."""
        schema, rows = self._schema, None
        if since is not None or until is not None:
            if schema.ordered_by == schema.found["start"]:
                rows = self._slices(None if since is None else since - self._longest_run, until)
            elif schema.ordered_by == schema.found["end"] and since is not None:
                rows = self._slices(since, None)
        runs = self._one_row_a_run(self._select() if rows is None else rows)
        return self._jobs(cells for cells in runs if self._overlaps(cells, since, until))

    def runs_beside(self, jobs: Sequence[Job]) -> list[Job]:
        return self.runs_between(*time_covered(jobs))

    @functools.cached_property
    def _schema(self) -> _Schema:
        if self._table not in (tables := self._client.tables(self._keyspace)):
            raise InputError(f"{self.location}: there is no table {self._table!r}. {suggestion(self._table, tables)}")
        where, names = "WHERE keyspace_name = ? AND table_name = ?", (self._keyspace, self._table)
        query = Query(f"SELECT position, column_name, kind, type FROM system_schema.columns {where}", names)
        columns = sorted(self._client.rows(query))
        indexes = self._client.rows(Query(f"SELECT options FROM system_schema.indexes {where}", names))
        types = {name: its_type for _, name, _, its_type in columns}
        return _Schema(
            found=find_columns(types, self._chosen, self.location),
            types=types,
            partition_key=[name for _, name, kind, _ in columns if kind == "partition_key"],
            ordered_by=next((name for _, name, kind, _ in columns if kind == "clustering"), None),
            indexed={options.get("target", "").strip('"') for (options,) in indexes},
        )

    def _wholes(self, wanted: set[str], rows: Iterable[Cells]) -> set[str]:
        """The arrays and heterogeneous jobs that were asked for, whole or in part."""
        of_parts = {found[1] for found in map(_PART_ID.fullmatch, wanted) if found}
        return of_parts | (wanted & {str(cells.get(whole)) for cells in rows for whole, _ in PARTS.values()})

    def _look_up(self, ours: str, texts: Iterable[str]) -> Iterable[Cells] | None:
        """The rows with these values in a column; None if no key or index leads to them."""
        schema = self._schema
        column = schema.found[ours]
        values: Sequence[object]
        if bits := _INTEGER_BITS.get(schema.types[column]):
            values = [int(text) for text in texts if re.fullmatch("[0-9]{1,19}", text) and int(text) < 1 << bits]
        elif schema.types[column] in _TEXT_TYPES:
            values = [text for text in texts if text.isascii()]
        else:
            return None
        if schema.partition_key == [column] or column in schema.indexed:
            return self._select(([f"{quoted(column)} = ?"], (value,)) for value in values)
        if schema.ordered_by == column:
            return self._in_each_partition([([f"{quoted(column)} = ?"], (value,)) for value in values])
        return None

    def _slices(self, first: float | None, last: float | None) -> Iterator[Cells] | None:
        """The rows whose first clustering column is in a range; None if a scan would be cheaper."""
        schema = self._schema
        column = schema.ordered_by or ""
        if schema.types[column] != "timestamp" or schema.found["job_id"] in schema.partition_key:
            return None
        margin = DAY if self._wall_clock else 0  # no zone is further from UTC
        bounds = {}
        if first is not None:
            bounds[f"{quoted(column)} >= ?"] = math.floor((first - margin) * 1000)
        if last is not None:
            bounds[f"{quoted(column)} <= ?"] = math.ceil((last + margin) * 1000)
        return self._in_each_partition([(list(bounds), tuple(bounds.values()))])

    def _in_each_partition(self, selections: Sequence[tuple[list[str], tuple[object, ...]]]) -> Iterator[Cells]:
        """Listing the partitions, such as one for each user, reads none of their rows."""
        names = list(map(quoted, self._schema.partition_key))
        keys = self._client.rows(Query(f"SELECT DISTINCT {', '.join(names)} {self._from}"))
        in_partition = [f"{name} = ?" for name in names]
        return self._select((in_partition + where, key + values) for key in keys for where, values in selections)

    def _select(self, selections: Iterable[tuple[list[str], tuple[object, ...]]] = (([], ()),)) -> Iterator[Cells]:
        """By default the whole table.

        ALLOW FILTERING would read just as much, time out where matches are far apart, and drop the jobs that have
        no end yet.
        """
        found = self._schema.found
        select = f"SELECT {', '.join(map(quoted, found.values()))} {self._from}"
        queries = (
            (None, Query(f"{select} WHERE {' AND '.join(where)}" if where else select, values))
            for where, values in selections
        )
        for _, page in self._client.pages(queries):
            yield from (dict(zip(found, cells, strict=True)) for cells in page)

    def _one_row_a_run(self, rows: Iterable[Cells]) -> Iterator[Cells]:
        """Where the key ends in the end time, a row from while the job ran can lie next to its final one."""
        for _, of_run in itertools.groupby(rows, lambda cells: (cells["job_id"], cells["start"], cells.get("cluster"))):
            first, *others = of_run
            yield next((cells for cells in reversed(others) if time_text(cells, "end", self._wall_clock)), first)

    def _overlaps(self, cells: Cells, since: float | None, until: float | None) -> bool:
        """In the hour that the clocks repeat, by the widest reading."""
        try:
            end = parse_time(time_text(cells, "end", self._wall_clock), self._zone, fold=1)
            if since is not None and end is not None and end < since:
                return False
            start = parse_time(time_text(cells, "start", self._wall_clock), self._zone) or end
        except ValueError:
            return True  # so that it is reported, with its job
        return until is None or (start is not None and start <= until)

    def _jobs(self, rows: Iterable[Cells]) -> list[Job]:
        texts = [text_row(cells, self._wall_clock) for cells in rows]
        jobs = jobs_from_rows(self.location, texts, self._zone, from_sacct=False)
        runs = {job.key: job for job in jobs}  # asked for by two of its ids, a run is read twice
        return sorted(runs.values(), key=lambda job: (job.start or math.inf, job.job_id))


def _names_of(cells: Cells) -> set[str]:
    """The ids that bring this row."""
    ids = id_texts(cells)
    part = _PART_ID.fullmatch(ids["job_id"])
    return {*ids.values(), part[1]} if part else set(ids.values())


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
    row |= {column: time_text(cells, column, wall_clock) for column in TIME_FIELDS}
    return row


def _text(cell: object) -> str:
    """A list, a set or a map's keys become a host list."""
    if isinstance(cell, Collection) and not isinstance(cell, str):
        return ",".join(map(str, cell))
    return "" if cell is None else str(cell).strip()
