"""From the raw streams of one channel to one value for each step of a grid."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from aadhpc.core.metrics import Kind, Metric
from aadhpc.core.series import Floats
from aadhpc.telemetry.source import Stream

# By default, three missed samples in a row are filled in. The half allows for jitter.
_PERIODS_FILLED = 4.5
# Anything larger is a fault, as infinity is, and its sums could overflow.
_LARGEST_VALUE = 1e100


@dataclass(frozen=True)
class Grid:
    """`size` steps from `start`. No gap longer than `gap_ceiling` is filled, whatever the period."""

    start: float
    step: float
    size: int
    max_gap: float | None
    gap_ceiling: float

    @cached_property
    def edges(self) -> Floats:
        """Relative to `start`, where floats are finer."""
        return self.step * np.arange(self.size + 1)

    def longest_filled(self, period: float) -> float:
        return self.max_gap or min(_PERIODS_FILLED * float(np.fmax(period, self.step)), self.gap_ceiling)


class ChannelBuilder:
    """Takes streams one at a time, so that memory does not grow with a node's tasks or sensors."""

    def __init__(self, metric: Metric, grid: Grid) -> None:
        self._metric, self._grid = metric, grid
        self._value = np.full(grid.size, 0.0 if metric.reduce in ("mean", "sum") else np.nan)
        self._weight = np.zeros(grid.size)
        self.sample_times: Floats = np.empty(0)
        # The longest of the streams' periods; and of those with so few samples that theirs is a guess.
        self._period = self._guessed_period = np.nan
        self._broken = np.zeros(grid.size, bool)

    @property
    def period(self) -> float:
        return self._guessed_period if np.isnan(self._period) else self._period

    def add(self, stream: Stream) -> None:
        kind, grid = self._metric.kind, self._grid
        stream = _clean(stream, kind)
        sampled = stream.times[~np.isnan(stream.values)] if kind == "delta" else stream.times
        if not len(sampled):
            return
        period = stream.period
        self._guessed_period = float(np.fmax(self._guessed_period, period))
        if len(stream.times) > 3:
            self._period = float(np.fmax(self._period, period))
        self.sample_times = np.union1d(self.sample_times, sampled) if len(self.sample_times) else sampled
        times, longest = stream.times - grid.start, grid.longest_filled(period)
        if kind == "gauge":
            values = _bin_means(times, stream.values, grid)
            alive_until = times[-1] + (grid.step if np.isnan(period) else period)
        else:
            amounts = np.diff(stream.values) if kind == "counter" else stream.values[1:]
            values = _bin_rates(times, amounts, grid, longest)
            alive_until = times[-1]
        self._combine(_fill(values, longest / grid.step, hold_ends=False), times[0], alive_until)

    def values(self) -> Floats:
        with np.errstate(invalid="ignore", divide="ignore"):
            values = self._value / self._weight
        # Only the combined channel is held out to the job's ends: a task that has exited uses nothing.
        values = _fill(values, self._grid.longest_filled(self.period) / self._grid.step, hold_ends=True)
        values[self._broken] = np.nan
        return values

    def _combine(self, values: Floats, born: float, died: float) -> None:
        known = ~np.isnan(values)
        match self._metric.reduce:
            case "mean":
                np.add(self._value, values, out=self._value, where=known)
                self._weight += known
            case "sum":
                # Weighted by how much of the step each stream lived, or ten short tasks in a row would
                # look like ten at once.
                share = np.diff(np.clip(self._grid.edges, born, died)) / self._grid.step
                self._value += np.where(known, values * share, 0)
                self._weight = np.maximum(self._weight, share * known)
                # A long gap in one term is a gap in the sum, and not a pause in that task's work.
                if len(steps := np.flatnonzero(known)):
                    self._broken[steps[0] : steps[-1]] |= ~known[steps[0] : steps[-1]]
            case extreme:
                self._value = (np.fmax if extreme == "max" else np.fmin)(self._value, values)
                self._weight[:] = 1


def _clean(stream: Stream, kind: Kind) -> Stream:
    """One sample for each time. An unknown delta stays, as NaN, because the next one starts from its time."""
    real = np.abs(stream.values) < _LARGEST_VALUE
    if real.all():
        times, values = stream.times, stream.values
    elif kind == "delta":
        times, values = stream.times, np.where(real, stream.values, np.nan)
    else:
        times, values = stream.times[real], stream.values[real]
    if len(times) > 1 and (times[1:] == times[:-1]).any():
        times, firsts, counts = np.unique(times, return_index=True, return_counts=True)
        totals = (np.maximum if kind == "counter" else np.add).reduceat(values, firsts)
        values = totals / counts if kind == "gauge" else totals
    return Stream(stream.metric, stream.tags, times, values)


def _bin_means(times: Floats, values: Floats, grid: Grid) -> Floats:
    # The microsecond keeps a sample that lies on an edge out of the step before.
    bins = np.maximum(np.minimum(((times + 1e-6) / grid.step).astype(np.int64), grid.size - 1), 0)
    if (bins[1:] != bins[:-1]).all():  # the usual case, with nothing to average
        means = np.full(grid.size, np.nan)
        means[bins] = values
        return means
    with np.errstate(invalid="ignore"):
        return np.bincount(bins, values, grid.size) / np.bincount(bins, minlength=grid.size)


def _bin_rates(times: Floats, amounts: Floats, grid: Grid, longest: float) -> Floats:
    """Spread each interval's amount evenly over it. A fall is a counter reset, and counts as unknown."""
    lengths = np.diff(times)
    known = (amounts >= 0) & (lengths <= longest)

    def per_bin(per_interval: Floats) -> Floats:
        running = np.concatenate([[0], np.cumsum(np.where(known, per_interval, 0))])
        return np.asarray(np.diff(np.interp(grid.edges, times, running)))

    seconds = per_bin(lengths)
    return per_bin(amounts) / np.where(seconds > grid.step * 1e-3, seconds, np.nan)


def _fill(values: Floats, longest: float, *, hold_ends: bool) -> Floats:
    """Interpolate between known values that are at most `longest` steps apart."""
    missing = np.isnan(values)
    if not missing.any() or missing.all():
        return values
    known, unknown = np.flatnonzero(~missing), np.flatnonzero(missing)
    outside = 0 if hold_ends else np.inf
    bounds = np.concatenate([[-1 - outside], known, [len(values) + outside]])
    known_before = unknown - np.arange(len(unknown))
    short = unknown[np.diff(bounds)[known_before] <= longest + 1e-9]
    values[short] = np.interp(short, known, values[known])
    return values
