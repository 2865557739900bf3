"""From a source and an intervals file to labelled runs."""

import logging
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from aadhpc.core.config import SeriesConfig
from aadhpc.core.errors import InputError, listing
from aadhpc.core.job import Job
from aadhpc.core.metrics import Metric, SeriesSpec
from aadhpc.core.progress import Show, show_nothing
from aadhpc.core.series import Floats, Ints, true_runs
from aadhpc.core.times import HOUR, iso
from aadhpc.diagnosis.intervals import HEALTHY, Interval, join_overlapping
from aadhpc.diagnosis.runs import Run, run_between, store_by_time
from aadhpc.learning.counters import Movement
from aadhpc.learning.features import OF_NODES
from aadhpc.scoring.coverage import median_periods
from aadhpc.telemetry.absence import why_no_samples
from aadhpc.telemetry.assembly import assemble
from aadhpc.telemetry.choice import choose_spec
from aadhpc.telemetry.source import Source

# In place of a label's number.
UNLABELLED, TWO_ANOMALIES, TWO_LABELS, INCOMPLETE = -1, -2, -3, -4
MAX_VALUES = 500_000_000

LabelledRuns = list[tuple[Run, list[Interval]]]

_SURVEYED_RUNS, _SURVEYED_SECONDS = 200, HOUR
_LEAST_PRESENCE = 0.9

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Recording:
    """One node's trimmed rows without a break, and the label of each. Those of one `unit` are never split up."""

    node: str
    start: float
    rows: Floats
    labels: Ints
    unit: str
    intervals: Sequence[Interval]

    def window_labels(self, size: int) -> Ints:
        if len(self.rows) < size:
            return np.empty(0, np.intp)
        labels = np.lib.stride_tricks.sliding_window_view(self.labels, size)
        holes = np.convolve(np.isnan(self.rows).any(axis=1), np.ones(size), "valid") > 0
        return np.where(holes, INCOMPLETE, np.where(labels.min(axis=1) == labels.max(axis=1), labels[:, 0], TWO_LABELS))

    def values_of(self, column: str) -> set[str]:
        return {interval.columns[column] for interval in self.intervals if column in interval.columns}


@dataclass(frozen=True, slots=True)
class Recordings:
    """`labels` starts with `healthy`. `periods` has the channels whose samples are further apart than the step."""

    spec: SeriesSpec
    trim: float
    labels: tuple[str, ...]
    runs: Sequence[Recording]
    periods: Mapping[str, float]


def needs_jobs(source: Source, choice: SeriesConfig) -> bool:
    """Whether the runs have to come from job records."""
    # Any step will do here, and giving one spares the search for it.
    return not store_by_time(source, choose_spec(source, replace(choice, step=1), []).metrics)


def load_recordings(
    source: Source,
    choice: SeriesConfig,
    intervals: Sequence[Interval],
    jobs: Sequence[Job] | None,
    trim: float,
    progress: Show = show_nothing,
) -> Recordings:
    """A run is one of `jobs` on one node; or, without them, intervals that overlap."""
    labels = (HEALTHY, *sorted({interval.label for interval in intervals} - {HEALTHY}))
    runs = _without_bystanders(_labelled_runs(intervals, jobs))
    spec = _surveyed_spec(source, choice, runs)
    if sum(run.end - run.start for run, _ in runs) / spec.step * len(spec.channel_names) > MAX_VALUES:
        raise InputError(f"the intervals hold over {MAX_VALUES:,} values; use fewer, or fewer --metrics")
    trimmed, recordings, empty = math.ceil(trim / spec.step), [], []
    periods = []
    for done, ((run, own), unit) in enumerate(zip(runs, _units(runs), strict=True)):
        progress("Reading", done, len(runs))
        pieces = [(OF_NODES.rounded(one.values), one.periods) for one in assemble(source, run.job, run.node, spec)]
        rows = np.concatenate([values for values, _ in pieces])
        periods += [own_periods for _, own_periods in pieces]
        of_rows = _row_labels(run.start + spec.step * np.arange(len(rows)), own, labels)
        if not (unbroken := true_runs(np.asarray(~np.isnan(rows).all(axis=1)))):
            empty.append(str(run))
        for first, stop in unbroken:
            if stop - first > 2 * trimmed:
                kept, start = slice(first + trimmed, stop - trimmed), run.start + (first + trimmed) * spec.step
                recordings.append(Recording(run.node, start, rows[kept], of_rows[kept], unit, own))
    if empty:
        log.warning("%d runs have no samples: %s", len(empty), listing(empty, 3))
    if not recordings:
        raise InputError(f"no run is longer than the {2 * trim:g} s that are trimmed from it; lower --trim")
    medians = zip(spec.channel_names, median_periods(periods, len(spec.channel_names)).round(1).tolist(), strict=True)
    return Recordings(spec, trim, labels, recordings, {name: period for name, period in medians if period > spec.step})


def _labelled_runs(intervals: Sequence[Interval], jobs: Sequence[Job] | None) -> LabelledRuns:
    by_node: dict[str, list[Interval]] = defaultdict(list)
    for interval in intervals:
        by_node[interval.node].append(interval)
    if jobs is None:
        runs = [run_between(node, *span) for node, own in by_node.items() for span in join_overlapping(own)]
    else:
        runs = [Run(job, node, *job.span) for job in jobs if job.span for node in job.nodes if node in by_node]
    found = ((run, [one for one in by_node[run.node] if one.overlaps(run.start, run.end)]) for run in runs)
    if not (labelled := [(run, own) for run, own in found if own and run.end > run.start]):
        first, others = intervals[0], listing(sorted({node for job in jobs or () for node in job.nodes}))
        raise InputError(
            f"no job ran in any of the intervals, such as on {first.node} from {iso(first.start)} to {iso(first.end)}; "
            + (f"jobs of that time ran on {others}" if others else "the job records have none of that time")
        )
    return labelled


def _units(runs: LabelledRuns) -> list[str]:
    """Runs that share a group or a job get one name, also if they do so only through other runs."""
    leaders: dict[str, str] = {}

    def leader_of(name: str) -> str:
        while (above := leaders.get(name, name)) != name:
            name = above
        return name

    firsts = []
    for run, own in runs:
        names = [f"group {interval.group}" for interval in own if interval.group]
        names += [run.job.key] * (bool(run.job.job_id) or not names)
        first, *others = sorted(set(map(leader_of, names)), key=lambda name: (not name.startswith("group "), name))
        leaders |= dict.fromkeys(others, first)
        firsts.append(first)
    return list(map(leader_of, firsts))


def _without_bystanders(runs: LabelledRuns) -> LabelledRuns:
    """The other nodes of an anomalous job wait for the sick one, so they are no example of health."""

    def jobs_of(run: Run, own: Sequence[Interval]) -> set[str]:
        return ({run.job.job_id} | {f"group {interval.group}" for interval in own if interval.group}) - {""}

    sick: dict[str, list[Interval]] = defaultdict(list)
    for run, own in runs:
        for job in jobs_of(run, own):
            sick[job] += (interval for interval in own if interval.label != HEALTHY)
    kept = [
        (run, own)
        for run, own in runs
        if any(interval.label != HEALTHY for interval in own)
        or not any(anomaly.overlaps(run.start, run.end) for job in jobs_of(run, own) for anomaly in sick[job])
    ]
    if len(kept) < len(runs):
        log.info("left out %d healthy nodes of anomalous jobs", len(runs) - len(kept))
    return kept


def _row_labels(times: Floats, intervals: Sequence[Interval], labels: Sequence[str]) -> Ints:
    found = np.full(len(times), UNLABELLED)
    for interval in sorted(intervals, key=lambda interval: interval.label != HEALTHY):
        inside, label = slice(*times.searchsorted([interval.start, interval.end])), labels.index(interval.label)
        found[inside] = np.where(np.isin(found[inside], [UNLABELLED, 0, label]), label, TWO_ANOMALIES)
    return found


def _surveyed_spec(source: Source, choice: SeriesConfig, runs: LabelledRuns) -> SeriesSpec:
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
        raise InputError(why_no_samples(source, spec.metrics, (run.job for run, _ in runs)))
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
