"""The choice of a way to reach Slurm's accounting database."""

from aadhpc.core.config import SlurmConfig
from aadhpc.jobs.pyslurm_accounting import PyslurmAccounting
from aadhpc.jobs.sacct import CommandAccounting
from aadhpc.slurm.accounting import Accounting


def open_accounting(config: SlurmConfig) -> Accounting:
    return PyslurmAccounting(config) if config.interface == "pyslurm" else CommandAccounting(config)
