"""Summary statistics of windows: the eleven that Tuncer et al. use for each metric."""

from collections.abc import Sequence

import numpy as np

from aadhpc.core.series import Floats

STATISTICS = ("min", "p5", "p25", "p50", "p75", "p95", "max", "mean", "deviation", "skew", "kurtosis")


def statistic_names(channels: Sequence[str]) -> list[str]:
    """In the order of `summary_statistics`."""
    return [f"{statistic} {channel}" for statistic in STATISTICS for channel in channels]


def summary_statistics(windows: Floats) -> Floats:
    """From windows × steps × channels to windows × (statistics × channels)."""
    # Through single precision, so that a dataset's stored values and a source's give the same features.
    values = np.clip(windows, -1e30, 1e30).astype(np.float32).astype(float)
    mean, deviation = values.mean(axis=1), values.std(axis=1)
    varies = deviation > 1e-6 * np.abs(mean)
    standard = (values - mean[:, None]) / np.where(varies, deviation, np.inf)[:, None]
    squares = standard * standard
    moments = [
        mean,
        deviation * varies,
        (squares * standard).mean(axis=1),
        (squares * squares).mean(axis=1) - 3 * varies,
    ]
    percentiles = np.percentile(values, [0, 5, 25, 50, 75, 95, 100], axis=1)
    return np.concatenate([*percentiles, *moments], axis=1).astype(np.float32)
