"""Which rows of `data_points` hold a metric, from KairosDB's index tables. Times are Unix milliseconds."""

import bisect
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from aadhpc.clients.cassandra import CassandraClient, Query, quoted
from aadhpc.core.errors import InputError
from aadhpc.telemetry.kairos.rows import THREE_WEEKS, RowFormat, RowKey, key_prefix

# The index cannot be asked for one node, so a wide job or a backup would fetch the whole cluster's series again
# for each. A long list is kept for a short while; a series that is new in that time is seen that much later.
LONG_LISTING = 1000
LISTING_KEPT_SECONDS = 30


class _Listing(NamedTuple):
    by_node: dict[str, list[RowKey]]
    expires: float


class KairosIndex:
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
        return listing.by_node.get(node, [])
