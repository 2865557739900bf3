"""A first look at the labelled runs: which metrics are worth learning from, and which are counters."""

import logging
from collections.abc import Mapping

from msgspec.structs import replace

from aadhpc.core.config import SeriesConfig
from aadhpc.core.errors import InputError, listing
from aadhpc.core.metrics import Metric, SeriesSpec
from aadhpc.diagnosis.intervals import HEALTHY, Interval
from aadhpc.diagnosis.runs import Run
from aadhpc.learning.counters import Movement
from aadhpc.telemetry.choice import choose_spec
from aadhpc.telemetry.source import Source

LabelledRuns = list[tuple[Run, list[Interval]]]

_SURVEYED_RUNS, _SURVEYED_SECONDS = 200, 3600
_LEAST_PRESENCE = 0.9

log = logging.getLogger(__name__)


def surveyed_spec(source: Source, choice: SeriesConfig, runs: LabelledRuns) -> SeriesSpec:
    """Counters become rates, unless the user gave a kind. Metrics that are constant or often absent are dropped."""
    spec = choose_spec(source, choice, [run.job for run, _ in runs])
    given = {entry.rpartition(":")[0] if isinstance(entry, str) else entry.name for entry in choice.metrics}
    movements = {metric.name: Movement() for metric in spec.metrics}
    present: list[set[str]] = []
    for run, start, end in _surveyed_stretches(runs, max(_SURVEYED_SECONDS, 100 * spec.step)):
        present.append(set())
        for stream in source.read(run.job, run.node, spec.metrics, start, end):
            movements[stream.metric].count(stream.values)
            present[-1].add(stream.metric)
    if not (present := [names for names in present if names]):
        raise InputError(f"{source.location} has no samples in the intervals; check their nodes and times (--timezone)")
    rare = [name for name in movements if sum(name in names for names in present) < _LEAST_PRESENCE * len(present)]
    if rare:
        log.warning("left out because many runs lack them: %s", listing(rare))
    varying = [metric for metric in spec.metrics if movements[metric.name].moves and metric.name not in rare]
    if not varying:
        raise InputError("no metric varies in the intervals; choose others with --metrics")
    metrics = tuple(metric if metric.name in given else _with_kind(metric, movements) for metric in varying)
    counters = sum(metric.kind == "counter" for metric in metrics)
    log.info("%d of %d metrics vary, and %d of those are counters", len(metrics), len(spec.metrics), counters)
    return replace(spec, metrics=metrics)


def _surveyed_stretches(runs: LabelledRuns, seconds: float) -> list[tuple[Run, float, float]]:
    """The beginnings of some runs, and of some anomalies: a metric may be still until one begins."""
    starts = [(run, run.start) for run, _ in runs[:: len(runs) // _SURVEYED_RUNS + 1]]
    seen = {run for run, _ in starts}
    onsets = [
        (run, max(one.start - seconds / 2, run.start))
        for run, own in runs
        for one in own
        if one.label != HEALTHY and (run not in seen or one.start > run.start + seconds / 2)
    ]
    chosen = starts + onsets[:: len(onsets) // _SURVEYED_RUNS + 1]
    return [(run, start, min(run.end, start + seconds)) for run, start in chosen]


def _with_kind(metric: Metric, movements: Mapping[str, Movement]) -> Metric:
    """A metric with a unit was described by a preset or by its source."""
    is_total = metric.kind == "gauge" and not metric.unit and movements[metric.name].is_counter(metric.name)
    return replace(metric, kind="counter") if is_total else metric
