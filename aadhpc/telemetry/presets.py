"""Named choices of metrics."""

from typing import NamedTuple

from aadhpc.core.errors import InputError, suggestion
from aadhpc.core.metrics import Metric, TagValues
from aadhpc.telemetry.tallies import PROBE_METRICS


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

# Only what every Linux node has, whether or not it has disks or InfiniBand. A job that hides under `nice` moves
# its time out of `user`.
_NODE_METRICS = (
    Metric("node_cpu_seconds_total", "counter", "share of CPUs", split={"mode": ("user", "nice", "system", "iowait")}),
    Metric("node_memory_AnonPages_bytes", unit="B"),
    Metric("node_context_switches_total", "counter", "1/s"),
    Metric("node_vmstat_pgfault", "counter", "1/s"),
    Metric("node_network_receive_bytes_total", "counter", "B/s", reduce="sum"),
    Metric("node_network_transmit_bytes_total", "counter", "B/s", reduce="sum"),
)

# A job's cgroup includes those of its steps and tasks, which the exporter may list as well.
_WHOLE_JOB: dict[str, TagValues] = {"step": "", "task": ""}

_CGROUP_METRICS = (
    Metric("cgroup_cpu_user_seconds", "counter", "cores", tags=_WHOLE_JOB, job_tag="jobid"),
    Metric("cgroup_cpu_system_seconds", "counter", "cores", tags=_WHOLE_JOB, job_tag="jobid"),
    Metric("cgroup_cpus", unit="cores", tags=_WHOLE_JOB, job_tag="jobid"),
    Metric("cgroup_memory_rss_bytes", unit="B", tags=_WHOLE_JOB, job_tag="jobid"),
    Metric("cgroup_memory_cache_bytes", unit="B", tags=_WHOLE_JOB, job_tag="jobid"),
)

# GPU exporters before 0.2.2 have no `jobid` label, and tell whose a card is only by the value of nvidia_gpu_jobId.
_JOBS_CARDS = '{$node_labels,jobid=~"$job|"}'


def _of_the_jobs_gpus(name: str, unit: str, stand_in: str = "") -> Metric:
    """The mean over the job's GPUs.

    It is 0 only if accounting gave the job no GPU, so that a dead exporter does not pass for an idle card.
    """
    cards = name + _JOBS_CARDS + (f" or {stand_in}" if stand_in else "")
    query = (
        f'label_replace(({cards}) and nvidia_gpu_jobId{_JOBS_CARDS} == $job, "jobid", "$job", "jobid", "") or on() '
        '(0 * cgroup_cpus{$node_labels,jobid="$job",step="",task=""} and on() vector($gpus) == 0)'
    )
    return Metric(name, unit=unit, job_tag="jobid", query=query)


_GPU_METRICS = (
    # A MIG instance has no duty cycle. Despite its name, the stand-in runs from 0 to 1.
    _of_the_jobs_gpus("nvidia_gpu_duty_cycle", "%", f"100 * nvidia_gpu_graphics_util_percent{_JOBS_CARDS}"),
    _of_the_jobs_gpus("nvidia_gpu_memory_used_bytes", "B"),
    _of_the_jobs_gpus("nvidia_gpu_power_usage_milliwatts", "mW"),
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
    "probe": Preset(PROBE_METRICS),
    "node-exporter": Preset(_NODE_METRICS),
    "jobstats": Preset(_CGROUP_METRICS),
    "jobstats-gpu": Preset(_CGROUP_METRICS + _GPU_METRICS),
}


def describe_exporter_metric(name: str) -> Metric:
    """How to treat a Prometheus metric that the user has only named."""
    known = (metric for metric in _NODE_METRICS + _CGROUP_METRICS + PROBE_METRICS if metric.name == name)
    return next(known, Metric(name, "counter" if name.endswith("_total") else "gauge"))


def preset_named(name: str) -> Preset:
    if name not in PRESETS:
        raise InputError(f"unknown preset {name!r}. {suggestion(name, PRESETS)}")
    return PRESETS[name]
