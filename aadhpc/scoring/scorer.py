"""From a job's series to its verdict."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from statistics import median_low

import numpy as np

from aadhpc.core.errors import InputError, listing
from aadhpc.core.job import Job
from aadhpc.core.series import Series
from aadhpc.core.verdict import Verdict
from aadhpc.learning.windows import cut_windows
from aadhpc.scoring.coverage import MIN_SAMPLES, Coverage, Shortfall
from aadhpc.scoring.evidence import Evidence
from aadhpc.scoring.model import EVEN_ODDS, Model
from aadhpc.scoring.neighbours import NO_NEIGHBOURS, Neighbours
from aadhpc.telemetry.assembly import assemble
from aadhpc.telemetry.choice import stream_periods
from aadhpc.telemetry.reread import FirstReadKept
from aadhpc.telemetry.source import Source

_GPU_METRIC = re.compile("gpu|dcgm|nvidia", re.IGNORECASE)


def score_job(job: Job, source: Source, model: Model, neighbours: Neighbours = NO_NEIGHBOURS) -> Verdict:
    """The verdict on one finished run. Nothing is written anywhere."""
    if not job.finished:
        raise InputError(f"job {job.job_id} has not ended, so it cannot be scored yet")
    if verdict := verdict_without_telemetry(job, model):
        return verdict
    samples = FirstReadKept(source) if model.settings.coarsest_step else source
    model = model_for_job(model, samples, job)
    series = {node: assemble(samples, job, node, model.settings.series) for node in source.nodes(job)}
    return heed_source(judge(job, series, model, neighbours), source)


def heed_source(verdict: Verdict, source: Source) -> Verdict:
    """Add what the source knows besides its samples: why some are missing, or that they cannot be trusted."""
    job = verdict.job
    if verdict.reason in ("no-data", "partial-data"):
        spot = next((spot for node in source.nodes(job) for spot in source.blind_spots(job, node)), None)
        return replace(verdict, detail=spot.why) if spot else verdict
    if verdict.verdict != "suspect" and (detail := source.disagreement(job)):
        return Verdict(job, "unscored", verdict.model, reason="mismatch", detail=detail, coverage=verdict.coverage)
    return verdict


def model_for_job(model: Model, source: Source, job: Job) -> Model:
    """A model for several periods, on the grid of this job's telemetry. Each job can have a period of its own."""
    if not model.settings.coarsest_step:
        return model
    return model.at_step(median_low(stream_periods(source, model.settings.series.metrics, job) or [0]))


def check_source(source: Source, model: Model) -> None:
    """Refuse a source that lacks one of the model's metrics altogether: every job would be unscored."""
    advice = f" Model {model.id} reads that metric; for other metrics, train your own with aad-train."
    source.check_metrics(model.settings.series.metrics, advice)


def check_detector(model: Model) -> None:
    """A stored verdict's score is read as the probability of abuse, which a classifier's is not."""
    if not model.settings.is_detector:
        raise InputError(
            f"model {model.id} tells {listing(model.settings.labels)} apart, so its results are no verdicts to "
            "store; use a model trained on normal and abuse"
        )


def verdict_without_telemetry(job: Job, model: Model) -> Verdict | None:
    """The verdict, if the job's record alone settles it."""
    if job.span is None:
        return Verdict(job, "unscored", model.id, reason="never-ran", detail="it was never given a node")
    ran, needed = job.span[1] - job.span[0], (MIN_SAMPLES - 1) * max(model.settings.periods)
    if ran <= needed:
        detail = f"it ran for {ran:g} s, and this model needs more than {needed:g} s"
        return Verdict(job, "unscored", model.id, reason="too-short", detail=detail)
    return None


def judge(
    job: Job, series: Mapping[str, Iterable[Series]], model: Model, neighbours: Neighbours = NO_NEIGHBOURS
) -> Verdict:
    """`series` has the pieces of each node. Abuse that was seen counts even if other telemetry is missing."""
    settings = model.settings
    found: list[Evidence] = []
    shortfalls: list[Shortfall] = []
    least: Coverage | None = None
    for node, pieces in series.items():
        coverage, evidence = Coverage(node, settings.series), Evidence(node, neighbours.of(job, node))
        for windows in cut_windows(coverage.watch(pieces), settings.window, settings.shortest_window):
            evidence.add(model, windows)
        unusable = coverage.unusable(settings.periods)
        if not unusable and not evidence.windows:
            unusable = coverage.incomplete() or Shortfall("too-short", f"{node} has too few steps for one window")
        if not unusable:
            found.append(evidence)
        if shortfall := unusable or coverage.incomplete():
            shortfalls.append(shortfall)
        least = coverage if least is None or coverage.share < least.share else least
    assert least, "a job that ran has a node"

    share = round(least.share, 4)
    if found:
        verdict = _weigh(job, found, model)
        if verdict.verdict == "suspect" or not shortfalls:
            return replace(verdict, coverage=share, detail=verdict.detail or least.describe_gaps())
    reason, detail = shortfalls[0]
    if reason == "no-data" and (found or any(other.reason != "no-data" for other in shortfalls)):
        reason = "partial-data"
    return Verdict(job, "unscored", model.id, reason=reason, detail=detail, coverage=share)


def _weigh(job: Job, found: Sequence[Evidence], model: Model) -> Verdict:
    settings, verdict = model.settings, Verdict(job, "normal", model.id)
    windows = sum(evidence.windows for evidence in found)
    strangest = max(found, key=lambda evidence: evidence.unfamiliar_windows / evidence.windows)
    busiest = max(found, key=lambda evidence: evidence.shared_windows / evidence.windows)
    doubtful = 2 * strangest.unfamiliar_windows > strangest.windows or 2 * busiest.shared_windows > busiest.windows
    if settings.is_detector:
        score = _probability([evidence.odds for evidence in found], windows)
        accused = _probability([evidence.accusing_odds for evidence in found], windows) >= settings.threshold
        peaks = {evidence.node: evidence.accusing_peak if accused else evidence.peak for evidence in found}
        node = max(peaks, key=lambda node: peaks[node].log_odds)
        verdict = replace(verdict, score=score, node=node, window_start=peaks[node].start, window_end=peaks[node].end)
        doubtful |= score >= settings.threshold
    else:
        logits = np.sum([evidence.logits for evidence in found], axis=0) / windows
        shares = np.exp(logits - np.logaddexp.reduce(logits))
        score, confidences = round(float(shares.max()), 6), dict(zip(settings.labels, shares.tolist(), strict=True))
        verdict = replace(verdict, score=score, label=settings.labels[logits.argmax()], confidences=confidences)
        accused = verdict.label == "abuse" and score >= settings.threshold and not doubtful
    if job.gpus and not any(map(_GPU_METRIC.search, settings.series.channel_names)):
        return replace(verdict, verdict="unsure", reason="gpu-job", detail="the model has no GPU metrics")
    if accused:
        return replace(verdict, verdict="suspect")
    if doubtful and busiest.shared_windows:
        others = listing(run.job_id for run in busiest.company.runs)
        detail = f"the metrics of {busiest.node} also show the work of job {others}"
        return replace(verdict, verdict="unsure", reason="shared-node", detail=detail)
    if doubtful:
        return replace(verdict, verdict="unsure", reason="unfamiliar", detail=strangest.unfamiliar_example)
    if settings.is_detector and score >= EVEN_ODDS:
        detail = f"it is more like abuse than not, but below the model's threshold of {settings.threshold:.3g}"
        return replace(verdict, verdict="unsure", reason="inconclusive", detail=detail)
    return verdict


def _probability(summed_odds: Sequence[float], windows: int) -> float:
    """The mean of all windows' odds, as a probability.

    The worst window dominates a mean of odds, as it would a maximum. Unlike the maximum, the mean does not creep
    up with the number of windows, so a wide or long job is no likelier to be accused.
    """
    log_odds = float(np.logaddexp.reduce(summed_odds)) - math.log(windows)
    return round((1 + math.tanh(log_odds / 2)) / 2, 6)
