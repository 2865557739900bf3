"""A model's verdicts on labelled jobs, reached as the worker would reach them."""

import dataclasses
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import Any, NamedTuple

from msgspec.structs import replace

from aadhpc.core.errors import InputError, listing
from aadhpc.core.verdict import Verdict
from aadhpc.learning.quality import (
    Figures,
    Intervals,
    bootstrap_intervals,
    classifier_figures,
    detector_figures,
    detector_intervals,
)
from aadhpc.scoring.judging import judge, verdict_without_telemetry
from aadhpc.scoring.model import EVEN_ODDS, Model
from aadhpc.training.dataset import Dataset, Example


class Result(NamedTuple):
    example: Example
    verdict: Verdict


def check_compatible(dataset: Dataset, model: Model) -> None:
    ours, theirs = model.at_step(dataset.spec.step).settings.series, dataset.spec
    if ours.channel_names != theirs.channel_names or ours.step != theirs.step:
        raise InputError(
            f"the model takes {listing(ours.channel_names)} every {ours.step:g} s, and {dataset.name} has "
            f"{listing(theirs.channel_names)} every {theirs.step:g} s; build the dataset with aad-dataset --model"
        )
    for our, their in zip(ours.metrics, theirs.metrics, strict=True):
        if (our.kind == "gauge") != (their.kind == "gauge"):
            raise InputError(
                f"{our.name} is a {our.kind} to the model and a {their.kind} in {dataset.name}; "
                "build the dataset with aad-dataset --model"
            )
    if strange := {example.label for example in dataset.examples} - set(model.settings.labels):
        raise InputError(
            f"{dataset.name} has labels that the model does not know: {listing(sorted(strange))}; "
            f"it knows {listing(model.settings.labels)}"
        )


def evaluate(dataset: Dataset, examples: Iterable[Example], model: Model) -> list[Result]:
    results, model = [], model.at_step(dataset.spec.step)
    for example in examples:
        job, pieces = example.job, {series.node: dataset.pieces(example, series) for series in example.series}
        results.append(Result(example, verdict_without_telemetry(job, model) or judge(job, pieces, model)))
    return results


def accusing_scores(dataset: Dataset, examples: Iterable[Example], model: Model) -> list[float]:
    """0 for a job that no threshold would make `suspect`."""
    eager = dataclasses.replace(model, settings=replace(model.settings, threshold=EVEN_ODDS))
    return [(one.score or 0) * (one.verdict == "suspect") for _, one in evaluate(dataset, examples, eager)]


def figures(results: Sequence[Result], *, is_detector: bool = True) -> Figures:
    """`loss` is the mean cross-entropy of the jobs that have a score."""
    truth, verdicts = [example.label for example, _ in results], [verdict.verdict for _, verdict in results]
    losses = _losses(results)
    loss = {"loss": round(fmean(losses), 4) if losses else None}
    if is_detector:
        scores = [verdict.score for _, verdict in results]
        return detector_figures([label == "abuse" for label in truth], verdicts, scores) | loss
    return classifier_figures(truth, verdicts, [verdict.confidences or {} for _, verdict in results]) | loss


def intervals(results: Sequence[Result], *, is_detector: bool) -> Intervals:
    if not is_detector:
        resampled = bootstrap_intervals(
            lambda rows: figures([results[row] for row in rows], is_detector=False), len(results)
        )
        return {name: bounds for name, bounds in resampled.items() if name != "n"}
    is_abuse = [example.label == "abuse" for example, _ in results]
    found = detector_intervals(figures(results), is_abuse, [verdict.verdict == "suspect" for _, verdict in results])
    if losses := _losses(results):
        found |= bootstrap_intervals(lambda rows: {"loss": fmean(losses[row] for row in rows)}, len(losses))
    return found


def _losses(results: Sequence[Result]) -> list[float]:
    chances = [
        verdict.confidences[example.label] if verdict.confidences else abs((example.label != "abuse") - verdict.score)
        for example, verdict in results
        if verdict.score is not None
    ]
    return [-math.log(max(chance, 1e-6)) for chance in chances]


def by_group(results: Sequence[Result], *, is_detector: bool = True) -> list[dict[str, Any]]:
    """How many jobs of each group and label got each verdict; for a classifier, how many got their own label."""
    counts: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for example, verdict in results:
        outcome: str = verdict.verdict
        if not is_detector and verdict.label:
            outcome = "right" if verdict.label == example.label else "wrong"
        counts[example.label, example.group][outcome] += 1
    outcomes = ("normal", "suspect", "unsure", "unscored") if is_detector else ("right", "wrong", "unscored")
    return [
        {"group": group, "label": label, "n": count.total()} | {outcome: count[outcome] for outcome in outcomes}
        for (label, group), count in sorted(counts.items())
    ]
