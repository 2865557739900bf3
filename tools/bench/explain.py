"""`aad explain` against `aad score` of the same job: a recorded one, and generated ones that are long or wide.

It takes a model's folder as its argument. The default is the starter model.
"""

import resource
import sys
from statistics import median

import numpy as np

from aadhpc.scoring.model import load_model, model_folder
from aadhpc.scoring.reference import load_reference
from aadhpc.testbed.checkout import RECORDED, TWO_NODE_BCRYPT
from aadhpc.testbed.generated.profiles import task_rows, write_profile
from aadhpc.testbed.samples import T0
from tools.bench.measure import AAD, cost_of, scratch_folder

MODEL = model_folder(sys.argv[1] if sys.argv[1:] else None)


def cpu_and_memory(*command: object) -> tuple[float, float]:
    def spent() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    before = spent()
    megabytes = cost_of(*command).megabytes
    return spent() - before, megabytes


def compare(name: str, *arguments: object, times: int = 1) -> None:
    runs = [
        [cpu_and_memory(AAD, command, *arguments, "--model", MODEL) for command in ("score", "explain")]
        for _ in range(times)
    ]
    (score, score_mb), (explain, explain_mb) = (
        map(median, zip(*side, strict=True)) for side in zip(*runs, strict=True)
    )
    print(
        f"{name}: score {score:.2f} CPU s and {score_mb:.0f} MB, explain {explain:.2f} CPU s and {explain_mb:.0f} MB; "
        f"ratio {explain / score:.2f} (target: under 2)",
        flush=True,
    )


# Without its training jobs a model is explained with less work, which would flatter the ratio.
load_reference(MODEL, load_model(MODEL))
compare("a recorded job on 2 nodes", TWO_NODE_BCRYPT, *RECORDED, times=5)
with scratch_folder() as folder:
    random = np.random.default_rng(0)
    for job_id, (name, nodes, seconds) in enumerate(
        [("14 days at 1 s", 1, 14 * 86_400), ("1,000 nodes", 1000, 120)], 1
    ):
        for node in range(nodes):
            rows = task_rows(np.arange(seconds), CPUTime=random.uniform(0.9, 1, seconds), RSS=20_000)
            write_profile(folder, job_id, "batch", f"n{node}", {"0": rows})
        (folder / "jobs").write_text(f"job_id,nodes,start,end\n{job_id},n[0-{nodes - 1}],{T0},{T0 + seconds}\n")
        compare(name, job_id, "--source", folder, "--jobs", folder / "jobs")
