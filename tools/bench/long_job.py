"""`aad score` of a generated profile at 1 s, for a job of one day and one of fourteen."""

import numpy as np

from aadhpc.testbed.generated.profiles import task_rows, write_profile
from aadhpc.testbed.samples import T0
from tools.bench.measure import AAD, cost_of, scratch_folder

with scratch_folder() as folder:
    for days in (1, 14):
        seconds = days * 86_400
        busy = np.random.default_rng(0).uniform(0.9, 1, seconds)
        write_profile(folder, days, "batch", "n1", {"0": task_rows(np.arange(seconds), CPUTime=busy, RSS=90_000)})
        (folder / "jobs").write_text(f"job_id,nodes,start,end\n{days},n1,{T0},{T0 + seconds}\n")
        cost = cost_of(AAD, "score", "--source", folder, "--jobs", folder / "jobs")
        print(f"{days}-day job: {cost.seconds:.1f} s, {cost.megabytes:.0f} MB")
