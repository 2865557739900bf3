"""KairosDB's data, read straight from its tables in Cassandra."""

import contextlib
import functools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from urllib.parse import SplitResult

import numpy as np

from aadhpc.clients.cassandra import CassandraClient, Query, path_names, quoted
from aadhpc.core.config import SourceConfig
from aadhpc.core.errors import InputError, first_line
from aadhpc.core.job import Job
from aadhpc.core.metrics import Metric, tag_filters
from aadhpc.core.times import milliseconds
from aadhpc.telemetry.kairos.index import KairosIndex
from aadhpc.telemetry.kairos.rows import NUMBER_TYPES, TEXT, Integers, RowKey, Values
from aadhpc.telemetry.source import Points, Store, Stream, tags_match

NUMBERS_A_PAGE = 20_000
TEXTS_A_PAGE = 250  # each may be 64 kB
MAX_POINTS_A_READ = 10_000_000


class CassandraSource(Store):
    """`url` is `cassandra[+tls]://[user@]host[:port]/keyspace`."""

    def __init__(self, url: SplitResult, config: SourceConfig) -> None:
        (self._keyspace,) = path_names(url, "keyspace")
        self._client = CassandraClient(url, config, "source")
        self.location = self._client.location
        self._node_tag = config.node_tag or "node"
        self._filters = tag_filters(config.tags)

    @functools.cached_property
    def _index(self) -> KairosIndex:
        with self._decoding("the keyspace"):
            return KairosIndex(self._client, self._keyspace, self._node_tag)

    def metric_names(self) -> Sequence[str]:
        return self._index.metric_names()

    def read(self, job: Job, node: str, metrics: Sequence[Metric], start: float, end: float) -> Iterator[Stream]:
        keys = (key for metric in metrics for key in self._row_keys(metric, start, end, node, job))
        numeric = dict.fromkeys(key for key in keys if key.data_type in NUMBER_TYPES)
        parts, count = defaultdict(list), 0
        for key, times, values in self._points(numeric, start, end):
            parts[key.metric, key.tags].append((times, values))
            if (count := count + len(times)) > MAX_POINTS_A_READ:
                raise InputError(
                    f"one read of {node} from {self.location} is over {MAX_POINTS_A_READ:,} points; "
                    "narrow the metrics with `tags`, such as `ts: 1s` for ExaMon's power"
                )
        # One series has a row for every three weeks, and separate ones for its whole numbers and its doubles.
        for (name, tags), of_series in parts.items():
            times = np.concatenate([part for part, _ in of_series])
            numbers = np.concatenate([part for _, part in of_series], dtype=float)
            order = times.argsort(kind="stable")
            yield Stream(name, self._without_node(tags), times[order] / 1000, numbers[order])

    def nodes_with(self, metric: Metric, start: float, end: float) -> Sequence[str]:
        return sorted({self._node_of(key) for key in self._row_keys(metric, start, end)})

    def scan(self, metric: Metric, start: float, end: float, node: str | None = None) -> Iterator[Points]:
        for key, times, values in self._points(self._row_keys(metric, start, end, node), start, end):
            yield Points(self._node_of(key), self._without_node(key.tags), times * 1000, values)

    def _row_keys(
        self, metric: Metric, start: float, end: float, node: str | None = None, job: Job | None = None
    ) -> Iterator[RowKey]:
        filters = self._filters | metric.filters(job)
        with self._decoding(f"the index of {metric.name}"):
            for key in self._index.row_keys(metric.name, milliseconds(start), milliseconds(end), node):
                if tags_match(dict(key.tags), filters):
                    yield key

    def _points(self, keys: Iterable[RowKey], start: float, end: float) -> Iterator[tuple[RowKey, Integers, Values]]:
        for key, page in self._client.pages((key, self._slice(key, start, end)) for key in keys):
            columns, cells = [column for column, _ in page], [cell or b"" for _, cell in page]
            with self._decoding(f"the metric {key.metric}"):
                decoded = list(self._index.row_format.decode(key, columns, cells))
            yield from ((key, times, values) for times, values in decoded)

    def _slice(self, key: RowKey, start: float, end: float) -> Query:
        bounds = (self._index.row_format.column_from(key.time, milliseconds(moment)) for moment in (start, end))
        return Query(
            f"SELECT column1, value FROM {quoted(self._keyspace)}.data_points "
            "WHERE key = ? AND column1 >= ? AND column1 < ?",
            (key.encode(), *bounds),
            TEXTS_A_PAGE if key.data_type == TEXT else NUMBERS_A_PAGE,
        )

    def _node_of(self, key: RowKey) -> str:
        return dict(key.tags).get(self._node_tag, "")

    def _without_node(self, tags: Iterable[tuple[str, str]]) -> dict[str, str]:
        return {tag: value for tag, value in tags if tag != self._node_tag}

    @contextlib.contextmanager
    def _decoding(self, what: str) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            raise InputError(
                f"{self.location}: {what} is in no format that aadhpc knows ({first_line(error)}); "
                "read it through KairosDB, with kairosdb://"
            ) from error
