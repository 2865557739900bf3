"""The last few minutes of telemetry, held in memory and kept up by reading only what is new."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from aadhpc.core.job import Job
from aadhpc.core.metrics import Metric
from aadhpc.telemetry.nodes import other_names, short_name
from aadhpc.telemetry.source import Source, Store, Stream

# A metric, a node, and whose streams they are: a job's, or nobody's.
_Place = tuple[str, str, str]
_Parts = dict[_Place, dict[frozenset[tuple[str, str]], list[Stream]]]


class RecentSamples(Source):
    """One query for each metric serves all nodes. Only a site's PromQL, which names a job, is asked for each job.

    A sample may reach the store up to `lag` seconds late, so that much is read again.
    """

    def __init__(self, store: Store, metrics: Sequence[Metric], lag: float) -> None:
        self.store, self.location = store, store.location
        self.metrics, self._lag = metrics, lag
        self._parts: _Parts = {}
        self._since = self._until = np.inf
        self._queried: set[str] = set()
        self._by_short_name: dict[str, list[str]] = {}

    def metric_names(self) -> Sequence[str]:
        return [metric.name for metric in self.metrics]

    def is_per_job(self, metric: Metric) -> bool:
        return self.store.is_per_job(metric)

    def node_names(self) -> set[str]:
        """Of the nodes that have a sample among those held."""
        return {node for _, node, _ in self._parts} - {""}

    def streams_of(self, metric: str) -> Iterator[tuple[str, Stream]]:
        """Each that is held, with its node."""
        for (name, node, _), streams in self._parts.items():
            if name == metric:
                yield from ((node, stream) for (stream,) in streams.values())

    def advance(self, jobs: Sequence[Job], since: float, until: float) -> None:
        """Hold [since, until), and nothing older. If the store fails, what is held stays as it was."""
        fresh = max(since, self._until - self._lag) if self._since <= since and self._until <= until else since
        parts: _Parts = defaultdict(lambda: defaultdict(list))
        for place, streams in self._parts.items():
            for tags, (stream,) in streams.items():
                if kept := _between(stream, since, fresh):
                    parts[place][tags].append(kept)
        for metric in self.metrics:
            for place, stream in self._fetch(metric, jobs, since, fresh, until):
                parts[place][frozenset(stream.tags.items())].append(stream)
        for streams in parts.values():
            for same in streams.values():
                same[:] = [_joined(same)]
        self._parts, self._since, self._until = dict(parts), since, until
        self._queried, self._by_short_name = {job.key for job in jobs}, defaultdict(list)
        for node in self.node_names():
            self._by_short_name[short_name(node)].append(node)

    def read(self, job: Job, node: str, metrics: Sequence[Metric], start: float, end: float) -> Iterator[Stream]:
        for metric in metrics:
            for owner in job.tag_ids if metric.job_tag or self._is_query(metric) else ("",):
                names = [node] if (metric.name, node, owner) in self._parts else self._other_names(node)
                for (stream,) in (
                    one for name in names for one in self._parts.get((metric.name, name, owner), {}).values()
                ):
                    if inside := _between(stream, start, end):
                        yield inside

    def _other_names(self, node: str) -> list[str]:
        return other_names(node, self._by_short_name.get(short_name(node), ()))

    def _is_query(self, metric: Metric) -> bool:
        return bool(metric.query) and self.store.evaluates_queries

    def _fetch(
        self, metric: Metric, jobs: Sequence[Job], since: float, fresh: float, until: float
    ) -> Iterator[tuple[_Place, Stream]]:
        if self._is_query(metric):
            for job in jobs:
                start = max(fresh if job.key in self._queried else since, job.start or 0)
                for node in job.nodes:
                    for stream in self.store.read(job, node, [metric], start, until):
                        yield (metric.name, node, job.raw_id), stream
            return
        for points in self.store.scan(metric, fresh, until):
            if not isinstance(points.values, list):
                owner = points.tags.get(metric.job_tag, "") if metric.job_tag else ""
                stream = Stream(metric.name, points.tags, points.times / 1e6, np.asarray(points.values, float))
                yield (metric.name, points.node, owner), stream


def _between(stream: Stream, start: float, end: float) -> Stream | None:
    first, stop = stream.times.searchsorted((start, end))
    return (
        Stream(stream.metric, stream.tags, stream.times[first:stop], stream.values[first:stop])
        if stop > first
        else None
    )


def _joined(parts: Sequence[Stream]) -> Stream:
    """A copy, which frees what the parts were cut from. A store's times are coarser than ours, so one may repeat."""
    times, firsts = np.unique(np.concatenate([part.times for part in parts]), return_index=True)
    return Stream(parts[0].metric, parts[0].tags, times, np.concatenate([part.values for part in parts])[firsts])
