"""Runtimes as cells of a logarithmic grid from 30 s to a job's request, and the bumps that distributions are made of.

One more cell, BEYOND, stands for the job that reaches its request. A distribution is a weighted sum of shapes: a bump
of one of four widths around some cell, or BEYOND alone.
"""

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aadhpc.core.series import Floats
from aadhpc.usage.advice.timeline import SHORTEST, Rows

Singles = NDArray[np.float32]

CELLS = BEYOND = 512
# In cells. A cell spans 0.9% under a request of an hour, and 1.9% under one of five days.
_WIDTHS = (0.6, 2.5, 9.0, 27.0)
SHARP, NARROW, BROAD, WIDE, AT_LIMIT = (number * CELLS for number in range(len(_WIDTHS) + 1))

_NEGLIGIBLE = 1e-9


def cell_width(ceiling: Floats) -> Floats:
    return np.asarray(np.log(ceiling / SHORTEST) / CELLS)


def cell_of(log_seconds: NDArray[Any], width: NDArray[Any]) -> Rows:
    """Times off the grid go to its nearer end."""
    return np.asarray(np.clip((log_seconds - np.log(SHORTEST)) / width, 0, CELLS - 1).astype(np.intp))


def top_of(cells: Rows, width: Floats) -> Floats:
    """The seconds at which each cell ends."""
    return np.asarray(SHORTEST * np.exp((cells + 1) * width))


def likelihoods(shapes: Rows, cells: Rows, censored: NDArray[np.bool_]) -> Singles:
    """Jobs × shapes: each shape's chance of the job's cell or, for a job that was cut short, of any from there on."""
    return np.asarray(_tables()[censored.astype(np.intp)[:, None], cells[:, None], shapes])


def blend(shapes: Rows, weights: Singles) -> Singles:
    """Jobs × (CELLS + 1): the chance of each cell."""
    chances = _tables()[0]
    count = chances.shape[1]
    places = shapes + count * np.arange(len(shapes))[:, None]
    summed = np.bincount(places.ravel(), weights.ravel(), count * len(shapes)).astype(np.float32)
    return np.asarray(summed.reshape(len(shapes), count) @ chances.T)


@functools.cache
def _tables() -> Singles:
    """2 × cells × shapes: the chance of a cell, and of that cell or a later one."""
    edges = np.arange(CELLS + 1)[:, None] - 0.5 - np.arange(CELLS)
    bumps = np.hstack([np.diff(np.tanh(edges / (2 * width)), axis=0) for width in _WIDTHS])
    chances = np.full((CELLS + 1, AT_LIMIT + 1), _NEGLIGIBLE)
    chances[:CELLS, :AT_LIMIT] += bumps / bumps.sum(axis=0)
    chances[BEYOND, AT_LIMIT] = 1
    return np.stack([chances, np.cumsum(chances[::-1], axis=0)[::-1]]).astype(np.float32)
