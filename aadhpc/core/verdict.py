"""What aadhpc says about one run."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, Literal, NamedTuple

from aadhpc.core.job import Job
from aadhpc.core.times import iso

COMMENT_PREFIX = "aad:"

CommentStyle = Literal["full", "no-score", "checked"]
Outcome = Literal["normal", "suspect", "unsure", "unscored"]
Reason = Literal[
    "too-short", "no-data", "partial-data", "too-coarse", "mismatch", "exempt", "never-ran", "failed",  # unscored
    "unfamiliar", "inconclusive", "shared-node", "gpu-job", "disagreement",  # unsure
    "reviewed",  # a person has judged it
]  # fmt: skip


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

    def remarking(self, remark: str) -> "Verdict":
        return replace(self, detail=f"{self.detail}; {remark}" if self.detail else remark)

    def comment(self, style: CommentStyle = "full") -> str:
        return comment_text({name: getattr(self, name) for name in ("verdict", "score", "model", "reason")}, style)

    def as_record(self) -> dict[str, Any]:
        """The JSON form, as printed and logged."""
        job = self.job
        return {
            "job_id": job.job_id,
            **{field.name: getattr(self, field.name) for field in fields(self) if field.name != "job"},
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
        }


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


def judgement(job: Job, label: Literal["normal", "abuse"], reviewer: str, why: str) -> Verdict:
    """A person's verdict. It has no model and no score."""
    outcome: Outcome = "suspect" if label == "abuse" else "normal"
    return Verdict(job, outcome, model="", reason="reviewed", detail=why, label=label, reviewer=reviewer)
