"""Whether a window is like anything in the training data. A network is confident even where it is not."""

import sys
from typing import Self

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from aadhpc.core.series import Floats
from aadhpc.learning.scaling import Scaling

# Of the range that training saw, on the logarithmic scale.
_MARGIN = 0.25
_FURTHEST_BELOW = 4


class FamiliarRange(Struct, frozen=True):
    """For each channel, in its own unit, the bounds within which a window's mean counts as familiar."""

    low: tuple[float, ...]
    high: tuple[float, ...]

    @classmethod
    def fit(cls, window_means: Floats, scaling: Scaling) -> Self:
        knee = np.array(scaling.knee[: window_means.shape[-1]])
        means = np.arcsinh(window_means / knee)
        margin = _MARGIN * np.maximum(np.ptp(means, axis=0), 0.1)
        low, high = knee * np.sinh([means.min(axis=0) - margin, means.max(axis=0) + margin])
        # The margin must not reach zero where training never did, or an idle job would pass for a quiet search.
        least = window_means.min(axis=0)
        low = np.where(least > 0, np.maximum(low, least / _FURTHEST_BELOW), low)
        return cls(tuple(low.tolist()), tuple(high.tolist()))

    @classmethod
    def of_everything(cls, channels: int) -> Self:
        return cls((-sys.float_info.max,) * channels, (sys.float_info.max,) * channels)

    def outside(self, windows: Floats) -> NDArray[np.bool_]:
        """Windows × channels."""
        means = windows.mean(axis=1, dtype=float)
        return np.asarray((means < self.low) | (means > self.high))
