"""CPU time and peak memory of `aad usage` and `aad users` on generated histories of up to 1.5 million jobs.

Reading is included. Starting up and comparing the methods cost the same at any size, so what is compared is the time
for each further job, from one size to the next.
"""

import os
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from aadhpc.testbed.generated.history import write_history
from tools.bench.measure import AAD, cost_of, scratch_folder

SIZES = (20_000, 375_000, 1_500_000)


def cpu_seconds_of_children() -> float:
    times = os.times()
    return times.children_user + times.children_system


def measure(command: str, paths: list[Path]) -> Iterator[tuple[int, float]]:
    for jobs, path in zip(SIZES, paths, strict=True):
        before = cpu_seconds_of_children()
        cost = cost_of(AAD, command, "--jobs", path, "--timezone", "UTC", "--out", path.with_name(command))
        seconds = cpu_seconds_of_children() - before
        print(f"aad {command}, {jobs:,} jobs: {seconds:.1f} s, {cost.megabytes:.0f} MB (limit: 2000)", flush=True)
        yield jobs, seconds


with scratch_folder() as folder:
    paths = [folder / f"{jobs}.txt" for jobs in SIZES]
    for jobs, path in zip(SIZES, paths, strict=True):
        write_history(path, jobs)
    for command in ("usage", "users"):
        first, second = (1e6 * (b - a) / (more - few) for (few, a), (more, b) in pairwise(measure(command, paths)))
        print(f"  a further job takes {first:.0f} µs, then {second:.0f} µs: {second / first:.2f}× (linear: 1)")
