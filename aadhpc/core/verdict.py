"""What aadhpc says about one run."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, Literal, NamedTuple

from aadhpc.core.evidence import Evidence, Subject
from aadhpc.core.job import Job
from aadhpc.core.times import iso
from aadhpc.core.use import CardUse, HostUse

COMMENT_PREFIX = "aad:"
# The newer fields come last in a record, where they move none of its columns.
_SET_APART = ("job", "findings", "program", "probed", "evidence", "subject", "novelty", "host", "host_use", "card_use")
# A host that waits for a card keeps a core busy, and its driver a part of another.
_WAITING_CORES_A_GPU = 1.25

CommentStyle = Literal["full", "no-score", "checked"]
Outcome = Literal["normal", "suspect", "unsure", "unscored"]
Reason = Literal[
    "too-short", "no-data", "partial-data", "too-coarse", "mismatch", "exempt", "never-ran", "failed",  # unscored
    "unfamiliar", "inconclusive", "shared-node", "gpu-job", "disagreement", "indistinct",  # unsure
    "signature", "gpu-integer",  # suspect, whatever the model made of it
    "reviewed", "allowed",  # a person has judged it, or its program
]  # fmt: skip
WasteKind = Literal["idle", "idle-gpu", "memory-unused"]
FindingKind = Literal[
    "second-opinion", "sick-node", "signature", "new-program", "remote-peer", "gpu-integer", WasteKind
]


class Finding(NamedTuple):
    """What an examiner found, with a sentence for a person. Waste has its `hours`: of a core, a GPU or a GiB."""

    kind: FindingKind
    text: str
    hours: float | None = None

    def as_record(self) -> dict[str, Any]:
        return {key: value for key, value in self._asdict().items() if value is not None}


class Host(NamedTuple):
    """What a model that reads no GPU metric would have said of a job, had it held no GPU."""

    verdict: Outcome
    reason: Reason | None
    detail: str


class Program(NamedTuple):
    """The executable that did most of a job's work."""

    path: str
    sha256: str


class Judgement(NamedTuple):
    """What a person made of the job."""

    label: Literal["normal", "abuse"]
    reviewer: str
    why: str


class Rule(NamedTuple):
    """A person has allowed what the job ran. Their grounds may concern another user, so no verdict has them.

    `despite_signature` says that they did so knowing that one matched.
    """

    id: int
    reviewer: str
    despite_signature: bool = False


class Opinion(NamedTuple):
    """What a second model made of the job."""

    model: str
    verdict: Outcome
    score: float | None
    reason: Reason | None


class Sickness(NamedTuple):
    """A node had an anomaly for `seconds` in all, in windows that ended from `start` to `end`. `metrics` show it."""

    node: str
    label: str
    start: float
    end: float
    seconds: float
    metrics: tuple[str, ...]

    def as_record(self) -> dict[str, Any]:
        return self._asdict() | {"start": iso(self.start), "end": iso(self.end), "metrics": list(self.metrics)}


@dataclass(frozen=True, slots=True)
class Verdict:
    """`score` is the probability of abuse. `node` and the window say where it was highest.

    `coverage` is the share of the run for which the least covered node had every channel, and `detail` is a
    sentence for a person. A classifier gives `confidences` by label, the likeliest `label`, and the confidence in
    that as `score`. A `reviewer` gives a `label` too. `nodes_diagnosed` is None if no diagnosis was made.
    `probed` says that it was judged by the probe's counts. `subject` is what a suspect job is accused of running.
    `novelty` is 1 if a program was new for the user, and 2 if it was new for the site. A `gpu-job` has its `host`.
    The fields from `evidence` on are not in the record, which goes to the log and into alerts.
    """

    job: Job
    verdict: Outcome
    model: str
    score: float | None = None
    reason: Reason | None = None
    detail: str = ""
    coverage: float | None = None
    node: str | None = None
    window_start: float | None = None
    window_end: float | None = None
    label: str | None = None
    reviewer: str | None = None
    confidences: Mapping[str, float] | None = None
    second_opinion: Opinion | None = None
    nodes_diagnosed: int | None = None
    sick_nodes: tuple[Sickness, ...] = ()
    findings: tuple[Finding, ...] = ()
    program: Program | None = None
    probed: bool = False
    evidence: Evidence | None = None
    subject: Subject | None = None
    novelty: int = 0
    host: Host | None = None
    host_use: HostUse | None = None
    card_use: CardUse | None = None

    def has(self, kind: FindingKind) -> bool:
        return any(finding.kind == kind for finding in self.findings)

    def remarking(self, remark: str) -> "Verdict":
        return replace(self, detail=f"{self.detail}; {remark}" if self.detail else remark)

    def with_findings(self, *findings: Finding) -> "Verdict":
        return replace(self, findings=(*self.findings, *findings))

    def comment(self, style: CommentStyle = "full") -> str:
        return comment_text({name: getattr(self, name) for name in ("verdict", "score", "model", "reason")}, style)

    def as_record(self) -> dict[str, Any]:
        """The JSON form, as printed and logged."""
        job = self.job
        return {
            "job_id": job.job_id,
            **{field.name: getattr(self, field.name) for field in fields(self) if field.name not in _SET_APART},
            "window_start": iso(self.window_start),
            "window_end": iso(self.window_end),
            "second_opinion": self.second_opinion and self.second_opinion._asdict(),
            "sick_nodes": [sickness.as_record() for sickness in self.sick_nodes],
            "cluster": job.cluster,
            "raw_id": job.raw_id,
            "user": job.user,
            "account": job.account,
            "start": iso(job.start),
            "end": iso(job.end),
            "findings": [finding.as_record() for finding in self.findings],
            "program": self.program and self.program._asdict(),
            "probed": self.probed,
        }


def whole_record(stored: Mapping[str, Any]) -> dict[str, Any]:
    """A record of any release, with today's keys in today's order."""
    newer: dict[str, Any] = {"findings": [], "program": None, "probed": False}
    return {**stored, **{key: stored.get(key, blank) for key, blank in newer.items()}}


def with_what_was_found(judged: Verdict, earlier: Mapping[str, Any]) -> Verdict:
    """A person's verdict keeps the findings and the program of the record that it replaces."""
    findings, program = tuple(Finding(**one) for one in earlier["findings"]), earlier["program"]
    return replace(
        judged, findings=judged.findings or findings, program=judged.program or (program and Program(**program))
    )


def comment_text(record: Mapping[str, Any], style: CommentStyle) -> str:
    """The text for a job's comment. It holds nothing that a user wrote, and no capitals or quotes."""
    if style == "checked":
        return f"{COMMENT_PREFIX}checked"
    words = [COMMENT_PREFIX + record["verdict"]]
    if record["score"] is not None:
        words += [f"score={record['score']:.2f}"] * (style == "full") + [f"model={record['model']}"]
    elif record["reason"]:
        words.append(f"reason={record['reason']}")
    return " ".join(words)


def conclude(verdict: Verdict, judgement: Judgement | None = None, rule: Rule | None = None) -> Verdict:
    """The outcome, from a model's verdict with its findings. The first rule that applies decides."""
    if judgement:
        label, reviewer, why = judgement
        outcome: Outcome = "suspect" if label == "abuse" else "normal"
        judged = Verdict(verdict.job, outcome, model="", reason="reviewed", detail=why, label=label, reviewer=reviewer)
        return replace(judged, findings=verdict.findings, program=verdict.program)
    seen, verdict = verdict, by_telemetry(verdict)
    if rule:
        allowed = verdict.remarking(f"rule {rule.id} of {rule.reviewer} allows its program")
        # A rule sets aside what spoke against the job. It does not make up for missing telemetry.
        if seen.verdict == "unscored":
            return replace(allowed, verdict="unscored", reason=seen.reason)
        return replace(allowed, verdict="normal", reason="allowed") if verdict.verdict == "suspect" else allowed
    if verdict.has("signature"):
        is_models = verdict.verdict == "suspect" and not verdict.reason
        return verdict if is_models else replace(verdict, verdict="suspect", reason="signature")
    if verdict.has("second-opinion") and not verdict.has("gpu-integer") and verdict.reason != "gpu-job":
        return replace(verdict, verdict="unsure", reason="disagreement")
    return verdict


def by_telemetry(verdict: Verdict) -> Verdict:
    """The model's verdict, mended by what was measured beside it: the work of the cards, and idleness."""
    if verdict.host and verdict.card_use:
        outcome, reason, detail = _with_cards(verdict, verdict.host, verdict.card_use)
        verdict = _restated(verdict, outcome, reason, detail)
    elif verdict.has("gpu-integer") and verdict.verdict != "suspect":
        verdict = replace(verdict, verdict="suspect", reason="gpu-integer")
    if verdict.reason != "unfamiliar" or not verdict.host_use:
        return verdict
    cards_rested = not verdict.job.gpus or (verdict.card_use and verdict.card_use.work == "idle")
    if verdict.host_use.is_still and cards_rested:
        return _restated(verdict, "normal", None, "it did next to nothing")
    if verdict.has("idle"):
        return _restated(verdict, "unsure", "indistinct", "it was mostly idle, and the model cannot judge the rest")
    return verdict


def _with_cards(verdict: Verdict, host: Host, cards: CardUse) -> Host:
    if cards.work == "integer":
        return Host("suspect", "gpu-integer", cards.text)
    if cards.work == "unseen":
        return Host("unsure", "gpu-job", cards.text)
    if cards.work == "idle" or _counts_against(verdict, host):
        return host._replace(detail=host.detail or cards.text)
    return Host("normal", None, cards.text) if cards.work == "float" else Host("unsure", "indistinct", cards.text)


def _counts_against(verdict: Verdict, host: Host) -> bool:
    """Of a host whose cards worked. To any metric but the probe's, waiting for a card looks like a search."""
    if verdict.probed or host.reason == "shared-node":
        return host.verdict != "normal"
    cores = verdict.host_use.cores if verdict.host_use else None
    only_waited = cores is not None and cores <= _WAITING_CORES_A_GPU * verdict.job.gpus
    return (host.verdict == "suspect" or host.reason == "inconclusive") and not only_waited


def _restated(verdict: Verdict, outcome: Outcome, reason: Reason | None, detail: str) -> Verdict:
    """The model's own remark is the first. Those that others added stay."""
    detail = "; ".join([detail, *verdict.detail.split("; ")[1:]])
    return replace(verdict, verdict=outcome, reason=reason, detail=detail)


def judgement(job: Job, label: Literal["normal", "abuse"], reviewer: str, why: str) -> Verdict:
    """A person's verdict on a job alone. It has no model and no score."""
    return conclude(Verdict(job, "unscored", model=""), Judgement(label, reviewer, why))
