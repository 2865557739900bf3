"""Judging a job by windows of a fixed number of steps. Its score is the mean of their odds."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from aadhpc.core.errors import listing
from aadhpc.core.job import Job
from aadhpc.core.series import Floats, Series
from aadhpc.core.verdict import Verdict
from aadhpc.learning.quality import probability
from aadhpc.learning.shape import work_in
from aadhpc.learning.windows import Windows, cut_windows
from aadhpc.scoring.course import Course
from aadhpc.scoring.coverage import Coverage, Shortfall
from aadhpc.scoring.model import EVEN_ODDS, Model
from aadhpc.scoring.neighbours import Company, Neighbours
from aadhpc.scoring.observer import Observer

_INDISTINCT = (
    "it kept its cores busy with little movement of memory, as both a search and much honest work do, "
    "and only the probe (aad probe) can tell those apart"
)


@dataclass
class Evidence:
    """What a model made of one node's windows, summed up as they go by.

    Odds of abuse are kept as logarithms of their weighted sum over windows. `logits` is a plain sum, for a classifier.
    Only a window that is like the training data, on a node that the job had to itself, can accuse.
    """

    node: str
    company: Company
    windows: int = 0
    weight: float = 0
    unfamiliar_windows: int = 0
    shared_windows: int = 0
    logits: Floats = field(default_factory=lambda: np.zeros(1))
    odds: float = -np.inf
    accusing_odds: float = -np.inf
    unfamiliar_example: str = ""

    def add(self, model: Model, windows: Windows, course: Course, observer: Observer) -> None:
        settings = model.settings
        logits = model.logits(windows.values)
        log_odds = logits[:, 1] - logits[:, 0]
        outside = settings.familiar.outside(windows.values)
        unfamiliar = outside.any(axis=1)
        shared = self.company.during(windows.starts, windows.ends)
        accusing = ~unfamiliar & ~shared
        observer.windows(windows, logits, accusing)
        self.shared_windows += int(shared.sum())
        self.logits = self.logits + logits.sum(axis=0)
        self.windows += len(log_odds)
        self.unfamiliar_windows += int(unfamiliar.sum())
        weights = work_in(windows.values) if settings.by_shape else np.ones_like(log_odds)
        weighted = log_odds + np.log(weights)
        self.weight += float(weights.sum())
        self.odds = float(np.logaddexp.reduce(weighted, initial=self.odds))
        self.accusing_odds = float(np.logaddexp.reduce(weighted[accusing], initial=self.accusing_odds))
        course.add(windows, log_odds, accusing)
        if unfamiliar.any() and not self.unfamiliar_example:
            window, channel = np.argwhere(outside)[0]
            mean = windows.values[window, :, channel].mean()
            self.unfamiliar_example = (
                f"{settings.series.channel_names[channel]} on {self.node} averages {mean:.3g}, "
                f"{'below' if mean < settings.familiar.low[channel] else 'above'} anything in the training data"
            )


def judge_by_steps(
    job: Job, series: Mapping[str, Iterable[Series]], model: Model, neighbours: Neighbours, observer: Observer
) -> Verdict:
    """Abuse that was seen counts even if other telemetry is missing."""
    settings = model.settings
    found: list[Evidence] = []
    shortfalls: list[Shortfall] = []
    least: Coverage | None = None
    # The node with the highest window, and the one with the highest that can accuse.
    leaders: dict[bool, Course] = {}
    for node, pieces in (_for_each_core(series, model.allocated) if settings.by_shape else series).items():
        coverage = Coverage(node, settings.series.channel_names, settings.series.step)
        evidence = Evidence(node, neighbours.of(job, node))
        course = Course(node, evidence.company)
        watched = observer.series(course.watch(coverage.watch(pieces)))
        for windows in cut_windows(watched, settings.window, settings.shortest_window):
            evidence.add(model, windows, course, observer)
        unusable = coverage.unusable(settings.periods)
        if not unusable and not evidence.windows:
            unusable = coverage.incomplete() or Shortfall("too-short", f"{node} has too few steps for one window")
        observer.end_node(coverage, counts=not unusable)
        if not unusable:
            found.append(evidence)
            for accusing in (False, True):
                if course.peak(accusing) > leaders.setdefault(accusing, course).peak(accusing):
                    leaders[accusing] = course
        if shortfall := unusable or coverage.incomplete():
            shortfalls.append(shortfall)
        least = coverage if least is None or coverage.share < least.share else least
    assert least, "a job that ran has a node"

    share = round(least.share, 4)
    if found:
        verdict = _weigh(job, found, leaders, model)
        if verdict.verdict == "suspect" or not shortfalls:
            return replace(verdict, coverage=share, detail=verdict.detail or least.describe_gaps())
    reason, detail = shortfalls[0]
    if reason == "no-data" and (found or any(other.reason != "no-data" for other in shortfalls)):
        reason = "partial-data"
    return Verdict(job, "unscored", model.id, reason=reason, detail=detail, coverage=share)


def _for_each_core(series: Mapping[str, Iterable[Series]], allocated: float) -> dict[str, Iterable[Series]]:
    return {
        node: (replace(piece, values=piece.values / allocated) for piece in pieces) for node, pieces in series.items()
    }


def _weigh(job: Job, found: Sequence[Evidence], leaders: Mapping[bool, Course], model: Model) -> Verdict:
    settings, verdict = model.settings, Verdict(job, "normal", model.id)
    windows = sum(evidence.windows for evidence in found)
    strangest = max(found, key=lambda evidence: evidence.unfamiliar_windows / evidence.windows)
    busiest = max(found, key=lambda evidence: evidence.shared_windows / evidence.windows)
    doubtful = 2 * strangest.unfamiliar_windows > strangest.windows or 2 * busiest.shared_windows > busiest.windows
    if settings.is_detector:
        weight = sum(evidence.weight for evidence in found)
        score = _probability([evidence.odds for evidence in found], weight)
        accused = _probability([evidence.accusing_odds for evidence in found], weight) >= settings.threshold
        start, end = leaders[accused].stretch(model, accused)
        end = min(end, job.span[1]) if job.span else end  # the last step may reach beyond the run
        verdict = replace(verdict, score=score, node=leaders[accused].node, window_start=start, window_end=end)
        doubtful |= score >= settings.threshold
    else:
        logits = np.sum([evidence.logits for evidence in found], axis=0) / windows
        shares = np.exp(logits - np.logaddexp.reduce(logits))
        score, confidences = round(float(shares.max()), 6), dict(zip(settings.labels, shares.tolist(), strict=True))
        verdict = replace(verdict, score=score, label=settings.labels[logits.argmax()], confidences=confidences)
        accused = verdict.label == "abuse" and score >= settings.threshold and not doubtful
    if accused and settings.by_shape:
        return replace(verdict, verdict="unsure", reason="indistinct", detail=_INDISTINCT)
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


def _probability(summed_odds: Sequence[float], weight: float) -> float:
    """The mean of all windows' odds, as a probability.

    The worst window dominates a mean of odds, as it would a maximum. Unlike the maximum, the mean does not creep
    up with the number of windows, so a wide or long job is no likelier to be accused.
    """
    return round(float(probability(np.logaddexp.reduce(summed_odds) - math.log(weight))), 6)
