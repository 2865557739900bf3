from typing import Any

import click

from aadhpc.cli import options
from aadhpc.cli.output import print_records
from aadhpc.core.config import Config
from aadhpc.core.job import Job
from aadhpc.core.times import iso

_TABLE = ("job_id", "user", "account", "state", "start", "end", "nodes", "name")


@click.command("jobs")
@click.argument("job_ids", metavar="[JOB]...", nargs=-1)
@options.time_range
@options.configured("jobs", "timezone", "cluster")
@options.output_format
def command(
    config: Config,
    job_ids: tuple[str, ...],
    since: str | None,
    until: str | None,
    form: str,
) -> None:
    """Show job records as aadhpc understands them, one for each run.

    \b
    Example:
      aad jobs --jobs sacct.txt --timezone Europe/Rome
    """
    from aadhpc.cli.inputs import find_jobs
    from aadhpc.slurm.hostlist import fold_hosts

    jobs = find_jobs(config, job_ids, since, until)
    nodes = fold_hosts if form == "table" else list
    print_records((_record(job) | {"nodes": nodes(job.nodes)} for job in jobs), form, _TABLE)


def _record(job: Job) -> dict[str, Any]:
    text = ("job_id", "raw_id", "cluster", "user", "account", "partition", "qos", "state", "name")
    return (
        {key: getattr(job, key) or None for key in text}
        | {key: iso(getattr(job, key)) for key in ("submit", "start", "end")}
        | {"cpus": job.cpus, "gpus": job.gpus, "cpu_seconds": job.cpu_seconds}
    )
