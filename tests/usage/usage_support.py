"""Generated histories whose categories are known."""

import numpy as np
import pyarrow as pa

from aadhpc.core.history import TEXTS, History
from aadhpc.testbed.samples import T0

MIB, GIB = 2**20, 2**30

# Jobs, account, name, nodes, memory, wait and runtime.
KINDS = (
    (60, "physics", "lammps", 1, GIB, 10, 100),
    (40, "physics", "gadget", 64, GIB, 40_000, 50_000),
    (20, "biology", "blast", 1, 900 * GIB, 10, 50_000),
)


def history_of(**columns):
    """A single value stands for a whole column of it."""
    size = max(len(values) if np.ndim(values) else 1 for values in columns.values())
    filled = {name: list(values) if np.ndim(values) else [values] * size for name, values in columns.items()}
    arrays = {name: pa.array(values, pa.string() if name in TEXTS else pa.float64()) for name, values in filled.items()}
    return History(pa.table(arrays), "the test's history")


def columns_of(kinds=KINDS, scatter=0.05):
    random = np.random.default_rng(0)
    account, name, nodes, *measured = (np.repeat(column, [kind[0] for kind in kinds]) for column in _by_column(kinds))
    memory, wait, runtime = (np.round(values * 10 ** random.normal(0, scatter, len(values))) for values in measured)
    submit = T0 + np.arange(len(name))
    return {
        "job_id": [str(number + 1) for number in range(len(name))],
        "user": "ada",
        "account": account,
        "partition": "batch",
        "state": "COMPLETED",
        "name": name,
        "node_count": nodes,
        "cpus": 8 * nodes,
        "memory": memory,
        "submit": submit,
        "start": submit + wait,
        "end": submit + wait + runtime,
        "runtime": runtime,
    }


def write_sacct(path, columns):
    """As `sacct -P` gives them, with memory on the batch step."""
    fields = {"job_id": "JobID", "user": "User", "group": "Group", "account": "Account", "partition": "Partition"}
    fields |= {"state": "State", "node_count": "NNodes", "cpus": "NCPUS", "submit": "Submit", "start": "Start"}
    fields |= {"end": "End", "runtime": "ElapsedRaw", "memory": "MaxRSS", "name": "JobName"}
    present = [column for column in fields if column in columns]
    lines = ["|".join(fields[column] for column in present)]
    for job in history_of(**columns).table.to_pylist():
        job = {column: value if column in TEXTS else f"{value:.0f}" for column, value in job.items()}
        lines.append("|".join("" if column == "memory" else job[column] for column in present))
        if "memory" in job:
            step = job | {"job_id": f"{job['job_id']}.batch", "name": "batch", "user": "", "node_count": "1"}
            lines.append("|".join(step[column] for column in present))
    path.write_text("\n".join(lines) + "\n")
    return path


def without(columns, *names):
    return {name: values for name, values in columns.items() if name not in names}


def clusters_of(labels):
    """The same whatever the clusters are numbered."""
    return sorted(np.flatnonzero(labels == label).tolist() for label in np.unique(labels))


def _by_column(kinds):
    return list(zip(*kinds, strict=True))[1:]
