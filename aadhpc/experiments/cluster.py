"""What a campaign gives to Slurm and asks of it. A job's script needs only bash and python3 on the node."""

import json
import math
import os
import re
import shlex
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from aadhpc.core.config import SlurmConfig
from aadhpc.core.errors import AadError, InputError
from aadhpc.core.job import Job
from aadhpc.experiments.node import supervisor
from aadhpc.experiments.plan import SHORTEST_SHARE, PlannedJob
from aadhpc.experiments.programs import Program, source_of
from aadhpc.jobs.accounting import open_accounting
from aadhpc.slurm.commands import last_words, run_limited, run_slurm

# Seconds by which this machine's clock may differ from the controller's.
CLOCK_SLACK = 600


class RefusedError(AadError):
    """sbatch answered with an error."""


class Cluster:
    def __init__(self, config: SlurmConfig) -> None:
        self._config = config
        self._where = [f"--clusters={config.cluster}"] if config.cluster else []

    def submit(self, flags: Sequence[str], script: str) -> str:
        sbatch = str(Path(self._config.bin_dir or "", "sbatch"))
        try:
            done = run_limited(self._config, "sbatch", [sbatch, *flags, *self._where, "--parsable"], script.encode())
        except (FileNotFoundError, PermissionError) as error:
            raise InputError(
                f"cannot run {sbatch}: {error.strerror}; put Slurm's commands on PATH or set slurm.bin_dir"
            ) from error
        # A site's submit filter may print lines of its own.
        job_ids: list[bytes] = re.findall(rb"^(\d+)(?:;\S+)?$", done.stdout, re.MULTILINE)
        if done.returncode or not job_ids:
            raise RefusedError(last_words(done))
        return job_ids[-1].decode()

    def runs_of(self, job_ids: Sequence[str]) -> list[Job]:
        return open_accounting(self._config).runs_of(job_ids)

    def queued_as(self, name: str) -> str | None:
        """The id of this user's job of that name, while it waits or runs."""
        return self._job_id("squeue", name, "--format=%A")

    def known_as(self, name: str, since: float) -> str | None:
        """The same, even after it has ended."""
        start = f"--starttime=now-{math.ceil(time.time() - since) + CLOCK_SLACK}"
        return self._job_id("squeue", name, "--format=%A", "--states=all") or self._job_id(
            "sacct", name, "--format=JobIDRaw", "--allocations", "--parsable2", start
        )

    def node_cores(self, partition: str | None) -> int | None:
        """Of the largest node that a job could get. None if Slurm does not say."""
        flags = ["--noheader", "--exact", "--format=%c", *([f"--partition={partition}"] if partition else [])]
        try:
            answer = run_slurm(self._config, "sinfo", [*flags, *self._where])
        except AadError:
            return None
        return max(map(int, re.findall(r"^\d+", answer, re.MULTILINE)), default=None)

    def _job_id(self, program: str, name: str, *flags: str) -> str | None:
        selection = ["--noheader", f"--name={name}", f"--user={os.getuid()}", *self._where]
        found = re.search(r"^\d+$", run_slurm(self._config, program, [*selection, *flags]), re.MULTILINE)
        return found[0] if found else None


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


def gpu_flags(program: Program, given: Sequence[str]) -> list[str]:
    """One card, unless the site has said how to ask for them."""
    is_asked = any(re.match("--gpus|--gres=.*(gpu|shard|mps)", flag) for flag in given)
    return ["--gres=gpu:1"] * (program.gpu and not is_asked)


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
