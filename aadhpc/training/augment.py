"""Variations on the training series, so that a model cannot get by on recognising the very jobs it saw."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from aadhpc.core.errors import InputError
from aadhpc.core.metrics import SeriesSpec
from aadhpc.core.series import Floats
from aadhpc.training.recipe import Recipe

# Each step that a model is trained at is about this many times the one before.
_SPACING = 2.4
_NOISE_SPREAD, _MOST_NOISE = 2, 0.05

# The oversampler of Berti's thesis (section 7.3). Its text gives the first of these, and its code the others.
LENGTH_WINDOW = 60
LENGTH_JITTER = 8
TIME_SPREAD = 10 / 3
RADIUS = 0.01


def augment(windows: Floats, labels: NDArray[np.int64], recipe: Recipe, random: np.random.Generator) -> Floats:
    """Scale each channel, take some from another window of the same label, add noise, and vary the tempo."""
    count, _, channels = windows.shape
    partners = np.empty(count, np.int64)
    for label in np.unique(labels):
        alike = np.flatnonzero(labels == label)
        partners[alike] = random.permutation(alike)
    swapped = random.random((count, 1, channels)) < recipe.swap_chance
    varied = np.where(swapped, windows[partners], windows) * _gains(windows, recipe, random)
    if recipe.noise_chance:
        varied = _with_noise(varied, recipe.noise_chance, random)
    return _at_tempo(varied, random.lognormal(0, recipe.tempo_spread)) if recipe.tempo_spread else varied


def _with_noise(windows: Floats, chance: float, random: np.random.Generator) -> Floats:
    """As from a noisier sensor. It is in proportion to each channel's usual jitter, so a steady channel gets none."""
    count, steps, channels = windows.shape
    if steps < 2:
        return windows
    jitter = np.abs(np.diff(windows, axis=1)).mean(axis=1) / (np.abs(windows).mean(axis=1) + 1e-30)
    sizes = np.median(jitter, axis=0) * random.lognormal(0, _NOISE_SPREAD, (count, 1, channels))
    sizes = np.minimum(sizes, _MOST_NOISE) * (random.random((count, 1, channels)) < chance)
    return np.asarray(windows * (1 + sizes * random.standard_normal(windows.shape)))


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


def coarsen(values: Floats, factor: int, spec: SeriesSpec) -> Floats:
    """As a slower collector would have recorded them, so that one model can serve several sampling periods.

    Steps are the last axis but one. A rate is averaged over the longer step, and a gauge is read once in it.
    """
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


def choose_originals(lengths: Sequence[int], count: int, random: np.random.Generator) -> list[tuple[int, int]]:
    """For each synthetic series, the real one that it follows and its own length.

    Windows of length are drawn as often as real series fall in them, and a pair shares its window.
    """
    real = np.array(lengths)
    originals = random.integers(len(real), size=count)
    window_start = real[originals] // LENGTH_WINDOW * LENGTH_WINDOW
    jittered = real[originals] + random.integers(-LENGTH_JITTER, LENGTH_JITTER + 1, count)
    steps = np.clip(jittered, np.maximum(window_start, 1), window_start + LENGTH_WINDOW - 1)
    return list(zip(originals.tolist(), steps.tolist(), strict=True))


def synthesise(original: Floats, steps: int, random: np.random.Generator) -> Floats:
    """Each step is a real one from near that time, moved within a small ball, and then averaged with its neighbours."""
    channels = original.shape[1]
    times = np.clip(random.normal(np.arange(steps), TIME_SPREAD), 0, len(original) - 1).astype(np.intp)
    # Muller's method: a direction from normal draws, and a distance that makes the ball uniform.
    offsets = _normal_draws(steps * channels, random).reshape(steps, channels)
    distances = random.random(steps, np.float32) ** (1 / channels)
    # In place, because allocating arrays would take as long as the arithmetic. The thirds are the average's.
    offsets *= (RADIUS / 3 * distances / np.sqrt(np.einsum("tc,tc->t", offsets, offsets)))[:, None]
    offsets += 1 / 3
    smoothed = original.take(times, axis=0).astype(np.float32, copy=False)
    offsets *= smoothed
    np.add(offsets[1:], offsets[:-1], out=smoothed[1:])
    smoothed[0] = 2 * offsets[0]
    smoothed[:-1] += offsets[1:]
    smoothed[-1] += offsets[-1]
    return smoothed


def _normal_draws(count: int, random: np.random.Generator) -> Floats:
    """By Box and Muller's transform, which on whole arrays is faster than NumPy's own method."""
    bits = random.bit_generator.random_raw((count + 1) // 2).view(np.uint32)
    # Random digits under the exponent of 1 make numbers in [1, 2), with no conversion.
    bits >>= 9
    bits |= 0x3F800000
    draws = bits.view(np.float32)
    radii, angles = draws.reshape(2, -1)
    # The half digit keeps the logarithm from being zero or infinite.
    lengths = np.log(np.subtract(radii, 1 - 2**-24, out=radii))
    np.sqrt(np.multiply(lengths, -2, out=lengths), out=lengths)
    angles *= 2 * np.pi
    np.cos(angles, out=radii)
    np.sin(angles, out=angles)
    radii *= lengths
    angles *= lengths
    return np.asarray(draws[:count])
