"""Measuring a job's use of CPUs and memory from its series, while they go by on their way to the model."""

import math
from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from aadhpc.core.job import Job
from aadhpc.core.metrics import Channel, Metric, SeriesSpec
from aadhpc.core.series import Floats, Series
from aadhpc.core.use import IDLE_SHARE, HostUse
from aadhpc.probe import counters

# For each metric that is known: what it shows, and how many cores, bytes or bytes a second one of it is.
_RATES = {
    "CPUTime": ("cores", 1),
    "cgroup_cpu_user_seconds": ("cores", 1),
    "cgroup_cpu_system_seconds": ("cores", 1),
    "cgroup_cpu_total_seconds": ("cores", 1),
    counters.CPU: ("cores", 1e-3),
    "node_cpu_seconds_total": ("node share", 1),
    "ReadMB": ("traffic", 1 << 20),
    "WriteMB": ("traffic", 1 << 20),
    counters.READ: ("traffic", 1),
    "node_network_receive_bytes_total": ("traffic", 1),
    "node_network_transmit_bytes_total": ("traffic", 1),
    counters.UP: ("clock", 1e-3),
    counters.WATCHED: ("clock", 1e-3),
}
_LEVELS = {
    "RSS": ("memory", 1024),
    "cgroup_memory_rss_bytes": ("memory", 1),
    "node_memory_AnonPages_bytes": ("memory", 1),
}
_BUSY_MODES = ("user", "nice", "system", "iowait")

# A throttled job rests for seconds at a time, which is not idling.
_SPELL_SECONDS = 60
# Next to nothing is a hundredth of the job's CPUs on the node, within these bounds. One busy core is never that.
_IDLE_SHARE_OF_CPUS, _LEAST_IDLE_CORES, _MOST_IDLE_CORES = 0.01, 0.05, 0.5
# A node's metrics do not say how many CPUs it has. This is half a core of 256.
_IDLE_SHARE_OF_NODE = 0.002
# A job that copies files uses little CPU.
_IDLE_BYTES_A_SECOND = 1 << 20
# Of the CPU time that accounting gives a job, the series must show this share, unless they miss next to nothing.
_LEAST_SHOWN_SHARE = 0.5


class Meter:
    """It keeps a few sums, however long and wide the job is. A missing step is never idle."""

    def __init__(self, job: Job, spec: SeriesSpec) -> None:
        self._start, self._end = job.start or 0, job.end or 0
        self._cpu_seconds = job.cpu_seconds or 0
        self._columns: dict[str, list[tuple[int, float]]] = {}
        for place, (metric, channel) in enumerate((one, its) for one in spec.metrics for its in one.channels()):
            if meaning := _meaning(metric, channel):
                self._columns.setdefault(meaning[0], []).append((place, meaning[1]))
        idle_cores = min(max(_IDLE_SHARE_OF_CPUS * job.cpus_a_node, _LEAST_IDLE_CORES), _MOST_IDLE_CORES)
        self._load, self._little = (
            ("cores", idle_cores) if "cores" in self._columns else ("node share", _IDLE_SHARE_OF_NODE)
        )
        self._work: dict[str, float] = {}
        self._idle_seconds = self._peak_memory = 0.0

    def watching(self, series: Mapping[str, Iterable[Series]]) -> dict[str, Iterator[Series]]:
        return {node: map(self._count, pieces) for node, pieces in series.items()}

    def reading(self) -> HostUse:
        """Once the series have been gone through."""
        use = HostUse(len(self._work), peak_memory=self._peak_memory or None)
        if self._load not in self._columns or not self._work:
            return use
        run = self._end - self._start
        loads, accounted = [work / run for work in self._work.values()], self._cpu_seconds / run
        cores = sum(loads) if self._load == "cores" else None
        if cores is not None and cores < min(_LEAST_SHOWN_SHARE * accounted, accounted - self._little * use.nodes):
            return use  # the series leave out the time in the kernel, or short processes, or a step
        is_still = max(loads) < self._little and self._idle_seconds >= IDLE_SHARE * run * use.nodes
        return use._replace(idle_seconds=self._idle_seconds, cores=cores, is_still=is_still)

    def _count(self, piece: Series) -> Series:
        if not (self._columns and len(piece.values)):
            return piece
        load, traffic, memory = (self._total(piece, what) for what in (self._load, "traffic", "memory"))
        self._peak_memory = float(np.fmax.reduce(memory, initial=self._peak_memory))
        seen = ~np.isnan(load + traffic)
        if "clock" in self._columns:  # the probe's counts are zero where it was not running
            seen &= self._total(piece, "clock") >= 0.5
        seconds = np.clip(self._end - piece.times, 0, piece.step) * seen
        firsts = np.arange(0, len(seconds), math.ceil(_SPELL_SECONDS / piece.step))
        spells, work, moved = (np.add.reduceat(np.where(seen, one, 0) * seconds, firsts) for one in (1, load, traffic))
        idle = (work < self._little * spells) & (moved < _IDLE_BYTES_A_SECOND * spells)
        self._idle_seconds += float(spells[idle].sum())
        self._work[piece.node] = self._work.get(piece.node, 0) + float(work.sum())
        return piece

    def _total(self, piece: Series, what: str) -> Floats:
        total = np.zeros(len(piece.values))
        for place, scale in self._columns.get(what, ()):
            total += scale * piece.values[:, place]
        return total


def _meaning(metric: Metric, channel: Channel) -> tuple[str, float] | None:
    """None for a query, whose unit could be any, and for a metric that is narrowed to some of the work."""
    narrowed = any(value != "" for value in metric.tags.values())
    if metric.query or narrowed or not metric.split.keys() <= {"part", "mode"}:
        return None
    if metric.name == "node_cpu_seconds_total" and channel.tags.get("mode") not in _BUSY_MODES:
        return None
    if metric.name in ("CPUTime", "RSS") and metric.reduce != "sum":  # Slurm has a stream for each task
        return None
    return (_LEVELS if metric.kind == "gauge" else _RATES).get(metric.name)
