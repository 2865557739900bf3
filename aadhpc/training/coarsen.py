"""Series as a slower collector would have recorded them, so that one model can serve several sampling periods."""

import math

import numpy as np

from aadhpc.core.errors import InputError
from aadhpc.core.metrics import SeriesSpec
from aadhpc.core.series import Floats

# Each step that a model is trained at is about this many times the one before.
_SPACING = 2.4


def coarsen(values: Floats, factor: int, spec: SeriesSpec) -> Floats:
    """Along the last axis but one. A rate is averaged over the longer step, and a gauge is read once in it."""
    if factor == 1:
        return values
    *others, steps, channels = values.shape
    blocks = values[..., : steps - steps % factor, :].reshape(*others, steps // factor, factor, channels)
    is_gauge = [metric.kind == "gauge" for metric in spec.metrics for _ in metric.channels()]
    return np.where(is_gauge, blocks[..., -1, :], blocks.mean(axis=-2))


def coarsening_factors(step: float, coarsest_step: float | None) -> list[int]:
    """Ascending, from 1."""
    if coarsest_step is not None and coarsest_step < step:
        raise InputError(f"--coarsest-step {coarsest_step:g} is finer than the dataset's own step of {step:g} s")
    most = (coarsest_step or step) / step
    count = 1 + math.ceil(math.log(most, _SPACING))
    return sorted(set(np.geomspace(1, most, count).round().astype(int).tolist()))
