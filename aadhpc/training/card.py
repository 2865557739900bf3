"""The card in a model's folder: what it was trained on and how it tested, for a person."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from aadhpc.scoring.model import Model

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


def model_card(model: Model, *, with_curves: bool) -> str:
    curves = f"![Learning, ROC and precision-recall curves]({CURVES})\n\n" if with_curves else ""
    vote = f"{_VOTE}\n{markdown_table(rows)}\n" if (rows := model.training.get("vote")) else ""
    return f"# Model {model.id}\n\n{card_facts(model)}\n{curves}{vote}{_LIMITS}"


def card_facts(model: Model) -> str:
    settings, training = model.settings, model.training
    *most, last = (f"{count} {_text(label)}" for label, count in sorted(training["jobs"].items()))
    channels = ", ".join(_text(name) for name in settings.series.channel_names)
    steps = " to ".join(f"{step:g}" for step in (settings.series.step, settings.coarsest_step) if step)
    bounds = {name: f"{low:.3f} to {high:.3f}" for name, (low, high) in training["test_intervals"].items()}
    figures = [
        {"figure": name, "value": value, "95% interval": bounds.get(name, "")}
        for name, value in training["test"].items()
        if name != "n"
    ]
    return f"""\
Model `{model.id}` was trained on {", ".join(most)} and {last} jobs, with seed {training["seed"]}.
It reads {channels} on a grid of {steps} s, \
in windows of {settings.shortest_window} to {settings.window} steps.
{_outcome(model)}

These are its figures on the {training["test"]["n"]} jobs that were held out, split by {training["split_by"]}:

{markdown_table(figures)}
{markdown_table(training["test_by_group"])}"""


def _outcome(model: Model) -> str:
    if not model.settings.is_detector:
        return "It gives each job the likeliest of its labels, and its figures are averages over labels."
    says = f"It says `suspect` from a score of {model.settings.threshold:g}"
    if not (calibration := model.training["calibration"]):
        return f"{says}, which was not set for any false-alarm budget."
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
