"""Named choices of metrics."""

from typing import NamedTuple

from aadhpc.core.metrics import Metric, TagValues


class Preset(NamedTuple):
    """Without a step of its own, a preset follows the data's period."""

    metrics: tuple[Metric, ...]
    step: float | None = None


_EACH_PROCESSOR: dict[str, TagValues] = {"occ": (1, 2)}

# Slurm's other task columns are left out on purpose. CPUFrequency overflows within seconds, and VMSize
# depends on the gather plugin and is zero under cgroup v2.
PROFILE_METRICS = (
    Metric("CPUTime", "delta", "cores", reduce="sum"),
    Metric("RSS", "gauge", "KiB", reduce="sum"),
    Metric("ReadMB", "delta", "MiB/s", reduce="sum"),
    Metric("WriteMB", "delta", "MiB/s", reduce="sum"),
)

PRESETS = {
    # Table 3 of Berti's thesis, whose PWR_VSC0 is a misprint.
    "davide": Preset(
        (
            Metric("CPU1_Temp", unit="°C"),
            Metric("PWR_VDD0", unit="W", split=_EACH_PROCESSOR),
            Metric("PWR_P0", unit="W", split=_EACH_PROCESSOR),
            Metric("Fan_3", unit="RPM"),
            Metric("Fan_2", unit="RPM"),
            Metric("MRD_P0", unit="GB/s", split=_EACH_PROCESSOR | {"id": (0, 1, 4, 5)}),
            Metric("Proc1_Power", unit="W"),
            Metric("PWR_VCS0", unit="W", split=_EACH_PROCESSOR),
        ),
        step=5,
    ),
    "slurm-profile": Preset(PROFILE_METRICS),
}
