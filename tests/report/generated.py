"""Generated telemetry, in which the metric that matters is known."""

import numpy as np

CHANNELS = ("cpu", "cache", "disk")


def generated_work(label, seconds, seed=0):
    """Steps × CHANNELS. Only `cache` tells normal work from abuse, and only `disk` tells a `copy` from normal work."""
    levels = {"normal": (50, 50, 50), "abuse": (50, 10, 50), "copy": (50, 50, 90)}[label]
    return np.random.default_rng(seed).normal(levels, 2, (seconds, len(CHANNELS)))
