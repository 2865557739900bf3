"""A first look at raw samples: which metrics hold numbers that move, and which of those are running totals."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from aadhpc.core.metrics import Metric
from aadhpc.learning.counters import Movement
from aadhpc.telemetry.source import Source, Stream
from aadhpc.training.stretches import Stretch

NO_NUMBERS, CONSTANT, MOSTLY_MISSING = "absent or text", "constant", "mostly missing"

# Tags whose values are different things, where other tags number like parts.
_TAGS_KEPT_APART = ("cmp", "mode")
# A metric that none of this many stretches had is not asked for again.
_PATIENCE = 25
# The rate of a counter that rises less often is a few spikes, which standardising would blow up.
_FEWEST_RISES = 0.01


@dataclass(slots=True)
class _Movement(Movement):
    """How one sample follows another, over all the streams of a metric and its siblings."""

    tags: dict[str, set[str]] = field(default_factory=lambda: {tag: set() for tag in _TAGS_KEPT_APART})

    def add(self, stream: Stream) -> None:
        self.count(stream.values)
        for tag, seen in self.tags.items():
            seen.add(stream.tags.get(tag, ""))

    def is_constant(self, metric: Metric) -> bool:
        if metric.kind == "counter":
            return self.rises <= _FEWEST_RISES * self.steps
        return not self.moves

    def split_of(self, metric: Metric) -> Metric:
        split = {
            tag: tuple(sorted(seen))
            for tag, seen in self.tags.items()
            if len(seen) > 1 and "" not in seen and tag not in metric.tags | metric.split
        }
        return replace(metric, split=metric.split | split)


class Survey(NamedTuple):
    """The usable metrics as they should be assembled, the stretches with data, and the others' names by reason."""

    metrics: list[Metric]
    stretches: list[Stretch]
    left_out: dict[str, list[str]]


def survey(
    source: Source,
    metrics: Sequence[Metric],
    stretches: Iterable[Stretch],
    families: Mapping[str, str],
    described: Collection[str],
) -> Survey:
    """Metrics named in `described` keep their kind and tags. Siblings are judged together, so that they stay alike."""
    movements: dict[str, _Movement] = defaultdict(_Movement)
    seen, with_data = set[str](), list[Stretch]()
    for stretch in stretches:
        wanted = [metric for metric in metrics if metric.name in seen or len(with_data) < _PATIENCE]
        found = set()
        for stream in stretch.streams(source, wanted):
            if np.isfinite(stream.values).any():
                found.add(stream.metric)
                movements[families[stream.metric]].add(stream)
        if found:
            seen |= found
            with_data.append(stretch)

    result = Survey([], with_data, defaultdict(list))
    for metric in metrics:
        family = families[metric.name]
        movement = movements[family]
        if metric.name not in described:
            is_total = movement.is_counter(metric.name)
            metric = replace(movement.split_of(metric), kind="counter" if is_total else "gauge")
        if metric.name not in seen:
            result.left_out[NO_NUMBERS].append(metric.name)
        elif not movement.is_constant(metric):
            result.metrics.append(metric)
        elif family not in result.left_out[CONSTANT]:
            result.left_out[CONSTANT].append(family)
    return result
