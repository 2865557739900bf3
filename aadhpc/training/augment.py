"""Variations on training windows, so that a network cannot get by on recognising the very programs it saw."""

import numpy as np
from numpy.typing import NDArray

from aadhpc.core.series import Floats
from aadhpc.training.recipe import Recipe


def augment(windows: Floats, labels: NDArray[np.int64], recipe: Recipe, random: np.random.Generator) -> Floats:
    """Scale each channel by a random factor, take some from another window of the same label, and vary the tempo."""
    count, _, channels = windows.shape
    partners = np.empty(count, np.int64)
    for label in np.unique(labels):
        alike = np.flatnonzero(labels == label)
        partners[alike] = random.permutation(alike)
    swapped = random.random((count, 1, channels)) < recipe.swap_chance
    varied = np.where(swapped, windows[partners], windows) * _gains(windows, recipe, random)
    return _at_tempo(varied, random.lognormal(0, recipe.tempo_spread)) if recipe.tempo_spread else varied


def _at_tempo(windows: Floats, tempo: float) -> Floats:
    """As on faster or slower hardware. Steps are dropped or repeated, because interpolating would smooth them."""
    steps = windows.shape[1]
    return windows[:, np.linspace(0, steps - 1, max(round(steps / tempo), 1)).round().astype(int)]


def _gains(windows: Floats, recipe: Recipe, random: np.random.Generator) -> Floats:
    """In proportion to how much each channel's level varies between windows: little for a temperature."""
    count, _, channels = windows.shape
    levels = np.ma.log(np.abs(windows).mean(axis=1))
    spread = np.ma.filled(levels.std(axis=0), 0)
    return np.exp(recipe.gain_spread * spread * random.standard_normal((count, 1, channels)))
