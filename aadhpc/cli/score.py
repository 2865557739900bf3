import logging
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import click

from aadhpc.cli import options
from aadhpc.cli.inputs import finished_jobs
from aadhpc.cli.output import print_records
from aadhpc.core.config import Config
from aadhpc.core.verdict import Verdict

if TYPE_CHECKING:
    from aadhpc.scoring.scorer import Scorer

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
    from aadhpc.site import Site

    site = Site(config)
    scorer = site.scorer()
    if write:
        scorer.check_detectors()
    scorer.check()
    if not (jobs := finished_jobs(site, job_ids, since, until)):
        log.warning("no finished job to score; give job ids, or --since")
    verdicts: Iterable[Verdict] = scorer.verdicts(jobs, site.job_records())
    if write:
        from aadhpc.service.publisher import record_verdicts

        record_verdicts(config, verdicts := list(verdicts))
    are_detectors = all(pair.model.settings.is_detector for pair in scorer.pairs)
    print_records(
        (verdict.as_record() for verdict in _explaining_no_data(verdicts, scorer)),
        form,
        _TABLE if are_detectors else _CLASSIFIER_TABLE,
    )


def _explaining_no_data(verdicts: Iterable[Verdict], scorer: "Scorer") -> Iterator[Verdict]:
    """The first such job stands for all."""
    first = None
    for verdict in verdicts:
        first = first or (verdict if verdict.reason == "no-data" else None)
        yield verdict
    if first:
        log.warning("%s", scorer.why_no_data(first))
