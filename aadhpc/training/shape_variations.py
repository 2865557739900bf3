"""Generated variations for a model of shapes: what real nodes add to any job, and what no search does."""

import numpy as np

from aadhpc.core.metrics import SeriesSpec
from aadhpc.core.series import Floats, Mask
from aadhpc.learning.shape import CPU, MEMORY, READ, WRITTEN, units_of
from aadhpc.training.sampler import Batch

_KIB, _MIB, _GIB = 1 << 10, 1 << 20, 1 << 30
_NORMAL = 0


class _Dice:
    """Each draw has a row for each window."""

    def __init__(self, count: int, steps: int, random: np.random.Generator) -> None:
        self._count, self._steps, self._random = count, steps, random
        self.progress = np.linspace(0, 1, steps)

    def some(self, chance: float) -> Mask:
        return self._random.random((self._count, 1)) < chance

    def between(self, low: float, high: float) -> Floats:
        return self._random.uniform(low, high, (self._count, 1))

    def size(self, least: float, most: float) -> Floats:
        return np.exp(self.between(np.log(least), np.log(most)))

    def noise(self) -> Floats:
        return self._random.standard_normal((self._count, self._steps))


def vary_shapes(batch: Batch, spec: SeriesSpec, random: np.random.Generator) -> Batch:
    values, labels = batch[0] * units_of(spec), batch[1]
    dice = _Dice(len(values), values.shape[1], random)
    is_normal = (labels == _NORMAL)[:, None]
    # Many of the ordinary programs were written to look like a search, so far more hold still than at a site.
    idle, growing = dice.some(0.06), np.where(is_normal, dice.some(0.55), dice.some(0.05))
    values[..., CPU] = np.where(idle, dice.size(1e-4, 0.02) * np.abs(dice.noise()), _as_loaded(values[..., CPU], dice))
    values[..., MEMORY] += _unrest(dice) + growing * _growth(dice) + ~(is_normal | growing) * _churn(dice)
    if values.shape[-1] > WRITTEN:
        values[..., READ] += dice.some(0.2) * dice.size(_KIB, 2 * _MIB)
        values[..., WRITTEN] += dice.some(0.15) * ~growing * dice.size(_KIB, 100 * _MIB)
    return values / units_of(spec), np.where((idle | growing)[:, 0], _NORMAL, labels)


def _as_loaded(cpu: Floats, dice: _Dice) -> Floats:
    """The recordings shared their cores. On a node of its own a job is steadier, and it may use part of the node."""
    steady = np.where(dice.some(0.4), 1 - dice.size(1e-4, 0.03) * np.abs(dice.noise()), cpu)
    return np.asarray(np.where(dice.some(0.4), dice.size(0.1, 1), 1) * steady)


def _unrest(dice: _Dice) -> Floats:
    """What a search's memory may do too: fill at the start, jump now and then, and jitter about its level."""
    filling = dice.some(0.2) * dice.size(_MIB, 2 * _GIB) * np.minimum(dice.progress / dice.between(0.03, 0.3), 1)
    jumps = sum(
        dice.some(0.2) * dice.size(4 * _KIB, 256 * _MIB) * np.sign(dice.between(-1, 1)) * (dice.progress > at)
        for at in (dice.between(0, 1), dice.between(0, 1))
    )
    return np.asarray(filling + jumps + dice.some(0.25) * dice.size(_KIB, 4 * _MIB) * dice.noise())


def _churn(dice: _Dice) -> Floats:
    """A search may take and free a large table for each guess, or leak the same amount at each."""
    leak = dice.some(0.12) * dice.size(64, 8 * _MIB) * (1 + dice.between(0, 0.1) * dice.noise())
    return np.asarray(dice.some(0.2) * dice.size(64 * _KIB, 128 * _MIB) * dice.noise() + leak.cumsum(axis=1))


def _growth(dice: _Dice) -> Floats:
    """Work that piles up results, at a pace that varies."""
    return (dice.size(8 * _KIB, 8 * _MIB) * (1 + dice.between(0.5, 2) * dice.noise())).cumsum(axis=1)
