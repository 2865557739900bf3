"""Whether a finished job ran on a sick node. It adds to the job's verdict, and never changes the outcome."""

import logging
import math
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from aadhpc.core.errors import UnavailableError, first_line, listing
from aadhpc.core.job import Job
from aadhpc.core.verdict import Finding, Sickness, Verdict
from aadhpc.diagnosis.intervals import NO_ANOMALY, UNFAMILIAR, UNKNOWN
from aadhpc.diagnosis.model import METRICS_NAMED, DiagnosisModel
from aadhpc.diagnosis.monitor import Diagnosis, diagnose
from aadhpc.diagnosis.surroundings import Surroundings
from aadhpc.scoring.coverage import MIN_COVERAGE
from aadhpc.scoring.neighbours import NO_NEIGHBOURS, Neighbours
from aadhpc.scoring.pair import Pair
from aadhpc.telemetry.source import Source

# A verdict is one line of the log, however wide its job.
_MOST_LISTED = 100
# After an outage, later jobs go undiagnosed for this long, so that each does not wait out the time limit.
_PAUSE_SECONDS = 60

log = logging.getLogger(__name__)


class SickNodes:
    """An examiner. Its model and source are opened on first use, and no verdict waits for a source that is down."""

    failure = "its nodes were not diagnosed"

    def __init__(
        self,
        model: Callable[[], DiagnosisModel],
        source: Callable[[], Source],
        seconds: float,
        identities: Path | None = None,
    ) -> None:
        self._model, self._source, self._seconds, self._identities = model, source, seconds, identities
        self._is_checked, self._paused_until, self._outage = False, 0.0, ""

    def check(self) -> None:
        self._model()

    def examine(self, verdict: Verdict, pair: Pair, neighbours: Neighbours) -> Verdict:
        if time.monotonic() >= self._paused_until:
            try:
                if not self._is_checked:
                    self._model().check_source(self._source())
                    self._is_checked = True
                return with_node_health(
                    verdict, self._source(), self._model(), self._seconds, neighbours, self._identities
                )
            except UnavailableError as error:
                log.warning("job %s: %s: %s", verdict.job.job_id, self.failure, error)
                self._paused_until, self._outage = time.monotonic() + _PAUSE_SECONDS, first_line(error)
        return verdict.remarking(f"{self.failure}: {self._outage}")


@dataclass
class _Tally:
    first: float = 0
    last: float = 0
    windows: int = 0
    metrics: Counter[str] = field(default_factory=Counter)

    def add(self, window: Diagnosis) -> None:
        self.first, self.last, self.windows = self.first or window.time, window.time, self.windows + 1
        self.metrics.update(window.metrics)


class NodeHealth(NamedTuple):
    """Without a sickness, the node was healthy only if its run `was_seen`."""

    sicknesses: list[Sickness]
    was_seen: bool


def node_health(
    source: Source, model: DiagnosisModel, job: Job, node: str, deadline: float, around: Surroundings
) -> NodeHealth:
    tallies, windows, labelled, in_time = defaultdict[str, _Tally](_Tally), 0, 0, True
    for window in diagnose(source, model, job, node, around):
        if not (in_time := time.monotonic() < deadline):
            break
        windows, labelled = windows + 1, labelled + (window.label not in (UNKNOWN, UNFAMILIAR))
        if window.label not in NO_ANOMALY:
            tallies[window.label].add(window)
    step = model.settings.series.step
    found = [
        Sickness(node, label, one.first, one.last, one.windows * step, (*dict(one.metrics.most_common(METRICS_NAMED)),))
        for label, one in tallies.items()
    ]
    return NodeHealth(found, in_time and labelled >= max(model.settings.confidence, MIN_COVERAGE * windows))


def with_node_health(
    verdict: Verdict,
    source: Source,
    model: DiagnosisModel,
    seconds: float = math.inf,
    neighbours: Neighbours = NO_NEIGHBOURS,
    identities: Path | None = None,
) -> Verdict:
    """Other jobs wait for their verdicts meanwhile, so it stops after about `seconds`.

    It names no culprit: the verdict is kept and exported as one user's, and the culprit is another's.
    """
    job, deadline = verdict.job, time.monotonic() + seconds
    if job.span is None or job.span[1] - job.span[0] < model.settings.shortest_run:
        return replace(verdict, nodes_diagnosed=0)
    healths, around = [], Surroundings(job, model.settings.series, source.by_time, neighbours, identities)
    for node in source.nodes(job):
        healths.append(node_health(source, model, job, node, deadline, around))
        if time.monotonic() >= deadline:
            verdict = verdict.remarking(f"the diagnosis of its nodes was cut short after {seconds:g} s")
            break
    sick = sorted((sickness for health in healths for sickness in health.sicknesses), key=lambda one: -one.seconds)
    diagnosed = sum(health.was_seen or bool(health.sicknesses) for health in healths)
    verdict = replace(verdict, nodes_diagnosed=diagnosed, sick_nodes=tuple(sick[:_MOST_LISTED]))
    if not sick:
        return verdict
    nodes, cases = len({one.node for one in sick}), listing((f"{one.node} ({one.label})" for one in sick), 3)
    said = f"it ran on {'a sick node' if nodes == 1 else f'{nodes} sick nodes'}: {cases}"
    return verdict.with_findings(Finding("sick-node", said)).remarking(said)
