"""Jobs that a site has chosen not to score."""

from aadhpc.core.config import ExemptConfig
from aadhpc.core.job import Job
from aadhpc.core.verdict import Verdict


def exemption(job: Job, config: ExemptConfig) -> Verdict | None:
    """The verdict of an exempt job. No model has a part in it."""
    # Slurm keeps the names of accounts and QOSs in lower case, however they were typed.
    rules = (
        ("user", job.user, map(str, config.users)),
        ("account", job.account.lower(), (str(name).lower() for name in config.accounts)),
        ("partition", job.partition, map(str, config.partitions)),
        ("QOS", job.qos.lower(), (str(name).lower() for name in config.qos)),
    )
    for what, own, exempt in rules:
        if own and own in exempt:
            return Verdict(job, "unscored", model="", reason="exempt", detail=f"the {what} {own} is exempt")
    return None
