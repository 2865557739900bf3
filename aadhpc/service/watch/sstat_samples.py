"""Readings of sstat, as the streams that a profile of the same steps would have given."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from aadhpc.core.job import Job
from aadhpc.core.metrics import Metric
from aadhpc.slurm.sstat import Reading, Usage
from aadhpc.telemetry.profiles.rows import DELTA_COLUMNS
from aadhpc.telemetry.source import Source, Stream, tags_match

# A profile's columns: the field of Usage behind each, and how many of its units make one of the column's.
_COLUMNS = {
    "CPUTime": ("cpu_seconds", 1),
    "RSS": ("resident_bytes", 1 << 10),
    "VMSize": ("virtual_bytes", 1 << 10),
    "Pages": ("page_faults", 1),
    "ReadMB": ("bytes_read", 1 << 20),
    "WriteMB": ("bytes_written", 1 << 20),
}


class SstatSamples(Source):
    """A step on several nodes is shared out evenly, because sstat gives only its sum."""

    location = "sstat"

    def __init__(self, readings: Iterable[Reading] = ()) -> None:
        self._steps: dict[str, dict[str, list[Reading]]] = defaultdict(lambda: defaultdict(list))
        for reading in readings:
            self._steps[reading.raw_id][reading.step].append(reading)

    def metric_names(self) -> Sequence[str]:
        return list(_COLUMNS)

    def is_per_job(self, metric: Metric) -> bool:
        return True

    def nodes(self, job: Job) -> Sequence[str]:
        steps = self._steps[job.raw_id]
        worked = {node for step, readings in steps.items() if step != "extern" for node in readings[-1].nodes}
        return [node for node in job.nodes if node in worked] or job.nodes

    def read(self, job: Job, node: str, metrics: Sequence[Metric], start: float, end: float) -> Iterator[Stream]:
        for step, readings in self._steps[job.raw_id].items():
            nodes, tags = readings[-1].nodes, {"step": step}
            if node not in nodes:
                continue
            times, usage = np.array([one.time for one in readings]), np.array([one.usage for one in readings], float)
            if not (inside := (start <= times) & (times < end)).any():
                continue
            for metric in metrics:
                if tags_match(tags, metric.filters()):
                    field, unit = _COLUMNS[metric.name]
                    values = usage[:, Usage._fields.index(field)]
                    if metric.name in DELTA_COLUMNS:
                        values = np.diff(values, prepend=values[0])
                    yield Stream(metric.name, tags, times[inside], values[inside] / unit / len(nodes))
