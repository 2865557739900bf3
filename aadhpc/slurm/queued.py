"""What a job that has just been submitted asks for, once Slurm has filled in its defaults."""

import re
from typing import NamedTuple

from aadhpc.core.config import SlurmConfig
from aadhpc.core.errors import InputError
from aadhpc.slurm.commands import run_slurm

# The name is last, because only it can hold the separator.
_FIELDS = ("UserName", "Account", "Partition", "QOS", "TimeLimit", "NumNodes", "NumCPUs", "tres-alloc", "Name")


class Queued(NamedTuple):
    """As squeue prints them, but empty where it has no value. `tres` is what the job asks for, until it starts."""

    user: str
    account: str
    partition: str
    qos: str
    time_limit: str
    nodes: str
    cpus: str
    tres: str
    name: str


def queued_job(config: SlurmConfig, job_id: int) -> Queued:
    """Of an array one task, and of a heterogeneous job the first part."""
    form = ",".join(f"{field}:|" for field in _FIELDS)
    shown = run_slurm(config, "squeue", ["--noheader", "--states=all", f"--jobs={job_id}", f"--Format={form}"])
    if not (found := re.match(r"([^|\n]*)\|" * (len(_FIELDS) - 1) + r"(.*?)\|?$", shown, re.MULTILINE)):
        raise InputError(f"Slurm shows no job {job_id}")
    return Queued(*("" if value in ("(null)", "N/A", "NOT_SET") else value for value in found.groups()))
