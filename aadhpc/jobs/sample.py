"""A sample of the jobs that slurmdbd has recorded lately."""

from aadhpc.core.config import SlurmConfig
from aadhpc.core.errors import UnavailableError
from aadhpc.core.job import Job
from aadhpc.core.times import DAY, HOUR
from aadhpc.jobs.accounting import open_accounting
from aadhpc.slurm.commands import run_slurm

_SAMPLED_JOBS = 40
# Each is tried only if the one before held too few jobs, so a busy site is never asked for a long list.
_LOOK_BACK_SECONDS = (300, HOUR, 6 * HOUR, DAY, 7 * DAY)


def recent_runs(config: SlurmConfig, age: int = 0) -> list[Job]:
    """Some runs that have ended lately, but at least `age` seconds ago, the newest first."""
    listing = ["--allusers", "--allocations", "--noheader", "--parsable2", "--format=JobID", "--state=CD,F,TO"]
    listing += [f"--clusters={config.cluster}"] * bool(config.cluster)
    ids: list[str] = []
    for seconds in _LOOK_BACK_SECONDS:
        try:
            window = [f"--starttime=now-{age + seconds}", f"--endtime=now-{age}" if age else "--endtime=now"]
            ids = run_slurm(config, "sacct", [*listing, *window]).split()
        except UnavailableError:
            if seconds <= DAY:
                raise  # a longer range may just have passed the site's MaxQueryTimeRange
        if len(ids) >= _SAMPLED_JOBS:
            break
    # Spread out, since the newest may all be tasks of one array.
    ids = [job_id for job_id in ids if "[" not in job_id]
    sample = ids[:: -max(len(ids) // _SAMPLED_JOBS, 1)][:_SAMPLED_JOBS]
    runs = [run for run in open_accounting(config).runs_of(sample) if run.finished]
    return sorted(runs, key=lambda run: -(run.end or 0))


def uses_jobstats(run: Job) -> bool:
    """Slurm 22.05 lower-cases what sacctmgr writes."""
    return run.comments.get("AdminComment", "").upper().startswith("JS1:")
