"""A few short reads of telemetry, however large the cluster, to see its metrics, period and clock."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from aadhpc.core.job import Job
from aadhpc.core.metrics import Metric, SeriesSpec
from aadhpc.probe.counters import JOB_TAG, SAMPLES, SINCE_TAG, UP, WATCHED
from aadhpc.telemetry.profiles.tally import is_owed_a_profile
from aadhpc.telemetry.source import Source, Store, Stream
from aadhpc.telemetry.tallies import CLOCKS, REACH

RECENT_SECONDS = 900

_MOST_NODES = 10
# Far enough to find samples that were stamped in the wrong time zone.
_FUTURE_SECONDS = 15 * 3600
# A shorter job may have ended before its first sample.
_SHORTEST_JOB = 5


class Glimpse(NamedTuple):
    """`periods` has each metric that had samples, with NaN if they were too few.

    `ahead` is how far the newest sample lies after the moment when it was due, if that moment is known.
    """

    node: str
    job_id: str | None
    periods: dict[str, float]
    ahead: float | None


class Sighting(NamedTuple):
    """A job on its first node. `first_seen` is how long after its start the probe saw it, if it did."""

    job_id: str
    node: str
    was_probed: bool
    first_seen: float | None
    was_refused: bool

    def __str__(self) -> str:
        return f"{self.job_id} on {self.node}"


def latest_readings(source: Source) -> dict[str, float]:
    """When each node's probe last reported, by its own clock."""
    now, latest = time.time(), dict[str, float]()
    for points in (
        store.scan(CLOCKS[0], now - RECENT_SECONDS, now + _FUTURE_SECONDS) if (store := source.by_time) else ()
    ):
        latest[points.node] = max(latest.get(points.node, 0), points.times[-1] / 1e6)
    return latest


def sightings(source: Source, runs: Sequence[Job]) -> list[Sighting]:
    """Of the first few runs that are long enough."""
    long_enough = [(run, run.span) for run in runs if run.span and run.span[1] - run.span[0] >= _SHORTEST_JOB]
    return [_sighting(source, run, *span) for run, span in long_enough[:_MOST_NODES]]


def _sighting(source: Source, run: Job, start: float, end: float) -> Sighting:
    outcomes = Metric(SAMPLES, tags={"kind": ("decoded", "refused")}, job_tag=JOB_TAG)
    was_probed, seen, looks = False, [], defaultdict[str, float](float)
    for stream in source.read(run, run.nodes[0], [*CLOCKS, outcomes], end - REACH, end + REACH):
        since, last = float(stream.tags[SINCE_TAG]), stream.times[-1]
        if stream.metric == UP:
            was_probed |= since <= end - _SHORTEST_JOB and last >= end
        elif stream.metric != WATCHED:
            looks[stream.tags["kind"]] += stream.values[-1]
        elif last >= start:  # or else it is an earlier run's
            seen.append(since - start)
    was_refused = looks["refused"] > looks["decoded"]
    return Sighting(run.job_id, run.nodes[0], was_probed or bool(seen), max(seen, default=None), was_refused)


def live_store(source: Source, spec: SeriesSpec) -> Store | None:
    """The source, if it can be asked about all nodes as they are now, rather than about finished jobs."""
    return source.by_time if source.is_server and stored_metrics(spec) else None


def stored_metrics(spec: SeriesSpec) -> list[Metric]:
    return [metric for metric in spec.metrics if not metric.query]


def take_glimpses(source: Source, spec: SeriesSpec, runs: Callable[[], Sequence[Job]]) -> list[Glimpse]:
    glimpses = _of_now(store, spec) if (store := live_store(source, spec)) else _of_runs(source, spec, runs())
    return list(islice(glimpses, _MOST_NODES))


def _of_now(store: Store, spec: SeriesSpec) -> Iterator[Glimpse]:
    metrics = [replace(metric, job_tag=None) for metric in stored_metrics(spec)]
    start, end = time.time() - RECENT_SECONDS, time.time() + _FUTURE_SECONDS
    nodes = list(filter(None, store.nodes_with(metrics[0], start, end)))
    # A job's own metrics end with the job, so their age says nothing.
    continuous = not all(metric.job_tag for metric in stored_metrics(spec))
    for node in nodes[:: max(len(nodes) // _MOST_NODES, 1)]:
        before = time.time()
        periods, newest = _summary(store.read(Job("0", "0"), node, metrics, start, end))
        ahead = None if newest is None else max(newest - time.time(), 0) + continuous * min(newest - before, 0)
        yield Glimpse(node, None, periods, ahead)


def _of_runs(source: Source, spec: SeriesSpec, runs: Sequence[Job]) -> Iterator[Glimpse]:
    """The longest runs show the period best. Each gives one node, and another than before where it can."""
    seen: set[str] = set()
    for run in sorted(runs, key=lambda run: (run.start or 0) - (run.end or 0)):
        if run.span is None or run.span[1] - run.span[0] < _SHORTEST_JOB:
            continue
        steps = [step for step in run.steps if is_owed_a_profile(step)]
        worked = [node for step in steps for node in step.nodes] or run.nodes
        seen.add(node := next((node for node in worked if node not in seen), worked[0]))
        ends = [step.end for step in steps if step.end and node in step.nodes]
        end = max(ends, default=run.span[1])
        # Slurm takes a last sample as a step ends, by the node's clock; accounting has that end by the controller's.
        timed = source.written_at_step_end and bool(ends) and run.state == "COMPLETED"
        start = max(end - RECENT_SECONDS, run.span[0])
        periods, newest = _summary(source.read(run, node, spec.metrics, start, end + RECENT_SECONDS * timed))
        yield Glimpse(node, run.job_id, periods, newest - end if timed and newest is not None else None)


def _summary(streams: Iterable[Stream]) -> tuple[dict[str, float], float | None]:
    periods, newest = defaultdict(list), []
    for stream in streams:
        periods[stream.metric].append(stream.period)
        newest.append(float(stream.times[-1]))
    return {name: median_known(found) for name, found in periods.items()}, max(newest, default=None)


def median_known(values: Iterable[float]) -> float:
    known = [value for value in values if not np.isnan(value)]
    return float(np.median(known)) if known else np.nan
