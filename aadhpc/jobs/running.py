"""The jobs that are running now."""

from aadhpc.core.config import Config
from aadhpc.core.job import Job
from aadhpc.jobs.sacct import CommandAccounting
from aadhpc.jobs.sources import open_jobs

_NOT_AT_WORK = frozenset({"PENDING", "SUSPENDED", "PD", "S"})


def runs_lately(config: Config, since: float, now: float) -> list[Job]:
    """The runs that had nodes at some time since `since`. A file is read anew on each call."""
    records = open_jobs(config, ("nodes", "start"))
    if isinstance(records, CommandAccounting):
        runs = _Allocations(config.slurm).running_within(now - since)
    else:
        runs = records.runs_between(since, None)
    return [
        run for run in runs if run.nodes and run.start is not None and run.start <= now and (run.end or now) >= since
    ]


def is_running(run: Job) -> bool:
    return not run.finished and run.state not in _NOT_AT_WORK


class _Allocations(CommandAccounting):
    def running_within(self, seconds: float) -> list[Job]:
        """Asks slurmdbd, and so spares slurmctld. Steps and pending jobs, which can be very many, are left out."""
        window = [f"--starttime=now-{int(seconds) + 1}", "--endtime=now"]
        return self._sacct(["--allocations", "--state=RUNNING", *window], None)
