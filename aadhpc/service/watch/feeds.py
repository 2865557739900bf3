"""Where the watch gets the latest telemetry of running jobs."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

from aadhpc.core.config import WatchConfig
from aadhpc.core.job import Job
from aadhpc.core.metrics import Metric
from aadhpc.scoring.judging import model_for_job
from aadhpc.scoring.model import Model
from aadhpc.service.watch.followed import FollowedStore
from aadhpc.telemetry.source import Source, Store


class Stretch(NamedTuple):
    """The part of a running job that a check looks at, as a job that has ended, and the model on its grid."""

    job: Job
    model: Model


class Fetched(NamedTuple):
    """`stretches` are by the run's key. For a run that has none, `left_out` says why."""

    source: Source
    stretches: dict[str, Stretch]
    left_out: str = ""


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


class StoreFeed:
    def __init__(self, store: Store, reopen: Callable[[], Source], config: WatchConfig) -> None:
        self._store, self._config = FollowedStore(store, reopen, config.lag), config
        self._recent, self._reach = self._store.samples(()), 0.0

    def fetch(self, jobs: Sequence[Job], model: Model, now: float) -> Fetched:
        if (metrics := model.settings.series.metrics) != self._recent.metrics:
            self._reach = 0
        self._recent = self._store.samples(metrics)
        if not jobs:
            return Fetched(self._recent, {})
        # How much to hold depends on the data's period, which only a first look can tell.
        reach = max(self._reach, self._reach_of(model))
        while True:
            self._reach = reach
            self._recent.advance(jobs, now - reach, now)
            stretches = {job.key: self._stretch(job, model, now) for job in jobs}
            if (reach := max(self._reach_of(stretch.model) for stretch in stretches.values())) <= self._reach:
                return Fetched(self._recent, stretches)

    def _reach_of(self, model: Model) -> float:
        return stretch_seconds(model, self._config) + self._config.lag + 2 * model.settings.series.step

    def _stretch(self, job: Job, model: Model, now: float) -> Stretch:
        """Up to where all of the job's telemetry has come, unless some is later than `lag` allows."""
        held = dataclasses.replace(job, start=max(job.start or 0, now - self._reach), end=now)
        model = model_for_job(model, self._recent, held)
        overdue = now - self._config.lag - model.settings.series.step
        metrics = model.settings.series.metrics
        until = min(self._newest(job, node, metric, overdue, now) for node in job.nodes for metric in metrics)
        return latest_stretch(job, model, self._config, 0, until)

    def _newest(self, job: Job, node: str, metric: Metric, since: float, now: float) -> float:
        streams = self._recent.read(job, node, [metric], since, now)
        return max((float(stream.times[-1]) for stream in streams), default=since)
