"""Summary statistics of windows: the eleven that Tuncer et al. use for each metric."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from aadhpc.core.series import Floats, Ints

_PERCENTILES = {"min": 0, "p5": 0.05, "p25": 0.25, "p50": 0.5, "p75": 0.75, "p95": 0.95, "max": 1}
_QUANTILES = np.array(list(_PERCENTILES.values()))
_CELLS_A_BATCH = 1 << 17  # what stays in a processor's cache


class Variant(NamedTuple):
    """Details on which stored trees depend, so a variant never changes.

    A window is flat, and has no spread, skew or kurtosis, unless its deviation exceeds `noise` times its mean.
    Values are clipped to `largest`, whose spread is still a single-precision number.
    """

    spread: Literal["deviation", "variance"]
    noise: float
    largest: float
    interpolated_in: type[np.floating]

    @property
    def statistics(self) -> tuple[str, ...]:
        return (*_PERCENTILES, "mean", self.spread, "skew", "kurtosis")

    def rounded(self, values: Floats) -> Floats:
        """To single precision, so that a dataset's stored values and a source's give the same features."""
        return np.clip(values, -self.largest, self.largest).astype(np.float32)

    def features(self, windows: Floats, wanted: Ints) -> Floats:
        """From rounded windows × channels × steps to windows × wanted. Nothing else is computed.

        Feature `f` is statistic `f % 11` of channel `f // 11`.
        """
        channel, statistic = np.divmod(wanted, len(self.statistics))
        ordered = statistic < len(_QUANTILES)
        to_sort, sorted_place = np.unique(channel[ordered], return_inverse=True)
        to_sum, summed_place = np.unique(channel[~ordered], return_inverse=True)
        steps = windows.shape[2]
        position = _QUANTILES[statistic[ordered]] * (steps - 1)
        below, above = (sorted_place * steps + rounded(position).astype(int) for rounded in (np.floor, np.ceil))
        fraction, moment = (position % 1).astype(self.interpolated_in), statistic[~ordered] - len(_QUANTILES)
        features = np.empty((len(windows), len(wanted)), np.float32)
        size = _CELLS_A_BATCH // (windows.shape[1] * steps) + 1
        for first in range(0, len(windows), size):
            batch, into = windows[first : first + size], features[first : first + size]
            values = np.sort(np.ascontiguousarray(batch[:, to_sort]), axis=2).reshape(len(batch), -1)
            low = values[:, below].astype(self.interpolated_in, copy=False)
            into[:, ordered] = low + (values[:, above] - low) * fraction
            into[:, ~ordered] = self._moments(batch[:, to_sum])[:, summed_place, moment]
        return features

    def _moments(self, windows: Floats) -> Floats:
        values = np.ascontiguousarray(windows, float)
        steps = values.shape[2]
        mean = values.mean(axis=2)
        values -= mean[..., None]
        squares = values * values
        variance = squares.sum(axis=2) / steps
        varies = variance > (self.noise * mean) ** 2 + 1e-100
        scale = np.where(varies, variance, np.inf)
        skew = np.einsum("wcs,wcs->wc", squares, values) / steps / scale**1.5
        kurtosis = np.einsum("wcs,wcs->wc", squares, squares) / steps / scale**2 - 3 * varies
        spread = variance if self.spread == "variance" else np.sqrt(variance)
        return np.stack([mean, spread * varies, skew, kurtosis], axis=2)


OF_JOBS = Variant("deviation", noise=1e-6, largest=1e30, interpolated_in=np.float64)
OF_NODES = Variant("variance", noise=1e-7, largest=1e18, interpolated_in=np.float32)


def statistic_names(channels: Sequence[str]) -> list[str]:
    """In the order of `summary_statistics`."""
    return [f"{statistic} {channel}" for statistic in OF_JOBS.statistics for channel in channels]


def summary_statistics(windows: Floats) -> Floats:
    """What a model of jobs takes: from raw windows × steps × channels to windows × (statistics × channels)."""
    by_channel = np.arange(windows.shape[2] * len(OF_JOBS.statistics)).reshape(windows.shape[2], -1)
    return OF_JOBS.features(OF_JOBS.rounded(windows).transpose(0, 2, 1), by_channel.T.ravel())
