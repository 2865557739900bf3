import contextlib
import logging
from collections.abc import Iterable
from pathlib import Path

import click

from aadhpc.cli import options
from aadhpc.cli.output import print_records
from aadhpc.core.config import Config
from aadhpc.core.errors import InputError
from aadhpc.core.verdict import Verdict

_TABLE = ("job_id", "user", "verdict", "score", "reason", "detail")

log = logging.getLogger(__name__)


@click.command("score")
@click.argument("job_ids", metavar="[JOB]...", nargs=-1)
@options.time_range
@click.option("--write", is_flag=True, help="Also store and log the verdicts, and write the jobs' comments.")
@options.configured("source", "jobs", "model", "timezone", "cluster", *options.VERDICT_FLAGS)
@options.output_format
def command(
    config: Config,
    job_ids: tuple[str, ...],
    since: str | None,
    until: str | None,
    write: bool,
    form: str,
) -> None:
    """Give finished jobs their verdicts. Changes nothing without --write.

    \b
    Example:
      aad score 1234 1240_7 --source /shared/profile
    """
    from aadhpc.cli.inputs import PLACEMENT, find_jobs, finished_only
    from aadhpc.scoring.model import load_model
    from aadhpc.scoring.scorer import check_source, score_job

    model, source = load_model(config.model), options.source_of(config)
    jobs = finished_only(find_jobs(config, job_ids, since, until, PLACEMENT), asked_for=bool(job_ids))
    if not jobs:
        log.warning("no finished job to score; give job ids, or --since")
    if write and config.verdicts.comment_field != "none" and not all(job.cluster for job in jobs):
        raise InputError("writing comments needs each job's cluster; leave out --jobs, or add a Cluster column")
    check_source(source, model)
    verdicts: Iterable[Verdict] = (score_job(job, source, model) for job in jobs)
    if write:
        verdicts = _write(config, list(verdicts))
    print_records((verdict.as_record() for verdict in verdicts), form, _TABLE)


def _write(config: Config, verdicts: list[Verdict]) -> list[Verdict]:
    from aadhpc.scoring.store import VerdictStore
    from aadhpc.service.publisher import Publisher
    from aadhpc.slurm.accounting import open_accounting

    with contextlib.closing(VerdictStore(Path(config.verdicts.store))) as store:
        for verdict in verdicts:
            store.add(verdict, supersede=True)
        Publisher(store, open_accounting(config.slurm), config.verdicts).publish([verdict.job for verdict in verdicts])
    return verdicts
