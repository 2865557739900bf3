"""The card in a model's folder: what it was trained on and how it tested, in words and curves, for a person."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from aadhpc.learning.mix import LOOKS_A_STEP
from aadhpc.learning.plots import can_plot, write_figure
from aadhpc.scoring.model import Model
from aadhpc.training.evaluation import Result
from aadhpc.training.fitness import fault_in_test

CARD = "card.md"
CURVES = "curves.png"

_VOTE = """\
## The vote

Each method's weight, and its accuracy on the windows that the ensemble set aside from the training jobs.
"""
_LIMITS = """\
## Limits

The figures hold for jobs like the test jobs. Other programs, hardware and sampling periods are untested.
A `suspect` verdict is a lead for a person, never proof.
"""


def write_card(folder: Path, model: Model, results: Sequence[Result]) -> None:
    curves = ""
    if can_plot():
        _draw_curves(folder / CURVES, model, results)
        curves = f"![Learning, ROC and precision-recall curves]({CURVES})\n\n"
    vote = f"{_VOTE}\n{markdown_table(rows)}\n" if (rows := model.training.get("vote")) else ""
    warning = f"**This model is not fit to go live:** {fault}.\n\n" if (fault := fault_in_test(model)) else ""
    text = f"# Model {model.id}\n\n{warning}{card_facts(model)}\n{curves}{vote}{_LIMITS}"
    (folder / CARD).write_text(text, encoding="utf-8")


def card_facts(model: Model) -> str:
    settings, training = model.settings, model.training
    *most, last = (f"{count} {_text(label)}" for label, count in sorted(training["jobs"].items()))
    channels = ", ".join(_text(name) for name, _ in settings.channels)
    steps = " to ".join(f"{step:g}" for step in (settings.series.step, settings.coarsest_step) if step)
    reads = f"{channels} on a grid of {steps} s"
    if settings.series.is_probes:
        reads = f"{len(settings.channels)} shares from the probe's counts, in steps of at least {LOOKS_A_STEP} samples"
    bounds = {name: f"{low:.3f} to {high:.3f}" for name, (low, high) in training["test_intervals"].items()}
    figures = [
        {"figure": name, "value": value, "95% interval": bounds.get(name, "")}
        for name, value in training["test"].items()
        if name != "n"
    ]
    return f"""\
Model `{model.id}` was trained on {", ".join(most)} and {last} jobs, with seed {training["seed"]}.
It reads {reads}, in windows of {settings.shortest_window} to {settings.window} steps.
{_outcome(model)}

{_test(training)}

{markdown_table(figures)}
{markdown_table(training["test_by_group"])}"""


def _test(training: Mapping[str, Any]) -> str:
    count = training["test"]["n"]
    if not training.get("tested_on_trials"):
        return f"These are its figures on the {count} jobs that were held out, split by {training['split_by']}:"
    known = ""
    if validation := training.get("validation"):
        known = (
            f"On the validation jobs, which are other runs of groups that it knows, its recall is "
            f"{_text(validation['recall'])}, with a false alarm rate of {_text(validation['false_alarm_rate'])}.\n"
        )
    return (
        f"{known}To show how it does on new groups, trial models were made in the same way, each without some of "
        f"them. These are their figures on the {count} jobs that were held out, split by group:"
    )


def _outcome(model: Model) -> str:
    if not model.settings.is_detector:
        return "It gives each job the likeliest of its labels, and its figures are averages over labels."
    word = "indistinct" if model.settings.by_shape else "suspect"
    says = f"It says `{word}` from a score of {model.settings.threshold:g}"
    if not (calibration := model.training["calibration"]):
        return f"{says}, which was not set for any false-alarm budget."
    if "cases_a_day" in calibration:
        return (
            f"{says}. That was set for {calibration['cases_a_day']:g} cases a day. Judged by "
            f"{calibration['normal_jobs']} of the site's jobs, it would have opened {calibration['expected']:g}."
        )
    return (
        f"{says}. That was set on {calibration['normal_jobs']} normal validation jobs, which support a false-alarm "
        f"budget of {calibration['supported']:.2%}; {calibration['budget']:.2%} was asked for."
    )


def markdown_table(rows: Sequence[Mapping[str, Any]]) -> str:
    lines = [
        list(rows[0]),
        ["---"] * len(rows[0]),
        *([_text(value) for value in row.values()] for row in rows),
    ]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def _text(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.3f}"
    return "n/a" if value is None else re.sub(r"([\\`*<>|\[\]])", r"\\\1", " ".join(str(value).split()))


def _draw_curves(path: Path, model: Model, results: Sequence[Result]) -> None:
    """The learning curves, and the ROC and precision-recall curves on the test jobs."""
    from matplotlib.figure import Figure

    history = model.training["history"]
    figure = Figure(figsize=(4 * (2 + bool(history)), 3.8), layout="constrained")
    *learning, roc, precision_recall = figure.subplots(1, 2 + bool(history))
    for axes in learning:
        _draw_learning(axes, history)
    is_detector = model.settings.is_detector
    for label in ["abuse"] if is_detector else sorted({example.label for example, _ in results}):
        truth = np.array([example.label == label for example, _ in results])
        scores = [verdict.score if is_detector else (verdict.confidences or {}).get(label) for _, verdict in results]
        ranked = np.array([-1 if score is None else score for score in scores])
        cuts = np.unique(ranked)[::-1]
        caught, false = (len(side) - np.sort(side).searchsorted(cuts) for side in (ranked[truth], ranked[~truth]))
        recall, width = caught / max(truth.sum(), 1), 2 if is_detector else 0.8
        roc.plot([0, *false / max((~truth).sum(), 1)], [0, *recall], linewidth=width)
        precision = caught / (caught + false)
        precision_recall.step([0, *recall], [precision[0], *precision], where="pre", linewidth=width)
    if is_detector:
        test = model.training["test"]
        roc.plot(test["false_alarm_rate"], test["recall"], "ko", label=f"threshold {model.settings.threshold:.2f}")
        roc.legend(loc="lower right")
    limits, each = {"xlim": (-0.03, 1.03), "ylim": (-0.03, 1.03)}, "" if is_detector else ", a line for each label"
    roc.set(title=f"ROC{each}", xlabel="false alarm rate", ylabel="recall", **limits)
    precision_recall.set(title=f"{len(results)} test jobs", xlabel="recall", ylabel="precision", **limits)
    write_figure(figure, path)


def _draw_learning(axes: Any, history: Sequence[dict[str, Any]]) -> None:
    batches = [check["batches"] for check in history]
    for key, name in (("loss", "training"), ("validation_loss", "validation")):
        if history[0][key] is not None:
            axes.plot(batches, [check[key] for check in history], ".-", label=name)
    axes.set(title="Learning", xlabel="batches", ylabel="loss of a window", ylim=(0, None))
    axes.legend()
