"""What a new model would change among the stored verdicts, with what would be lost first."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from aadhpc.core.verdict import Verdict

Change = dict[str, Any]

_IN_WORDS = {
    "lost-abuse": "jobs of confirmed abuse that would not be suspect",
    "lost-lead": "suspects that nobody has judged, and that would not be suspect",
    "false-alarm": "jobs that a person cleared, and that would be suspect",
    "undecided": "normal jobs that would be unsure or unscored",
    "new-lead": "new suspects",
    "other": "other changes",
}
_LOSSES = ("lost-abuse", "lost-lead", "false-alarm", "undecided")


def change_of(old: Mapping[str, Any], new: Verdict) -> Change | None:
    if new.verdict == old["verdict"]:
        return None
    if old["verdict"] == "suspect":
        kind = "lost-abuse" if old["reviewer"] else "lost-lead"
    elif new.verdict == "suspect":
        kind = "false-alarm" if old["reviewer"] else "new-lead"
    else:
        kind = "undecided" if old["verdict"] == "normal" else "other"
    return (
        {"job_id": new.job.job_id, "user": new.job.user}
        | {f"old_{key}": old[key] for key in ("verdict", "score", "reason")}
        | {"verdict": new.verdict, "score": new.score, "reason": new.reason, "change": kind}
    )


def losses_first(changes: Sequence[Change]) -> list[Change]:
    return sorted(changes, key=lambda change: list(_IN_WORDS).index(change["change"]))


def summary(changes: Sequence[Change]) -> list[str]:
    counts = Counter(change["change"] for change in changes)
    lines = [
        f"{'lost: ' * (kind in _LOSSES)}{words}: {counts[kind]}" for kind, words in _IN_WORDS.items() if counts[kind]
    ]
    return lines if counts.keys() & _LOSSES else ["nothing would be lost", *lines]
