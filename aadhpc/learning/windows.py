"""Cutting a series that arrives in pieces into windows, holding no more than one piece at a time."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from aadhpc.core.series import Floats, Series, true_runs


class Windows(NamedTuple):
    """`values` is windows × steps × channels, and each window covers [start, end)."""

    starts: Floats
    ends: Floats
    values: Floats


def cut_windows(pieces: Iterable[Series], length: int, shortest: int) -> Iterator[Windows]:
    """Windows overlap by half and never span a gap.

    The last one of an unbroken run ends where the run does. A run under `length` steps is one window if it has
    at least `shortest`.
    """
    run: _Run | None = None
    for piece in pieces:
        complete = piece.complete
        if run and not complete[0]:
            yield from run.close(shortest)
            run = None
        for first, stop in true_runs(complete):
            run = run or _Run(piece.start + first * piece.step, piece.step, length, piece.values[:0])
            yield from run.extend(piece.values[first:stop])
            if stop < len(complete):
                yield from run.close(shortest)
                run = None
    if run:
        yield from run.close(shortest)


def every_window(rows: Floats, size: int) -> Floats:
    """One for each step, as a view of windows × channels × steps."""
    if len(rows) < size:
        return np.empty((0, rows.shape[1], size), rows.dtype)
    return sliding_window_view(rows, size, axis=0)


class _Run:
    """The tail of an unbroken run: its latest window, if it has had one, and the steps since."""

    def __init__(self, start: float, step: float, length: int, tail: Floats) -> None:
        self._start, self._step, self._length, self._tail = start, step, length, tail
        self._had_window = False

    def extend(self, values: Floats) -> Iterator[Windows]:
        self._tail = np.concatenate([self._tail, values])
        stride = max(self._length // 2, 1)
        firsts = np.arange(stride * self._had_window, len(self._tail) - self._length + 1, stride)
        if len(firsts):
            views = sliding_window_view(self._tail, self._length, axis=0)[firsts[0] :: stride]
            yield self._windows(firsts, views.transpose(0, 2, 1))
            self._start += firsts[-1] * self._step
            self._tail, self._had_window = self._tail[firsts[-1] :], True

    def close(self, shortest: int) -> Iterator[Windows]:
        if len(self._tail) > self._length if self._had_window else len(self._tail) >= shortest:
            first = max(len(self._tail) - self._length, 0)
            yield self._windows(np.array([first]), self._tail[None, first:])

    def _windows(self, firsts: NDArray[np.intp], values: Floats) -> Windows:
        starts = self._start + firsts * self._step
        return Windows(starts, starts + values.shape[1] * self._step, values)
