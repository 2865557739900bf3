"""KairosDB's data, read straight from its tables in Cassandra."""

import bisect
import contextlib
import functools
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple
from urllib.parse import SplitResult

import numpy as np

from aadhpc.clients.cassandra import CassandraClient, Query, path_names, quoted
from aadhpc.core.config import SourceConfig
from aadhpc.core.errors import InputError, first_line
from aadhpc.core.job import Job
from aadhpc.core.metrics import Metric, tag_filters
from aadhpc.core.times import milliseconds
from aadhpc.telemetry.kairos.rows import (
    NUMBER_TYPES,
    TEXT,
    THREE_WEEKS,
    Integers,
    RowFormat,
    RowKey,
    Values,
    key_prefix,
)
from aadhpc.telemetry.nodes import names_of
from aadhpc.telemetry.source import Points, Store, Stream, tags_match

NUMBERS_A_PAGE = 20_000
TEXTS_A_PAGE = 250  # each may be 64 kB
MAX_POINTS_A_READ = 10_000_000

# The index cannot be asked for one node, so a wide job or a backup would fetch the whole cluster's series again
# for each. A long list is kept for a short while; a series that is new in that time is seen that much later.
LONG_LISTING = 1000
LISTING_KEPT_SECONDS = 30


class _Listing(NamedTuple):
    by_node: dict[str, list[RowKey]]
    expires: float


class KairosIndex:
    """Which rows of `data_points` hold a metric, from KairosDB's index tables. Times are Unix milliseconds."""

    def __init__(self, client: CassandraClient, keyspace: str, node_tag: str) -> None:
        self._client, self._keyspace, self._node_tag = client, quoted(keyspace), node_tag
        self._tables = client.tables(keyspace)
        if not {"data_points", "row_key_index", "string_index"} <= self._tables:
            raise InputError(f"{client.location} does not hold KairosDB's tables; its keyspace is usually kairosdb")
        spec = Query(f"SELECT name, value FROM {self._keyspace}.spec WHERE spec_type = 'cluster_config'")
        self.row_format = RowFormat.from_spec(dict(client.rows(spec)) if "spec" in self._tables else {})
        self._listings: dict[Query, _Listing] = {}

    def metric_names(self) -> list[str]:
        query = Query(f"SELECT column1 FROM {self._keyspace}.string_index WHERE key = ?", (b"metric_names",))
        return [name for (name,) in self._client.rows(query)]

    def row_keys(self, metric: str, start: int, end: int, node: str | None) -> Iterator[RowKey]:
        """Each row that may have points in [start, end), once, of one node or of all."""
        if end <= start:
            return
        old = self._from_old_index(metric, start, end, node)
        yield from old
        # A row that was being written during the upgrade to 1.2 is in both indexes.
        seen = set(old)
        for row_time in self._row_times(metric, start, end):
            yield from (key for key in self._from_row_keys(metric, row_time, node) if key not in seen)

    def _from_old_index(self, metric: str, start: int, end: int, node: str | None) -> list[RowKey]:
        first, last = (max(moment, 0) // THREE_WEEKS * THREE_WEEKS for moment in (start, end - 1))
        query = Query(
            f"SELECT column1 FROM {self._keyspace}.row_key_index WHERE key = ? AND column1 >= ? AND column1 < ?",
            (metric.encode(), key_prefix(metric, first), key_prefix(metric, last + 1)),
        )
        return self._listed(query, (RowKey.decode(key) for (key,) in self._client.rows(query)), node)

    def _row_times(self, metric: str, start: int, end: int) -> list[int]:
        """Asked for rather than computed: in SECONDS, release 1.3 starts rows 1,000 times as often as it says."""
        if "row_key_time_index" not in self._tables:
            return []
        query = Query(
            f"SELECT toUnixTimestamp(row_time) FROM {self._keyspace}.row_key_time_index "
            "WHERE metric = ? AND table_name = 'data_points' AND row_time > ? AND row_time < ?",
            (metric, start - self.row_format.width, end),
        )
        times = sorted(row_time for (row_time,) in self._client.rows(query))
        # A row ends where the next begins.
        return times[max(bisect.bisect_right(times, start) - 1, 0) :]

    def _from_row_keys(self, metric: str, row_time: int, node: str | None) -> list[RowKey]:
        query = Query(
            f"SELECT data_type, tags FROM {self._keyspace}.row_keys "
            "WHERE metric = ? AND table_name = 'data_points' AND row_time = ?",
            (metric, row_time),
        )
        # A partition whose series have all been deleted keeps its static column, and gives one row of nulls.
        keys = (RowKey.of(metric, row_time, kind, tags or {}) for kind, tags in self._client.rows(query) if kind)
        return self._listed(query, keys, node)

    def _listed(self, query: Query, keys: Iterable[RowKey], node: str | None) -> list[RowKey]:
        """`keys` is lazy, and is left unread if the answer to `query` has been kept."""
        now = time.monotonic()
        self._listings = {asked: kept for asked, kept in self._listings.copy().items() if kept.expires > now}
        if (listing := self._listings.get(query)) is None:
            by_node = defaultdict(list)
            for key in keys:
                by_node[dict(key.tags).get(self._node_tag, "")].append(key)
            listing = _Listing(by_node, time.monotonic() + LISTING_KEPT_SECONDS)
            if sum(map(len, by_node.values())) >= LONG_LISTING:
                self._listings[query] = listing
        if node is None:
            return [key for of_node in listing.by_node.values() for key in of_node]
        return [key for name in names_of(node, listing.by_node) for key in listing.by_node[name]]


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
        keys = (key for key in self._row_keys(metric, start, end, node) if node in (None, self._node_of(key)))
        for key, times, values in self._points(keys, start, end):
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
