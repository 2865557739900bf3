"""A first look at raw samples: which metrics move, which are running totals, and which are siblings."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from aadhpc.core.metrics import Metric
from aadhpc.core.series import Floats
from aadhpc.learning.counters import Movement
from aadhpc.telemetry.source import Source, Stream
from aadhpc.training.metrics.stretches import Stretch

# The thesis merges eight memory buffers, and keeps four fans and four GPUs apart.
_SMALLEST_FAMILY = 5

NO_NUMBERS, CONSTANT, MOSTLY_MISSING = "absent or text", "constant", "mostly missing"

# Tags whose values are different things, where other tags number like parts.
_TAGS_KEPT_APART = ("cmp", "mode")
# A metric that none of this many stretches had is not asked for again.
_PATIENCE = 25
# The rate of a counter that rises less often is a few spikes, which standardising would blow up.
_FEWEST_RISES = 0.01


class Feature(NamedTuple):
    """One column of the analysis: the mean of some channels. `members` has the metric of each of `channels`."""

    name: str
    tags: dict[str, str]
    members: tuple[Metric, ...]
    channels: tuple[int, ...]

    def values(self, series: Floats) -> Floats:
        own = series[:, self.channels]
        with np.errstate(invalid="ignore"):
            return np.asarray(np.nansum(own, axis=1) / (~np.isnan(own)).sum(axis=1))


def family_names(names: Iterable[str]) -> dict[str, str]:
    """For each name, its family's, such as `DIMM*_Temp`; or its own, if it has no siblings."""
    families = {name: name for name in names}
    numbered: dict[str, dict[str, int]] = defaultdict(dict)
    for name in families:
        for number in re.finditer(r"[0-9]+", name):
            numbered[f"{name[: number.start()]}*{name[number.end() :]}"][name] = int(number[0])
    # Where a name has two numbers, the larger family comes last and wins.
    for pattern, members in sorted(numbered.items(), key=lambda item: len(item[1])):
        # Scattered numbers are sizes or percentiles, not a count of like parts.
        dense = max(members.values()) - min(members.values()) < 2 * len(members)
        if len(members) >= _SMALLEST_FAMILY and dense:
            families |= dict.fromkeys(members, pattern)
    return families


def merge_siblings(metrics: Sequence[Metric], families: Mapping[str, str]) -> list[Feature]:
    """Channels split by a number (`occ=1`) are merged too; those split by a word (`cmp=CORE`) stay apart."""
    channels = [(metric, channel) for metric in metrics for channel in metric.channels()]
    features: dict[str, Feature] = {}
    for position, (metric, channel) in enumerate(channels):
        tags = {tag: value for tag, value in channel.tags.items() if not value.isdigit()}
        suffix = ",".join(f"{tag}={value}" for tag, value in tags.items())
        name = families[metric.name] + (f"{{{suffix}}}" if tags else "")
        earlier = features.get(name, Feature(name, tags, (), ()))
        features[name] = Feature(name, tags, (*earlier.members, metric), (*earlier.channels, position))
    return list(features.values())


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
