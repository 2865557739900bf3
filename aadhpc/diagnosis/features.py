"""The statistics of windows, computed only for the channels and statistics that are asked for."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from aadhpc.core.series import Floats

STATISTICS = ("min", "p5", "p25", "p50", "p75", "p95", "max", "mean", "variance", "skew", "kurtosis")

_QUANTILES = np.array([0, 0.05, 0.25, 0.5, 0.75, 0.95, 1])
_CELLS_A_BATCH = 1 << 17  # what stays in a processor's cache
_LARGEST = 1e18  # its square is still a single-precision number

Indexes = NDArray[np.intp]


def as_rows(values: Floats) -> Floats:
    """The one precision in which training and diagnosis see a series."""
    return np.clip(values, -_LARGEST, _LARGEST).astype(np.float32)


def windows_of(rows: Floats, size: int) -> Floats:
    """A view of windows × channels × steps."""
    if len(rows) < size:
        return np.empty((0, rows.shape[1], size), rows.dtype)
    return sliding_window_view(rows, size, axis=0)


def window_features(windows: Floats, wanted: Indexes) -> Floats:
    """Windows × wanted. Feature `f` is statistic `f % 11` of channel `f // 11`."""
    channel, statistic = np.divmod(wanted, len(STATISTICS))
    ordered = statistic < len(_QUANTILES)
    to_sort, sorted_place = np.unique(channel[ordered], return_inverse=True)
    to_sum, summed_place = np.unique(channel[~ordered], return_inverse=True)
    steps = windows.shape[2]
    position = _QUANTILES[statistic[ordered]] * (steps - 1)
    below, above = (sorted_place * steps + rounded(position).astype(int) for rounded in (np.floor, np.ceil))
    fraction = (position % 1).astype(np.float32)
    features = np.empty((len(windows), len(wanted)), np.float32)
    size = _CELLS_A_BATCH // (windows.shape[1] * steps) + 1
    for first in range(0, len(windows), size):
        batch, into = windows[first : first + size], features[first : first + size]
        values = np.sort(np.ascontiguousarray(batch[:, to_sort]), axis=2).reshape(len(batch), -1)
        low = values[:, below]
        into[:, ordered] = low + (values[:, above] - low) * fraction
        into[:, ~ordered] = _moments(batch[:, to_sum])[:, summed_place, statistic[~ordered] - len(_QUANTILES)]
    return features


def _moments(windows: Floats) -> Floats:
    """A window that is flat, but for rounding, has no skew or kurtosis."""
    values = np.ascontiguousarray(windows, float)
    steps = values.shape[2]
    mean = values.mean(axis=2)
    values -= mean[..., None]
    squares = values * values
    variance = squares.sum(axis=2) / steps
    varies = variance > (1e-7 * mean) ** 2 + 1e-100
    spread = np.where(varies, variance, np.inf)
    skew = np.einsum("wcs,wcs->wc", squares, values) / steps / spread**1.5
    kurtosis = np.einsum("wcs,wcs->wc", squares, squares) / steps / spread**2 - 3 * varies
    return np.stack([mean, variance * varies, skew, kurtosis], axis=2)
