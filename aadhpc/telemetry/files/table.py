"""Metrics in CSV or Parquet: long (`timestamp,node,name,value,…`), wide (`timestamp,node,<metric>…`), or LDMS's."""

import logging
import re
from collections.abc import Iterator, Sequence
from datetime import UTC
from pathlib import Path

import numpy as np

from aadhpc.core.config import SourceConfig
from aadhpc.core.errors import InputError
from aadhpc.core.job import Job
from aadhpc.core.metrics import Metric, tag_filters
from aadhpc.core.times import Zone
from aadhpc.tables.columns import read_batches
from aadhpc.tables.reader import Table, is_row_number, open_table, read_errors
from aadhpc.tables.spellings import usual_spellings
from aadhpc.telemetry.files import ldms
from aadhpc.telemetry.files.point_store import PointStore, StreamKey, tag_pairs
from aadhpc.telemetry.source import Filters, Points, Store, Stream, tags_match

_COLUMNS = {
    "timestamp": ("timestamp", "time", "datetime", "date", "EpochTime"),
    "node": ("node", "hostname", "host", "node_name"),
    "name": ("name", "metric", "metric_name"),
    "value": ("value",),
    "job_id": ("job_id", "slurm_job_id", "JobIDRaw"),
}
# How `aad series` names a channel that is split by tags.
_TAGGED_NAME = re.compile(r"(.+)\{(\w+=[^,]*(?:,\w+=[^,]*)*)\}")

log = logging.getLogger(__name__)


class TableSource(Store):
    """One file, or a folder of LDMS's. Other columns of text are tags. Rows with a `job_id` are that job's alone."""

    def __init__(self, path: Path, config: SourceConfig, zone: Zone) -> None:
        self.location = str(path)
        self._path, self._zone = path, zone
        self._aliases = _COLUMNS | {"node": (config.node_tag or "node", *_COLUMNS["node"])}
        self._site_filters = tag_filters(config.tags)
        self._loaded: tuple[object, PointStore] | None = None
        self._short_names: dict[str, str] = {}
        self._per_job: set[str] = set()
        self._tags: set[str] = set()

    def metric_names(self) -> Sequence[str]:
        return self._store().metric_names()

    def default_metrics(self) -> tuple[Metric, ...]:
        if not (names := self.metric_names()):
            raise InputError(f"{self._path} has no samples")
        return tuple(map(Metric, names))

    def check_metrics(self, metrics: Sequence[Metric], advice: str = "") -> None:
        self._store()
        super().check_metrics([metric for metric in metrics if metric.name not in self._short_names], advice)

    def read(self, job: Job, node: str, metrics: Sequence[Metric], start: float, end: float) -> Iterator[Stream]:
        store = self._store()
        for metric in metrics:
            if self._job_column_serves(metric):
                filters = metric.filters() | {"job_id": (job.job_id, job.raw_id)}
            else:
                filters = metric.filters(job) | {"job_id": ("", job.job_id, job.raw_id)}
            for key in self._keys(store, metric, node, filters, start, end):
                times, values = store.read(key, start, end)
                if len(times):
                    yield Stream(metric.name, dict(key.tags), times, values)

    def is_per_job(self, metric: Metric) -> bool:
        self._store()
        return metric.name in self._per_job or super().is_per_job(metric)

    def nodes_with(self, metric: Metric, start: float, end: float) -> Sequence[str]:
        return self._store().nodes(self._short_names.get(metric.name, metric.name))

    def scan(self, metric: Metric, start: float, end: float, node: str | None = None) -> Iterator[Points]:
        store = self._store()
        for one_node in self.nodes_with(metric, start, end) if node is None else [node]:
            for key in self._keys(store, metric, one_node, metric.filters(), start, end):
                tags = dict(key.tags)
                if metric.job_tag and self._job_column_serves(metric) and "job_id" in tags:
                    tags[metric.job_tag] = tags.pop("job_id")
                for times, values in (part.T for part in store.parts(key, start, end)):
                    yield Points(key.node, tags, np.rint(times * 1e6).astype(np.int64), values.astype(float))

    def _job_column_serves(self, metric: Metric) -> bool:
        """It stands for a metric's job tag, whatever either is called, unless that tag has a column of its own."""
        return metric.job_tag is not None and metric.job_tag not in self._tags - {"job_id"}

    def _keys(
        self, store: PointStore, metric: Metric, node: str, filters: Filters, start: float, end: float
    ) -> list[StreamKey]:
        keys = store.keys(node, self._short_names.get(metric.name, metric.name), start, end)
        return [key for key in keys if tags_match(dict(key.tags), {**self._site_filters, **filters})]

    def _store(self) -> PointStore:
        """Read again when a file changes, which is how a worker sees new rows."""
        with read_errors(self._path):
            paths = sorted(self._path.iterdir()) if self._path.is_dir() else [self._path]
            version = [(path, status.st_mtime_ns, status.st_size) for path in paths for status in [path.stat()]]
        if self._loaded is None or self._loaded[0] != version:
            store = PointStore()
            if tables := list(filter(None, map(ldms.open_ldms, paths))):
                for table in tables:
                    _load_ldms(table, store)
                self._short_names = ldms.short_names(store.metric_names())
            else:
                table = open_table(self._path, self._aliases, required=["timestamp", "node"])
                (_load_long if {"name", "value"} <= table.found.keys() else _load_wide)(table, self._zone, store)
                _warn_of_near_namesakes(table, store)
            self._tags = {tag for key in store.all_keys() for tag, _ in key.tags}
            of_nodes = {key.metric for key in store.all_keys() if "job_id" not in dict(key.tags)}
            self._per_job = set(store.metric_names()) - of_nodes
            self._loaded = version, store
        return self._loaded[1]


def _load_long(table: Table, zone: Zone, store: PointStore) -> None:
    found = table.found
    tags = _other_columns(table, list(_COLUMNS)) | _job_column(table)
    for batch in read_batches(table, needed=found["timestamp"]):
        groups, group_of_row = batch.groups([found["node"], found["name"], *tags.values()])
        keys = [StreamKey(node, name, tag_pairs(tags, values)) for node, name, *values in groups]
        store.add(keys, group_of_row, batch.times(found["timestamp"], zone), batch.numbers(found["value"]))


def _load_wide(table: Table, zone: Zone, store: PointStore) -> None:
    columns = _other_columns(table, ["timestamp", "node", "job_id"])
    tags: dict[str, int] | None = None
    for batch in read_batches(table, needed=table.found["timestamp"]):
        if tags is None:
            tags = _job_column(table) | {name: place for name, place in columns.items() if batch.is_text(place)}
        groups, group_of_row = batch.groups([table.found["node"], *tags.values()])
        times = batch.times(table.found["timestamp"], zone)
        for column, position in columns.items():
            if column not in tags:
                name, own_tags = _split_name(column)
                keys = [StreamKey(node, name, own_tags + tag_pairs(tags, values)) for node, *values in groups]
                numbers = batch.numbers(position)
                filled = ~np.isnan(numbers)  # a blank cell only means that the row is another metric's
                store.add(keys, group_of_row[filled], times[filled], numbers[filled])


def _load_ldms(table: Table, store: PointStore) -> None:
    """Metrics are named `<schema>.<column>`, because schemas share names for their columns."""
    schema, _, _ = ldms.split_name(table.path.name)
    tags = {tag: table.found[column] for tag, column in ldms.TAGS.items() if column in table.found}
    for batch in read_batches(table, needed=table.found["Time"]):
        groups, group_of_row = batch.groups([table.found["ProducerName"], *tags.values()])
        times = batch.times(table.found["Time"], UTC)
        for position, column in enumerate(table.header):
            if position not in table.found.values() and not batch.is_text(position):
                keys = [StreamKey(node, f"{schema}.{column}", tag_pairs(tags, values)) for node, *values in groups]
                store.add(keys, group_of_row, times, batch.numbers(position))


def _warn_of_near_namesakes(table: Table, store: PointStore) -> None:
    """They stay apart, as `power` and `POWER` may well be two metrics."""
    metrics = store.metric_names()
    for names in (metrics, sorted({node for metric in metrics for node in store.nodes(metric)})):
        if pairs := [f"{usual!r} and {name!r}" for name, usual in usual_spellings(names).items() if name != usual]:
            log.warning("%s has both %s, and keeps them apart; if they are one, spell them alike", table.path, pairs[0])


def _other_columns(table: Table, taken: Sequence[str]) -> dict[str, int]:
    positions = {table.found[column] for column in taken if column in table.found}
    return {
        name: place for place, name in enumerate(table.header) if place not in positions and not is_row_number(name)
    }


def _job_column(table: Table) -> dict[str, int]:
    return {"job_id": table.found["job_id"]} if "job_id" in table.found else {}


def _split_name(column: str) -> tuple[str, tuple[tuple[str, str], ...]]:
    if not (found := _TAGGED_NAME.fullmatch(column)):
        return column, ()
    return found[1], tuple(re.findall(r"(\w+)=([^,]*)", found[2]))
