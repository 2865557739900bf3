"""A node's series and window scores, thinned to what a plot can show."""

import math
from typing import NamedTuple

import numpy as np

from aadhpc.core.series import Floats
from aadhpc.learning.quality import probability
from aadhpc.review.trace import Trace

_BINS = 300


class Sketch(NamedTuple):
    """[start, end) in equal bins. `low`, `mean` and `high` are bins × channels, so that no spike is lost.

    `scores` has the highest window score of each bin. NaN marks a bin without data.
    """

    start: float
    end: float
    low: Floats
    mean: Floats
    high: Floats
    scores: Floats


def draw_sketch(trace: Trace, label: int, step: float, start: float, end: float) -> Sketch:
    # No bin is narrower than a step, or one could fall between two and pass for a gap.
    bins = min(max(math.floor((end - start) / step), 1), _BINS)
    width, shape = (end - start) / bins, (bins, len(trace.coverage.samples))
    low, high, sums, counts = np.full(shape, np.nan), np.full(shape, np.nan), np.zeros(shape), np.zeros(shape)
    for piece in trace.pieces():
        inside = slice(*piece.times.searchsorted([start, end]))
        places = np.minimum((piece.times[inside] + step / 2 - start) // width, bins - 1).astype(int)
        if len(places):
            values, firsts = piece.values[inside], np.flatnonzero(np.diff(places, prepend=-1))
            at, known = places[firsts], ~np.isnan(values)
            low[at] = np.fmin(low[at], np.fmin.reduceat(values, firsts))
            high[at] = np.fmax(high[at], np.fmax.reduceat(values, firsts))
            sums[at] += np.add.reduceat(np.where(known, values, 0), firsts, dtype=float)
            counts[at] += np.add.reduceat(known, firsts, dtype=float)
    edges = np.linspace(start, end, bins + 1)
    overlapping = zip(trace.ends.searchsorted(edges[:-1], "right"), trace.starts.searchsorted(edges[1:]), strict=True)
    peaks = [trace.log_odds[first:stop, label].max() if stop > first else np.nan for first, stop in overlapping]
    return Sketch(start, end, low, sums / np.where(counts, counts, np.nan), high, probability(np.array(peaks)))
