from typing import Any

import click

from aadhpc.cli import options
from aadhpc.cli.output import print_records
from aadhpc.core.config import Config
from aadhpc.core.job import TEXT_FIELDS, TIME_FIELDS, Job
from aadhpc.core.times import iso

_TABLE = ("job_id", "user", "account", "state", "start", "end", "nodes", "name")
# Where the records have few of those, the table is filled up with the other columns that they have.
_TABLE_WIDTH = 8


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
      aad jobs --jobs noheader.txt --columns JobID,User,Start,End,State
    """
    from aadhpc.cli.inputs import listed_ids, time_flags
    from aadhpc.site import Site
    from aadhpc.slurm.hostlist import fold_hosts

    jobs = Site(config).find_jobs(listed_ids(job_ids), *time_flags(config, since, until), columns=())
    nodes = fold_hosts if form == "table" else list
    others = list(dict.fromkeys(name for job in jobs for name in (*job.comments, *job.extra)))
    filled = [key for key in (*_TABLE, *_record(Job("", ""), others)) if any(_has(job, key) for job in jobs)]
    shown = list(dict.fromkeys(filled))[:_TABLE_WIDTH]
    print_records((_record(job, others) | {"nodes": nodes(job.nodes)} for job in jobs), form, shown)


def _has(job: Job, key: str) -> bool:
    if key == "raw_id":
        return job.raw_id != job.job_id
    return bool(job.extra.get(key) or job.comments.get(key) or (key in Job.__slots__ and getattr(job, key)))


def _record(job: Job, others: list[str]) -> dict[str, Any]:
    """What is understood, and then the records' other columns under their own names."""
    record = (
        {key: getattr(job, key) or None for key in TEXT_FIELDS}
        | {key: iso(getattr(job, key)) for key in TIME_FIELDS}
        | {"cpus": job.cpus, "gpus": job.gpus, "cpu_seconds": job.cpu_seconds, "nodes": None}
    )
    return record | {name: job.comments.get(name) or job.extra.get(name) for name in others if name not in record}
