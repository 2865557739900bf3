"""Scoring a job as `aad score` does, and finding out on the way what drove the score."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from aadhpc.core.config import ExemptConfig
from aadhpc.core.errors import InputError
from aadhpc.core.job import Job
from aadhpc.core.series import Floats
from aadhpc.core.verdict import Verdict
from aadhpc.review.attribution import swap_channels
from aadhpc.review.explanation import Explanation, Finding, Stretch, Usual
from aadhpc.review.sketch import draw_sketch, probability
from aadhpc.review.stretch import find_stretch
from aadhpc.review.trace import Recorder, Trace
from aadhpc.scoring.exemptions import exemption
from aadhpc.scoring.model import Model, load_model
from aadhpc.scoring.neighbours import Neighbours
from aadhpc.scoring.reference import Reference, load_reference, summarise
from aadhpc.scoring.scorer import heed_source, judge, model_for_job, verdict_without_telemetry
from aadhpc.telemetry.assembly import assemble
from aadhpc.telemetry.source import Source

_WINDOWS_STUDIED = 24
_SIMILAR_JOBS = 5
# A stretch under this share of its job gets a sketch of its own.
_CLOSE_UP_BELOW = 0.1


class Explainer:
    """`annotate` adds what other models make of the job. Only the first model's score is explained."""

    def __init__(
        self,
        source: Source,
        model_folder: Path,
        exempt: ExemptConfig,
        annotate: Callable[[Verdict, Model, Neighbours], Verdict] = lambda verdict, *_: verdict,
    ) -> None:
        self._annotate = annotate
        self.source, self.model, self._exempt = source, load_model(model_folder), exempt
        self._reference: Reference | None = None
        try:
            self._reference = load_reference(model_folder, self.model)
        except InputError as error:
            self._without_reference = f"The metrics are neither ranked nor compared with other jobs: {error}."

    def explain(self, job: Job, neighbours: Neighbours) -> Explanation:
        """The job must have ended. Its telemetry is read once, and not at all if it is exempt."""
        if verdict := exemption(job, self._exempt) or verdict_without_telemetry(job, self.model):
            return Explanation(verdict, self.model.settings.threshold)
        explanation = self._explain_score(job, neighbours)
        return replace(explanation, verdict=self._annotate(explanation.verdict, self.model, neighbours))

    def _explain_score(self, job: Job, neighbours: Neighbours) -> Explanation:
        model, threshold = model_for_job(self.model, self.source, job), self.model.settings.threshold
        recorder, spec = Recorder(job, model, neighbours), model.settings.series
        series = {node: recorder.watch(node, assemble(self.source, job, node, spec)) for node in self.source.nodes(job)}
        verdict = heed_source(judge(job, series, recorder.model, neighbours), self.source)
        trace, label = recorder.behind(verdict), model.settings.labels.index(verdict.label) if verdict.label else 1
        units = [metric.unit for metric in spec.metrics for _ in metric.channels()]
        assert job.span, "a job with telemetry ran"
        explanation = Explanation(
            verdict,
            threshold,
            node=trace.coverage.node,
            metrics=tuple(map(Finding, spec.channel_names, units, trace.coverage.samples.tolist())),
            sketches=(draw_sketch(trace, label, spec.step, *job.span),) if trace.coverage.samples.any() else (),
        )
        if verdict.score is None:
            return explanation
        over = sum(bool(probability(peaks[label]) >= threshold) for peaks in recorder.peaks)
        explanation = replace(explanation, nodes_scored=len(recorder.peaks), nodes_over_threshold=over)
        return self._study(explanation, trace, model, label)

    def _study(self, explanation: Explanation, trace: Trace, model: Model, label: int) -> Explanation:
        verdict, (whole,), step = explanation.verdict, explanation.sketches, model.settings.series.step
        log_odds = trace.log_odds[:, label]
        if verdict.verdict == "suspect" and model.settings.is_detector:
            # An idle hour may score higher still, but it is not what the job is accused of.
            log_odds = np.where(trace.can_accuse, log_odds, -np.inf)
        high = find_stretch(trace.starts, trace.ends, log_odds)
        chosen = high[np.linspace(0, len(high) - 1, min(len(high), _WINDOWS_STUDIED)).round().astype(int)]
        start, end = float(trace.starts[high[0]]), min(float(trace.ends[high[-1]]), whole.end)
        stretch = Stretch(start, end, _score(log_odds[chosen].mean()), max(model.settings.window // 2, 1) * step)
        windows = list(_windows_at(trace, model, chosen))
        summary = summarise(windows)
        metrics = tuple(
            replace(finding, level=float(level), change=float(change))
            for finding, level, change in zip(explanation.metrics, *summary, strict=True)
        )
        explanation = replace(explanation, stretch=stretch, metrics=metrics)
        if (seconds := end - start) < _CLOSE_UP_BELOW * (whole.end - whole.start):
            close_up = draw_sketch(trace, label, step, max(start - seconds, whole.start), min(end + seconds, whole.end))
            explanation = replace(explanation, sketches=(whole, close_up))
        if self._reference is None:
            return replace(explanation, notes=(self._without_reference,))
        similar = tuple(self._reference.nearest(verdict.job, summary, model, _SIMILAR_JOBS))
        explanation = _with_swaps(replace(explanation, similar=similar), self._reference, model, windows, label)
        return _with_comparison(explanation, self._reference, step)


def _windows_at(trace: Trace, model: Model, chosen: NDArray[np.intp]) -> Iterator[Floats]:
    first = 0
    for _, values in trace.tape.windows(model.settings):
        yield from values[chosen[(chosen >= first) & (chosen < first + len(values))] - first]
        first += len(values)


def _with_swaps(
    explanation: Explanation, reference: Reference, model: Model, windows: list[Floats], label: int
) -> Explanation:
    """Normal values in a job that looks normal would show nothing, so such a job gets those of abuse."""
    labels = model.settings.labels
    looks_normal = model.settings.is_detector and (
        explanation.verdict.verdict == "normal" or (explanation.stretch is not None and explanation.stretch.score < 0.5)
    )
    lenders = ("abuse",) if looks_normal else labels[:label] + labels[label + 1 :]
    if not (donors := reference.excerpts(lenders)):
        return explanation
    before, after = swap_channels(model, windows, donors, label)
    effects = after - before if looks_normal else before - after
    metrics = tuple(
        replace(finding, swapped_score=_score(log_odds), effect=round(float(effect), 3))
        for finding, log_odds, effect in zip(explanation.metrics, after, effects, strict=True)
    )
    return replace(explanation, metrics=metrics, swapped_with=lenders)


def _with_comparison(explanation: Explanation, reference: Reference, step: float) -> Explanation:
    metrics, notes, same_step = explanation.metrics, [], step == reference.step
    if usual := reference.usual("normal"):
        metrics = tuple(
            replace(finding, normal_level=Usual(*level), normal_change=Usual(*change) if same_step else None)
            for finding, level, change in zip(metrics, usual.level.T.tolist(), usual.change.T.tolist(), strict=True)
        )
    if not same_step:
        notes.append(
            f"The job has a step every {step:g} s, and the labelled jobs one every {reference.step:g} s. "
            "So only their levels are compared, and the effects are rougher than usual."
        )
    if own := next((job for job in reference.jobs if job.run == explanation.verdict.job.key), None):
        notes.append(f"The model was trained on this very job, as {own.label}, so its score is no test of it.")
    return replace(explanation, metrics=metrics, notes=tuple(notes))


def _score(log_odds: float) -> float:
    return round(float(probability(log_odds)), 6)
