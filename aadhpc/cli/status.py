import math
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from aadhpc.cli import options
from aadhpc.cli.output import Record, print_records
from aadhpc.core.config import Config
from aadhpc.core.errors import InputError
from aadhpc.core.text import printable
from aadhpc.core.times import iso

if TYPE_CHECKING:
    from aadhpc.admin.status import Status

_NAMED = 10


@click.command("status")
@click.option(
    "--textfile",
    is_flag=False,
    flag_value="",
    metavar="[FILE]",
    help="Also write the figures for node_exporter. Default: status.textfile.",
)
@options.configured("spool", "store", "cluster")
@options.output_format
def command(config: Config, textfile: str | None, form: str) -> None:
    """Show the backlog, the jobs in trouble, the share of jobs decided, and when the worker and the sweep last ran.

    \b
    Example:
      aad status --textfile /var/lib/prometheus/node-exporter/aadhpc.prom
    """
    from aadhpc.admin.status import read_status
    from aadhpc.admin.textfile import write_textfile

    if textfile == "" and not config.status.textfile:
        raise InputError("give --textfile a file, or set status.textfile in the configuration")
    status = read_status(config)
    if form == "table":
        for label, text in _lines(status):
            click.echo(f"{label:18}{printable(text)}")
    else:
        print_records([_record(status)], form)
    # Another store's figures must not take the place of the site's.
    of_the_site = not any(map(options.was_given, ("spool", "store", "cluster")))
    if path := textfile or (config.status.textfile if of_the_site or textfile == "" else None):
        write_textfile(Path(path), status, config.slurm.cluster)


def _record(status: "Status") -> Record:
    age, obstacle = status.backup_age, status.decided.obstacle
    return {
        "backlog": status.backlog,
        "oldest_job": status.oldest.raw_id if status.oldest else None,
        "oldest_waiting_s": round(status.oldest_waiting) if status.oldest else None,
        "failing": len(status.failing),
        "set_aside": len(status.set_aside),
        "comments_pending": status.pending_comments,
        "errors": len(status.errors),
        "worker_seen": iso(status.worker.at if status.worker else None),
        "model": status.worker.note if status.worker else None,
        "sweep_finished": iso(status.sweep.at if status.sweep else None),
        **status.verdicts,
        "coverage": status.coverage,
        "suspect_rate": status.suspect_rate,
        "backup_age_s": None if age is None or math.isinf(age) else round(age),
        "failing_jobs": [f"{job_id}: {cause}" for job_id, cause in status.failing[:_NAMED]],
        "set_aside_jobs": [f"{job_id}: {cause}" for job_id, cause in status.set_aside[:_NAMED]],
        "recent_errors": [f"{iso(round(at))} {origin}: {message}" for at, origin, message in status.errors[:_NAMED]],
        "decided": status.decided.share,
        "decided_is_low": status.decided.is_low,
        "undecided_reason": obstacle.reason if obstacle else None,
        "undecided_remedy": obstacle.remedy if obstacle else None,
    }


def _lines(status: "Status") -> Iterator[tuple[str, str]]:
    from aadhpc.admin.status import span

    record, worker, sweep, age = _record(status), status.worker, status.sweep, status.backup_age
    if status.backlog is None:
        yield "backlog", "no spool, so the sweep alone finds jobs"
    else:
        oldest = f"; job {status.oldest.raw_id} has waited {span(status.oldest_waiting)}" if status.oldest else ""
        yield "backlog", f"{status.backlog}{oldest}{', the longest in a sample' * status.oldest_is_sampled}"
        yield "worker", f"seen {span(status.at - worker.at)} ago, with model {worker.note}" if worker else "never seen"
    yield "sweep", f"finished {span(status.at - sweep.at)} ago" if sweep else "has never finished"
    yield "comments pending", str(status.pending_comments)
    if age is not None:
        yield "backup", "has no complete day" if math.isinf(age) else f"complete until {span(age)} ago"
    yield "failing", str(record["failing"])
    yield from (("", f"job {line}") for line in record["failing_jobs"])
    yield "in the last day:", ", ".join(f"{count} {verdict}" for verdict, count in status.verdicts.items())
    yield "  decided", status.decided.in_words
    if obstacle := status.decided.obstacle:
        yield "", obstacle.in_words
        if status.decided.is_low:
            yield "  warning", f"too few jobs are decided; {obstacle.remedy}"
    for label, share in (("coverage", status.coverage), ("suspect rate", status.suspect_rate)):
        yield f"  {label}", "-" if share is None else f"{share:.1%}"
    yield "  set aside", str(record["set_aside"])
    yield from (("", f"job {line}") for line in record["set_aside_jobs"])
    yield "  errors", str(record["errors"])
    yield from (("", line) for line in record["recent_errors"])
