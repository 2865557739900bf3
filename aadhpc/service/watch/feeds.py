"""Where the watch gets the latest telemetry of running jobs."""

import dataclasses
import math
from collections.abc import Callable, Container, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from aadhpc.core.config import WatchConfig
from aadhpc.core.job import Job
from aadhpc.core.metrics import Metric
from aadhpc.scoring.judging import model_for_job
from aadhpc.scoring.model import Model
from aadhpc.telemetry.recent import RecentSamples
from aadhpc.telemetry.source import Source, Store


class Stretch(NamedTuple):
    """The part of a running job that a check looks at, as a job that has ended, and the model on its grid."""

    job: Job
    model: Model


class Fetched(NamedTuple):
    """`stretches` are by the run's key. For a run that has none, `left_out` says why, unless it is too `early`.

    `outside` is the work outside any job that the source shows, which has stretches too.
    """

    source: Source
    stretches: dict[str, Stretch]
    left_out: str = ""
    early: Container[str] = ()
    outside: Sequence[Job] = ()


class Feed(Protocol):
    def fetch(self, jobs: Sequence[Job], model: Model, now: float) -> Fetched: ...


def stretch_seconds(model: Model, config: WatchConfig) -> float:
    """The model's window, or the period if that is longer, so that no part of a job goes unseen."""
    step = model.settings.series.step
    return step * max(model.settings.window, math.ceil(config.period / step))


def latest_stretch(job: Job, model: Model, config: WatchConfig, since: float, until: float) -> Stretch:
    """It ends with the step that holds `until`, on the grid that the job's final verdict will use."""
    began, step = job.start or 0, model.settings.series.step
    end = began + step * (max(until - began, 0) // step + 1)
    start = max(began + step * (max(since - began, 0) // step), end - stretch_seconds(model, config))
    return Stretch(dataclasses.replace(job, start=min(start, end), end=end), model)


class FollowedStore:
    """A server, or files that `reopen` reads again once they have changed."""

    def __init__(self, store: Store, reopen: Callable[[], Source], lag: float) -> None:
        self._reopen, self._lag = reopen, lag
        self._recent, self._signature = RecentSamples(store, (), lag), _signature(store)

    def samples(self, metrics: Sequence[Metric]) -> RecentSamples:
        """Those of the last round, unless the files or the metrics have changed."""
        store = self._recent.store
        if has_changed := (signature := _signature(store)) != self._signature:
            reopened = self._reopen().by_time
            assert reopened, "it was a store when the watch began"
            store, self._signature = reopened, signature
        if has_changed or metrics != self._recent.metrics:
            self._recent = RecentSamples(store, metrics, self._lag)
        return self._recent


def _signature(store: Store) -> list[tuple[int, int]]:
    if store.is_server:
        return []
    path = Path(store.location)
    statuses = [file.stat() for file in (path.iterdir() if path.is_dir() else [path])]
    return sorted((status.st_mtime_ns, status.st_size) for status in statuses)


class SourceFeed:
    """Asks a source about each job in turn."""

    def __init__(self, source: Source, config: WatchConfig) -> None:
        self._source, self._config = source, config
        self._metrics: Sequence[Metric] = ()
        self._reach = 0.0

    def fetch(self, jobs: Sequence[Job], model: Model, now: float) -> Fetched:
        if (metrics := model.settings.series.metrics) != self._metrics:
            self._metrics, self._reach = metrics, 0
        if not jobs:
            return Fetched(self._source, {})
        # How far back to look depends on the data's period, which only a first look can tell.
        reach = max(self._reach, self._reach_of(model))
        while True:
            self._reach = reach
            self._catch_up(jobs, now)
            stretches = {job.key: self._stretch(job, model, now) for job in jobs}
            if (reach := max(self._reach_of(stretch.model) for stretch in stretches.values())) <= self._reach:
                return Fetched(self._source, stretches)

    def _catch_up(self, jobs: Sequence[Job], now: float) -> None:
        """A source that is asked directly is never behind."""

    def _reach_of(self, model: Model) -> float:
        return stretch_seconds(model, self._config) + self._config.lag + 2 * model.settings.series.step

    def _stretch(self, job: Job, model: Model, now: float) -> Stretch:
        """Up to where all of the job's telemetry has come, unless some is later than `lag` allows."""
        held = dataclasses.replace(job, start=max(job.start or 0, now - self._reach), end=now)
        model = model_for_job(model, self._source, held)
        overdue = now - self._config.lag - model.settings.series.step
        metrics = model.settings.series.metrics
        until = min(self._newest(job, node, metric, overdue, now) for node in job.nodes for metric in metrics)
        return latest_stretch(job, model, self._config, 0, until)

    def _newest(self, job: Job, node: str, metric: Metric, since: float, now: float) -> float:
        streams = self._source.read(job, node, [metric], since, now)
        return max((float(stream.times[-1]) for stream in streams), default=since)


class StoreFeed(SourceFeed):
    """Holds the latest samples of all nodes, so that one query for each metric serves every job."""

    def __init__(self, store: Store, reopen: Callable[[], Source], config: WatchConfig) -> None:
        super().__init__(store, config)
        self._store = FollowedStore(store, reopen, config.lag)

    def _catch_up(self, jobs: Sequence[Job], now: float) -> None:
        self._source = recent = self._store.samples(self._metrics)
        recent.advance(jobs, now - self._reach, now)
