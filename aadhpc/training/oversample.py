"""The oversampler of Berti's thesis (section 7.3): synthetic series that follow real ones."""

from collections.abc import Sequence

import numpy as np

from aadhpc.core.series import Floats

# The thesis gives only the first of these; the others are from its code.
LENGTH_WINDOW = 60
LENGTH_JITTER = 8
TIME_SPREAD = 10 / 3
RADIUS = 0.01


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
