"""From what the user chose, and what the source has, to a full description of the series."""

import itertools
from collections import Counter
from collections.abc import Sequence
from typing import get_args

import numpy as np
from msgspec.structs import replace

from aadhpc.core.config import SeriesConfig
from aadhpc.core.errors import InputError
from aadhpc.core.job import Job
from aadhpc.core.metrics import Kind, Metric, SeriesSpec
from aadhpc.core.times import DAY
from aadhpc.telemetry.absence import why_no_samples
from aadhpc.telemetry.presets import Preset, preset_named
from aadhpc.telemetry.source import Source

_PROBED_JOBS = 10
_PROBED_SECONDS = 1800
_PROBE_STEPS, _PROBE_STEPS_A_JOB = (1, 4, 16), 4096


def choose_spec(source: Source, choice: SeriesConfig, jobs: Sequence[Job]) -> SeriesSpec:
    """Named metrics take their details from the preset, if it has them. `jobs` are probed for the period."""
    preset = Preset(()) if choice.preset is None else preset_named(choice.preset)
    named = tuple(_metric(entry, preset, source) for entry in choice.metrics)
    metrics = named or preset.metrics or source.default_metrics()
    name, count = Counter(metric.name for metric in metrics).most_common(1)[0]
    if count > 1:
        raise InputError(f"the metric {name!r} is chosen twice; to get several channels from it, use `split`")
    source.check_metrics(metrics)
    is_probes = any(metric.kind == "tally" for metric in metrics)
    step = choice.step or preset.step or (_probe_step(jobs) if is_probes else _median_period(source, metrics, jobs))
    return SeriesSpec(metrics, step, choice.max_gap)


def _metric(entry: str | Metric, preset: Preset, source: Source) -> Metric:
    if isinstance(entry, Metric):
        return entry
    name, _, kind = entry.rpartition(":")
    if name and kind in get_args(Kind):
        return replace(_metric(name, preset, source), kind=kind)
    return next((metric for metric in preset.metrics if metric.name == entry), None) or source.describe(entry)


def _probe_step(jobs: Sequence[Job]) -> float:
    """Its readings have no one period. So a second, unless the jobs are so long that a dataset would be huge."""
    lengths = [job.span[1] - job.span[0] for job in jobs if job.span for _ in job.nodes]
    wanted = sum(lengths) / max(len(lengths), 1) / _PROBE_STEPS_A_JOB
    return next((step for step in _PROBE_STEPS if step >= wanted), _PROBE_STEPS[-1])


def _median_period(source: Source, metrics: Sequence[Metric], jobs: Sequence[Job]) -> float:
    with_data = filter(None, (stream_periods(source, metrics, job) for job in jobs))
    periods = sorted(itertools.chain.from_iterable(itertools.islice(with_data, _PROBED_JOBS)))
    if not periods:
        if not (job := next((job for job in jobs[:_PROBED_JOBS] if _has_samples(source, metrics, job)), None)):
            raise InputError(why_no_samples(source, metrics, jobs))
        raise InputError(
            f"{source.location} has too few samples early in job {job.job_id} to show its period; give --step"
        )
    return max(float(f"{periods[(len(periods) - 1) // 2]:.3g}"), 0.001)


def _has_samples(source: Source, metrics: Sequence[Metric], job: Job) -> bool:
    start, end = job.span or (0, 0)
    nodes = source.nodes(job) if job.span else ()
    return any(any(source.read(job, node, metrics, start, min(end, start + DAY))) for node in nodes[:_PROBED_JOBS])


def stream_periods(source: Source, metrics: Sequence[Metric], job: Job) -> list[float]:
    """At the start of the job, on its first node that has samples."""
    if job.span is None:
        return []
    start, end = job.span
    for node in source.nodes(job):
        streams = source.read(job, node, metrics, start, min(end, start + _PROBED_SECONDS))
        if periods := [_without_jitter(stream.period) for stream in streams if not np.isnan(stream.period)]:
            return periods
    return []


def _without_jitter(period: float) -> float:
    return round(period) if abs(period - round(period)) < 0.02 * period else period
