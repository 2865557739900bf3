import time

import click

from aadhpc.cli import options
from aadhpc.cli.inputs import time_flag
from aadhpc.cli.output import exit_for, print_records, progress_bar
from aadhpc.core.config import Config
from aadhpc.core.errors import InputError


@click.command("sweep")
@click.option("--since", metavar="TIME", help="Jobs that ended after this. Default: from where the last sweep got to.")
@click.option("--until", metavar="TIME", help="Jobs that ended before this. Default: now.")
@click.option("--rescore", is_flag=True, help="Supersede the verdicts in that range, and keep the old ones.")
@options.configured("source", *options.MODEL_FLAGS, "wait", *options.VERDICT_FLAGS, "timezone", "cluster")
@options.output_format
def command(config: Config, since: str | None, until: str | None, rescore: bool, form: str) -> None:
    """Score finished jobs that have no verdict, and write again the comments that Slurm overwrote.

    Run it on a timer. It needs no hook and no worker. A job whose telemetry is still on its way is left for the
    next sweep. Without --since, it also scores heavy work outside any job, and removes the probe's old days.

    \b
    Example:
      aad sweep --since 2026-12-01 --rescore
    """
    from aadhpc.service.assessor import scoring_service
    from aadhpc.service.sweep import COUNTS, Sweep

    first, last = time_flag("--since", since, config), time_flag("--until", until, config) or time.time()
    if first is None and (rescore or until):
        raise InputError(f"{'--rescore' if rescore else '--until'} needs --since, to say where to begin")
    if first is not None and first > last:
        raise InputError(f"--since {since} is later than {until or 'now'}")
    with scoring_service(config) as (assessor, publisher), progress_bar("Scoring", None) as bar:
        sweep = Sweep(assessor, publisher, bar.advance)
        if first is None:
            sweep.catch_up()
        else:
            sweep.between(first, min(last, time.time()), rescore=rescore)
    print_records([{name: sweep.tally.counts[name] for name in COUNTS}], form)
    exit_for(sweep.tally.errors.values())
