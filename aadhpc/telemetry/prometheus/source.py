"""Prometheus and VictoriaMetrics: raw samples of a stored metric, or the values of a site's PromQL."""

import contextlib
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from urllib.parse import SplitResult

import numpy as np

from aadhpc.core.config import SourceConfig
from aadhpc.core.errors import InputError, suggestion
from aadhpc.core.job import Job
from aadhpc.core.metrics import Metric, tag_filters
from aadhpc.core.times import milliseconds
from aadhpc.telemetry.chunks import Chunks, in_halves
from aadhpc.telemetry.nodes import is_name_of, short_name
from aadhpc.telemetry.presets import describe_exporter_metric
from aadhpc.telemetry.prometheus import promql
from aadhpc.telemetry.prometheus.api import PrometheusApi, Samples, TooManySamplesError
from aadhpc.telemetry.source import Filters, Points, Store, Stream

# Prometheus refuses more than 11,000.
_STEPS_A_QUERY = 10_000
# How far a server looks back for a series' latest sample: by default, and at the most that is allowed for.
_USUAL_LOOKBACK_MS = 300_000
_LONGEST_LOOKBACK_MS = 900_000
# A range this short that still passes the server's limits will not be helped by more halving.
_SHORTEST_READ_MS = 1000
_NARROW_IT = "narrow the metric with `tags`, or raise the server's limit"


class PrometheusSource(Store):
    evaluates_queries = True

    def __init__(self, url: SplitResult, config: SourceConfig) -> None:
        self._api = PrometheusApi(url, config)
        self.location = self._api.location
        self._node_label = config.node_tag or "instance"
        self._filters = tag_filters(config.tags)

    def metric_names(self) -> Sequence[str]:
        return self._api.metric_names()

    def describe(self, name: str) -> Metric:
        return describe_exporter_metric(name)

    def check_metrics(self, metrics: Sequence[Metric], advice: str = "") -> None:
        """Each query is also tried once, for a node and a job that do not exist."""
        super().check_metrics(metrics, advice)
        known = set(self.metric_names()) if any(metric.query for metric in metrics) else set()
        now = milliseconds(time.time())
        for metric in metrics:
            if not metric.query:
                continue
            with _naming(metric):
                query = self._query(metric, Job("0", "0"), "no-such-node")
                reading = promql.reading_of(query)
                self._api.evaluated(query, now, now + 1, milliseconds(metric.query_step))
                unknown = [name for name in reading.names if name not in known]
                # Either side of an `or` may name a metric that only other sites have.
                if unknown and (not reading.has_fallback or known.isdisjoint(reading.names)):
                    raise InputError(
                        f"{self.location} has no metric {unknown[0]!r}. {suggestion(unknown[0], known)}{advice}"
                    )

    def read(self, job: Job, node: str, metrics: Sequence[Metric], start: float, end: float) -> Iterator[Stream]:
        first, stop = milliseconds(start), milliseconds(end)
        for metric in metrics:
            parts = defaultdict(list)
            with _naming(metric):
                if metric.query:
                    found = self._evaluate(metric, job, node, first, stop)
                else:
                    stored = partial(self._api.stored, self._selector(metric, job, node))
                    found = _samples(stored, first, stop, _SHORTEST_READ_MS)
                for part in found:
                    parts[frozenset(part.labels.items())].append(part)
            for same in parts.values():
                times = np.concatenate([part.times for part in same]) / 1000
                yield Stream(metric.name, same[0].labels, times, np.concatenate([part.values for part in same]))

    def nodes_with(self, metric: Metric, start: float, end: float) -> Sequence[str]:
        span = milliseconds(start), milliseconds(end)
        nodes = set(map(short_name, self._api.label_values(self._node_label, self._selector(metric), *span)))
        if self._api.label_values("__name__", self._selector(metric, node=""), *span):
            nodes.add("")
        return sorted(nodes)

    def scan(self, metric: Metric, start: float, end: float, node: str | None = None) -> Iterator[Points]:
        selector, chunks = self._selector(metric, node=node), Chunks(milliseconds(start), milliseconds(end))
        for first, stop in chunks:
            try:
                found = self._api.stored(selector, first, stop)
            except TooManySamplesError as error:
                if chunks.too_large():
                    continue
                raise InputError(f"{metric.name}: {error}; {_NARROW_IT}") from error
            chunks.got(sum(len(part.times) for part in found))
            for labels, times, values in found:
                its_node = short_name(labels.get(self._node_label, ""))
                if node in (None, its_node):
                    yield Points(its_node, labels, times * 1000, values)

    def _selector(self, metric: Metric, job: Job | None = None, node: str | None = None) -> str:
        return f"{{{self._matchers({'__name__': (metric.name,)} | self._filters | metric.filters(job), node)}}}"

    def _matchers(self, filters: Filters, node: str | None) -> str:
        of_node = [] if node is None else [promql.node_matcher(self._node_label, node)]
        return ",".join(promql.matchers(filters) + of_node)

    def _query(self, metric: Metric, job: Job, node: str) -> str:
        values = {
            "node": node,
            "node_labels": promql.Code(self._matchers(self._filters, node)),
            "job": promql.Aliases(job.tag_ids),
            "cluster": job.cluster,
            "gpus": str(job.gpus),
            "step": promql.Code(f"{milliseconds(metric.query_step)}ms"),
        }
        return promql.fill(metric.query or "", values)

    def _evaluate(self, metric: Metric, job: Job, node: str, start: int, end: int) -> Iterator[Samples]:
        """Steps count from the job's start, so that every piece of a long job is on one grid."""
        query, step = self._query(metric, job, node), milliseconds(metric.query_step)
        reading = promql.reading_of(query)
        began, reach = start if job.start is None else milliseconds(job.start), milliseconds(reading.reach)
        if start < began + reach + _LONGEST_LOOKBACK_MS + step:
            start = max(start, self._first_own_step(reading.selectors, began, end, step) + reach)
        start += (began - start) % step
        filters = self._filters | metric.filters(job)
        for part in self._steps(query, start, end, step):
            if self._is_wanted(part.labels, node, filters):
                yield part

    def _first_own_step(self, selectors: Sequence[str], began: int, end: int, step: int) -> int:
        """When the selectors stop finding samples from before the job.

        That depends on the scrape period, on gaps and on the server's lookback, so the server is asked.
        """
        if not selectors:
            return began
        earlier = " or ".join(f"count(timestamp({selector}) < {began / 1000})" for selector in selectors)
        try:
            found = list(self._steps(earlier, began, min(end, began + _LONGEST_LOOKBACK_MS), step))
        except InputError:
            # The selectors may be valid only in their context. If the query is wrong, it will say so itself.
            return began + _USUAL_LOOKBACK_MS
        return max((int(part.times[-1]) + step for part in found), default=began)

    def _steps(self, query: str, start: int, end: int, step: int) -> Iterator[Samples]:
        evaluated = partial(self._api.evaluated, query, step=step)
        for first in range(start, end, _STEPS_A_QUERY * step):
            yield from _samples(evaluated, first, min(first + _STEPS_A_QUERY * step, end), step)

    def _is_wanted(self, labels: Mapping[str, str], node: str, filters: Filters) -> bool:
        """A query's result is judged by the labels that it still has."""
        if not is_name_of(node, labels.get(self._node_label, node)):
            return False
        return all(labels[label] in values for label, values in filters.items() if label in labels)


def _samples(fetch: Callable[[int, int], list[Samples]], start: int, end: int, unit: int) -> Iterator[Samples]:
    try:
        for found in in_halves(fetch, start, end, unit, lambda error: isinstance(error, TooManySamplesError)):
            yield from found
    except TooManySamplesError as error:
        raise InputError(f"{error}; {_NARROW_IT}") from error


@contextlib.contextmanager
def _naming(metric: Metric) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{'the query of ' if metric.query else ''}{metric.name}: {error}") from error
