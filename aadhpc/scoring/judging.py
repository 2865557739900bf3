"""One model's verdict on a job: from its record alone, from its series, or from a source."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from statistics import median_low

from aadhpc.core.errors import InputError
from aadhpc.core.job import Job
from aadhpc.core.metrics import SeriesSpec
from aadhpc.core.series import Series
from aadhpc.core.verdict import Host, Verdict
from aadhpc.learning.mix import MOST_STEPS
from aadhpc.scoring.by_steps import judge_by_steps
from aadhpc.scoring.by_work import judge_by_work
from aadhpc.scoring.coverage import MIN_SAMPLES
from aadhpc.scoring.meter import Meter
from aadhpc.scoring.model import Model
from aadhpc.scoring.neighbours import NO_NEIGHBOURS, Neighbours
from aadhpc.scoring.observer import NO_OBSERVER, Observer
from aadhpc.telemetry.assembly import assemble
from aadhpc.telemetry.choice import stream_periods
from aadhpc.telemetry.reread import FirstReadKept
from aadhpc.telemetry.source import Source

NodeSeries = Mapping[str, Iterable[Series]]

# With less, the probe has too few samples of even a busy core.
_SHORTEST_PROBED_RUN = 3
_GPU_METRIC = re.compile("gpu|dcgm|nvidia", re.IGNORECASE)


def judge(
    job: Job,
    series: NodeSeries,
    model: Model,
    neighbours: Neighbours = NO_NEIGHBOURS,
    observer: Observer = NO_OBSERVER,
) -> Verdict:
    """The one step from series to a verdict. `series` has the pieces of each node, on the model's grid."""
    model = replace(model, allocated=job.cpus_a_node or 1)
    observer.begin(model)
    meter, weigh = (
        Meter(job, model.settings.series),
        judge_by_work if model.settings.series.is_probes else judge_by_steps,
    )
    verdict = weigh(job, meter.watching(series), model, neighbours, observer)
    verdict = replace(verdict, host_use=meter.reading())
    return _of_host_alone(verdict) if job.gpus and not reads_gpus(model) else verdict


def reads_gpus(model: Model) -> bool:
    return has_gpu_metrics(model.settings.series)


def has_gpu_metrics(series: SeriesSpec) -> bool:
    return any(map(_GPU_METRIC.search, series.channel_names))


def _of_host_alone(verdict: Verdict) -> Verdict:
    """What the model made of the host waits for word of the cards. Only a search that the probe saw needs none."""
    if verdict.verdict == "unscored" or (verdict.probed and verdict.verdict == "suspect"):
        return verdict
    detail = "the probe does not see what a GPU runs" if verdict.probed else "the model has no GPU metrics"
    host = Host(verdict.verdict, verdict.reason, verdict.detail)
    return replace(verdict, verdict="unsure", reason="gpu-job", detail=detail, host=host)


def score_job(
    job: Job, source: Source, model: Model, neighbours: Neighbours = NO_NEIGHBOURS, observer: Observer = NO_OBSERVER
) -> Verdict:
    """The verdict on one finished run. Nothing is written anywhere."""
    if not job.finished:
        raise InputError(f"job {job.job_id} has not ended, so it cannot be scored yet")
    if verdict := verdict_without_telemetry(job, model):
        return verdict
    samples = FirstReadKept(source) if model.settings.coarsest_step else source
    model = model_for_job(model, samples, job)
    return _heed_source(judge(job, series_of(job, samples, model), model, neighbours, observer), source)


def series_of(job: Job, source: Source, model: Model) -> NodeSeries:
    """Each node's is read only when it is gone through."""
    return {node: assemble(source, job, node, model.settings.series) for node in source.nodes(job)}


def model_for_job(model: Model, source: Source, job: Job) -> Model:
    """A model for several periods, on the grid of this job's telemetry. Each job can have a period of its own."""
    if not model.settings.coarsest_step:
        return model
    if model.settings.series.is_probes and job.span:
        return model.at_step((job.span[1] - job.span[0]) / MOST_STEPS)
    return model.at_step(median_low(stream_periods(source, model.settings.series.metrics, job) or [0]))


def verdict_without_telemetry(job: Job, model: Model) -> Verdict | None:
    """The verdict, if the job's record alone settles it."""
    if job.span is None:
        return Verdict(job, "unscored", model.id, reason="never-ran", detail="it was never given a node")
    ran, needed = job.span[1] - job.span[0], (MIN_SAMPLES - 1) * max(model.settings.periods)
    needed = _SHORTEST_PROBED_RUN if model.settings.series.is_probes else needed
    if ran <= needed:
        detail = f"it ran for {round(ran, 2):g} s, and this model needs more than {needed:g} s"
        return Verdict(job, "unscored", model.id, reason="too-short", detail=detail)
    return None


def _heed_source(verdict: Verdict, source: Source) -> Verdict:
    """Add what the source knows besides its samples: why some are missing, or that they cannot be trusted."""
    job = verdict.job
    if verdict.reason in ("no-data", "partial-data"):
        spot = next((spot for node in source.nodes(job) for spot in source.blind_spots(job, node)), None)
        return replace(verdict, detail=spot.why) if spot else verdict
    if verdict.verdict != "suspect" and (detail := source.disagreement(job)):
        return Verdict(job, "unscored", verdict.model, reason="mismatch", detail=detail, coverage=verdict.coverage)
    return verdict
