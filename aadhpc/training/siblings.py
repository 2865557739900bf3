"""Sensors that measure one thing many times over, and would outvote the others if each were a column."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from aadhpc.core.metrics import Metric
from aadhpc.core.series import Floats

# The thesis merges eight memory buffers, and keeps four fans and four GPUs apart.
_SMALLEST_FAMILY = 5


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
