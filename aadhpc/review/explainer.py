"""Scoring a job as `aad score` does, and finding out on the way what drove the score."""

import functools
from collections import defaultdict
from dataclasses import replace

import numpy as np

from aadhpc.core.errors import InputError
from aadhpc.core.job import Job
from aadhpc.core.series import Floats
from aadhpc.core.verdict import Verdict
from aadhpc.learning.quality import probability
from aadhpc.learning.shape import MEMORY
from aadhpc.review.attribution import swap_channels
from aadhpc.review.explanation import Channel, Explanation, Stretch, Usual
from aadhpc.review.sketch import draw_sketch
from aadhpc.review.trace import Recorder, Trace, log_odds_of
from aadhpc.scoring.model import Model
from aadhpc.scoring.neighbours import NO_NEIGHBOURS, Neighbours
from aadhpc.scoring.pair import Pair
from aadhpc.scoring.reference import Reference, load_reference, summarise
from aadhpc.scoring.scorer import Scorer
from aadhpc.scoring.stretch import as_window, find_stretch

_WINDOWS_STUDIED = 24
_SIMILAR_JOBS = 5
_SHARES_SHOWN = 8
# A stretch under this share of its job gets a sketch of its own.
_CLOSE_UP_BELOW = 0.1


class Explainer:
    """Only the score of the pair that decides is explained."""

    def __init__(self, scorer: Scorer) -> None:
        self._scorer, self._reference_of = scorer, functools.cache(_reference_of)

    def explain(self, job: Job, neighbours: Neighbours = NO_NEIGHBOURS) -> Explanation:
        """The job must have ended. Its telemetry is read once, and not at all if it is exempt."""
        recorders = defaultdict[Pair, Recorder](Recorder)
        verdict, pair = decision = self._scorer.decide(job, neighbours, observer_of=lambda pair: recorders[pair])
        if pair in recorders:
            explanation = self._explain_score(verdict, pair, recorders[pair])
        else:
            explanation = Explanation(verdict, pair.model.settings.threshold)
        if pair.model.settings.by_shape and explanation.sketches:
            explanation = _by_shape(explanation)
        return replace(explanation, verdict=self._scorer.examine(decision, neighbours))

    def _explain_score(self, verdict: Verdict, pair: Pair, recorder: Recorder) -> Explanation:
        job, model = verdict.job, recorder.model
        spec, threshold = model.settings.series, model.settings.threshold
        trace, label = recorder.behind(verdict), model.settings.labels.index(verdict.label) if verdict.label else 1
        names, units = zip(*model.settings.channels, strict=True)
        assert job.span, "a job with telemetry ran"
        explanation = Explanation(
            verdict,
            threshold,
            node=trace.coverage.node,
            metrics=tuple(map(Channel, names, units, trace.coverage.samples.tolist())),
            sketches=(draw_sketch(trace, label, spec.step, *job.span),) if trace.coverage.samples.any() else (),
            most_shown=_SHARES_SHOWN if spec.is_probes else None,
        )
        if verdict.score is None or not len(trace.starts):
            return explanation
        over = sum(bool(probability(peaks[label]) >= threshold) for peaks in recorder.peaks)
        explanation = replace(explanation, nodes_scored=len(recorder.peaks), nodes_over_threshold=over)
        return self._study(explanation, pair, trace, model, label)

    def _study(self, explanation: Explanation, pair: Pair, trace: Trace, model: Model, label: int) -> Explanation:
        verdict, (whole,), step = explanation.verdict, explanation.sketches, model.settings.series.step
        stretch, windows = _stretch_and_windows(verdict, trace, model, label, whole.end)
        start, end = stretch.start, stretch.end
        summary = summarise(windows)
        metrics = tuple(
            replace(channel, level=float(level), change=float(change))
            for channel, level, change in zip(explanation.metrics, *summary, strict=True)
        )
        explanation = replace(explanation, stretch=stretch, metrics=metrics)
        if (seconds := end - start) < _CLOSE_UP_BELOW * (whole.end - whole.start):
            close_up = draw_sketch(trace, label, step, max(start - seconds, whole.start), min(end + seconds, whole.end))
            explanation = replace(explanation, sketches=(whole, close_up))
        if isinstance(reference := self._reference_of(pair), str):
            note = f"The metrics are neither ranked nor compared with other jobs: {reference}."
            return replace(explanation, notes=(note,))
        similar = tuple(reference.nearest(verdict.job, summary, model, _SIMILAR_JOBS))
        explanation = _with_swaps(replace(explanation, similar=similar), reference, model, windows, label)
        return _with_comparison(explanation, reference, reference.step if model.settings.series.is_probes else step)


def _stretch_and_windows(
    verdict: Verdict, trace: Trace, model: Model, label: int, ended: float
) -> tuple[Stretch, list[Floats]]:
    """The verdict's stretch, and some windows that hold nothing else. A classifier's verdict has none of its own."""
    log_odds, ends = trace.log_odds[:, label], np.minimum(trace.ends, ended)
    if verdict.window_start is None or verdict.window_end is None:
        high = find_stretch(trace.starts, trace.ends, log_odds)
        start, end = float(trace.starts[high[0]]), float(ends[high[-1]])
    else:
        start, end = verdict.window_start, verdict.window_end
        counts = trace.can_accuse | (verdict.verdict != "suspect")
        high = np.flatnonzero((trace.starts >= start) & (ends <= end) & counts)
        if len(high):
            high = high[find_stretch(trace.starts[high], trace.ends[high], log_odds[high])]
    if len(high):
        chosen = high[np.linspace(0, len(high) - 1, min(len(high), _WINDOWS_STUDIED)).round().astype(int)]
        windows, typical = list(trace.windows_at(chosen)), log_odds[chosen].mean()
    else:
        windows = [as_window(trace.steps_between(start, end), model.settings.window)]
        typical = log_odds_of(model.logits(np.array(windows)))[0, label]
    return Stretch(start, end, _score(typical)), windows


def _reference_of(pair: Pair) -> Reference | str:
    """The jobs that the model was trained on, or why they cannot be had."""
    try:
        return load_reference(pair.folder, pair.model) if pair.folder else "the model has no folder"
    except InputError as error:
        return str(error)


def _with_swaps(
    explanation: Explanation, reference: Reference, model: Model, windows: list[Floats], label: int
) -> Explanation:
    """Normal values in a stretch that looks normal would show nothing, so such a stretch gets those of abuse."""
    labels = model.settings.labels
    looks_normal = model.settings.is_detector and explanation.stretch is not None and explanation.stretch.score < 0.5
    lenders = ("abuse",) if looks_normal else labels[:label] + labels[label + 1 :]
    if not (donors := reference.excerpts(lenders)):
        return explanation
    before, after = swap_channels(model, windows, donors, label)
    effects = after - before if looks_normal else before - after
    metrics = tuple(
        replace(channel, swapped_score=_score(log_odds), effect=round(float(effect), 3))
        for channel, log_odds, effect in zip(explanation.metrics, after, effects, strict=True)
    )
    return replace(explanation, metrics=metrics, swapped_with=lenders)


def _with_comparison(explanation: Explanation, reference: Reference, step: float) -> Explanation:
    metrics, notes, same_step = explanation.metrics, [], step == reference.step
    if usual := reference.usual("normal"):
        metrics = tuple(
            replace(channel, normal_level=Usual(*level), normal_change=Usual(*change) if same_step else None)
            for channel, level, change in zip(metrics, usual.level.T.tolist(), usual.change.T.tolist(), strict=True)
        )
    if not same_step:
        notes.append(
            f"The job has a step every {step:g} s, and the labelled jobs one every {reference.step:g} s. "
            "So only their levels are compared, and the effects are rougher than usual."
        )
    if own := next((job for job in reference.jobs if job.run == explanation.verdict.job.key), None):
        notes.append(f"The model was trained on this very job, as {own.label}, so its score is no test of it.")
    return replace(explanation, metrics=metrics, notes=tuple(notes))


def _by_shape(explanation: Explanation) -> Explanation:
    """A level of memory that is marked as high, or a likeness to some cracker, would seem to count against the job."""
    metrics = list(explanation.metrics)
    metrics[MEMORY] = replace(metrics[MEMORY], normal_level=None)
    note = "Each metric is given for one allocated core. The model heeds how memory moves, and not its level."
    return replace(explanation, metrics=tuple(metrics), similar=(), notes=(note, *explanation.notes))


def _score(log_odds: float) -> float:
    return round(float(probability(log_odds)), 6)
