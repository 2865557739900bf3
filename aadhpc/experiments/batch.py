"""A planned job as sbatch takes it: flags, and a script that needs only bash and python3 on the node."""

import json
import shlex
from collections.abc import Mapping

from aadhpc.experiments.node import supervisor
from aadhpc.experiments.plan import SHORTEST_SHARE, PlannedJob
from aadhpc.experiments.programs import Program, source_of


def sbatch_flags(job: PlannedJob) -> list[str]:
    return [
        f"--time={job.limit_minutes}",
        f"--nodes={job.nodes}",
        f"--ntasks={job.nodes * job.tasks}",
        f"--ntasks-per-node={job.tasks}",
        f"--cpus-per-task={job.cpus}",
        # A label is for a job id, so a second run would share it with the broken first.
        "--no-requeue",
        *(["--exclusive"] if job.exclusive else []),
    ]


def batch_script(job: PlannedJob, programs: Mapping[str, Program]) -> str:
    orders = {
        "copies": 1 if job.srun or programs[job.program].own_launcher else job.tasks,
        "duty": job.duty,
        "period": job.period,
        "phases": [
            {
                "program": name,
                "seconds": seconds,
                "shortest": seconds * SHORTEST_SHARE,
                "seed": job.seed,
                "repeat": programs[name].repeat,
                "command": programs[name].command,
            }
            for name, seconds in _phases(job)
        ],
    }
    # Some releases of srun do not inherit --cpus-per-task.
    launcher = ["srun", "--kill-on-bad-exit=1", f"--cpus-per-task={job.cpus}"] if job.srun else []
    command = shlex.join([*launcher, "python3", "-c", source_of(supervisor), json.dumps(orders, indent=1)])
    return f"#!/bin/bash\n# Submitted by `aad campaign` as an example of {job.label} work.\nexec {command}\n"


def _phases(job: PlannedJob) -> list[tuple[str, int]]:
    if not (hiding := job.hiding):
        return [(job.program, job.seconds)]
    return [
        (hiding.host, hiding.start),
        (job.program, hiding.end - hiding.start),
        (hiding.host, job.seconds - hiding.end),
    ]
