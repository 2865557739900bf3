"""The share of jobs that got a verdict which can be acted on, and what would raise it."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from aadhpc.core.verdict import Outcome, Reason

# Without the probe, about half of real jobs are decided, which is no fault. The example alert has the same limits.
LOW_SHARE, FEWEST_JOBS = 0.4, 20

# Nothing that a site could mend would have got these a verdict, so they count neither for it nor against it.
_NOT_SCORABLE = ("too-short", "never-ran", "exempt")
_REMEDIES: dict[Reason, str] = {
    "indistinct": "run the probe on every node, and for GPU jobs collect the cards' pipe metrics",
    "unfamiliar": "run the probe on every node, or train a model on your own jobs",
    "inconclusive": "run the probe on every node, or train a model on your own jobs",
    "shared-node": "run the probe on every node, or use a source that has each job's own metrics",
    "gpu-job": "collect the cards' pipe metrics",
    "disagreement": "train both models on one dataset, or unset second_model",
    "no-data": "see with `aad doctor` why the source lacks these jobs",
    "partial-data": "see with `aad doctor` which nodes or metrics the source lacks",
    "too-coarse": "sample more often, or train a model at your own period",
    "mismatch": "see with `aad verdicts --reason mismatch` whose profiles disagree with accounting",
    "failed": "see with `aad verdicts --reason failed` why scoring fails",
}


class Obstacle(NamedTuple):
    """A reason for which jobs were not decided."""

    reason: str
    jobs: int
    remedy: str

    @property
    def in_words(self) -> str:
        return (
            f"the commonest reason for the rest is {self.reason} ({self.jobs:,} {'jobs' if self.jobs > 1 else 'job'})"
        )


@dataclass
class Decided:
    """`jobs` are `normal` or `suspect`. `others` counts the rest of the scorable ones, by reason."""

    jobs: int = 0
    others: Counter[Reason] = field(default_factory=Counter)
    left_out: int = 0

    def add(self, verdict: Outcome, reason: Reason | None, jobs: int) -> None:
        if verdict in ("normal", "suspect"):
            self.jobs += jobs
        elif reason in _NOT_SCORABLE:
            self.left_out += jobs
        else:
            self.others[reason or "inconclusive"] += jobs

    @property
    def scorable(self) -> int:
        return self.jobs + self.others.total()

    @property
    def share(self) -> float | None:
        return self.jobs / self.scorable if self.scorable else None

    @property
    def is_low(self) -> bool:
        return self.scorable >= FEWEST_JOBS and self.jobs / self.scorable < LOW_SHARE

    @property
    def obstacle(self) -> Obstacle | None:
        """The commonest."""
        if not self.others:
            return None
        ((reason, jobs),) = self.others.most_common(1)
        return Obstacle(reason, jobs, _REMEDIES.get(reason, f"see `aad verdicts --reason {reason}`"))

    @property
    def in_words(self) -> str:
        if self.share is None:
            counted = "no job could be scored"
        else:
            counted = f"{self.share:.1%}, or {self.jobs:,} of {self.scorable:,} jobs, got normal or suspect"
        return counted + f"; {self.left_out:,} more were too short, exempt or never ran" * bool(self.left_out)
