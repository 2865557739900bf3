"""One message about a group of alerts, as text or a card for people, and as JSON for programs."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from aadhpc.core.errors import listing
from aadhpc.core.text import printable
from aadhpc.diagnosis.culprits import describe_culprit
from aadhpc.store.outbox import Kind, Record

VERSION = 1

Quote = Callable[[str], str]

_LONGEST_NAME = 80
_LINES_IN_CHAT = 10
_CLOSING: dict[Kind, str] = {
    "finished-job": "A score is a lead, not proof. `aad cases show CASE` has the evidence.",
    "running-job": "A score is a lead, not proof. The verdict comes when the job ends.",
    "outside-work": "A score is a lead, not proof. It may still be running. `aad explain uid-N` says why.",
    "sick-node": "The model knows only a few anomalies, and can be wrong. `aad diagnose run` shows each window.",
    "digest": "A case is a lead, not proof. `aad cases show CASE` has the evidence.",
    "test": "No job is concerned.",
}


def escaped(text: str) -> str:
    """For a log or a mail's body: newlines and control codes are spelt out."""
    return printable(text[:_LONGEST_NAME])


def inert(text: str) -> str:
    """For a mail's header: nothing that could be markup, a mention, a link or an encoded word."""
    return re.sub(r"[^\w .+-]", "?", text[:_LONGEST_NAME]).replace(".", "[.]")


def for_chat(text: str) -> str:
    """Chat tools escape differently, so the text is harmless without any escaping."""
    return f"`{inert(text)}`"


@dataclass(frozen=True)
class Message:
    """Alerts of one kind, cluster and user. A message that is sent again has the same `id`."""

    id: str
    kind: Kind
    cluster: str = ""
    user: str = ""
    alerts: Sequence[Record] = ()

    def title(self, quote: Quote) -> str:
        if self.kind == "test":
            return "a test of this alert channel"
        if self.kind == "digest":
            return f"{len(self.alerts)} open case{'s' * (len(self.alerts) > 1)}"
        count, running = len(self.alerts), "running " * (self.kind == "running-job")
        whose = (f" of {quote(self.user)}" if self.user else "") + (
            f" on {quote(self.cluster)}" if self.cluster else ""
        )
        if self.kind == "sick-node":
            cases = listing((f"{quote(alert['node'])} ({quote(alert['label'])})" for alert in self.alerts), 3)
            count = len({alert["node"] for alert in self.alerts})
            return f"{count} sick node{'s' * (count > 1)}{whose}: {cases}"
        if self.kind == "outside-work":
            return f"suspect work{whose} outside any job, on {listing((quote(one['node']) for one in self.alerts), 3)}"
        ids = listing((quote(alert["job_id"]) for alert in self.alerts), 3)
        return f"{count} suspect {running}job{'s' * (count > 1)}{whose}: {ids}"

    def lines(self, quote: Quote, most: int) -> list[str]:
        """Signatures and the highest scores first. A digest is in order already."""
        ranked = self.alerts if self.kind == "digest" else sorted(self.alerts, key=_weight, reverse=True)
        more = [f"and {len(ranked) - most} more"] * (len(ranked) > most)
        describe = {"sick-node": _describe_node, "digest": _describe_case}.get(self.kind, _describe_job)
        return [describe(alert, quote) for alert in ranked[:most]] + more

    def text(self, quote: Quote, most: int) -> str:
        return "\n".join([f"aadhpc: {self.title(quote)}", *self.lines(quote, most), _CLOSING[self.kind]])

    def as_record(self) -> dict[str, Any]:
        return {
            "version": VERSION,
            "id": self.id,
            "kind": self.kind,
            "cluster": self.cluster,
            "user": self.user,
            "count": len(self.alerts),
            "text": self.text(for_chat, _LINES_IN_CHAT),
            "alerts": self.alerts,
        }

    def as_teams_card(self) -> dict[str, Any]:
        """An Adaptive Card, in the envelope that Teams' webhooks look for."""
        body = [
            _card_line(f"aadhpc: {self.title(inert)}", weight="Bolder"),
            *map(_card_line, self.lines(inert, _LINES_IN_CHAT)),
            _card_line(_CLOSING[self.kind], isSubtle=True),
        ]
        card = {"type": "AdaptiveCard", "version": "1.2", "body": body, "msteams": {"width": "Full"}}
        attachment = {"contentType": "application/vnd.microsoft.card.adaptive", "contentUrl": None, "content": card}
        return {"type": "message", "attachments": [attachment]}


def _card_line(text: str, **style: object) -> dict[str, Any]:
    """Not a TextBlock, whose text is read as Markdown."""
    return {"type": "RichTextBlock", "inlines": [{"type": "TextRun", "text": text, **style}]}


def _describe_node(alert: Record, quote: Quote) -> str:
    shown = f", shown by {listing(map(quote, alert['metrics']))}" * bool(alert["metrics"])
    running = f", running job {listing(map(quote, alert['job_ids']))}" * bool(alert["job_ids"])
    culprit = describe_culprit(alert.get("culprit"), quote)
    blame = f"; outside the job is {culprit}" * bool(culprit)
    return f"node {quote(alert['node'])} has {quote(alert['label'])}{shown}{running}{blame}"


def _describe_job(alert: Record, quote: Quote) -> str:
    words = [f"job {quote(alert['job_id'])}"]
    if alert["score"] is not None:
        words.append(f"score {alert['score']:.2f}")
    words += [f"{key} {quote(alert[key])}" for key in ("node", "account", "name") if alert.get(key)]
    if program := alert.get("program"):
        words.append(f"program {quote(_file_name(program['path']))}")
    words += [f"matches {quote(name)}" for name in _signatures(alert)[:2]]
    words += ["integer-only work on a GPU" for one in alert.get("findings", ()) if one["kind"] == "gpu-integer"]
    if case := alert.get("case"):
        words.append(f"case {case}")
    return ", ".join(words)


def _describe_case(case: Record, quote: Quote) -> str:
    jobs, program = case["jobs"], quote(_file_name(case["program"]["name"]))
    size = [f"{jobs} job{'s' * (jobs > 1)}", f"{case['core_hours']:.0f} core-hours"]
    size += [f"{case['gpu_hours']:.0f} GPU-hours"] * bool(case["gpu_hours"])
    return ", ".join([f"case {case['case']} of {quote(case['user'])}", f"program {program}", *size, *case["evidence"]])


def _weight(alert: Record) -> tuple[bool, float]:
    return bool(_signatures(alert)), alert.get("score") or 0


def _signatures(alert: Record) -> list[str]:
    """Each finding's text begins with the name of what it knows."""
    texts = (one["text"] for one in alert.get("findings", ()) if one["kind"] == "signature")
    return list(dict.fromkeys(re.split("[,:]", text)[0] for text in texts))


def _file_name(path: str) -> str:
    return path.rpartition("/")[2] or path
