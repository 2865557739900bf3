"""The hook against an empty shell script, started in turns as slurmctld would start them."""

import os
import shutil
from functools import partial
from pathlib import Path
from statistics import median

from aadhpc.testbed.checkout import CHECKOUT
from tools.bench.measure import scratch_folder, seconds_of

RUNS = 2000


def run(script: Path, job_id: int) -> None:
    os.waitpid(os.posix_spawn(script, [script], {"SLURM_JOB_ID": str(job_id), "SLURM_CLUSTER_NAME": "lab"}), 0)


with scratch_folder() as folder:
    hook, empty, spool = Path(shutil.copy(CHECKOUT / "slurm/epilog", folder)), folder / "empty", folder / "spool"
    spool.mkdir()
    (folder / "epilog.conf").write_text(f"AADHPC_SPOOL={spool}\n")
    empty.write_text("#!/bin/sh\n")
    empty.chmod(0o755)
    times = [[seconds_of(partial(run, script, job_id)) for script in (hook, empty)] for job_id in range(RUNS)]
    assert len(list(spool.iterdir())) == RUNS
    ours, baseline = map(median, zip(*times, strict=True))
    print(
        f"hook {ours * 1e3:.2f} ms, empty script {baseline * 1e3:.2f} ms: {ours / baseline:.2f}× (target: at most 3×)"
    )
