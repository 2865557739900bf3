"""Harrington's desirability, which turns several distances into one number from 0 to 1, and its five grades."""

from bisect import bisect_right

import numpy as np

from aadhpc.usage.profiles.series import Floats

GRADES = ("very bad", "bad", "acceptable", "good", "very good")
BOUNDS = (0.2, 0.37, 0.63, 0.8)

_AT_NO_DISTANCE = 0.95
_LEAST_CODED = -50


def grade_of(desirability: float) -> str:
    return GRADES[bisect_right(BOUNDS, desirability)]


def harrington(coded: Floats) -> Floats:
    """d = exp(-exp(-y))"""
    return np.asarray(np.exp(-np.exp(-np.maximum(coded, _LEAST_CODED))))


def generalised(partial: Floats) -> Floats:
    """The geometric mean along the last axis."""
    return np.asarray(np.prod(partial ** (1 / partial.shape[-1]), axis=-1))


def desirability_of(distances: Floats, far: Floats) -> Floats:
    """Each distance is coded on the line that gives 0.95 at none, and at `far` the bound of the lowest grade."""
    near_coded, far_coded = -np.log(-np.log([_AT_NO_DISTANCE, BOUNDS[0]]))
    return generalised(harrington(near_coded + (far_coded - near_coded) * distances / far))
