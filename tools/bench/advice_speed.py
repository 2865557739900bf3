"""One piece of advice from a prepared model, against `aad --help` plus a cold `aad score`, on generated jobs."""

import json
from statistics import median

from aadhpc.jobs.history import read_history
from aadhpc.testbed.checkout import RECORDED
from aadhpc.testbed.generated.history import write_history
from tools.bench.measure import AAD, cost_of, scratch_folder

JOBS, RUNS = 375_000, 7

with scratch_folder() as folder:
    write_history(jobs := folder / "jobs.psv", JOBS, 0)
    user = read_history(jobs, "UTC").table["user"][-1].as_py()
    settings = {"timezone": "UTC", "jobs": str(jobs), "advice": {"folder": str(folder / "advice")}}
    (config := folder / "aadhpc.yaml").write_text(json.dumps(settings | {"verdicts": {"store": str(folder / "db")}}))
    night = cost_of(AAD, "advise", "--config", config, "--prepare")
    print(f"preparing from {JOBS:,} jobs: {night.cpu_seconds:.0f} s of CPU, {night.megabytes:.0f} MB")
    job = ("--user", user, "--time", "4:00:00", "--nodes", 1, "--mem", "8G")
    commands = [("advise", "--config", config, *job), ("--help",), ("score", 42, *RECORDED)]
    runs = [[cost_of(AAD, *command).seconds for command in commands] for _ in range(RUNS)]
    advice, helping, scoring = map(median, zip(*runs, strict=True))
    unprepared = cost_of(AAD, "advise", "--jobs", jobs, "--timezone", "UTC", *job).seconds
    print(f"advice {advice:.2f} s, or {unprepared:.1f} s unprepared; --help {helping:.2f} s; score {scoring:.2f} s")
    print(f"ratio of times: {(ratio := advice / (helping + scoring)):.2f} (target: under 2)")
    raise SystemExit(ratio >= 2)
