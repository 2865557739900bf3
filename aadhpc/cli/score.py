import logging
from collections.abc import Iterable

import click

from aadhpc.cli import options
from aadhpc.cli.output import print_records
from aadhpc.core.config import Config
from aadhpc.core.verdict import Verdict

_TABLE = ("job_id", "user", "verdict", "score", "reason", "detail")
_CLASSIFIER_TABLE = ("job_id", "user", "label", "score", "verdict", "reason", "detail")

log = logging.getLogger(__name__)


@click.command("score")
@click.argument("job_ids", metavar="[JOB]...", nargs=-1)
@options.time_range
@click.option("--write", is_flag=True, help="Also store and log the verdicts, and write the jobs' comments.")
@options.configured("source", "jobs", *options.MODEL_FLAGS, "timezone", "cluster", *options.VERDICT_FLAGS)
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
    from aadhpc.cli.judging import verdicts_on
    from aadhpc.scoring.scorer import check_detector, check_source
    from aadhpc.scoring.starter import model_for_source
    from aadhpc.service.publisher import record_verdicts

    source = options.source_of(config)
    model = model_for_source(config.model, source)
    jobs = finished_only(find_jobs(config, job_ids, since, until, PLACEMENT), asked_for=bool(job_ids))
    if not jobs:
        log.warning("no finished job to score; give job ids, or --since")
    if write:
        check_detector(model)
    check_source(source, model)
    verdicts: Iterable[Verdict] = verdicts_on(jobs, config, source, model)
    if write:
        record_verdicts(config, verdicts := list(verdicts))
    print_records(
        (verdict.as_record() for verdict in verdicts), form, _TABLE if model.settings.is_detector else _CLASSIFIER_TABLE
    )
