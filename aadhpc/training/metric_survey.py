"""A first look at raw samples: which metrics hold numbers that move, and which of those are running totals."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from aadhpc.core.metrics import Metric
from aadhpc.telemetry.source import Source, Stream
from aadhpc.training.stretches import Stretch

NO_NUMBERS, CONSTANT, MOSTLY_MISSING = "absent or text", "constant", "mostly missing"

# Tags whose values are different things, where other tags number like parts.
_TAGS_KEPT_APART = ("cmp", "mode")
# A metric that none of this many stretches had is not asked for again.
_PATIENCE = 25
# For each rise of a counter: Linux's iowait does step back now and then, and nodes reboot.
_MOST_DIPS, _MOST_RESETS = 0.01, 0.05
# The rate of a counter that rises less often is a few spikes, which standardising would blow up.
_FEWEST_RISES = 0.01
# Linux's page cache and slabs only grow until memory runs short, which can take longer than any sample.
_MEMORY_LEVEL = re.compile(r"meminfo|^node_memory_|(^|[._])nr_\w*(file|slab|anon|pages)")


@dataclass(slots=True)
class _Movement:
    """How one sample follows another, over all the streams of a metric and its siblings."""

    steps: int = 0
    rises: int = 0
    dips: int = 0
    resets: int = 0
    tags: dict[str, set[str]] = field(default_factory=lambda: {tag: set() for tag in _TAGS_KEPT_APART})

    def add(self, stream: Stream) -> None:
        values = stream.values[np.isfinite(stream.values)]
        before, after = values[:-1], values[1:]
        falls, to_near_zero = after < before, (after >= 0) & (after < before / 2)
        self.steps += len(after)
        self.rises += int((after > before).sum())
        self.dips += int((falls & ~to_near_zero).sum())
        self.resets += int(to_near_zero.sum())
        for tag, seen in self.tags.items():
            seen.add(stream.tags.get(tag, ""))

    @property
    def ever_growing(self) -> bool:
        return self.rises > 0 and self.dips <= _MOST_DIPS * self.rises and self.resets <= _MOST_RESETS * self.rises

    def is_constant(self, metric: Metric) -> bool:
        if metric.kind == "counter":
            return self.rises <= _FEWEST_RISES * self.steps
        return not (self.rises or self.dips or self.resets)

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
            is_total = movement.ever_growing and not _MEMORY_LEVEL.search(metric.name)
            metric = replace(movement.split_of(metric), kind="counter" if is_total else "gauge")
        if metric.name not in seen:
            result.left_out[NO_NUMBERS].append(metric.name)
        elif not movement.is_constant(metric):
            result.metrics.append(metric)
        elif family not in result.left_out[CONSTANT]:
            result.left_out[CONSTANT].append(family)
    return result
