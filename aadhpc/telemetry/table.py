"""A CSV or Parquet file of metrics: long (`timestamp,node,name,value,…`) or wide (`timestamp,node,<metric>…`)."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from aadhpc.core.columns import Batch, read_batches
from aadhpc.core.config import SourceConfig
from aadhpc.core.errors import InputError
from aadhpc.core.job import Job
from aadhpc.core.metrics import Metric, tag_filters
from aadhpc.core.tables import Table, open_table, plain_name, read_errors
from aadhpc.core.times import Zone
from aadhpc.telemetry.point_store import PointStore, StreamKey
from aadhpc.telemetry.source import Source, Stream

_COLUMNS = {
    "timestamp": ("timestamp", "time", "datetime", "date", "EpochTime"),
    "node": ("node", "hostname", "host", "node_name"),
    "name": ("name", "metric", "metric_name"),
    "value": ("value",),
    "job_id": ("job_id",),
}
# Row numbers that pandas leaves behind. As tags, they would make every sample a stream of its own.
_ROW_NUMBERS = re.compile(r"|index|indexlevel\d+|unnamed\d+")
# How `aad series` names a channel that is split by tags.
_TAGGED_NAME = re.compile(r"(.+)\{(\w+=[^,]*(?:,\w+=[^,]*)*)\}")


class TableSource(Source):
    """In a long table, the other columns are tags. Rows with a `job_id` are that job's alone."""

    def __init__(self, path: Path, config: SourceConfig, zone: Zone) -> None:
        self.location = str(path)
        self._path, self._zone = path, zone
        self._aliases = _COLUMNS | {"node": (config.node_tag or "node", *_COLUMNS["node"])}
        self._filters = tag_filters(config.tags)
        self._loaded: tuple[tuple[int, int], PointStore] | None = None

    def metric_names(self) -> Sequence[str]:
        return self._store().metric_names()

    def default_metrics(self) -> tuple[Metric, ...]:
        if not (names := self.metric_names()):
            raise InputError(f"{self._path} has no samples")
        return tuple(map(Metric, names))

    def read(self, job: Job, node: str, metrics: Sequence[Metric], start: float, end: float) -> Iterator[Stream]:
        store = self._store()
        for metric in metrics:
            filters = self._filters | metric.filters(job)
            for key in store.keys(node, metric.name):
                tags = dict(key.tags)
                if tags.get("job_id", job.job_id) in (job.job_id, job.raw_id):
                    stream = Stream(metric.name, tags, *store.read(key, start, end))
                    if len(stream.times) and stream.matches(filters):
                        yield stream

    def _store(self) -> PointStore:
        """Read again when the file changes, which is how a worker sees new rows."""
        with read_errors(self._path):
            status = self._path.stat()
        version = status.st_mtime_ns, status.st_size
        if self._loaded is None or self._loaded[0] != version:
            table, store = open_table(self._path, self._aliases, required=["timestamp", "node"]), PointStore()
            load = _load_long if {"name", "value"} <= table.found.keys() else _load_wide
            load(table, self._zone, store)
            self._loaded = version, store
        return self._loaded[1]


def _other_columns(table: Table, taken: Sequence[str]) -> dict[str, int]:
    positions = {table.found[column] for column in taken if column in table.found}
    return {
        name: position
        for position, name in enumerate(table.header)
        if position not in positions and not _ROW_NUMBERS.fullmatch(plain_name(name))
    }


def _load_long(table: Table, zone: Zone, store: PointStore) -> None:
    tags = _other_columns(table, list(_COLUMNS)) | _job_column(table)
    for batch in read_batches(table, needed=table.found["timestamp"]):
        groups, group_of_row = batch.groups([table.found["node"], table.found["name"], *tags.values()])
        keys = [StreamKey(node, name, _tags(tags, values)) for node, name, *values in groups]
        store.add(
            keys,
            group_of_row,
            batch.times(table.found["timestamp"], zone),
            batch.numbers(table.found["value"]),
        )


def _load_wide(table: Table, zone: Zone, store: PointStore) -> None:
    columns, job_column = _other_columns(table, ["timestamp", "node", "job_id"]), _job_column(table)
    tags: dict[str, int] | None = None
    for batch in read_batches(table, needed=table.found["timestamp"]):
        if tags is None:
            tags = job_column | {name: position for name, position in columns.items() if batch.is_text(position)}
        groups, group_of_row = batch.groups([table.found["node"], *tags.values()])
        times = batch.times(table.found["timestamp"], zone)
        for column, position in columns.items():
            if column not in tags:
                name, own_tags = _split_name(column)
                keys = [StreamKey(node, name, own_tags + _tags(tags, values)) for node, *values in groups]
                _add_filled_cells(store, keys, group_of_row, times, batch, position)


def _add_filled_cells(
    store: PointStore,
    keys: list[StreamKey],
    group_of_row: NDArray[np.int64],
    times: NDArray[np.floating],
    batch: Batch,
    position: int,
) -> None:
    """A blank cell in a wide table only means that the row is another metric's."""
    values = batch.numbers(position)
    filled = ~np.isnan(values)
    store.add(keys, group_of_row[filled], times[filled], values[filled])


def _job_column(table: Table) -> dict[str, int]:
    return {"job_id": table.found["job_id"]} if "job_id" in table.found else {}


def _tags(names: dict[str, int], values: Sequence[str]) -> tuple[tuple[str, str], ...]:
    return tuple((name, value) for name, value in zip(names, values, strict=True) if value)


def _split_name(column: str) -> tuple[str, tuple[tuple[str, str], ...]]:
    if not (found := _TAGGED_NAME.fullmatch(column)):
        return column, ()
    return found[1], tuple(re.findall(r"(\w+)=([^,]*)", found[2]))
