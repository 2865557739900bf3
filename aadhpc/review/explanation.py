"""What is known about why a job got its verdict."""

from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import msgspec

from aadhpc.core.times import iso
from aadhpc.core.verdict import Verdict
from aadhpc.review.sketch import Sketch
from aadhpc.scoring.reference import Similar


class Usual(NamedTuple):
    """The 5th, 50th and 95th percentile over jobs."""

    low: float
    median: float
    high: float


@dataclass(frozen=True)
class Channel:
    """One channel on the explained node. `samples` is for the whole run, and the rest for the stretch.

    `swapped_score` is the stretch's score with this channel taken from jobs with the opposite label. `effect` is how
    far that moves the log odds towards that label: the more, the more the verdict rests on this channel.
    """

    name: str
    unit: str
    samples: int
    level: float | None = None
    change: float | None = None
    normal_level: Usual | None = None
    normal_change: Usual | None = None
    swapped_score: float | None = None
    effect: float | None = None

    def as_record(self) -> dict[str, Any]:
        record = asdict(self)
        for measure in ("normal_level", "normal_change"):
            usual = record.pop(measure) or (None, None, None)
            record |= {f"{measure}_{part}": value for part, value in zip(Usual._fields, usual, strict=True)}
        # The digits beyond these are single precision's noise.
        return {key: float(f"{value:.6g}") if isinstance(value, float) else value for key, value in record.items()}


@dataclass(frozen=True)
class Stretch:
    """`score` is that of its typical window."""

    start: float
    end: float
    score: float


@dataclass(frozen=True)
class Explanation:
    """`metrics` are in the order of the sketches' channels. `swapped_with` has the labels that lent them values.

    `nodes_over_threshold` have a window that reaches it. The first sketch is of the whole run, and a second one
    shows a short stretch from close by.
    """

    verdict: Verdict
    threshold: float
    node: str | None = None
    stretch: Stretch | None = None
    nodes_scored: int = 0
    nodes_over_threshold: int = 0
    metrics: tuple[Channel, ...] = ()
    swapped_with: tuple[str, ...] = ()
    similar: tuple[Similar, ...] = ()
    sketches: tuple[Sketch, ...] = ()
    notes: tuple[str, ...] = ()
    most_shown: int | None = None

    @property
    def ranking(self) -> list[int]:
        """The channels, with the greatest effect first."""
        return sorted(range(len(self.metrics)), key=lambda channel: -(self.metrics[channel].effect or 0))

    @property
    def shown(self) -> list[int]:
        """Those that a person is shown. The probe has dozens, most of which are zero in any one job."""
        if not (self.most_shown and self.stretch):
            return self.ranking[: self.most_shown]
        return [channel for channel in self.ranking if self.metrics[channel].level][: self.most_shown]

    def as_record(self) -> dict[str, Any]:
        """The verdict's record, in which `node`, `start` and `end` become the stretch's."""
        record, stretch = self.verdict.as_record(), self.stretch
        return record | {
            "node": self.node,
            "start": iso(stretch.start) if stretch else None,
            "end": iso(stretch.end) if stretch else None,
            "job_start": record["start"],
            "job_end": record["end"],
            "threshold": self.threshold,
            "stretch_score": stretch.score if stretch else None,
            "nodes_scored": self.nodes_scored,
            "nodes_over_threshold": self.nodes_over_threshold,
            "swapped_with": list(self.swapped_with),
            "metrics": [self.metrics[channel].as_record() for channel in self.ranking],
            "similar_jobs": [similar._asdict() for similar in self.similar],
            "notes": list(self.notes),
            "ran": msgspec.to_builtins(self.verdict.evidence),
        }
