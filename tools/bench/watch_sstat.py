"""What sstat's coarser readings cost the watch: the recorded jobs, replayed as sstat would have reported them."""

import csv
from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np

from aadhpc import load_model, open_source, read_jobs
from aadhpc.core.config import WatchConfig
from aadhpc.core.job import Job
from aadhpc.scoring.judging import judge
from aadhpc.scoring.model import Model
from aadhpc.service.watch.feeds import latest_stretch
from aadhpc.service.watch.sstat_samples import SstatSamples
from aadhpc.slurm.sstat import Reading, Usage
from aadhpc.telemetry.assembly import assemble
from aadhpc.telemetry.presets import PROFILE_METRICS
from aadhpc.telemetry.source import Source
from aadhpc.testbed.checkout import OWN_MODEL, RECORDINGS

LONG = RECORDINGS / "long"

WATCH = WatchConfig(period=5)


def as_sstat(profiles: Source, job: Job, step: float) -> Iterator[Reading]:
    """Each step's sums over its tasks and nodes, with CPU time cut to whole seconds."""
    streams, nodes = defaultdict(list), defaultdict(set)
    for node in job.nodes:
        for stream in profiles.read(job, node, PROFILE_METRICS, job.start, job.end):
            streams[stream.tags["step"]].append(stream)
            nodes[stream.tags["step"]].add(node)
    for name, own in streams.items():
        times = np.arange(min(one.times[0] for one in own) + 1, max(one.times[-1] for one in own), step)
        sums = {metric.name: np.zeros(len(times)) for metric in PROFILE_METRICS}
        for one in own:
            values = np.nan_to_num(one.values)
            sums[one.metric] += np.interp(times, one.times, values if one.metric == "RSS" else values.cumsum())
        columns = sums["CPUTime"] // 1, sums["RSS"] * 1024, sums["ReadMB"] * 2**20, sums["WriteMB"] * 2**20
        for at, cpu, memory, read, written in zip(times, *columns, strict=True):
            yield Reading(job.raw_id, name, tuple(nodes[name]), at, Usage(cpu, memory, 0, 0, read, written))


def is_flagged(job: Job, source: Source, model: Model) -> bool:
    streak = 0
    for now in np.arange(job.start + 10 * model.settings.series.step, job.end - 1, WATCH.period):
        stretch = latest_stretch(job, model, WATCH, 0, now).job
        series = {node: assemble(source, stretch, node, model.settings.series) for node in source.nodes(job)}
        streak = streak + 1 if judge(stretch, series, model).verdict == "suspect" else 0
        if streak >= WATCH.checks:
            return True
    return False


def main() -> None:
    model, profiles = load_model(OWN_MODEL).at_step(WATCH.period), open_source(LONG / "profile")
    step = model.settings.series.step
    with (LONG / "labels.csv").open() as file:
        labels = {row["job_id"]: row["label"] for row in csv.DictReader(file)}
    counts: Counter[tuple[str, str]] = Counter()
    for job in read_jobs(LONG / "sacct.txt", "UTC"):
        if (label := labels.get(job.job_id)) and job.end - job.start > 10 * step + WATCH.checks * WATCH.period:
            counts[label, "all"] += 1
            counts[label, "profile"] += is_flagged(job, profiles, model)
            counts[label, "sstat"] += is_flagged(job, SstatSamples(as_sstat(profiles, job, step)), model)
    print(f"model {model.id}, a sample every {step:g} s, {WATCH.checks} checks {WATCH.period:g} s apart")
    for label in ("abuse", "normal"):
        flagged = f"{counts[label, 'profile']} flagged from their profiles, {counts[label, 'sstat']} from sstat"
        print(f"{counts[label, 'all']} {label} jobs: {flagged}")


if __name__ == "__main__":
    main()
