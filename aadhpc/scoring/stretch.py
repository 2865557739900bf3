"""From the odds of a node's windows to the one stretch of time that stands out."""

import itertools
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from aadhpc.core.series import Floats, Ints, Mask, true_runs
from aadhpc.learning.mix import network_inputs
from aadhpc.scoring.model import Model

# In log odds. Where no window is likely, those this near to the likeliest count as high.
_NEAR_THE_PEAK = 1.5
# The stretch goes on past a low window only if more than this many high ones follow.
_COST_OF_A_DIP = 2

# A change of level must explain this much of the sum of squares, with each channel measured in its own noise.
_LEAST_CHANGE = 50
# On the model's scale, where 1 is about a standard deviation of the training data.
_LEAST_NOISE = 0.03
_SHORTEST_PHASE = 3
# No step weighs more than these log odds, so that a brief extreme cannot outweigh a long phase.
_SUREST = 2
# Of a stretch of more than this many windows' length, only the ends are looked at closely.
LONG = 4

# Given each phase as a window, and the steps that bound the phases, says which of them may be accused.
Veto = Callable[[Floats, Ints], Mask]


def find_stretch(starts: Floats, ends: Floats, log_odds: Floats) -> NDArray[np.intp]:
    """The high windows of the stretch, in order.

    A score is a mean of odds, so the stretch begins as the run of high windows that adds most to that mean. It then
    grows both ways for as long as high windows outweigh the dips. Missing telemetry counts as a dip.
    """
    peak = log_odds.max()
    high = log_odds >= min(0, peak - _NEAR_THE_PEAK)
    firsts = np.array([first for first, _ in true_runs(high)])
    anchor = int(firsts[np.add.reduceat(np.exp(log_odds - peak) * high, firsts).argmax()])
    gains = np.where(high, 1, -_COST_OF_A_DIP)
    gaps = _COST_OF_A_DIP * np.maximum(starts[1:] - ends[:-1], 0) / ((ends - starts).max() / 2)
    first = anchor - _best_reach((gains[:anchor] - gaps[:anchor])[::-1])
    last = anchor + _best_reach(gains[anchor + 1 :] - gaps[anchor:])
    return first + np.flatnonzero(high[first : last + 1])


def _best_reach(gains: Floats) -> int:
    return int(np.concatenate([[0], gains]).cumsum().argmax())


def sharpen(model: Model, steps: Floats, first: int, stop: int, can_accuse: Veto | None = None) -> tuple[int, int]:
    """From a stretch of whole windows, [first, stop) among the `steps`, to one that ends where the work changed.

    The steps around both ends are cut into phases at their changes of level. The model scores each phase alone, and
    the stretch is the run of phases that is most like abuse.
    """
    window = model.settings.window
    low, high = max(first - window, 0), min(stop + window, len(steps))
    ends = [(low, high)] if stop - first <= LONG * window else [(low, first + 2 * window), (stop - 2 * window, high)]
    bounds = np.concatenate([begin + _phases(_levels(model, steps[begin:end])) for begin, end in ends])
    phases = np.array([as_window(steps[begin:end], window) for begin, end in itertools.pairwise(bounds)])
    weights = np.clip(_log_odds(model, phases), -_SUREST, _SUREST)
    if can_accuse:
        weights[~can_accuse(phases, bounds)] = -_SUREST
    gains = weights * np.diff(bounds)
    if len(ends) > 1:
        # The windows have settled the middle of a long stretch, which is therefore worth more than both ends.
        gains[bounds.searchsorted(ends[0][1])] = _SUREST * (high - low)
    totals = np.append(0, gains.cumsum())
    last = int((totals - np.minimum.accumulate(totals)).argmax())
    begin, end = int(bounds[totals[: last + 1].argmin()]), int(bounds[last])
    if 2 * (min(end, stop) - max(begin, first)) < model.settings.shortest_window:
        return first, stop

    def is_ordinary(part: Floats) -> bool:
        """Work with a rhythm falls into phases that lack it, so what is cut off is also scored in one piece."""
        return len(part) < model.settings.shortest_window or _log_odds(model, as_window(part, window)[None])[0] < 0

    return begin if is_ordinary(steps[first:begin]) else first, end if is_ordinary(steps[end:stop]) else stop


def as_window(steps: Floats, length: int) -> Floats:
    """The middle of these steps. Too few are mirrored, which adds no jump that they never made."""
    if len(steps) > 2 * _SHORTEST_PHASE:
        steps = steps[1:-1]  # in which the work changed
    first = max(len(steps) - length, 0) // 2
    return np.pad(steps[first : first + length], ((0, max(length - len(steps), 0)), (0, 0)), "symmetric")


def with_margins(stretch: tuple[float, float], run: tuple[float, float], margin: float) -> tuple[float, float]:
    """A program's own start and finish look ordinary, so a stretch this near an end of the run reaches it."""
    (start, end), (began, ended) = stretch, run
    return began if start <= began + margin else start, ended if end >= ended - margin else end


def _log_odds(model: Model, windows: Floats) -> Floats:
    logits = model.logits(windows)
    return logits[:, 1] - logits[:, 0]


def _levels(model: Model, steps: Floats) -> Floats:
    """On the scale on which the model sees them."""
    scale = network_inputs if model.settings.series.is_probes else model.settings.scaling.apply
    return scale(steps[None])[0, :, : steps.shape[1]]


def _phases(levels: Floats) -> Ints:
    """Their bounds, by binary segmentation: a phase is split for as long as two means fit it much better than one."""
    levels = levels / np.maximum(np.abs(np.diff(levels, axis=0, prepend=levels[:1])).mean(axis=0), _LEAST_NOISE)
    bounds, unsplit = [0, len(levels)], [(0, len(levels))]
    while unsplit:
        first, stop = unsplit.pop()
        phase, size = levels[first:stop], stop - first
        if len(places := np.arange(_SHORTEST_PHASE, size - _SHORTEST_PHASE + 1)):
            drift = (phase - phase.mean(axis=0)).cumsum(axis=0)[places - 1]
            gains = np.square(drift).sum(axis=1) * size / (places * (size - places))
            if gains.max() > _LEAST_CHANGE:
                bounds.append(cut := first + int(places[gains.argmax()]))
                unsplit += [(first, cut), (cut, stop)]
    return np.sort(bounds)
