"""Walking through a long range in requests of a steady size, without knowing how dense the data is."""

import math
from collections.abc import Callable, Iterator
from typing import TypeVar

POINTS_A_CHUNK = 500_000

_FIRST_MS = 10_000
_LONGEST_MS = 3_600_000
_GROWTH = 8

Answer = TypeVar("Answer")


def in_halves(
    fetch: Callable[[int, int], Answer], start: int, end: int, unit: int, is_too_much: Callable[[Exception], bool]
) -> Iterator[Answer]:
    """The answer for [start, end), or for its halves where the server refuses it, cut at a whole number of `unit`s."""
    if end <= start:
        return
    try:
        answer = fetch(start, end)
    except Exception as error:
        if end - start <= unit or not is_too_much(error):
            raise
    else:
        yield answer
        return
    middle = start + math.ceil((end - start) / unit / 2) * unit
    yield from in_halves(fetch, start, middle, unit, is_too_much)
    yield from in_halves(fetch, middle, end, unit, is_too_much)


class Chunks:
    """Iterate for [start, end) pairs in milliseconds. After each, call `got`, or `too_large` to have it halved."""

    def __init__(self, start: int, end: int) -> None:
        self._start, self._end = start, end
        self._length = _FIRST_MS
        self._longest = _LONGEST_MS

    def __iter__(self) -> Iterator[tuple[int, int]]:
        while self._start < self._end:
            self._length = min(self._length, self._end - self._start)
            yield self._start, self._start + self._length

    def got(self, points: int) -> None:
        self._start += self._length
        fitting = int(self._length * min(POINTS_A_CHUNK / max(points, 1), _GROWTH))
        if points > POINTS_A_CHUNK / _GROWTH:
            self._longest = min(2 * fitting, _LONGEST_MS)  # or a pause in dense data would end in a huge chunk
        self._length = max(min(fitting, self._longest), 1)

    def too_large(self) -> bool:
        """False if the chunk cannot be made shorter."""
        self._longest = self._length = self._length // 2
        return self._length > 0
