"""One round of diagnosis: the latest windows of each node, and one alert for each anomaly that a node has."""

import dataclasses
import logging
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from aadhpc.core.config import Config
from aadhpc.core.job import Job
from aadhpc.core.series import true_runs
from aadhpc.core.times import iso
from aadhpc.diagnosis.culprits import culprit_record
from aadhpc.diagnosis.intervals import NO_ANOMALY
from aadhpc.diagnosis.model import DiagnosisModel
from aadhpc.diagnosis.monitor import Diagnosis, NodeMonitor
from aadhpc.diagnosis.surroundings import Surroundings
from aadhpc.jobs.sources import is_running
from aadhpc.probe.identities import identities_folder
from aadhpc.scoring.neighbours import Neighbours
from aadhpc.service.watch.feeds import FollowedStore
from aadhpc.store.database import Database
from aadhpc.store.watching import WatchMemory
from aadhpc.telemetry.assembly import assemble
from aadhpc.telemetry.nodes import names_of
from aadhpc.telemetry.source import Source

NODE_KEYS = ("time", "kind", "node", "label", "metrics", "job_ids", "window_end", "model", "cluster", "culprit")

# Rounds overlap, so that one which starts late leaves no window unseen.
_PERIODS_DIAGNOSED = 1.5
# A watch that has just started learns each run's normal from this long ago.
_NORMAL_SECONDS = 480
# Read again, so that a round's first step has samples before it.
_OVERLAP_SECONDS = 300
# An anomaly that comes and goes raises no new alert until it has been away for this long.
_RECOVERY_SECONDS = 3600

log = logging.getLogger(__name__)


@dataclasses.dataclass
class _Followed:
    """A node, since `began`. Its monitor knows what is normal for the run."""

    began: float
    monitor: NodeMonitor
    windows: list[Diagnosis] = dataclasses.field(default_factory=list)


@dataclasses.dataclass
class NodeWatch:
    config: Config
    store: FollowedStore
    model: DiagnosisModel
    database: Database
    _followed: dict[str, _Followed] = dataclasses.field(default_factory=dict)

    @property
    def reach(self) -> float:
        """How many seconds a round looks back."""
        settings = self.model.settings
        for_normal = _NORMAL_SECONDS * self.model.compares
        confirmation = settings.confidence * settings.series.step
        return self._lag + settings.shortest_run + confirmation + self._told_seconds + for_normal

    @property
    def _told_seconds(self) -> float:
        """Of the windows that a round tells about."""
        settings = self.model.settings
        onset = (settings.window + settings.confidence) * settings.series.step * self.model.misnames_onsets
        return onset + max(settings.series.step, _PERIODS_DIAGNOSED * self.config.watch.period)

    @property
    def _lag(self) -> float:
        return max(self.config.watch.lag - self.model.settings.trim, 0)

    def round(self, runs: Sequence[Job], now: float) -> list[dict[str, Any]]:
        """A record for each node whose job is old enough for a window. `runs` include those that ended in reach."""
        settings, since, end = self.model.settings, now - self.reach, now - self._lag
        running = list(filter(is_running, runs))
        ended = sorted((run for run in runs if not is_running(run)), key=lambda run: run.end or 0)
        idle_since = {node: run.end for run in ended for node in run.nodes}
        jobs_on = defaultdict[str, list[Job]](list)
        for job in sorted(running, key=lambda job: job.start or 0):
            for node in job.nodes:
                jobs_on[node].append(job)
        recent = self.store.samples(settings.series.metrics)
        if running or self.config.diagnosis.idle_nodes:
            recent.advance(running, since, now)
        known = recent.node_names()
        idle = known - {name for node in jobs_on for name in names_of(node, known)}
        nodes = sorted({*jobs_on, *(idle if self.config.diagnosis.idle_nodes else ())})
        self._followed = {node: self._followed[node] for node in nodes if node in self._followed}
        neighbours, identities = Neighbours(runs), identities_folder(self.config)
        around = cache(lambda job: Surroundings(job, settings.series, recent, neighbours, identities))
        records, sick, cluster = [], [], self.config.slurm.cluster or ""
        for node in nodes:
            jobs = jobs_on[node]
            oldest = jobs[0] if jobs else Job("", "", (node,), idle_since.get(node), cluster=cluster)
            if windows := self._follow(recent, oldest, node, around(oldest), since, end):
                window, is_named = _most_telling(windows, self.model)
                records.append(self._record(window, jobs, oldest.cluster, now))
                sick += records[-1:] * is_named
        self._alert(sick, now)
        return records

    def _follow(
        self, recent: Source, job: Job, node: str, around: Surroundings, since: float, end: float
    ) -> list[Diagnosis]:
        """The node's latest windows. Each is diagnosed once."""
        spec, began, until = self.model.settings.series, job.start or 0, end - self.model.settings.trim
        followed = self._followed.get(node)
        if not followed or began > followed.began or not since <= followed.monitor.next <= end:
            # On the job's own grid, which its other nodes share.
            first = began + spec.step * max((since - began) // spec.step, 0)
            followed = _Followed(first, NodeMonitor(self.model))
        else:
            overlap = min(followed.monitor.next - followed.began, _OVERLAP_SECONDS) // spec.step
            first = followed.monitor.next - spec.step * overlap
        for piece in assemble(recent, dataclasses.replace(job, start=min(first, end), end=end), node, spec):
            followed.windows += followed.monitor.feed(piece, around, until)
        followed.windows = [window for window in followed.windows if window.time >= until - self._told_seconds]
        self._followed[node] = followed
        return followed.windows

    def _record(self, window: Diagnosis, jobs: Sequence[Job], cluster: str, now: float) -> dict[str, Any]:
        found = window.node, window.label, list(window.metrics), [job.job_id for job in jobs], iso(window.time)
        values = iso(round(now)), "node", *found, self.model.id, cluster, culprit_record(window.culprit)
        return dict(zip(NODE_KEYS, values, strict=True))

    def _alert(self, records: Sequence[dict[str, Any]], now: float) -> None:
        channels, since = self.config.alerts.channels, now - max(_RECOVERY_SECONDS, 2 * self.config.watch.period)
        memory = WatchMemory(self.database, channels)
        known, seen, alerts = memory.anomalies(since), {}, []
        for record in records:
            if (anomaly := (record["node"], record["label"])) not in known:
                log.warning("node %s is sick with %s", *anomaly)
            if not known.get(anomaly):
                alerts.append(record)
            seen[anomaly] = bool(known.get(anomaly) or channels)
        memory.note_anomalies(seen, alerts, now, since)


def _most_telling(windows: Sequence[Diagnosis], model: DiagnosisModel) -> tuple[Diagnosis, bool]:
    """A window of the latest spell of sickness, and whether its name is sure enough for an alert.

    A window that spans a spell's onset is often misnamed, so one that goes on is named by those that came after.
    """
    spells = true_runs(np.array([window.label not in NO_ANOMALY for window in windows]))
    if not spells:
        return windows[-1], False
    first, stop = spells[-1]
    spell = windows[first:stop]
    if not model.misnames_onsets:
        return spell[-1], True
    settings = model.settings
    if stop == len(windows):
        spell = spell[settings.window - 1 :]
    elif first < settings.confidence and len(spell) < settings.window:
        spell = []  # the end of one that earlier rounds have told
    if not spell:
        return windows[-1], False
    ((label, _),) = Counter(window.label for window in spell).most_common(1)
    return next(window for window in reversed(spell) if window.label == label), True
