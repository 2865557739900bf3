"""Generated users with habits that are known."""

import csv

import numpy as np

from aadhpc.testbed.samples import T0

HOUR = 3600


def jobs_of(user, count=60, *, cpus=4, runtime=600, limit=720, spread=0.1, failures=0.0, every=6 * HOUR, last=T0):
    """The last of them ends at `last`. `spread` is the deviation of their runtimes, in doublings."""
    chance = np.random.default_rng([*user.encode(), count])
    runtimes = np.ceil(runtime * 2 ** chance.normal(0, spread, count)).astype(int).tolist()
    return [
        {
            "User": user,
            "State": "FAILED" if at < failures * count else "COMPLETED",
            "Start": last - (count - 1 - at) * every - seconds,
            "End": last - (count - 1 - at) * every,
            "ElapsedRaw": seconds,
            "TimelimitRaw": limit // 60,
            "NCPUS": cpus,
            "NodeList": "n1",
            "Partition": "main",
        }
        for at, seconds in enumerate(runtimes)
    ]


def stolen(user, jobs=20, last=T0):
    """Sixty small jobs, and then wide, long ones a minute apart."""
    theirs = jobs_of(user, jobs, cpus=512, runtime=80_000, limit=86_400, every=60, last=last)
    return jobs_of(user, last=last - 48 * HOUR) + theirs


def write_sacct(path, jobs, without=()):
    rows = [{"JobID": number, **job} for number, job in enumerate(jobs, 1)]
    with path.open("w", newline="") as file:
        columns = [column for column in rows[0] if column not in without]
        writer = csv.DictWriter(file, columns, extrasaction="ignore", delimiter="|" if path.suffix == ".txt" else ",")
        writer.writeheader()
        writer.writerows(rows)
    return path
