"""Peak memory of `aad model retrain` over a generated week of 60,000 jobs a day, with both recipes.

The job records and the telemetry are files, which cost more memory than sacct and a server do. The figure is the most
that the command's processes held together, sampled five times a second, or the peak of any one if that is higher.
"""

import contextlib
import json
import resource
import subprocess
import sys
import time

import psutil

from tools.bench.measure import AAD, scratch_folder

JOBS_A_DAY = 60_000
# In a process of its own, since a child inherits its parent's peak.
GENERATE = f"""
import pathlib, sys
from aadhpc.testbed.generated.week import write_week
write_week(pathlib.Path(sys.argv[1]), {7 * JOBS_A_DAY}, decoys=30, miners=20)
"""


def resident_bytes(parent: psutil.Process) -> int:
    total = 0
    with contextlib.suppress(psutil.NoSuchProcess):
        for process in (parent, *parent.children(recursive=True)):
            total += process.memory_info().rss
    return total


with scratch_folder() as folder:
    subprocess.run([sys.executable, "-c", GENERATE, folder], check=True)
    flags = {"source": "metrics.parquet", "jobs": "jobs.psv", "labels": "labels.csv", "model": "live", "store": "none"}
    before, peak = resource.getrusage(resource.RUSAGE_CHILDREN), 0
    command = [AAD, "model", "retrain", "--format=json", *(f"--{flag}={folder / name}" for flag, name in flags.items())]
    with psutil.Popen(command, stdout=subprocess.PIPE) as retrain:
        while retrain.poll() is None:
            peak = max(peak, resident_bytes(retrain))
            time.sleep(0.2)
        if retrain.returncode:
            sys.exit("the retrain failed")
        outcome = json.loads(retrain.stdout.read())
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    print(
        f"{7 * JOBS_A_DAY:,} jobs, of which {outcome['jobs']:,} were learnt from: "
        f"peak {max(peak, after.ru_maxrss * 1024) / 1e6:.0f} MB (target: under 2,000), {seconds:.0f} s of CPU time"
    )
