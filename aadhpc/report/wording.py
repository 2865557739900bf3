"""The sentences and figures that the terminal and the pages share. It loads no NumPy, so that cases print quickly."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from aadhpc.core.errors import listing
from aadhpc.core.evidence import Evidence, Executable, Match
from aadhpc.core.metrics import SIZES, bytes_in
from aadhpc.core.times import DAY, HOUR
from aadhpc.core.verdict import Verdict

if TYPE_CHECKING:
    from aadhpc.review.explanation import Channel, Explanation, Usual
    from aadhpc.scoring.reference import Similar
    from aadhpc.store.waste import Wasted

REMINDER = "A suspect verdict is a lead for a person, never proof."

_UNITS = (("d", DAY), ("h", HOUR), ("min", 60), ("s", 1))
_SAME_SCORE, _EVEN_ODDS = 0.005, 0.5
_SICK_NODES_TOLD = 10

_CPU = ("CPUTime", "cgroup_cpu_user_seconds")
_MEMORY = ("RSS", "cgroup_memory_rss_bytes")
_TRAFFIC = {"ReadMB": "read", "WriteMB": "wrote"}
_TRICKLE_BYTES = 1024
# A metric is steady if it changes by less than this share of its level from one step to the next.
_STEADY = 0.05
# A metric drove the score if its effect, in log odds, is at least this much, and this share of the greatest.
_LEAST_EFFECT, _LEAST_SHARE_OF_EFFECT = 0.2, 0.2
_METRICS_TOLD = 3

_ORIGINS = {"deleted": "its file was deleted while it ran", "memory": "it ran from memory, with no file"}
_EXECUTABLES_TOLD = 3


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
    for unit, length in _UNITS:
        count, left = divmod(left, length)
        if count or parts:
            parts.append((count, unit))
    return " ".join(f"{count} {unit}" for count, unit in parts[:2] if count)


def figure(value: float | None) -> str:
    if value is None or math.isnan(value):
        return "-"
    return f"{value:,.0f}" if 999.5 <= abs(value) < 1e10 else f"{value:.3g}"


def size(count: float) -> str:
    """Bytes, as in `2.5 GiB`."""
    for unit in SIZES:
        if abs(count) < 999.5 or unit == SIZES[-1]:
            break
        count /= 1024
    return f"{round(count, 1 if abs(count) < 10 else None) + 0:g} {unit}"


def amount(value: float | None, unit: str) -> str:
    """A metric's value. Only a size or a rate of bytes comes with a unit, since that depends on the value."""
    if value is None or math.isnan(value) or not (scale := bytes_in(unit)):
        return figure(value)
    return size(value * scale) + "/s" * unit.endswith("/s")


def fixed_unit(unit: str) -> str:
    """The unit, unless `amount` writes one."""
    return "" if bytes_in(unit) else unit


def score_text(score: float | None) -> str:
    return "-" if score is None else f"{score:.3f}"


def usual_range(usual: Usual | None, unit: str = "") -> str:
    return f"{amount(usual.low, unit)} to {amount(usual.high, unit)}" if usual else "-"


def against(value: float | None, usual: Usual | None, unit: str = "") -> str:
    """`low` or `high`, if the value is outside the range of nine in ten normal jobs."""
    if value is None or usual is None or amount(value, unit) in (amount(usual.low, unit), amount(usual.high, unit)):
        return ""
    return "low" if value < usual.low else "high" if value > usual.high else ""


def outcome(record: Mapping[str, Any]) -> str:
    """Such as `unsure (unfamiliar), score 0.912`."""
    reason = f" ({record['reason']})" if record["reason"] else ""
    label = f", label {record['label']}" if record["label"] else ""
    score = "" if record["score"] is None else f", score {score_text(record['score'])}"
    return f"{record['verdict']}{reason}{label}{score}"


def why(record: Mapping[str, Any], explanation: Explanation | None = None) -> str:
    """One or two plain sentences on why a job got its verdict. `explanation` counts only if it agrees with that."""
    reason, detail, reviewer = record["reason"], record["detail"], record["reviewer"]
    found = {finding["kind"]: finding["text"] for finding in reversed(record.get("findings", ()))}
    if reason == "allowed":
        rule = re.search(r"(?:^|; )(rule \d+ of .*)", detail, re.DOTALL)
        return _sentence(f"It would be suspect, but {rule[1]}" if rule else "A rule allows its program")
    if reviewer:
        return _sentence(f"It was judged to be {record['label']} by {reviewer}", detail)
    if reason == "gpu-integer":
        seen = found.get(reason, detail)
        return f"{_capitalised(seen)} A miner or a cracker does that, and so do some honest programs."
    if record["verdict"] == "suspect":
        signed = reason == "signature" or "signature" in found
        sentences = [_sentence(f"A signature found {found.get('signature', 'a known program')}")] * signed
        return " ".join(sentences if reason == "signature" else [*sentences, *_accusation(record, explanation)][:2])
    if reason == "disagreement":
        return _sentence("Two models disagree", found.get("second-opinion", detail))
    if reason:
        opening = "It has no score" if record["verdict"] == "unscored" else "The model cannot tell"
        return _sentence(opening, _first_remark(detail) or reason)
    if record["label"] not in (None, "normal"):
        return f"Of the kinds of work that the model was trained on, it is most like {record['label']}."
    is_models = (record["score"] or 0) < _EVEN_ODDS or record["label"]
    opening = "The model does not take it for abuse" if is_models else "Its score is set aside"
    return _sentence(opening, _first_remark(detail))


def _accusation(record: Mapping[str, Any], explanation: Explanation | None) -> list[str]:
    like = "like the abuse that the model was trained on"
    if record.get("probed"):
        seen = _first_remark(record["detail"])
        return [_capitalised(seen), f"That is {like}."] if seen else [f"Its code is {like}."]
    opening = "Its use of resources"
    if explanation and (explanation.verdict.verdict, explanation.verdict.model) == ("suspect", record["model"]):
        ranked = [explanation.metrics[channel] for channel in explanation.ranking[:_METRICS_TOLD]]
        least = max([_LEAST_EFFECT, *(_LEAST_SHARE_OF_EFFECT * (one.effect or 0) for one in ranked)])
        if deeds := [_deed(one) for one in explanation.metrics if one in ranked and (one.effect or 0) >= least]:
            opening = f"It {_in_prose(deeds)}, which"
    return [f"{opening} is {like}.", "These metrics do not show what it computed."]


def _deed(metric: Channel) -> str:
    level, scale = metric.level or 0, bytes_in(metric.unit)
    steady, shown = (metric.change or 0) < _STEADY * level, amount(level, metric.unit)
    if metric.name in _CPU and metric.unit == "cores":
        return f"kept {_counted(round(level, 1 if level >= 0.1 else 2), 'core')} busy{' at a steady rate' * steady}"
    if metric.name in _MEMORY and scale:
        return f"held {'a steady ' * steady}{shown} of memory"
    if metric.name in _TRAFFIC and scale:
        little = "next to nothing" if level else "nothing"
        return f"{_TRAFFIC[metric.name]} {little if level * scale < _TRICKLE_BYTES else shown}"
    return f"had {metric.name} at {'a steady ' * steady}{shown} {fixed_unit(metric.unit)}".rstrip()


def _first_remark(detail: str) -> str:
    """The model's own. Examiners and other sources add theirs after it."""
    return detail.partition("; ")[0]


def _sentence(opening: str, rest: str = "") -> str:
    text = f"{opening}: {rest}" if rest else opening
    return text if text.endswith((".", "!", "?")) else f"{text}."


def _capitalised(text: str) -> str:
    return _sentence(text[:1].upper() + text[1:])


def _counted(count: float, noun: str) -> str:
    return f"{count:,.12g} {noun}{'s' * (count != 1)}"


def what_ran(evidence: Evidence) -> list[tuple[str, str]]:
    """Labels, and texts that the caller must escape. A label can come more than once. The batch script is left out."""
    job, told = evidence.submission, evidence.executables[:_EXECUTABLES_TOLD]
    # One that a signature names is told however little it worked.
    told += tuple(one for one in evidence.executables[_EXECUTABLES_TOLD:] if one.matches)
    facts = [fact for at, one in enumerate(told) for fact in _executable(one, "Also ran" if at else "Program")]
    held = [_counted(count, noun) for count, noun in ((job.cpus, "CPU"), (job.gpus, "GPU")) if count]
    facts += [
        ("Other programs", listing(one.path for one in evidence.executables if one not in told)),
        ("Submit line", job.submit_line),
        *(("Signature", f"{_match(match)}, in the batch script or the submit line") for match in job.matches),
        ("Folder", job.work_dir),
        ("Resources", " for ".join(filter(None, [" and ".join(held), duration(job.seconds) if job.seconds else ""]))),
    ]
    return [(label, text) for label, text in facts if text]


def _executable(one: Executable, label: str) -> Iterator[tuple[str, str]]:
    yield label, one.path
    yield "SHA-256", one.sha256 or "unknown, as the file could not be read"
    yield "Origin", _ORIGINS.get(one.origin, "")
    if one.script:
        yield "Script", one.script.path or "code given on the command line"
        yield "Script's SHA-256", one.script.sha256
    yield "Command", one.command or ""
    if one.cpu_seconds:
        searching = f", of which {duration(one.searching_seconds)} looked like a search" * bool(one.searching_seconds)
        yield "CPU time", duration(one.cpu_seconds) + searching
    yield "Libraries", ", ".join(f"{library.path} ({library.share:.0%})" for library in one.libraries)
    yield "Peers", ", ".join(one.peers)
    yield from (("Signature", _match(match)) for match in one.matches)


def _match(match: Match) -> str:
    return f"{match.description} (rule {match.rule})" if match.description else f"rule {match.rule}"


def use_of_resources(record: Mapping[str, Any], said: str) -> list[str]:
    """Sentences on the findings about its GPUs and its waste, but for what has been `said`."""
    sentences = (
        _capitalised(one["text"]) for one in record["findings"] if "hours" in one or one["kind"] == "gpu-integer"
    )
    return [sentence for sentence in sentences if sentence not in said]


def wasted(users: Sequence[Wasted], opening: str) -> str:
    """Such as `In all, 3 jobs left 20 core-hours and 160 GiB-hours of memory unused.`"""
    if not users:
        return ""
    _, jobs, *hours = zip(*users, strict=True)
    units = "core-hours", "GPU-hours", "GiB-hours of memory"
    amounts = [f"{figure(sum(each))} {unit}" for each, unit in zip(hours, units, strict=True) if any(each)]
    return f"{opening} {_counted(sum(jobs), 'job')} left {_in_prose(amounts)} unused."


def _in_prose(parts: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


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
        cause = (
            "has no score, so no stretch drove one" if verdict.score is None else "did too little for a stretch to show"
        )
        return [f"The job {cause}.{shown}"]
    start, end = verdict.job.span
    if verdict.label:
        role = f"looks most like {verdict.label}"
    else:
        role = "came nearest to abuse" if (verdict.score or 0) < _EVEN_ODDS else "drove the score"
    extent = (
        "the whole run"
        if (stretch.start, stretch.end) == (start, end)
        else f"{duration(stretch.end - stretch.start)} of the run's {duration(end - start)}"
    )
    sentences = [
        f"The stretch that {role} is on {explanation.node}, from {moment(stretch.start)} to {moment(stretch.end)} "
        f"UTC: {extent}. Its typical window scores {score_text(stretch.score)}."
    ]
    if not verdict.label and (verdict.score or 0) < _EVEN_ODDS <= stretch.score:
        sentences.append("The job's score is lower, because it also rests on the work around the stretch.")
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


def similar_job(similar: Similar, cluster: str) -> tuple[str, str]:
    """What it was, and where it is from. `cluster` is the explained job's."""
    if similar.program:
        return similar.program, "a recording shipped with aadhpc"
    home = "this cluster" if similar.cluster == cluster else f"cluster {similar.cluster}" if similar.cluster else ""
    return f"job {similar.job_id}{f' ({similar.group})' * bool(similar.group)}", home or "the model's training data"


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
