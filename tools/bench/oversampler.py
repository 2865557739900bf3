"""The oversampler against the same method a point at a time, on a generated series of 8 hours and 18 channels."""

import math
import random
from statistics import median

import numpy as np

from aadhpc.training.augment import RADIUS, TIME_SPREAD, synthesise
from tools.bench.measure import cpu_seconds_of

ORIGINAL = np.random.default_rng(0).uniform(50, 150, (5760, 18)).astype(np.float32)


def point_by_point(original: list[list[float]]) -> list[list[float]]:
    """In plain Python, which is several times faster at this than NumPy calls on single points."""
    steps, channels, moved = len(original), len(original[0]), []
    for step in range(steps):
        point = original[int(min(max(random.gauss(step, TIME_SPREAD), 0), steps - 1))]
        direction = [random.gauss(0, 1) for _ in point]
        distance = RADIUS * random.random() ** (1 / channels) / math.hypot(*direction)
        moved.append([value * (1 + offset * distance) for value, offset in zip(point, direction, strict=True)])
    padded = [moved[0], *moved, moved[-1]]
    return [[sum(values) / 3 for values in zip(*padded[step : step + 3], strict=True)] for step in range(steps)]


generator, as_lists = np.random.default_rng(0), ORIGINAL.tolist()
runs = [
    (
        cpu_seconds_of(lambda: synthesise(ORIGINAL, len(ORIGINAL), generator)),
        cpu_seconds_of(lambda: point_by_point(as_lists)),
    )
    for _ in range(15)
]
ours, baseline = map(median, zip(*runs, strict=True))
print(f"vectorised {ours * 1e3:.2f} ms, point by point {baseline * 1e3:.0f} ms: {baseline / ours:.0f}× (target: 100×)")
