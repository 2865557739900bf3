"""How the ensemble's fit scales on UNSW-NB15, with workers, rows (the paper's figure 8), methods (figure 9) and bags.

    python -m tools.bench.ensemble_scaling [--plot scaling.png]

Each fit has one iteration and the closing round. Its time includes starting the workers, but not reading the table.
"""

import argparse
import os
import re
import time
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np

from aadhpc.ensemble.fitting import fit_ensemble
from aadhpc.ensemble.local import LocalWorkers
from aadhpc.ensemble.plan import BAG_SECONDS, METHODS, Plan
from aadhpc.ensemble.study import part_of
from tools.bench.ensemble import unsw_sides

PLAN = Plan(bags=4, iterations=1)
SPEED_UP, MEMORY_GROWTH = 1.6, 1.05


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    packed: bytes


def peak_megabytes(pid):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * 1024 / 1e6


def cost_of(examples, plan, count=2):
    began = time.perf_counter()
    with LocalWorkers(count, BAG_SECONDS) as workers:
        packed = fit_ensemble(examples, plan, workers).packed()
        return Cost(time.perf_counter() - began, max(map(peak_megabytes, workers.pids)), packed)


def draw(path, by_rows, by_methods):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 3.6), layout="constrained")
    for axes, seconds, name in zip(figure.subplots(1, 2), (by_rows, by_methods), ("rows", "methods"), strict=True):
        axes.plot(list(seconds), list(seconds.values()), marker="o")
        axes.set(xlabel=name, xticks=list(seconds), ylabel="seconds on two workers", ylim=(0, None))
    figure.savefig(path, dpi=110)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--plot", type=Path)
    chosen = parser.parse_args()
    whole = unsw_sides(0).learning
    order = np.random.default_rng(0).permutation(len(whole.labels))
    eighth, quarter = (part_of(whole, order[: len(order) // parts]) for parts in (8, 4))

    one, two = cost_of(whole, PLAN, 1), cost_of(whole, PLAN)
    fast_enough, same = one.seconds / two.seconds >= SPEED_UP, one.packed == two.packed
    print(f"one worker {one.seconds:.1f} s, two {two.seconds:.1f} s: {one.seconds / two.seconds:.2f} times as fast")
    print(f"  target {SPEED_UP} {'met' if fast_enough else 'MISSED'}; the models {'are equal' if same else 'DIFFER'}")

    by_rows = {len(part.labels): cost_of(part, PLAN).seconds for part in (eighth, quarter)}
    by_rows[len(order)] = two.seconds
    print("rows:", "; ".join(f"{rows:,} in {seconds:.1f} s" for rows, seconds in by_rows.items()), flush=True)
    by_methods = {count: cost_of(quarter, replace(PLAN, methods=METHODS[:count])).seconds for count in (4, 6)}
    by_methods[len(METHODS)] = by_rows[len(quarter.labels)]
    print(
        "methods, on a quarter of the rows:", "; ".join(f"{n} in {seconds:.1f} s" for n, seconds in by_methods.items())
    )

    few, many = (cost_of(eighth, replace(PLAN, bags=bags)).megabytes for bags in (3, 12))
    level = many <= MEMORY_GROWTH * few
    print(f"a worker's peak memory, on an eighth: {few:.0f} MB with 3 bags, {many:.0f} MB with 12")
    print(f"  target {'met' if level else 'MISSED'}; on all rows, {two.megabytes:.0f} MB")
    if chosen.plot:
        draw(chosen.plot, by_rows, by_methods)
    raise SystemExit(not (fast_enough and same and level))


if __name__ == "__main__":
    main()
