"""A job by its shape: how much of its allocation is busy, and how its memory moves, whatever its size.

A search takes its memory at the start and then holds it still. Much honest work does too, so a shape can clear a job
but never accuse one. The channels are CPU and memory, and then perhaps the rates of reading and writing, all for each
allocated core.
"""

import numpy as np

from aadhpc.core.metrics import SeriesSpec, bytes_in
from aadhpc.core.series import Floats

CPU, MEMORY, READ, WRITTEN = range(4)

_NEARLY_IDLE = 0.02
# A search on one core of a large node must not pass for an idle job.
_ONE_BUSY_CORE, _NEVER_IDLE = 0.75, 0.125
# For each core. Less than this is no movement, and no reading, to speak of.
_LEAST_MOVE, _LEAST_READ = 4 << 10, 256 << 10
# Slurm's RSS can include the page cache, which takes in what was written within about this many seconds.
_WRITES_LINGER = 120


def units_of(spec: SeriesSpec) -> Floats:
    """What turns each channel into cores or bytes."""
    return np.array([bytes_in(metric.unit) or 1 for metric in spec.metrics], float)


def work_in(windows: Floats) -> Floats:
    """How much each window counts towards its job's score, so that idle hours do not outvote a busy one."""
    return np.asarray(np.clip(windows[..., CPU].mean(axis=1, dtype=float), _NEARLY_IDLE, 1))


def network_inputs(windows: Floats, spec: SeriesSpec, allocated: float) -> Floats:
    """None of them depends on the level of memory. Bytes are counted for each core that is busy."""
    values = np.clip(windows, -1e30, 1e30) * units_of(spec) * allocated
    cores = np.maximum(values[..., CPU], 0)
    busy = np.maximum(cores.max(axis=1, keepdims=True), 1)
    # A job that is busier than its allocation, or whose record gives none, is measured against its own peak.
    share = np.maximum(cores / np.maximum(busy, allocated), (cores >= _ONE_BUSY_CORE) * _NEVER_IDLE)
    values /= busy[..., None]
    moves = np.diff(values[..., MEMORY], axis=1, prepend=values[:, :1, MEMORY])
    has_io = values.shape[-1] > WRITTEN
    if has_io:
        cached = _WRITES_LINGER * np.abs(values[..., WRITTEN]).mean(axis=1, keepdims=True)
        moves -= np.clip(moves, -cached, cached)
    course = moves.cumsum(axis=1)
    low, middle, high = np.percentile(course, [25, 50, 75], axis=1, keepdims=True)
    inputs = [
        np.arcsinh(share / _NEARLY_IDLE) / 2 - 1,
        np.minimum(np.arcsinh(np.abs(moves) / _LEAST_MOVE), 12) / 4,
        np.tanh(moves / _LEAST_MOVE),
        np.tanh((course - middle) / (high - low + 4 * _LEAST_MOVE)),
    ]
    if has_io:
        inputs.append(np.minimum(np.arcsinh(np.maximum(values[..., READ], 0) / _LEAST_READ), 8) / 4)
    return np.stack(inputs, axis=-1).astype(np.float32)
