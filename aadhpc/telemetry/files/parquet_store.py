"""What the two kinds of archive share: long Parquet files, one metric each, found by time."""

import json
import math
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.parquet

from aadhpc.core.archive import JOB_START_TAG, JOB_TAG, OWN_COLUMNS, tag_of_column
from aadhpc.core.config import SourceConfig
from aadhpc.core.errors import InputError
from aadhpc.core.job import Job
from aadhpc.core.metrics import Metric, tag_filters
from aadhpc.core.times import Zone
from aadhpc.tables.columns import Batch, read_batches, seconds_from_epoch
from aadhpc.tables.reader import Table, is_row_number, read_errors
from aadhpc.telemetry.files.point_store import PointStore, StreamKey, tag_pairs
from aadhpc.telemetry.nodes import names_of
from aadhpc.telemetry.profiles.rows import mend
from aadhpc.telemetry.source import Filters, Points, Store, Stream, tags_match


@dataclass(frozen=True)
class MetricFile:
    """`node` is set if the file holds that node alone."""

    path: Path
    node: str | None = None
    by_job: bool = False
    raw_profiles: bool = False


class _Contents:
    """A file's columns, and the time that each of its row groups spans."""

    def __init__(self, path: Path) -> None:
        with read_errors(path):
            self.metadata = pyarrow.parquet.read_metadata(path)
        header = tuple(self.metadata.schema.to_arrow_schema().names)
        found = {column: header.index(column) for column in OWN_COLUMNS if column in header}
        if not {"timestamp", "value"} <= found.keys():
            raise InputError(f"{path} is no metric's file: it needs the columns timestamp and value")
        self.table = Table(path, header, found, parquet=True)
        self.tags = {
            tag_of_column(column): position
            for position, column in enumerate(header)
            if column not in OWN_COLUMNS and not is_row_number(column)
        }
        self._spans = [
            _span(self.metadata.row_group(group).column(found["timestamp"]).statistics)
            for group in range(self.metadata.num_row_groups)
        ]

    def row_groups(self, start: float, end: float) -> list[int]:
        return [group for group, (first, last) in enumerate(self._spans) if last >= start and first < end]

    def batches(self, row_groups: Sequence[int]) -> Iterator[Batch]:
        return read_batches(self.table, "timestamp", row_groups, self.metadata)


class ParquetStore(Store):
    """Only the row groups that a job needs are read, and each of them once, however many jobs need it."""

    # Otherwise they are tidied as a user's table's are, which turns 1.0 into 1.
    tags_are_verbatim = False

    def __init__(self, folder: Path, config: SourceConfig, zone: Zone) -> None:
        self.location = str(folder)
        self._zone, self._site_filters = zone, tag_filters(config.tags)
        self._contents: dict[Path, _Contents] = {}
        self._store = PointStore()
        self._loaded: set[tuple[str, Path, int]] = set()

    @abstractmethod
    def files(self, metric: Metric, start: float, end: float, job: Job | None) -> Sequence[MetricFile]:
        """The files that may have the metric's points in a range, for one job or for a copy of all."""

    def read(self, job: Job, node: str, metrics: Sequence[Metric], start: float, end: float) -> Iterator[Stream]:
        for metric in metrics:
            # Only what passes the metric's filters is kept, or `power` at 1 s would bring 1 ms along.
            kept = self._site_filters | metric.filters()
            shelf = repr((metric.name, metric.query, kept))
            files = _of_node(self.files(metric, start, end, job), node)
            for file in files:
                self._load(file, shelf, kept, start, end)
            by_job = any(file.by_job for file in files)
            for key in self._store.keys(node, shelf, start, end):
                is_wanted = _is_of_job(tags := dict(key.tags), metric, job, by_job=by_job)
                if is_wanted and len((points := self._store.read(key, start, end))[0]):
                    if any(file.raw_profiles for file in files):
                        is_head = points[0][0] == self._store.first_time(key)
                        points = mend(metric.name, *points, is_head=is_head, cpus=job.cpus)
                    yield Stream(metric.name, tags, *points)

    def nodes_with(self, metric: Metric, start: float, end: float) -> Sequence[str]:
        nodes: set[str] = set()
        for file in self.files(metric, start, end, None):
            nodes |= {file.node} if file.node else {part.node for part in self._scan(file, {}, start, end)}
        return sorted(nodes)

    def scan(self, metric: Metric, start: float, end: float, node: str | None = None) -> Iterator[Points]:
        return self._scan_files(self.files(metric, start, end, None), metric, start, end, node)

    def _scan_files(
        self, files: Sequence[MetricFile], metric: Metric, start: float, end: float, node: str | None
    ) -> Iterator[Points]:
        for file in files:
            if node is None or file.node in (None, node):
                parts = self._scan(file, self._site_filters | metric.filters(), start, end)
                yield from (part for part in parts if node in (None, part.node))

    def _open(self, file: MetricFile) -> _Contents:
        if file.path not in self._contents:
            self._contents[file.path] = _Contents(file.path)
        return self._contents[file.path]

    def _load(self, file: MetricFile, shelf: str, filters: Filters, start: float, end: float) -> None:
        contents = self._open(file)
        # A job's first row, which is told apart by being the first, may lie before the range.
        needed = contents.row_groups(start - 60 * file.raw_profiles, end)
        for group in (group for group in needed if (shelf, file.path, group) not in self._loaded):
            for batch in contents.batches([group]):
                keys, key_of_row = self._streams(file, batch, shelf)
                times, values = self._times(contents, batch), batch.numbers(contents.table.found["value"])
                keep = np.array([tags_match(dict(key.tags), filters) for key in keys])[key_of_row]
                self._store.add(keys, key_of_row[keep], times[keep], values[keep])
            self._loaded.add((shelf, file.path, group))

    def _scan(self, file: MetricFile, filters: Filters, start: float, end: float) -> Iterator[Points]:
        contents = self._open(file)
        for batch in contents.batches(contents.row_groups(start, end)):
            keys, key_of_row = self._streams(file, batch, "")
            seconds = self._times(contents, batch)
            times = np.rint(seconds * 1e6).astype(np.int64)
            for held, values in _typed_values(contents.table, batch):
                rows = np.flatnonzero(held & (seconds >= start) & (seconds < end))
                rows = rows[np.lexsort((times[rows], key_of_row[rows]))]
                for own in np.split(rows, 1 + np.flatnonzero(np.diff(key_of_row[rows]))) if len(rows) else ():
                    key = keys[key_of_row[own[0]]]
                    if tags_match(tags := dict(key.tags), filters):
                        typed = values[own]
                        yield Points(key.node, tags, times[own], typed.tolist() if typed.dtype == object else typed)

    def _streams(self, file: MetricFile, batch: Batch, metric: str) -> tuple[list[StreamKey], Any]:
        contents = self._open(file)
        node_column = [contents.table.found["node"]] if "node" in contents.table.found else []
        groups, group_of_row = batch.groups([*contents.tags.values(), *node_column], verbatim=self.tags_are_verbatim)
        tags = len(contents.tags)
        return [
            StreamKey(group[tags] if node_column else file.node or "", metric, tag_pairs(contents.tags, group[:tags]))
            for group in groups
        ], group_of_row

    def _times(self, contents: _Contents, batch: Batch) -> Any:
        return batch.times(contents.table.found["timestamp"], self._zone)


def _is_of_job(tags: dict[str, str], metric: Metric, job: Job, *, by_job: bool) -> bool:
    """A table's column of jobs was archived as JOB_TAG, which then stands for the metric's job tag."""
    if by_job:
        return tags_match(
            tags, metric.filters(job) | {JOB_TAG: (job.raw_id,), JOB_START_TAG: (f"{job.start or 0:.0f}",)}
        )
    if metric.job_tag in tags:
        return tags_match(tags, metric.filters(job))
    return tags_match(tags, {JOB_TAG: (job.job_id, *job.tag_ids, *([] if metric.job_tag else [""]))})


def _of_node(files: Sequence[MetricFile], node: str) -> list[MetricFile]:
    names = (None, *names_of(node, {file.node for file in files if file.node is not None}))
    return [file for file in files if file.node in names]


def _typed_values(table: Table, batch: Batch) -> Iterator[tuple[Any, Any]]:
    """For each type of value in the batch, which rows hold one, and the values."""
    others = np.zeros(len(batch), bool)
    for column, dtype in (("value_long", np.int64), ("value_text", object)):
        if column in table.found:
            held, values = batch.stored(table.found[column], dtype)
            others |= held
            yield held, values
    if batch.is_text(table.found["value"]):
        yield batch.stored(table.found["value"], object)
    else:
        yield ~others, batch.numbers(table.found["value"])


def _span(statistics: Any) -> tuple[float, float]:
    """From a row group's statistics; unbounded where they cannot be trusted to be Unix times."""
    if statistics is None or not statistics.has_min_max or statistics.physical_type != "INT64":
        return -math.inf, math.inf
    first, last = seconds_from_epoch(np.array([statistics.min_raw, statistics.max_raw], float)).tolist()
    in_utc = json.loads(statistics.logical_type.to_json()).get("isAdjustedToUTC", True)
    return (first, last) if in_utc else (-math.inf, math.inf)
