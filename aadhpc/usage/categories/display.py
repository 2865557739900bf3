"""What tables, plots and pages share: a feature's logarithm as people read it, its axis, and a category's colour."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from aadhpc.core.series import Floats
from aadhpc.core.times import DAY, HOUR
from aadhpc.usage.categories.analysis import MASSIVE
from aadhpc.usage.categories.features import MEMORY, RUNTIME, WAIT, Feature

_TIMES = (("d", DAY), ("h", HOUR), ("min", 60), ("s", 1))
_SIZES = (("TiB", 2**40), ("GiB", 2**30), ("MiB", 2**20), ("KiB", 2**10), ("B", 1))
_TIME_MARKS = (1, 10, 60, 600, HOUR, 6 * HOUR, DAY, 7 * DAY, 60 * DAY)
_MOST_MARKS = 5
_MARGIN = 0.2

GREY = "#6d7683"

_COLOURS = (
    *("#1d5c9e", "#e08a1e", "#2e9468", "#b8321f", "#7b5bb0"),
    *("#56b4e9", "#8c5a3c", "#d675b0", "#a6a51c", "#17a2b0"),
)


class Axis(NamedTuple):
    low: float
    high: float
    marks: dict[float, str]


def value_of(feature: Feature, log: float) -> float | None:
    """In the unit that the feature's key names, without the noise of having been a logarithm."""
    return None if math.isnan(log) else float(f"{feature.unit * 10**log:.6g}")


def text_of(feature: Feature, log: float) -> str:
    if (value := value_of(feature, log)) is None:
        return "-"
    units = _SIZES if feature == MEMORY else _TIMES if feature in (WAIT, RUNTIME) else (("", 1),)
    name, size = next((unit for unit in units if value >= 0.9999 * unit[1]), units[-1])
    return f"{value / size:{',.0f' if value / size >= 10 else '.2g'}} {name}".strip()


def axis_of(feature: Feature, logs: Floats) -> Axis:
    """One that holds these logarithms."""
    known = logs[~np.isnan(logs)]
    low, high = (float(known.min()) - _MARGIN, float(known.max()) + _MARGIN) if len(known) else (0.0, 1.0)
    rounded = np.array(_TIME_MARKS) if feature in (WAIT, RUNTIME) else 4.0 ** np.arange(-5, 15)
    places = [place for place in np.log10(rounded).tolist() if low <= place <= high] or [(low + high) / 2]
    step = math.ceil(len(places) / _MOST_MARKS)
    return Axis(low, high, {place: text_of(feature, place) for place in places[::step]})


def colours_of(categories: Sequence[str]) -> list[str]:
    return ["#1c2430" if name == MASSIVE else _COLOURS[at % len(_COLOURS)] for at, name in enumerate(categories)]
