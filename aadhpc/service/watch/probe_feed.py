"""The latest counts of running jobs, and of work outside any job, from whichever store the probes write to."""

import dataclasses
import math
from collections.abc import Iterator, Sequence

import numpy as np

from aadhpc.core.config import WatchConfig
from aadhpc.core.job import Job
from aadhpc.jobs.outside import OutsideWork, is_outside
from aadhpc.learning.mix import LOOKS_A_STEP, WINDOW
from aadhpc.probe.counters import JOB_TAG, SAMPLES, SINCE_TAG, WATCHED
from aadhpc.scoring.judging import model_for_job
from aadhpc.scoring.model import Model
from aadhpc.service.watch.feeds import Fetched, Stretch
from aadhpc.telemetry.recent import RecentSamples
from aadhpc.telemetry.source import Store, Stream
from aadhpc.telemetry.tallies import CLOCKS, REACH

# The probe takes a moment to find a job, and that moment is no gap.
_FIRST_SECONDS = 5
# In less time, a job's start-up could decide. More is not held, so a job with fewer looks than that goes without.
_SHORTEST, _LONGEST = 20, 600
_LOOKS = WINDOW * LOOKS_A_STEP
# Beside `watch.lag`: a scrape, or the cache of an NFS client, can keep a reading back for a minute.
_DELIVERY = 60


class ProbeFeed:
    """A job's stretch ends at its nodes' latest readings, and goes back until it has a period, and a window's looks."""

    def __init__(self, store: Store, config: WatchConfig) -> None:
        self._config, self._recent = config, RecentSamples(store, (), 0)
        self._longest = max(_LONGEST, config.period + REACH)

    def fetch(self, jobs: Sequence[Job], model: Model, now: float) -> Fetched:
        if (metrics := model.settings.series.metrics) != self._recent.metrics:
            self._recent = RecentSamples(self._recent.store, metrics, self._config.lag + _DELIVERY)
        # A stretch may end at a reading that is old, and needs one from before its start.
        self._recent.advance((), now - self._longest - 2 * REACH, now)
        outside, stretches, early = list(self._outside_work(now)), {}, set()
        for job in (*jobs, *outside):
            clocks = [clock for node in job.nodes if (clock := self._clock(job, node, now))]
            if clocks and (stretch := self._stretch(job, clocks)):
                stretches[job.key] = Stretch(stretch, model_for_job(model, self._recent, stretch))
            elif clocks:
                early.add(job.key)
        return Fetched(self._recent, stretches, "no probe has reported from its nodes lately", early, outside)

    def _clock(self, job: Job, node: str, now: float) -> Stream | None:
        """The node's own, which vouches for all that ran on it. None if its probe has gone silent."""
        streams = self._recent.read(job, node, CLOCKS[:1], now - 2 * REACH, now)
        return max((one for one in streams if one.times[-1] > now - REACH), key=lambda one: one.times[-1], default=None)

    def _stretch(self, job: Job, clocks: Sequence[Stream]) -> Job | None:
        """None while the job is too young. Readings come at intervals, so a period alone would leave time unseen."""
        first, end = math.ceil(job.start or 0) + _FIRST_SECONDS, int(min(clock.times[-1] for clock in clocks))
        if end - first < _SHORTEST:
            return None
        interval = max(float(np.diff(clock.times[-2:]).sum()) for clock in clocks)
        start = min(end - max(self._config.period + interval, _SHORTEST), self._since_enough_looks(job, end))
        return dataclasses.replace(job, start=math.floor(max(start, end - self._longest, first)), end=end)

    def _since_enough_looks(self, job: Job, end: float) -> float:
        """On each of its nodes that had so many at all."""
        times, starts = np.arange(end - self._longest, end + 1), []
        samples = [metric for metric in self._recent.metrics if metric.name == SAMPLES]
        for node in job.nodes:
            looks = np.zeros(len(times))
            for stream in self._recent.read(job, node, samples, times[0] - REACH, end + REACH):
                if stream.tags.get("kind") == "decoded":
                    looks += np.interp(times, stream.times, stream.values)
            starts += times[looks <= looks[-1] - _LOOKS][-1:].tolist()
        return min(starts, default=-math.inf)

    def _outside_work(self, now: float) -> Iterator[OutsideWork]:
        """What its node's latest reading still has."""
        for node, stream in self._recent.streams_of(WATCHED):
            if is_outside(job_id := stream.tags.get(JOB_TAG, "")):
                work = OutsideWork.of(job_id, node, math.ceil(float(stream.tags[SINCE_TAG])), None)
                if (clock := self._clock(work, node, now)) and stream.times[-1] >= clock.times[-1]:
                    yield work
