"""From raw channels to the network's inputs. Fitted on the training set alone, and the same for every job."""

from typing import Self

import numpy as np
from msgspec import Struct

from aadhpc.core.series import Floats

_KNEE_PERCENTILE = 5
# Standard deviations. A value far outside the training data must not swamp the other channels.
_CLIP = 6


class Scaling(Struct, frozen=True):
    """Each channel gives two inputs: its level, and how much it changed since the step before.

    Both are compressed with asinh(x / knee), a logarithm that passes through zero, and then standardised.
    Memory and I/O span many orders of magnitude, and a hash search stands out by how little they move.
    """

    knee: tuple[float, ...]
    mean: tuple[float, ...]
    deviation: tuple[float, ...]

    @classmethod
    def fit(cls, windows: Floats) -> Self:
        """`windows` is windows × steps × channels."""
        inputs = _levels_and_changes(windows).reshape(-1, 2 * windows.shape[-1]).astype(float)
        sizes = [np.abs(column[column != 0]) for column in inputs.T]
        knee = np.array([np.percentile(size, _KNEE_PERCENTILE) if len(size) else 1 for size in sizes])
        compressed = np.arcsinh(inputs / knee)
        deviation = compressed.std(axis=0)
        deviation[deviation < 1e-6] = 1
        return cls(*(tuple(part.tolist()) for part in (knee, compressed.mean(axis=0), deviation)))

    def apply(self, windows: Floats) -> Floats:
        knee, mean, deviation = np.array([self.knee, self.mean, self.deviation], np.float32)
        scaled = (np.arcsinh(_levels_and_changes(windows) / knee) - mean) / deviation
        return np.asarray(np.clip(scaled, -_CLIP, _CLIP))


def standardise_each(windows: Floats) -> Floats:
    """The thesis's scaling: each series by its own mean and deviation."""
    values = np.clip(windows, -1e30, 1e30).astype(np.float32).astype(float)
    mean, deviation = values.mean(axis=1, keepdims=True), values.std(axis=1, keepdims=True)
    return np.asarray((values - mean) / np.where(deviation > 1e-6 * np.abs(mean), deviation, np.inf), np.float32)


def _levels_and_changes(windows: Floats) -> Floats:
    # Single precision throughout, so that rounding noise from one source is not a change that another lacks.
    levels = np.clip(windows, -1e30, 1e30).astype(np.float32)
    changes = np.abs(np.diff(levels, axis=-2, prepend=levels[..., min(1, levels.shape[-2] - 1), None, :]))
    changes[changes < 1e-5 * np.abs(levels)] = 0
    return np.concatenate([levels, changes], axis=-1)
