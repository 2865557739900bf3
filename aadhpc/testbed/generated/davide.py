"""Generated telemetry with the names, tags and periods that ExaMon gave D.A.V.I.D.E.'s. Its values mean nothing."""

import numpy as np

from aadhpc.telemetry.presets import PRESETS
from aadhpc.telemetry.source import Stream

_SITE = {"org": "e4", "cluster": "davide", "chnl": "data"}
_LEVELS = {"°C": 55, "W": 120, "RPM": 6000, "GB/s": 4}


def davide_recording(
    node: str, start: float, seconds: float, seed: int, steady: bool = False
) -> list[tuple[str, Stream]]:
    """The on-chip controller's metrics come every 5 s, and IPMI's every 10 s. A `steady` load hardly varies."""
    random, recording = np.random.default_rng(seed), []
    for metric in PRESETS["davide"].metrics:
        for channel in metric.channels():
            on_chip = {"plugin": "occ_pub", "cmp": "MEM" if metric.name == "MRD_P0" else "PROC", "id": "0"}
            tags = _SITE | (on_chip | channel.tags if channel.tags else {"plugin": "ipmi_pub"})
            times = start + np.arange(0, seconds, 5 if channel.tags else 10, dtype=float)
            values = _LEVELS[metric.unit] * random.normal(1, 0.003 if steady else 0.1, len(times))
            recording.append((node, Stream(metric.name, tags, times, values.round(2))))
    return recording
