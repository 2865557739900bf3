"""A round of `aad watch` over 2,000 running jobs, against its 60 s period. The series are generated.

The command and a real Prometheus share one core. An argument sets the tasks of each job, each with its own streams.
"""

import json
import os
import sys
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from aadhpc import load_model, open_source
from aadhpc.core.config import load_config
from aadhpc.scoring.pair import Pair
from aadhpc.scoring.scorer import Scorer
from aadhpc.service.watch.feeds import StoreFeed
from aadhpc.service.watch.rounds import Watch
from aadhpc.store.database import Database
from aadhpc.telemetry.source import Stream
from aadhpc.testbed.servers.prometheus import start_prometheus
from tools.bench.measure import AAD, cost_of, scratch_folder

JOBS, PERIOD = 2000, 60
# Around the time at which the benchmark starts. The command must begin within the second.
BEFORE, AFTER = 100, 240


def generated(now: int, tasks: int) -> Iterator[tuple[str, Stream]]:
    rng, times = np.random.default_rng(0), np.arange(now - BEFORE, now + AFTER, dtype=float)
    for job in range(JOBS):
        levels = {"CPUTime": 1, "RSS": rng.uniform(2e4, 5e5), "ReadMB": rng.uniform(0, 5), "WriteMB": rng.uniform(0, 5)}
        for task in range(tasks):
            for name, level in levels.items():
                values = np.round(level / tasks * rng.normal(1, 0.02, len(times)), 3)
                yield f"n{job}", Stream(name, {"task": str(task)}, times, values)


def write_site(folder: Path, source: str, now: int) -> Path:
    rows = "".join(f"{job + 1},user{job % 50},n{job},{now - 86_400},\n" for job in range(JOBS))
    (folder / "jobs.csv").write_text("job_id,user,nodes,start,end\n" + rows)
    settings = {"source": source, "jobs": str(folder / "jobs.csv"), "verdicts": {"store": str(folder / "verdicts.db")}}
    (folder / "aadhpc.yaml").write_text(json.dumps(settings))
    return folder / "aadhpc.yaml"


def main(tasks: int = 1) -> None:
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    now = int(time.time())
    with scratch_folder() as folder, start_prometheus(folder, generated(now, tasks)) as server:
        file = write_site(folder, server.location, now)
        cost = cost_of(AAD, "watch", "--once", "--config", file)
        if time.time() - cost.seconds > now + AFTER:
            sys.exit("loading took so long that the series had ended; try again on a quieter machine")
        print(f"{JOBS} jobs, {4 * tasks * JOBS} streams with a sample every second")
        print(
            f"aad watch --once: {cost.seconds:.1f} s, {cost.seconds / PERIOD:.2f} of a period; {cost.megabytes:.0f} MB"
        )
        config, model, store = load_config(file), load_model(), open_source(server.location)
        feed = StoreFeed(store, lambda: store, config.watch)
        watch = Watch(config, Scorer([Pair(store, model)]), [feed], Database(folder / "own.db"))
        for number in range(3):
            began, cpu = time.perf_counter(), time.process_time()
            verdicts = Counter(record["verdict"] for record in watch.round(now + number * PERIOD))
            seconds, cpu = time.perf_counter() - began, time.process_time() - cpu
            print(f"round {number + 1}: {seconds:.1f} s, of which {cpu:.1f} s is aad's CPU; {dict(verdicts)}")
            if verdicts["unscored"]:
                sys.exit("some jobs were not scored, so the time means nothing")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
