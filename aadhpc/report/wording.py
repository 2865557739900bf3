"""The sentences and figures of an explanation, which the terminal and the pages share."""

import math
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from aadhpc.core.errors import listing
from aadhpc.core.times import DAY, HOUR
from aadhpc.core.verdict import Verdict
from aadhpc.review.explanation import Explanation, Usual

REMINDER = "A suspect verdict is a lead for a person, never proof."

_UNITS = (("d", DAY), ("h", HOUR), ("min", 60), ("s", 1))
_SAME_SCORE = 0.005
_SICK_NODES_TOLD = 10


def moment(time: float | str | None) -> str:
    """In UTC, from Unix seconds or from a record's ISO 8601."""
    if time is None:
        return ""
    parsed = datetime.fromisoformat(time) if isinstance(time, str) else datetime.fromtimestamp(time, UTC)
    return f"{parsed:%Y-%m-%d %H:%M:%S}"


def duration(seconds: float) -> str:
    """In its two largest units."""
    if seconds < 1:
        return f"{seconds:.2g} s"
    left, parts = round(seconds), list[tuple[int, str]]()
    for unit, size in _UNITS:
        count, left = divmod(left, size)
        if count or parts:
            parts.append((count, unit))
    return " ".join(f"{count} {unit}" for count, unit in parts[:2] if count)


def figure(value: float | None) -> str:
    if value is None or math.isnan(value):
        return "-"
    return f"{value:,.0f}" if 999.5 <= abs(value) < 1e10 else f"{value:.3g}"


def score_text(score: float | None) -> str:
    return "-" if score is None else f"{score:.3f}"


def usual_range(usual: Usual | None) -> str:
    return f"{figure(usual.low)} to {figure(usual.high)}" if usual else "-"


def against(value: float | None, usual: Usual | None) -> str:
    """`low` or `high`, if the value is outside the range of nine in ten normal jobs."""
    if value is None or usual is None or figure(value) in (figure(usual.low), figure(usual.high)):
        return ""
    return "low" if value < usual.low else "high" if value > usual.high else ""


def outcome(record: Mapping[str, Any]) -> str:
    """Such as `unsure (unfamiliar), score 0.912`."""
    reason = f" ({record['reason']})" if record["reason"] else ""
    label = f", label {record['label']}" if record["label"] else ""
    score = "" if record["score"] is None else f", score {score_text(record['score'])}"
    return f"{record['verdict']}{reason}{label}{score}"


def other_models(record: Mapping[str, Any]) -> list[str]:
    """Sentences on what a second model and a diagnosis made of the job."""
    sentences = [
        f"{one['node']} was sick with {one['label']} for {duration(one['seconds'])} between {moment(one['start'])} "
        f"and {moment(one['end'])} UTC{', shown by ' * bool(one['metrics'])}{listing(one['metrics'])}."
        for one in record["sick_nodes"][:_SICK_NODES_TOLD]
    ]
    if sentences:
        sentences.append("A sick node can make ordinary work look odd, and a job's own work can look like sickness.")
    elif (count := record["nodes_diagnosed"]) is not None:
        found = f"No anomaly was found on the {count:,} of its nodes that could be diagnosed."
        sentences.append(found if count else "Its nodes have too little telemetry for a diagnosis.")
    if second := record["second_opinion"]:
        sentences.append(f"The second model, {second['model']}, says {outcome(second | {'label': None})}.")
    return sentences


def where(explanation: Explanation) -> list[str]:
    """Sentences on the node and the stretch."""
    verdict, stretch = explanation.verdict, explanation.stretch
    if not stretch or not verdict.job.span:
        shown = f" The series are those of {explanation.node}." if explanation.sketches else ""
        why = (
            "has no score, so no stretch drove one" if verdict.score is None else "did too little for a stretch to show"
        )
        return [f"The job {why}.{shown}"]
    start, end = verdict.job.span
    if verdict.label:
        role = f"looks most like {verdict.label}"
    else:
        role = "came nearest to abuse" if verdict.verdict == "normal" else "drove the score"
    extent = (
        "the whole run"
        if (stretch.start, stretch.end) == (start, end)
        else f"{duration(stretch.end - stretch.start)} of the run's {duration(end - start)}, "
        f"found in steps of {duration(stretch.stride)}"
    )
    sentences = [
        f"The stretch that {role} is on {explanation.node}, from {moment(stretch.start)} to {moment(stretch.end)} "
        f"UTC: {extent}. Its typical window scores {score_text(stretch.score)}."
    ]
    if explanation.nodes_scored > 1:
        sentences.append(
            f"A window reaches the threshold on {explanation.nodes_over_threshold:,} of the "
            f"{explanation.nodes_scored:,} nodes that were scored."
        )
    return sentences


def legend(explanation: Explanation) -> list[str]:
    """What the table of metrics shows, and what it does not."""
    sentences = []
    if explanation.stretch:
        sentences.append("Level is the mean in the stretch, and change the median difference between two steps.")
    if any(finding.normal_level for finding in explanation.metrics):
        sentences.append("Nine in ten of the normal training jobs lie in the normal ranges.")
    if explanation.swapped_with:
        sentences.append(
            f"Swapped is the stretch's score with that one metric taken from {listing(explanation.swapped_with)} jobs, "
            "and effect is how far that moves the log odds their way. It shows what the model reacts to, not what "
            "the job did, and metrics that say the same thing hide each other's effect."
        )
    return sentences


def difference(stored: Mapping[str, Any], today: Verdict) -> str | None:
    """How the stored verdict differs from the one that scoring gives now, if it does."""
    if stored["reviewer"]:
        said = f"{stored['reviewer']} judged the job to be {stored['label']}, and that is the stored verdict"
        return f"{said}. Scoring it now gives {outcome(today.as_record())}."
    same_score = abs((stored["score"] or 0) - (today.score or 0)) < _SAME_SCORE
    if same_score and (stored["verdict"], stored["reason"]) == (today.verdict, today.reason):
        return None
    if today.reason in ("no-data", "partial-data") and stored["score"] is not None:
        cause = "Telemetry that was there then is missing now; it may have expired."
    elif today.model and stored["model"] and today.model != stored["model"]:
        cause = f"The model was {stored['model']} then, and is {today.model} now."
    else:
        cause = "The telemetry, the job's record or the settings have changed since."
    return f"The stored verdict is {outcome(stored)}, but scoring it now gives {outcome(today.as_record())}. {cause}"
