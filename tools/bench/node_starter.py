"""The starter model of nodes on other people's machines and programs, under node_exporter's names, with no probe.

`python -m tools.bench.node_starter 1` gives the odd-numbered workflow tasks, which were looked at in its design.
Two of its limits were widened after a first look at LDMS.
"""

import sys
from collections import Counter

import pandas as pd

from aadhpc import read_jobs
from aadhpc.diagnosis.intervals import HEALTHY, NO_ANOMALY, UNFAMILIAR, read_intervals
from aadhpc.diagnosis.model import STARTER, load_diagnosis_model
from aadhpc.diagnosis.monitor import diagnose
from aadhpc.diagnosis.runs import run_between
from aadhpc.telemetry.source import Stream
from aadhpc.testbed.samples import MemorySource
from tools.bench.measure import public_data
from tools.node_starter import alerts_about

CPU, MEMORY, FAULTS, SWITCHES, _ = (one.name for one in load_diagnosis_model(STARTER).settings.series.metrics)
MODES = "user", "nice", "system", "steal", "iowait"
SCRAPE_SECONDS = 15


def scraped(table: pd.DataFrame, node: str, columns: dict[str, pd.Series]) -> MemorySource:
    """What the recording lacks is zero."""
    times = table.timestamp
    seconds = (times if times.dtype.kind in "if" else (times - pd.Timestamp(0, tz="UTC")).dt.total_seconds()).to_numpy()
    kept = ~pd.Series(seconds // SCRAPE_SECONDS).duplicated().to_numpy()

    def stream(metric: str, key: str, **tags: str) -> tuple[str, Stream]:
        values = columns[key].to_numpy(float) if key in columns else 0.0 * seconds
        return node, Stream(metric, tags, seconds[kept].astype(float), values[kept])

    others = (stream(metric, metric) for metric in (MEMORY, FAULTS, SWITCHES))
    return MemorySource([*(stream(CPU, mode, mode=mode) for mode in MODES), *others])


def workflow_tasks(parity: int) -> None:
    folder, labels, alerts, accused, judged = public_data("workflow-tasks"), Counter(), Counter(), 0, 0
    tables = dict(list(pd.read_parquet(folder / "metrics.parquet").groupby("node")))
    for job in read_jobs(folder / "jobs.csv"):
        if int(job.job_id) % 2 == parity:
            table = tables[node := job.nodes[0]]
            source = scraped(
                table, node, {"user": table.cgroup_cpu_user_seconds, MEMORY: table.cgroup_memory_rss_bytes}
            )
            own = Counter(window.label for window in diagnose(source, model, job, node))
            named = own.keys() - NO_ANOMALY
            labels, judged, accused = labels + own, judged + bool(own), accused + bool(named)
            alerts.update(named)
    hours = labels.total() * model.settings.series.step / 3600
    print(f"workflow tasks: {accused} of {judged} raise a false alert in {hours:.0f} hours: {dict(alerts)}")
    print(f"  {labels[UNFAMILIAR] / labels.total():.1%} of their windows are unfamiliar")


def ldms() -> None:
    table = pd.read_parquet(public_data("ldms") / "metrics.parquet").sort_values("timestamp")
    modes = {"user": "user", "nice": "nice", "system": "sys", "iowait": "iowait"}
    columns = {mode: table[f"procstat.{name}"] / 100 for mode, name in modes.items()}
    columns |= {MEMORY: 1024 * table["meminfo.AnonPages"], FAULTS: table["vmstat.pgfault"]}
    source = scraped(table, "ws1", columns | {SWITCHES: table["procstat.context_switches"]})
    intervals, found, false = read_intervals(public_data("ldms") / "intervals.csv", None), Counter(), Counter()
    for run in (one for one in intervals if one.label == HEALTHY):
        anomalies = sorted((one for one in intervals if one.group == run.group and one != run), key=lambda i: i.start)
        windows = list(diagnose(source, model, run_between("ws1", run.start, run.end).job, "ws1"))
        named, wrong = alerts_about(anomalies, windows, SCRAPE_SECONDS)
        false.update([(run.columns["application"], "+".join(sorted(wrong)) or "none")])
        for anomaly, names in zip(anomalies[:1], named, strict=False):
            found[run.columns["application"], anomaly.label, "+".join(sorted(names)) or "nothing"] += 1
    print("LDMS, runs by their false alerts:", dict(false))
    for (application, label, names), count in sorted(found.items()):
        print(f"  {application}: as a run's first anomaly, {label} is called {names} {count} times")


model = load_diagnosis_model(STARTER)
workflow_tasks(int(sys.argv[1]) if sys.argv[1:] else 0)
if not sys.argv[1:]:
    ldms()
