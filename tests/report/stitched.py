"""Jobs stitched together from parts, so that abuse lies at a known place in them."""

import csv

import numpy as np

from aadhpc.testbed.samples import T0, stream, write_long_csv
from tests.support import whole_series

# Of a recording, the steps in which its program starts and stops.
_ENDS = 3


def recorded_work(source, job, spec, steps):
    """A recording, mirrored until it is long enough."""
    values = whole_series(source, job, job.nodes[0], spec)[_ENDS:-_ENDS]
    return np.pad(values, ((0, steps), (0, 0)), "reflect")[:steps]


def write_jobs(folder, channels, jobs, step=1):
    """A table of samples and the job records, and the flags that name them.

    Each job has its record's fields, and as `nodes` each node's steps × channels, in which NaN makes a gap.
    """
    recording, records = [], []
    for job in jobs:
        for node, values in job["nodes"].items():
            known = np.flatnonzero(~np.isnan(values[:, 0]))
            recording += [(node, stream(name, known * step, values[known, at])) for at, name in enumerate(channels)]
        end = T0 + step * max(map(len, job["nodes"].values()))
        defaults = {"job_id": 7, "cluster": "lab", "user": "ann", "account": "bio", "name": "", "start": T0, "end": end}
        records.append(defaults | job | {"nodes": ",".join(job["nodes"])})
    with (folder / "jobs.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, list(records[0]))
        writer.writeheader()
        writer.writerows(records)
    return "--source", write_long_csv(folder / "samples.csv", recording), "--jobs", folder / "jobs.csv"
