"""A feature's logarithm as people read it, and the marks along its axis."""

import math
from typing import NamedTuple

import numpy as np

from aadhpc.core.times import DAY, HOUR
from aadhpc.usage.categories.features import MEMORY, RUNTIME, WAIT, Feature, Floats

_TIMES = (("d", DAY), ("h", HOUR), ("min", 60), ("s", 1))
_SIZES = (("TiB", 2**40), ("GiB", 2**30), ("MiB", 2**20), ("KiB", 2**10), ("B", 1))
_TIME_MARKS = (1, 10, 60, 600, HOUR, 6 * HOUR, DAY, 7 * DAY, 60 * DAY)
_MOST_MARKS = 5
_MARGIN = 0.2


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
