"""What is kept of a node while its windows go by, to find the stretch that drove the score."""

from collections.abc import Iterable, Iterator

import numpy as np

from aadhpc.core.series import Floats, Ints, Mask, Series
from aadhpc.learning.windows import Windows
from aadhpc.scoring.model import Model
from aadhpc.scoring.neighbours import Company
from aadhpc.scoring.stretch import LONG, find_stretch, sharpen, with_margins

# A longer series is not held in memory, so its stretch is made of whole windows.
_MOST_VALUES = 1 << 18
_START_UP_STEPS = 3


class Course:
    def __init__(self, node: str, company: Company) -> None:
        self.node, self._company = node, company
        self._windows: list[tuple[Floats, Floats, Floats, Mask]] = []
        self._pieces: list[Series] = []
        self._size = 0

    def watch(self, pieces: Iterable[Series]) -> Iterator[Series]:
        for piece in pieces:
            self._size += piece.values.size
            self._pieces = [*self._pieces, piece] if self._size <= _MOST_VALUES else []
            yield piece

    def add(self, windows: Windows, log_odds: Floats, can_accuse: Mask) -> None:
        self._windows.append((windows.starts, windows.ends, log_odds, can_accuse))

    def peak(self, accusing: bool) -> float:
        """The highest log odds of any window, or of those that can accuse."""
        return max(float(odds[can | (not accusing)].max(initial=-np.inf)) for *_, odds, can in self._windows)

    def stretch(self, model: Model, accusing: bool) -> tuple[float, float]:
        starts, ends, log_odds, can_accuse = map(np.concatenate, zip(*self._windows, strict=True))
        # An idle hour may score higher still, but it is not what the job is accused of.
        high = find_stretch(starts, ends, np.where(can_accuse | (not accusing), log_odds, -np.inf))
        whole, settings = (float(starts[high[0]]), float(ends[high[-1]])), model.settings
        is_likely, step = log_odds[high].max() >= 0, settings.series.step
        # Most jobs are long and look ordinary throughout. A finer stretch would cost them a third more.
        if not self._pieces or (not is_likely and ends[-1] - starts[0] > LONG * settings.window * step):
            return whole
        start, end = self._sharpened(model, *whole, accusing)
        # Windows that look ordinary can hold abuse too, but a few quiet steps alone are no sign of it.
        return (start, end) if is_likely or end - start >= settings.shortest_window * step else whole

    def _sharpened(self, model: Model, start: float, end: float, accusing: bool) -> tuple[float, float]:
        step, familiar = self._pieces[0].step, model.settings.familiar
        times = np.concatenate([piece.times[piece.complete] for piece in self._pieces])
        values = np.concatenate([piece.values[piece.complete] for piece in self._pieces])
        # It does not grow across missing telemetry.
        resumed = np.flatnonzero(np.diff(times, prepend=-np.inf, append=np.inf) > 1.5 * step)
        first, stop = times.searchsorted([start - step / 2, end - step / 2]).tolist()
        low, high = resumed[resumed <= first][-1], resumed[resumed >= stop][0]
        run = times[0], times[-1] + step
        times = times[low:high]

        def can_accuse(phases: Floats, bounds: Ints) -> Mask:
            shared = self._company.during(times[bounds[:-1]], times[bounds[1:] - 1] + step)
            return np.asarray(~shared & ~familiar.outside(phases).any(axis=1))

        first, stop = sharpen(model, values[low:high], first - low, stop - low, can_accuse if accusing else None)
        start, end = with_margins((times[first], times[stop - 1] + step), run, _START_UP_STEPS * step)
        return float(start), float(end)
