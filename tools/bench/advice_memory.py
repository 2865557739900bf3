"""How true the risk of advice on memory is: the last 30% of two histories, or with --validate of their first 70%.

HPC2N's figure of memory is nearly always what the job was given, so it tests little. The workflow's tasks were
measured every 2 s. Their history has only every 15th sample, as Slurm's would, and they are judged by all.
"""

import argparse

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from aadhpc.core.history import History
from aadhpc.usage.advice.memory_policy import MemoryPolicy
from aadhpc.usage.advice.timeline import timeline_of
from tools.bench.measure import public_data
from tools.bench.walltime import DEFAULT_RISK, first_replayed, print_risks, trace


def workflow():
    folder = public_data("workflow-tasks")
    tasks = pyarrow.csv.read_csv(folder / "jobs.csv").join(pyarrow.csv.read_csv(folder / "labels.csv"), "job_id")
    tasks = tasks.sort_by([("start", "ascending"), ("job_id", "ascending")])
    samples = pq.read_table(folder / "metrics.parquet").sort_by("timestamp")
    owners, sizes = samples["jobid"].cast(pa.int64()).to_numpy(), samples["cgroup_memory_rss_bytes"].to_numpy()
    series = [sizes[owners == task].astype(float) for task in tasks["job_id"].to_pylist()]
    start, end = (np.array([time.timestamp() for time in tasks[column].to_pylist()]) for column in ("start", "end"))
    columns = {"user": ["one"] * len(start), "name": tasks["group"], "submit": start, "start": start, "end": end}
    columns |= {"node_count": np.ones(len(start)), "memory": [one[::15].max() for one in series]}
    return History(pa.table(columns), "the workflow"), np.array([one.max() for one in series])


def hpc2n():
    history = trace("HPC2N", validate=False)
    return history, history.numbers("memory") / history.numbers("cpus")


def measure(history, peaks):
    jobs = timeline_of(history, "group")
    policy = MemoryPolicy(history, jobs, per_cpu=False, named=history.has("name"))
    rows = [row for row in range(first_replayed(history), len(jobs)) if peaks[row] > 0]
    told = [(peaks[row], one) for row in rows if (one := policy.estimate(row, DEFAULT_RISK)) and one.advised]
    real, advised, stated = np.array([(peak, one.advised, one.risk) for peak, one in told], float).T
    print(f"  {len(told)} of {len(rows)} jobs advised; the median one used {np.median(real / advised):.0%} of that")
    print_risks(DEFAULT_RISK, stated, real > advised)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--validate", action="store_true")
    validate = parser.parse_args().validate
    for read in (workflow, hpc2n):
        print(read.__name__)
        history, peaks = read()
        measure(history.take(np.arange(first_replayed(history))) if validate else history, peaks)
