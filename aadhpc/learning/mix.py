"""From the probe's counts on a node to shares of kinds of code, in steps of equal work rather than equal time.

So a job that is throttled, or gets few of a crowded node's looks, has the same steps as any other, only fewer.
"""

import itertools
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from aadhpc.core.errors import InputError
from aadhpc.core.metrics import SeriesSpec
from aadhpc.core.series import Floats, Series
from aadhpc.learning.windows import Windows
from aadhpc.probe import counters
from aadhpc.probe.counters import BLOCKS, INSTRUCTIONS_A_SAMPLE, OUTCOMES, PARTS

LOOKS_A_STEP = 32
WINDOW, SHORTEST_WINDOW = 8, 3
# A long job's steps hold more work each, so that judging it costs no more than this many do.
MOST_STEPS = 1024

# With less than this share of a core, a moment counts for less.
_BUSY_CORES = 0.05
_START_UP_SECONDS = 2


class Part(NamedTuple):
    """Some of a job's threads, on the grid of time. `counts` is steps × kinds, and `looks` is what they are out of.

    `seconds` is how much of each step is this part's: none while the job idles, or else its share of the CPU time.
    """

    edges: Floats
    looks: Floats
    counts: Floats
    seconds: Floats
    cpu_shares: Floats

    def share_of_cpu(self, start: float, end: float) -> float:
        """Of the job's CPU time on the node, while this part ran."""
        looks = self.looks * (self.edges[1:] > start) * (self.edges[:-1] < end)
        return float(np.average(self.cpu_shares, weights=looks + 1e-9))

    def steps(self) -> "Steps":
        total = self.looks.sum()
        if not (count := min(int(total / LOOKS_A_STEP), MOST_STEPS)):
            return Steps(self.edges[:1], self.counts[:0], self.seconds[:0])
        # Idle time before the first look, and after the last, belongs to no step.
        first, last = np.flatnonzero(self.looks)[[0, -1]]
        running = np.cumsum(np.column_stack([self.looks, self.seconds, self.counts])[first : last + 1], axis=0)
        running = np.vstack([np.zeros(running.shape[1]), running])
        levels = np.linspace(0, running[-1, 0], count + 1)
        edges = np.interp(levels, running[:, 0], self.edges[first : last + 2])
        amounts = np.diff([np.interp(levels, running[:, 0], column) for column in running.T[1:]]).T
        return Steps(edges, np.clip(amounts[:, 1:] * count / total, 0, 1), amounts[:, 0])


class Steps(NamedTuple):
    """A part's work in equal steps. `shares` is steps × kinds."""

    edges: Floats
    shares: Floats
    seconds: Floats

    def windows(self) -> tuple[Windows, Floats] | None:
        """The windows, and the seconds that each stands for. A step counts for the window whose middle is nearest."""
        if (count := len(self.shares)) < SHORTEST_WINDOW:
            return None
        length = min(count, WINDOW)
        stride = min(count // (8 * length) + 1, length // 2)
        firsts = np.union1d(np.arange(0, count - length, stride), [count - length])
        values = sliding_window_view(self.shares, length, axis=0)[firsts].transpose(0, 2, 1)
        bounds = np.concatenate([[0], (firsts[1:] + firsts[:-1] + length) / 2, [count]])
        seconds = np.diff(np.interp(bounds, np.arange(count + 1), np.append(0, self.seconds.cumsum())))
        return Windows(self.edges[firsts], self.edges[firsts + length], values), seconds


class Work(NamedTuple):
    """What a job did on one node.

    `watched` is the share of each step in which the probe was counting, and `seconds` all that time less the start-up.
    """

    start: float
    step: float
    watched: Floats
    seconds: float
    parts: list[Part]
    outcomes: dict[str, float]
    was_seen: bool

    @property
    def undecoded(self) -> bool:
        """As on a processor whose instructions the probe does not know."""
        is_busy = sum(part.seconds.sum() for part in self.parts) > self.seconds / 2
        return is_busy and not sum(self.outcomes.values())

    def shown(self, node: str, part: Part) -> Series:
        """The part's shares on the grid of time: zero where it ran nothing, and NaN where no probe counted."""
        shares = part.counts / np.maximum(part.looks, 1e-9)[:, None]
        shares[self.watched < 0.5] = np.nan
        samples = np.full(shares.shape[1], max(round(part.looks.sum()), int(self.watched.any())))
        return Series(node, self.start, self.step, shares, samples, np.full(len(samples), self.step))


class Layout:
    """Where each of the probe's counts is among the channels. A model reads the kinds that it was trained on."""

    def __init__(self, spec: SeriesSpec) -> None:
        channels = [(metric.name, channel.tags) for metric in spec.metrics for channel in metric.channels()]
        self._places = {
            (name, tags.get("part"), tags.get("kind")): place for place, (name, tags) in enumerate(channels)
        }
        self.kinds = [
            (name, kind) for name, part, kind in self._places if part == PARTS[0] and kind and kind not in OUTCOMES
        ]
        self.names = tuple(_title(name, kind) for name, kind in self.kinds)
        self._per_look = np.array([1 if name == counters.SAMPLES else INSTRUCTIONS_A_SAMPLE for name, _ in self.kinds])

    def place(self, kind: str) -> int:
        """Of a kind of sample, among the shares."""
        return self.kinds.index((counters.SAMPLES, kind))

    def work(self, pieces: Iterable[Series], end: float) -> Work:
        start, step, rates = _joined(pieces, end)
        edges = np.minimum(start + step * np.arange(len(rates) + 1), end)
        amounts = rates * step
        own_clock = self._column(rates, counters.WATCHED)
        clocked = np.maximum(self._column(amounts, counters.UP), own_clock * step) / 1000
        watched = np.minimum(clocked / np.maximum(np.diff(edges), 1e-9), 1)
        watched[-1] = watched[-2:].max()  # the last step may be next to nothing
        cores = np.array([self._column(rates, counters.CPU, part) / 1000 for part in PARTS])
        counted = np.diff(np.maximum(edges - start - _START_UP_SECONDS, 0)) * watched
        active = counted * np.minimum(cores.sum(axis=0) / _BUSY_CORES, 1)
        parts = []
        for part, share in zip(PARTS, cores / np.maximum(cores.sum(axis=0), 1e-9), strict=True):
            counts = np.column_stack([self._column(amounts, name, part, kind) for name, kind in self.kinds])
            looks = self._column(amounts, counters.SAMPLES, part, "decoded")
            parts.append(Part(edges, looks, counts / self._per_look, active * share, share))
        outcomes = {
            kind: float(sum(self._column(amounts, counters.SAMPLES, part, kind).sum() for part in PARTS))
            for kind in OUTCOMES
        }
        return Work(start, step, watched, float(counted.sum()), parts, outcomes, bool(own_clock.any()))

    def _column(self, values: Floats, name: str, part: str | None = None, kind: str | None = None) -> Floats:
        if (place := self._places.get((name, part, kind))) is None:
            raise InputError(f"the probe's series lack {name}; choose them all with --preset probe")
        return values[:, place]


def _title(metric: str, kind: str) -> str:
    if metric == counters.INSTRUCTIONS:
        return f"{kind} instructions"
    return f"{kind} blocks" if kind in BLOCKS else kind


def _joined(pieces: Iterable[Series], end: float) -> tuple[float, float, Floats]:
    """The start, the step and all the rates. A dataset's grid may be far finer than a long job needs."""
    first = next(pieces := iter(pieces))
    factor = 1 << max(int((end - first.start) / first.step / MOST_STEPS).bit_length() - 1, 0)
    sums = [
        np.add.reduceat(np.nan_to_num(piece.values), np.arange(0, len(piece.values), factor), dtype=float)
        for piece in itertools.chain([first], pieces)
    ]
    return first.start, first.step * factor, np.concatenate(sums) / factor


def network_inputs(windows: Floats) -> Floats:
    """Each step's shares, and the whole window's. A root makes a small share as easy to tell as a large one."""
    whole = np.broadcast_to(windows.mean(axis=1, keepdims=True), windows.shape)
    return np.asarray(4 * np.sqrt(np.concatenate([windows, whole], axis=-1, dtype=np.float32)) - 1)
