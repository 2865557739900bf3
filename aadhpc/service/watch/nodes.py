"""One round of diagnosis: the latest windows of each node, and one alert for each anomaly that a node has."""

import dataclasses
import logging
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from aadhpc.core.config import Config
from aadhpc.core.job import Job
from aadhpc.core.series import true_runs
from aadhpc.core.times import iso
from aadhpc.diagnosis.intervals import HEALTHY, UNKNOWN
from aadhpc.diagnosis.model import DiagnosisModel, Settings
from aadhpc.diagnosis.monitor import Diagnosis, diagnose
from aadhpc.jobs.sources import is_running
from aadhpc.service.watch.feeds import FollowedStore
from aadhpc.store.database import Database
from aadhpc.store.watching import WatchMemory

NODE_KEYS = ("time", "kind", "node", "label", "metrics", "job_ids", "window_end", "model", "cluster")

# Rounds overlap, so that one which starts late leaves no window unseen.
_PERIODS_DIAGNOSED = 1.5
# An anomaly that comes and goes raises no new alert until it has been away for this long.
_RECOVERY_SECONDS = 3600

log = logging.getLogger(__name__)


@dataclasses.dataclass
class NodeWatch:
    config: Config
    store: FollowedStore
    model: DiagnosisModel
    database: Database

    @property
    def reach(self) -> float:
        """How many seconds a round looks back."""
        settings = self.model.settings
        confirmation = (settings.confidence + settings.window) * settings.series.step
        return self._lag + settings.shortest_run + confirmation + _PERIODS_DIAGNOSED * self.config.watch.period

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
        idle = recent.node_names() - {node.partition(".")[0] for node in jobs_on} - set(jobs_on)
        records, sick, cluster = [], [], self.config.slurm.cluster or ""
        for node in sorted({*jobs_on, *(idle if self.config.diagnosis.idle_nodes else ())}):
            jobs = jobs_on[node]
            oldest = jobs[0] if jobs else Job("", "", (node,), idle_since.get(node), cluster=cluster)
            stretch = dataclasses.replace(oldest, start=min(max(oldest.start or 0, since), end), end=end)
            if windows := list(diagnose(recent, self.model, stretch, node)):
                window, is_named = _most_telling(windows, settings)
                records.append(self._record(window, jobs, oldest.cluster, now))
                sick += records[-1:] * is_named
        self._alert(sick, now)
        return records

    def _record(self, window: Diagnosis, jobs: Sequence[Job], cluster: str, now: float) -> dict[str, Any]:
        found = window.node, window.label, list(window.metrics), [job.job_id for job in jobs], iso(window.time)
        return dict(zip(NODE_KEYS, (iso(round(now)), "node", *found, self.model.id, cluster), strict=True))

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


def _most_telling(windows: Sequence[Diagnosis], settings: Settings) -> tuple[Diagnosis, bool]:
    """A window of the latest spell of sickness, and whether its name is sure enough for an alert.

    A window that spans a spell's onset is often misnamed, so one that goes on is named by those that came after.
    """
    spells = true_runs(np.array([window.label not in (HEALTHY, UNKNOWN) for window in windows]))
    if not spells:
        return windows[-1], False
    first, stop = spells[-1]
    spell = windows[first:stop]
    if stop == len(windows):
        spell = spell[settings.window - 1 :]
    elif first < settings.confidence and len(spell) < settings.window:
        spell = []  # the end of one that earlier rounds have told
    if not spell:
        return windows[-1], False
    ((label, _),) = Counter(window.label for window in spell).most_common(1)
    return next(window for window in reversed(spell) if window.label == label), True
