"""KairosDB 1.2 and 1.3 over REST, as ExaMon runs it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any, Protocol

import numpy as np
from msgspec import Raw, Struct, json
from numpy.typing import NDArray

from aadhpc.clients.http import Answer, AnswerTooLargeError, RefusedQueryError
from aadhpc.core.config import SourceConfig
from aadhpc.core.errors import UnavailableError
from aadhpc.core.job import Job
from aadhpc.core.metrics import Metric, tag_filters
from aadhpc.core.times import milliseconds
from aadhpc.telemetry.chunks import Chunks, in_halves
from aadhpc.telemetry.nodes import NodeListing, other_names
from aadhpc.telemetry.source import Filters, Points, Store, Stream, tags_match

# A range this short that still passes the server's limits will not be helped by more halving.
_SHORTEST_QUERY_MS = 1000
_EXACT_AS_DOUBLE = 2**53


class Client(Protocol):
    location: str

    def request(self, path: str, answer_type: type[Answer], body: object = None) -> Answer: ...


class _Grouping(Struct):
    type: str = ""


class _Result(Struct):
    tags: dict[str, list[str]]
    values: Raw  # not decoded by msgspec, because Python's pairs are ten times the size of arrays
    group_by: tuple[_Grouping, ...] = ()
    name: str = ""

    def pairs(self) -> NDArray[np.float64]:
        """Rows of milliseconds and value, of a result of numbers."""
        numbers = bytes(self.values).translate(None, b"[] \t\r\n").replace(b"null", b"nan")
        return np.fromstring(numbers, sep=",").reshape(-1, 2)

    @property
    def type(self) -> str:
        """`number` or `text`; empty if there are no points."""
        return "".join(grouping.type for grouping in self.group_by)

    @property
    def own_tags(self) -> dict[str, str]:
        return {tag: values[0] for tag, values in sorted(self.tags.items()) if values and values[0]}


class _Query(Struct):
    results: list[_Result]
    sample_size: int = 0


class Queries(Struct):
    queries: list[_Query]


class _Names(Struct):
    results: list[str]


class KairosSource(Store):
    """Reads raw points: the server's aggregators differ by release, and would hide gaps and counter resets."""

    def __init__(self, client: Client, config: SourceConfig) -> None:
        self._client = client
        self.location = client.location
        self._node_tag = config.node_tag or "node"
        self._site_filters = tag_filters(config.tags)
        self._tag_names: dict[str, set[str]] = defaultdict(lambda: {self._node_tag})
        self._node_names = NodeListing(self._ask_for_node_names)

    def metric_names(self) -> Sequence[str]:
        return self._client.request("/api/v1/metricnames", _Names).results

    def read(self, job: Job, node: str, metrics: Sequence[Metric], start: float, end: float) -> Iterator[Stream]:
        """KairosDB cannot match part of a name, so a metric that the node's own lacks is asked for again."""
        lacking = {metric.name: metric for metric in metrics}
        for stream in self._read({metric.name: self._filters(metric, job, node) for metric in metrics}, start, end):
            lacking.pop(stream.metric, None)
            yield stream
        again = {
            name: {**self._filters(metric, job), self._node_tag: names}
            for name, metric in lacking.items()
            if (names := other_names(node, self._node_names.between(name, start, end)))
        }
        yield from self._read(again, start, end) if again else ()

    def _ask_for_node_names(self, metric: str, start: float, end: float) -> list[str]:
        """From the index alone."""
        wanted = _metric_query(metric, self._site_filters, set())["tags"]
        body = {
            "start_absolute": milliseconds(start),
            "end_absolute": milliseconds(end),
            "metrics": [{"name": metric, "tags": wanted}],
        }
        queries = self._client.request("/api/v1/datapoints/query/tags", Queries, body).queries
        return [name for query in queries for result in query.results for name in result.tags.get(self._node_tag, ())]

    def _read(self, wanted: Mapping[str, Filters], start: float, end: float) -> Iterator[Stream]:
        parts = defaultdict(list)
        fetch = partial(self._query, wanted)
        for queries in in_halves(fetch, milliseconds(start), milliseconds(end), _SHORTEST_QUERY_MS, _refused_as_long):
            for (name, filters), query in zip(wanted.items(), queries, strict=True):
                for result in query.results:
                    if result.type == "number" and tags_match(tags := result.own_tags, filters):
                        parts[name, tags.pop(self._node_tag, ""), tuple(tags.items())].append(result.pairs())
        for (name, _, stream_tags), pairs in parts.items():
            times, values = np.concatenate(pairs).T
            if len(times):
                yield Stream(name, dict(stream_tags), times / 1000, values)

    def nodes_with(self, metric: Metric, start: float, end: float) -> Sequence[str]:
        """The first point of each node. `query/tags` would not show streams that have no node."""
        wanted = _metric_query(metric.name, self._filters(metric), {self._node_tag}) | {"limit": 1}
        (query,) = self._request([wanted], milliseconds(start), milliseconds(end))
        return sorted({result.own_tags.get(self._node_tag, "") for result in query.results if result.type})

    def scan(self, metric: Metric, start: float, end: float, node: str | None = None) -> Iterator[Points]:
        filters, chunks = self._filters(metric, node=node), Chunks(milliseconds(start), milliseconds(end))
        for first, stop in chunks:
            try:
                (query,) = self._query({metric.name: filters}, first, stop)
            except (RefusedQueryError, AnswerTooLargeError) as error:
                if not (_asked_too_much(error) and stop - first > _SHORTEST_QUERY_MS and chunks.too_large()):
                    raise
                continue
            chunks.got(query.sample_size)
            for result in query.results:
                if result.type and tags_match(tags := result.own_tags, filters):
                    yield from _points(tags.pop(self._node_tag, ""), tags, result)

    def _filters(self, metric: Metric, job: Job | None = None, node: str | None = None) -> Filters:
        return self._site_filters | metric.filters(job) | ({} if node is None else {self._node_tag: (node,)})

    def _query(self, wanted: Mapping[str, Filters], start: int, end: int) -> list[_Query]:
        """KairosDB merges streams that differ in a tag not grouped by. On meeting a new tag, ask again."""
        while True:
            metrics = [_metric_query(name, filters, self._tag_names[name]) for name, filters in wanted.items()]
            queries = self._request(metrics, start, end)
            grouped_by_all = True
            for name, query in zip(wanted, queries, strict=True):
                seen = {tag for result in query.results for tag in result.tags}
                grouped_by_all &= seen <= self._tag_names[name]
                self._tag_names[name] |= seen
            if grouped_by_all:
                return queries

    def _request(self, metrics: list[dict[str, Any]], start: int, end: int) -> list[_Query]:
        body = {"start_absolute": start, "end_absolute": end - 1, "metrics": metrics}  # its end is inclusive
        queries = self._client.request("/api/v1/datapoints/query", Queries, body).queries
        if len(queries) != len(metrics):
            raise UnavailableError(f"{self.location} answered for {len(queries)} of {len(metrics)} metrics")
        return queries


def _metric_query(name: str, filters: Filters, group_by: set[str]) -> dict[str, Any]:
    """KairosDB cannot ask for a tag to be absent, so such a filter is applied to the answer."""
    tags = {tag: values for tag, values in filters.items() if "" not in values}
    return {"name": name, "tags": tags, "group_by": [{"name": "tag", "tags": sorted(group_by)}]}


def _asked_too_much(error: RefusedQueryError | AnswerTooLargeError) -> bool:
    return isinstance(error, AnswerTooLargeError) or error.too_much or "exceeded" in error.body


def _refused_as_long(error: Exception) -> bool:
    """An answer that passes our own limit is not asked for in halves, because a read holds all of them at once."""
    return isinstance(error, RefusedQueryError) and _asked_too_much(error)


def _points(node: str, tags: dict[str, str], result: _Result) -> Iterator[Points]:
    if result.type == "number":
        times, values = result.pairs().T
        if (np.abs(values) < _EXACT_AS_DOUBLE).all():
            if len(times):
                yield Points(node, tags, times.astype(np.int64) * 1000, values)
            return
    by_type = defaultdict(list)
    for time, value in json.decode(result.values):
        is_long = isinstance(value, int) and -(2**63) <= value < 2**63
        by_type[np.int64 if is_long else np.float64 if result.type == "number" else None].append((time, value))
    for dtype, pairs in by_type.items():
        stored = [value for _, value in pairs]
        microseconds = np.array([time for time, _ in pairs], np.int64) * 1000
        typed: Any = np.array(stored, dtype) if dtype else list(map(_text, stored))
        yield Points(node, tags, microseconds, typed)


def _text(value: object) -> str:
    return value if isinstance(value, str) else json.encode(value).decode()
