"""KairosDB 1.2 and 1.3 over REST, as ExaMon runs it."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any
from urllib.parse import SplitResult

import numpy as np
from msgspec import Raw, Struct, json

from aadhpc.core.config import SourceConfig
from aadhpc.core.errors import UnavailableError
from aadhpc.core.job import Job
from aadhpc.core.metrics import Metric, tag_filters
from aadhpc.telemetry.http import HttpClient, RefusedQueryError
from aadhpc.telemetry.source import Source, Stream

DEFAULT_PORT = 8083

# A range this short that still passes the server's limits will not be helped by more halving.
_SHORTEST_QUERY_MS = 10_000


class _Grouping(Struct):
    name: str
    type: str = ""


class _Result(Struct):
    tags: dict[str, list[str]]
    values: Raw  # decoded one result at a time, because Python's pairs are ten times the size of arrays
    group_by: tuple[_Grouping, ...] = ()


class _Query(Struct):
    results: list[_Result]


class _Answer(Struct):
    queries: list[_Query]


class _Names(Struct):
    results: list[str]


class KairosSource(Source):
    """Reads raw points: the server's aggregators differ by release, and would hide gaps and counter resets."""

    def __init__(self, url: SplitResult, config: SourceConfig) -> None:
        self._client = HttpClient(url, config, DEFAULT_PORT)
        self.location = self._client.location
        self._node_tag = config.node_tag
        self._filters = tag_filters(config.tags)
        self._tag_names: dict[str, set[str]] = defaultdict(lambda: {config.node_tag})

    def metric_names(self) -> Sequence[str]:
        return self._client.request("/api/v1/metricnames", _Names).results

    def read(self, job: Job, node: str, metrics: Sequence[Metric], start: float, end: float) -> Iterator[Stream]:
        points = defaultdict(list)
        for name, result in self._results(node, metrics, _milliseconds(start), _milliseconds(end)):
            if any(grouping.type == "number" for grouping in result.group_by):
                tags = tuple((tag, values[0]) for tag, values in sorted(result.tags.items()) if values)
                points[name, tags].append(np.array(json.decode(result.values), dtype=float).reshape(-1, 2))
        for (name, tags), parts in points.items():
            times, values = np.concatenate(parts).T
            if len(times):
                yield Stream(name, {tag: value for tag, value in tags if tag != self._node_tag}, times / 1000, values)

    def _results(self, node: str, metrics: Sequence[Metric], start: int, end: int) -> Iterator[tuple[str, _Result]]:
        if end <= start:
            return
        try:
            queries = self._query_ungrouped_tags_too(node, metrics, start, end)
        except RefusedQueryError as error:
            if "exceeded" not in error.body or end - start <= _SHORTEST_QUERY_MS:
                raise
            middle = (start + end) // 2
            yield from self._results(node, metrics, start, middle)
            yield from self._results(node, metrics, middle, end)
            return
        for metric, query in zip(metrics, queries, strict=True):
            yield from ((metric.name, result) for result in query.results)

    def _query_ungrouped_tags_too(self, node: str, metrics: Sequence[Metric], start: int, end: int) -> list[_Query]:
        """KairosDB merges streams that differ in a tag not grouped by. On meeting a new tag, ask again."""
        while True:
            body = {
                "start_absolute": start,
                "end_absolute": end - 1,  # inclusive
                "metrics": [self._metric_query(node, metric) for metric in metrics],
            }
            queries = self._client.request("/api/v1/datapoints/query", _Answer, body).queries
            if len(queries) != len(metrics):
                raise UnavailableError(f"{self.location} answered for {len(queries)} of {len(metrics)} metrics")
            grouped_by_all = True
            for metric, query in zip(metrics, queries, strict=True):
                seen = {tag for result in query.results for tag in result.tags}
                grouped_by_all &= seen <= self._tag_names[metric.name]
                self._tag_names[metric.name] |= seen
            if grouped_by_all:
                return queries

    def _metric_query(self, node: str, metric: Metric) -> dict[str, Any]:
        return {
            "name": metric.name,
            "tags": self._filters | metric.filters() | {self._node_tag: (node,)},
            "group_by": [{"name": "tag", "tags": sorted(self._tag_names[metric.name])}],
        }


def _milliseconds(seconds: float) -> int:
    return math.ceil(round(seconds * 1000, 2))
