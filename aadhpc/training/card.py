"""The card in a model's folder: what it was trained on and how it tested, for a person."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from aadhpc.scoring.model import Model

_LIMITS = """\
## Limits

The figures hold for jobs like the test jobs. Other programs, hardware and sampling periods are untested.
A `suspect` verdict is a lead for a person, never proof.
"""


def model_card(model: Model) -> str:
    return f"# Model {model.id}\n\n{card_facts(model)}\n{_LIMITS}"


def card_facts(model: Model) -> str:
    settings, training = model.settings, model.training
    *most, last = (f"{count} {_text(label)}" for label, count in sorted(training["jobs"].items()))
    jobs = f"{', '.join(most)} and {last}"
    channels = ", ".join(_text(name) for name in settings.series.channel_names)
    outcome = "It gives each job the likeliest of its labels, and its figures are averages over labels."
    if settings.is_detector:
        outcome = f"It says `suspect` from a score of {settings.threshold:g}."
    return f"""\
Model `{model.id}` was trained on {jobs} jobs, with seed {training["seed"]}.
It reads {channels} on a {settings.series.step:g} s grid, \
in windows of {settings.shortest_window} to {settings.window} steps.
{outcome}

These are its figures on the jobs that were held out from training, split by {training["split_by"]}:

{markdown_table([training["test"]])}
{markdown_table(training["test_by_group"])}"""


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
