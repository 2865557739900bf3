"""Named choices of metrics."""

from typing import Literal, NamedTuple

from aadhpc.core.errors import InputError, suggestion
from aadhpc.core.metrics import Metric, TagValues
from aadhpc.telemetry.tallies import PROBE_METRICS

Role = Literal["busy", "memory", "integer", "tensor", "fp16", "fp32", "fp64", "sent", "received"]


class Preset(NamedTuple):
    """Without a step of its own, a preset follows the data's period."""

    metrics: tuple[Metric, ...]
    step: float | None = None


class Gauge(NamedTuple):
    """What a metric says of a GPU. Times `scale`, it is a share of the time, or bytes, or bytes a second."""

    role: Role
    metric: Metric
    scale: float = 1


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

# From Hopper on. Those named percent run from 0 to 1.
_JOBSTATS_PIPES: tuple[tuple[Role, str, str], ...] = (
    ("integer", "nvidia_gpu_integer_util", "share"),
    ("tensor", "nvidia_gpu_any_tensor_util_percent", "share"),
    ("fp16", "nvidia_gpu_fp16_util_percent", "share"),
    ("fp32", "nvidia_gpu_fp32_util_percent", "share"),
    ("fp64", "nvidia_gpu_fp64_util_percent", "share"),
    ("sent", "nvidia_gpu_pcie_tx_per_sec", "B/s"),
    ("received", "nvidia_gpu_pcie_rx_per_sec", "B/s"),
)
_JOBSTATS_CARDS = (
    Gauge("busy", Metric("nvidia_gpu_duty_cycle", job_tag="jobid"), 0.01),
    Gauge("busy", Metric("nvidia_gpu_graphics_util_percent", job_tag="jobid")),
    *(Gauge(role, Metric(name, job_tag="jobid")) for role, name, _ in _JOBSTATS_PIPES),
)
_QUERIED_PIPES = tuple(Gauge(role, _of_the_jobs_gpus(name, unit)) for role, name, unit in _JOBSTATS_PIPES)


def _dcgm(field: str, unit: str = "share") -> Metric:
    """The label comes with --hpc-job-mapping-dir."""
    return Metric(f"DCGM_FI_{field}", unit=unit, job_tag="hpc_job")


# A MIG instance has no GPU_UTIL, and a card without profiling has none of the PROF fields.
_DCGM_LOAD = Gauge("busy", _dcgm("DEV_GPU_UTIL", "%"), 0.01)
_DCGM_BY_DEFAULT = (
    Gauge("busy", _dcgm("PROF_GR_ENGINE_ACTIVE")),
    Gauge("tensor", _dcgm("PROF_PIPE_TENSOR_ACTIVE")),
    # Rates, despite their names.
    Gauge("sent", _dcgm("PROF_PCIE_TX_BYTES", "B/s")),
    Gauge("received", _dcgm("PROF_PCIE_RX_BYTES", "B/s")),
)
_DCGM_PIPES = (
    Gauge("integer", _dcgm("PROF_PIPE_INT_ACTIVE")),
    Gauge("fp16", _dcgm("PROF_PIPE_FP16_ACTIVE")),
    Gauge("fp32", _dcgm("PROF_PIPE_FP32_ACTIVE")),
    Gauge("fp64", _dcgm("PROF_PIPE_FP64_ACTIVE")),
)
_DCGM_METRICS = (
    *(gauge.metric for gauge in _DCGM_BY_DEFAULT),
    *(_dcgm("PROF_DRAM_ACTIVE"), _dcgm("DEV_FB_USED", "MiB"), _dcgm("DEV_POWER_USAGE", "W")),
)

# From 23.02. Each is a task's sum over its processes and cards.
SLURMS_CARDS = (
    Gauge("busy", Metric("GPUUtilization", unit="%", reduce="sum"), 0.01),
    Gauge("memory", Metric("GPUMemMB", unit="MiB", reduce="sum"), 1 << 20),
)

# What ClusterCockpit's schema requires of every job.
_COCKPIT_METRICS = (
    *(Metric("cpu_user", unit="%"), Metric("cpu_load"), Metric("mem_used", unit="B")),
    *(Metric("flops_any", unit="F/s"), Metric("mem_bw", unit="B/s")),
)
_COCKPIT_CARDS = (Gauge("busy", Metric("acc_utilization", unit="%", tags={"scope": "accelerator"}), 0.01),)

# In the order in which they are tried. The queries serve an exporter without the `jobid` label, and an archive.
CARD_EXPORTERS = (
    _JOBSTATS_CARDS,
    (_DCGM_LOAD, *_DCGM_BY_DEFAULT, *_DCGM_PIPES),
    (Gauge("busy", _GPU_METRICS[0], 0.01), *_QUERIED_PIPES),
    SLURMS_CARDS,
    _COCKPIT_CARDS,
)
CARD_METRICS = frozenset(one.metric.name for gauges in CARD_EXPORTERS for one in gauges)
INTEGER_PIPES = frozenset(one.metric.name for gauges in CARD_EXPORTERS for one in gauges if one.role == "integer")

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
    "slurm-profile-gpu": Preset((*PROFILE_METRICS, *(gauge.metric for gauge in SLURMS_CARDS))),
    "probe": Preset(PROBE_METRICS),
    "node-exporter": Preset(_NODE_METRICS),
    "jobstats": Preset(_CGROUP_METRICS),
    "jobstats-gpu": Preset(_CGROUP_METRICS + _GPU_METRICS),
    "jobstats-gpu-pipes": Preset(
        (
            *_CGROUP_METRICS,
            *_GPU_METRICS,
            *(gauge.metric for gauge in _QUERIED_PIPES),
            _of_the_jobs_gpus("nvidia_gpu_dram_bw_util_percent", "share"),
        )
    ),
    "clustercockpit": Preset(_COCKPIT_METRICS),
    "dcgm": Preset(_DCGM_METRICS),
    "dcgm-pipes": Preset((*_DCGM_METRICS, *(gauge.metric for gauge in _DCGM_PIPES))),
}


def describe_exporter_metric(name: str) -> Metric:
    """How to treat a Prometheus metric that the user has only named."""
    of_cards = (*PRESETS["dcgm-pipes"].metrics, _DCGM_LOAD.metric)
    known = (metric for metric in _NODE_METRICS + _CGROUP_METRICS + PROBE_METRICS + of_cards if metric.name == name)
    return next(known, Metric(name, "counter" if name.endswith("_total") else "gauge"))


def preset_named(name: str) -> Preset:
    if name not in PRESETS:
        raise InputError(f"unknown preset {name!r}. {suggestion(name, PRESETS)}")
    return PRESETS[name]
