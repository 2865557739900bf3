"""A seeded sample of telemetry: short stretches of one node's time, from jobs or from a whole store."""

import itertools
import math
import random
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from aadhpc.core.errors import InputError
from aadhpc.core.job import Job
from aadhpc.core.metrics import Metric, SeriesSpec
from aadhpc.core.series import Series
from aadhpc.core.times import DAY
from aadhpc.telemetry.assembly import assemble
from aadhpc.telemetry.source import BlindSpot, Source, Store, Stream

# How many metrics are asked where a store has data.
_WITNESSES = 5
_STRETCH_SECONDS, _FEWEST_STEPS = 1800, 30
_FAR_FUTURE = 2**33


@dataclass(frozen=True, slots=True)
class Stretch:
    job: Job
    node: str
    start: float
    end: float

    def streams(self, source: Source, metrics: Sequence[Metric]) -> Iterator[Stream]:
        return source.read(self.job, self.node, metrics, self.start, self.end)

    def series(self, source: Source, spec: SeriesSpec) -> Iterator[Series]:
        return assemble(_WholeRun(source, self.job), replace(self.job, start=self.start, end=self.end), self.node, spec)


class _WholeRun(Source):
    """Sources know a run by its start, so they are asked about the real one while a part of it is assembled."""

    def __init__(self, source: Source, run: Job) -> None:
        self.location, self._source, self._run = source.location, source, run

    def metric_names(self) -> Sequence[str]:
        return self._source.metric_names()

    def read(self, job: Job, node: str, metrics: Sequence[Metric], start: float, end: float) -> Iterator[Stream]:
        return self._source.read(self._run, node, metrics, start, end)

    def blind_spots(self, job: Job, node: str) -> Sequence[BlindSpot]:
        return self._source.blind_spots(self._run, node)


@dataclass(frozen=True, slots=True)
class Sampling:
    """At most `count` stretches of at most `seconds` each, within [since, until). None overlaps another of its job."""

    count: int
    seconds: float
    seed: int
    since: float
    until: float

    @classmethod
    def within(cls, since: float | None, until: float | None, *, count: int, seed: int, step: float | None) -> Self:
        """With stretches that are long enough for a series of this `step`."""
        since, until = since or 0, until or _FAR_FUTURE
        if since >= until:
            raise InputError("--since must be before --until")
        return cls(count, max(_STRETCH_SECONDS, _FEWEST_STEPS * (step or 0)), seed, since, until)

    def of_store(self, store: Store, metrics: Sequence[Metric]) -> list[Stretch]:
        """On a server, an open range ends now and begins a day before its end."""
        if not store.is_server:
            return self.of_files(store, metrics)
        until = time.time() if self.until == _FAR_FUTURE else self.until
        if self.since >= until:
            raise InputError("--since is in the future")
        return replace(self, since=self.since or until - DAY, until=until).of_server(store, metrics)

    def of_jobs(self, source: Source, jobs: Sequence[Job]) -> list[Stretch]:
        """Every job gives one stretch before any gives a second, so that a huge job does not speak for the site."""
        rng = random.Random(self.seed)
        ran = [job for job in jobs if job.span and max(job.span[0], self.since) < min(job.span[1], self.until)]
        chosen = rng.sample(ran, min(self.count, len(ran)))
        turns = itertools.zip_longest(*(self._of_run(job, source.nodes(job), rng) for job in chosen))
        return list(itertools.islice(filter(None, itertools.chain.from_iterable(turns)), self.count))

    def of_server(self, store: Store, metrics: Sequence[Metric]) -> list[Stretch]:
        """Drawn blindly from the nodes and the range, since looking first would read all of it."""
        rng = random.Random(self.seed)
        found = (set(store.nodes_with(metric, self.since, self.until)) - {""} for metric in _shuffled(metrics, rng))
        nodes = sorted(set().union(*itertools.islice(filter(None, found), _WITNESSES)))
        drawn = self._of_run(Job("", "", tuple(nodes), self.since, self.until), nodes, rng)
        return [_without_job(stretch.node, stretch.start, stretch.end) for stretch in drawn]

    def of_files(self, store: Store, metrics: Sequence[Metric]) -> list[Stretch]:
        """Drawn from where there are samples: an export may hold a few hours scattered over months."""
        rng = random.Random(self.seed)
        found = (self._occupied(store, metric) for metric in _shuffled(metrics, rng))
        slots = sorted(set().union(*itertools.islice(filter(None, found), _WITNESSES)))
        return [
            _without_job(node, max(slot * self.seconds, self.since), min((slot + 1) * self.seconds, self.until))
            for node, slot in rng.sample(slots, min(self.count, len(slots)))
        ]

    def _occupied(self, store: Store, metric: Metric) -> set[tuple[str, int]]:
        return {
            (points.node, int(slot))
            for points in store.scan(metric, self.since, self.until)
            if points.node
            for slot in np.unique(points.times // (self.seconds * 1e6))
        }

    def _of_run(self, job: Job, nodes: Sequence[str], rng: random.Random) -> Iterator[Stretch]:
        start, end = job.span or (0, 0)
        start, end = max(start, self.since), min(end, self.until)
        choices = range(len(nodes) * math.ceil((end - start) / self.seconds))
        for choice in rng.sample(choices, min(self.count, len(choices))):
            slot, node = divmod(choice, len(nodes))
            yield Stretch(job, nodes[node], start + slot * self.seconds, min(start + (slot + 1) * self.seconds, end))


def _without_job(node: str, start: float, end: float) -> Stretch:
    return Stretch(Job("", "", (node,), start, end), node, start, end)


def _shuffled(metrics: Sequence[Metric], rng: random.Random) -> list[Metric]:
    return rng.sample(metrics, len(metrics))
