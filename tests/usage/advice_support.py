"""Generated histories whose runtimes have known distributions."""

import numpy as np
import pyarrow as pa

from aadhpc.core.history import TEXTS, History
from aadhpc.testbed.samples import T0

HOUR, GIB = 3600, 2**30

# User, account, job name, nodes, limit, median runtime, and the spread of its logarithm.
HABITS = (
    ("ada", "physics", "steady", 4, 8 * HOUR, 3000, 0.02),
    ("ada", "physics", "erratic", 1, 8 * HOUR, 600, 0.8),
    ("bo", "physics", "sweep", 4, 8 * HOUR, 4000, 0.2),
    ("cy", "biology", "align", 1, 8 * HOUR, 200, 0.2),
    ("di", "biology", "fold", 1, 8 * HOUR, 300, 0.3),
    ("ed", "climate", "tight", 2, HOUR, 3300, 0.3),
)
_FIELDS = {
    "job_id": "JobID",
    "user": "User",
    "account": "Account",
    "partition": "Partition",
    "state": "State",
    "submit": "Submit",
    "start": "Start",
    "end": "End",
    "runtime": "ElapsedRaw",
    "time_limit": "Timelimit",
    "node_count": "NNodes",
    "cpus": "NCPUS",
    "memory": "MaxRSS",
    "name": "JobName",
}


def generated_jobs(count, seed=0, habits=HABITS, began=T0 - 400 * 86_400):
    """A job waits about ten minutes for each node, and has 8 CPUs and 2 GiB on each."""
    random = np.random.default_rng(seed)
    habit = random.integers(len(habits), size=count)
    user, account, name, nodes, limit, median, spread = (
        np.array(column)[habit] for column in zip(*habits, strict=True)
    )
    runtime = np.minimum(np.ceil(median * random.lognormal(0, spread)), limit)
    submit = began + np.cumsum(random.integers(200, 1200, count)).astype(float)
    start = submit + np.round(600 * nodes * random.lognormal(0, 0.2, count))
    return {
        "job_id": np.arange(1, count + 1).astype(str),
        "user": user,
        "account": account,
        "name": name,
        "partition": np.full(count, "main"),
        "state": np.where(runtime < limit, "COMPLETED", "TIMEOUT"),
        "submit": submit,
        "start": start,
        "end": start + runtime,
        "runtime": runtime,
        "time_limit": limit,
        "node_count": nodes,
        "cpus": 8 * nodes,
        "memory": 2.0 * GIB * nodes,
    }


def as_history(columns):
    arrays = {
        name: pa.array(list(values), pa.string()) if name in TEXTS else pa.array(np.asarray(values, float))
        for name, values in columns.items()
    }
    return History(pa.table(arrays), "the test's history")


def write_jobs(path, columns, without=()):
    """As `sacct -P` prints them with times in Unix seconds; the memory is that of a step's task on each node."""
    kept = [column for column in _FIELDS if column not in without]
    lines = ["|".join(_FIELDS[column] for column in kept) + "|NTasks"]
    for job in as_history(columns).table.to_pylist():
        cells = {column: value if column in TEXTS else f"{value:.0f}" for column, value in job.items()}
        cells |= {"time_limit": f"{job['time_limit'] // HOUR:02.0f}:00:00", "memory": ""}
        step = cells | {"job_id": f"{job['job_id']}.0", "user": "", "time_limit": "", "memory": "2G"}
        lines.append("|".join(cells[column] for column in kept) + "|")
        if "job_id" in kept:
            lines.append("|".join(step[column] for column in kept) + f"|{cells['node_count']}")
    path.write_text("\n".join(lines) + "\n")
    return path
