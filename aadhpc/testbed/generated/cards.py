"""Generated series of GPUs, under the names, labels and scales of each exporter. No real card gave these levels."""

import bisect
import itertools
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from aadhpc.telemetry.source import Stream
from aadhpc.testbed.samples import stream


class Load(NamedTuple):
    """Shares of the time, and bytes a second in each direction."""

    busy: float = 0
    integer: float = 0
    tensor: float = 0
    fp16: float = 0
    fp32: float = 0
    fp64: float = 0
    traffic: float = 3e5


IDLE = Load()
TRAINING = Load(0.95, integer=0.12, tensor=0.4, fp16=0.02, fp32=0.1, traffic=2e9)
SIMULATION = Load(1, integer=0.2, fp64=0.35, traffic=1e6)
SEARCH = Load(1, integer=0.8, fp32=0.05, traffic=1e6)
SORT = Load(0.9, integer=0.4, traffic=4e9)

# Each metric's field of a Load, and its scale.
_JOBSTATS = {
    "nvidia_gpu_duty_cycle": ("busy", 100),
    "nvidia_gpu_graphics_util_percent": ("busy", 1),
    "nvidia_gpu_memory_used_bytes": ("busy", 2**34),
    "nvidia_gpu_power_usage_milliwatts": ("busy", 600_000),
    "nvidia_gpu_dram_bw_util_percent": ("busy", 0.3),
    "nvidia_gpu_integer_util": ("integer", 1),
    "nvidia_gpu_any_tensor_util_percent": ("tensor", 1),
    **{f"nvidia_gpu_{pipe}_util_percent": (pipe, 1) for pipe in ("fp16", "fp32", "fp64")},
    **{f"nvidia_gpu_pcie_{way}_per_sec": ("traffic", 1) for way in ("tx", "rx")},
}
_DCGM = {
    "DCGM_FI_DEV_GPU_UTIL": ("busy", 100),
    "DCGM_FI_PROF_GR_ENGINE_ACTIVE": ("busy", 1),
    "DCGM_FI_DEV_FB_USED": ("busy", 2**14),
    "DCGM_FI_DEV_POWER_USAGE": ("busy", 600),
    "DCGM_FI_PROF_DRAM_ACTIVE": ("busy", 0.3),
    "DCGM_FI_PROF_PIPE_INT_ACTIVE": ("integer", 1),
    **{f"DCGM_FI_PROF_PIPE_{pipe.upper()}_ACTIVE": (pipe, 1) for pipe in ("tensor", "fp16", "fp32", "fp64")},
    **{f"DCGM_FI_PROF_PCIE_{way}_BYTES": ("traffic", 1) for way in ("TX", "RX")},
}

# Seconds, and the load in them. None is a time when the exporter was down.
Phases = Sequence[tuple[int, Load | None]]


def jobstats_card(job: str, number: int, phases: Phases, without: Collection[str] = ()) -> list[Stream]:
    """From T0. It leaves out each metric that has one of `without` in its name."""
    tags = {"ordinal": str(number), "minor_number": str(number), "uuid": f"GPU-{number}", "name": "H100", "jobid": job}
    streams = _streams(_JOBSTATS, phases, without, tags)
    return [*streams, Stream("nvidia_gpu_jobId", tags, streams[0].times, np.full(len(streams[0].times), float(job)))]


def dcgm_card(job: str, number: int, phases: Phases, without: Collection[str] = ()) -> list[Stream]:
    tags = {"gpu": str(number), "UUID": f"GPU-{number}", "device": f"nvidia{number}", "hpc_job": job}
    return _streams(_DCGM, phases, without, tags)


def _streams(
    metrics: dict[str, tuple[str, float]], phases: Phases, without: Collection[str], tags: dict[str, str]
) -> list[Stream]:
    ends = list(itertools.accumulate(seconds for seconds, _ in phases))
    scrapes = [(at, load) for at in range(7, ends[-1], 30) if (load := phases[bisect.bisect(ends, at)][1])]
    times, jitter = [at for at, _ in scrapes], np.random.default_rng(0).uniform(0.94, 1, len(scrapes))
    return [
        stream(name, times, jitter * [scale * getattr(load, field) for _, load in scrapes], **tags)
        for name, (field, scale) in metrics.items()
        if not any(part in name for part in without)
    ]
