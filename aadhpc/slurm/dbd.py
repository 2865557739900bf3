"""What slurmdbd says about who may do what."""

from typing import NamedTuple

from aadhpc.core.config import SlurmConfig
from aadhpc.core.errors import UnavailableError
from aadhpc.slurm.commands import run_slurm
from aadhpc.slurm.controller import parse_settings, without_brackets


class Dbd(NamedTuple):
    """The settings of slurmdbd.conf, which decide for sacct and sacctmgr whatever slurm.conf says."""

    slurm_user: str
    private_jobs: bool


def ask_dbd(config: SlurmConfig) -> Dbd:
    text = run_slurm(config, "sacctmgr", ["show", "config"])
    settings = parse_settings(text.partition("SlurmDBD configuration")[2])
    if "SlurmUser" not in settings:
        raise UnavailableError("`sacctmgr show config` printed no settings of slurmdbd; check that it is up")
    return Dbd(without_brackets(settings["SlurmUser"][0]), "jobs" in "".join(settings.get("PrivateData", ())))


def is_operator(config: SlurmConfig, dbd: Dbd, user: str) -> bool:
    """Whether the user may change a job's record, and see everybody's."""
    if user in ("root", dbd.slurm_user):
        return True
    listing = ["--noheader", "--parsable2", "show", "user", "where", f"name={user}", "format=AdminLevel"]
    return run_slurm(config, "sacctmgr", listing).strip() in ("Operator", "Administrator")
