"""Generated days of a site with jobstats' metrics in a table. They are for tests and for sizes, not for accuracy."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from aadhpc.core.times import DAY, iso
from aadhpc.testbed.samples import T0

_PERIOD = 30
_JOBS_AT_ONCE = 2000
_HEADER = "JobID|JobIDRaw|Cluster|User|Account|State|Start|End|NCPUS|NodeList|JobName"
_PROGRAMS = ("gromacs", "lammps", "vasp", "train", "namd", "openfoam", "blast", "wrf")
_SCHEMA = pa.schema(
    [
        ("timestamp", pa.timestamp("s", "UTC")),
        *((name, pa.string()) for name in ("node", "jobid")),
        *((name, pa.float64()) for name in ("cgroup_cpu_user_seconds", "cgroup_memory_rss_bytes")),
    ]
)


class Week(NamedTuple):
    """`labels` names the `decoys`. The `miners` are as steady, but far larger, and nothing says what they are."""

    source: Path
    jobs: Path
    labels: Path
    decoys: list[str]
    miners: list[str]


def write_week(folder: Path, count: int, *, days: float = 7, decoys: int = 20, miners: int = 0, seed: int = 0) -> Week:
    """`count` jobs of 6 to 20 minutes that start before T0, each with its batch step. The decoys have the first ids."""
    random, numbers = np.random.default_rng(seed), np.arange(count)
    ids, is_decoy, is_steady = (1000 + numbers).astype(str), numbers < decoys, numbers < decoys + miners
    starts, steps = T0 - random.integers(1, int(days * DAY), count), random.integers(12, 40, count)
    cpus = np.select(
        [is_decoy, is_steady], [2 ** random.integers(3, size=count), 128], 2 ** random.integers(8, size=count)
    )
    users = np.select(
        [is_decoy, is_steady], ["admin", "mallory"], np.char.add("user", (random.zipf(1.3, count) % 800).astype(str))
    )
    names = np.where(is_steady, "steady", random.choice(_PROGRAMS, count))
    nodes = np.char.add("n", (numbers % 2000).astype(str))
    week = Week(
        folder / "metrics.parquet",
        folder / "jobs.psv",
        folder / "labels.csv",
        ids[is_decoy].tolist(),
        ids[is_steady & ~is_decoy].tolist(),
    )
    week.labels.write_text("job_id,label\n" + "".join(f"{job_id},abuse\n" for job_id in week.decoys))
    with week.jobs.open("w") as file:
        file.write(f"{_HEADER}\n")
        for job_id, user, start, length, cores, node, name in zip(
            *(column.tolist() for column in (ids, users, starts, steps, cpus, nodes, names)), strict=True
        ):
            run = f"physics|COMPLETED|{iso(start)}|{iso(start + length * _PERIOD)}|{cores}|{node}"
            file.write(f"{job_id}|{job_id}|lab|{user}|{run}|{name}\n{job_id}.batch|{job_id}.batch|lab||{run}|batch\n")
    with pyarrow.parquet.ParquetWriter(week.source, _SCHEMA) as writer:
        for some in np.array_split(numbers, count // _JOBS_AT_ONCE + 1):
            ticks = np.arange(steps.max() + 1)
            unrest = np.where(is_steady[some], 0.002, random.uniform(0.1, 0.3, len(some)))[:, None]
            cpu, memory = 1 - unrest * np.abs(random.standard_normal((2, len(some), len(ticks)))).clip(0, 3)
            each_core = random.lognormal(np.where(is_steady[some], 17, 20), 0.5)
            columns = (
                starts[some, None] + _PERIOD * ticks,
                nodes[some, None],
                ids[some, None],
                _PERIOD * cpus[some, None] * cpu.cumsum(axis=1),
                (cpus[some] * each_core)[:, None] * memory,
            )
            ran = ticks <= steps[some, None]
            writer.write(pa.table([np.broadcast_to(column, ran.shape)[ran] for column in columns], schema=_SCHEMA))
    return week
