"""One message about a group of alerts, as text for people and as JSON for programs."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from aadhpc.core.errors import listing
from aadhpc.core.text import printable
from aadhpc.store.outbox import Kind, Record

VERSION = 1

Quote = Callable[[str], str]

_LONGEST_NAME = 80
_CLOSING: dict[Kind, str] = {
    "finished-job": "A score is a lead, not proof. `aad explain JOB` says why.",
    "running-job": "A score is a lead, not proof. The verdict comes when the job ends.",
    "outside-work": "A score is a lead, not proof. It may still be running. `aad explain uid-N` says why.",
    "sick-node": "The model knows only the anomalies that it was trained on. `aad diagnose run` shows each window.",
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
        """The highest scores first."""
        ranked = sorted(self.alerts, key=lambda alert: -(alert.get("score") or 0))
        more = [f"and {len(ranked) - most} more"] * (len(ranked) > most)
        describe = _describe_node if self.kind == "sick-node" else _describe_job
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
            "text": self.text(for_chat, 10),
            "alerts": self.alerts,
        }


def _describe_node(alert: Record, quote: Quote) -> str:
    shown = f", shown by {listing(map(quote, alert['metrics']))}" * bool(alert["metrics"])
    running = f", running job {listing(map(quote, alert['job_ids']))}" * bool(alert["job_ids"])
    return f"node {quote(alert['node'])} has {quote(alert['label'])}{shown}{running}"


def _describe_job(alert: Record, quote: Quote) -> str:
    words = [f"job {quote(alert['job_id'])}"]
    if alert["score"] is not None:
        words.append(f"score {alert['score']:.2f}")
    words += [f"{key} {quote(alert[key])}" for key in ("node", "account", "name") if alert.get(key)]
    return ", ".join(words)
