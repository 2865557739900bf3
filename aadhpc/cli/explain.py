import logging
import shlex
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from aadhpc.cli import options
from aadhpc.cli.inputs import finished_jobs
from aadhpc.cli.output import Record, print_records
from aadhpc.core.config import Config
from aadhpc.core.errors import AadError
from aadhpc.core.job import Job
from aadhpc.core.text import printable

if TYPE_CHECKING:
    from aadhpc.report.filed import Filed
    from aadhpc.review.explanation import Explanation

_IN_EVERY_CSV_ROW = ("job_id", "job_start", "verdict", "score", "reason", "model", "threshold", "node", "start", "end")

log = logging.getLogger(__name__)


@click.command("explain")
@click.argument("job_id", metavar="JOB")
@options.configured("source", "jobs", *options.MODEL_FLAGS, "store", "timezone", "cluster")
@options.output_format
def command(config: Config, job_id: str, form: str) -> None:
    """Show what a job ran, why it got its verdict, and which node, time and metrics drove its score. Changes nothing.

    The job is scored anew, and the result is compared with the stored verdict if there is one.

    \b
    Example:
      aad explain 1234 --source /shared/profile
    """
    from aadhpc.report.filed import Filed
    from aadhpc.review.explainer import Explainer
    from aadhpc.scoring.neighbours import find_neighbours
    from aadhpc.site import Site

    site = Site(config)
    scorer = site.scorer()
    scorer.check()
    jobs = finished_jobs(site, [job_id])
    filed = _filed(config, jobs)
    explainer, neighbours = Explainer(scorer), find_neighbours(jobs, site.job_records())

    explanations = [filed.get(job.key, Filed()).added_to(explainer.explain(job, neighbours)) for job in jobs]
    if lacking := next((one.verdict for one in explanations if one.verdict.reason == "no-data"), None):
        log.warning("%s", scorer.why_no_data(lacking))
    # The commands that it suggests must reach the same store.
    context = click.get_current_context()
    given = {"--config": context.params["config_file"], "--store": context.params["store"]}
    flags = "".join(f" {flag} {shlex.quote(value)}" for flag, value in given.items() if value)
    print_explanations(
        explanations,
        form,
        lambda job: filed.get(job.key, Filed()).as_record(),
        lambda one: filed.get(one.verdict.job.key, Filed()).lines(one, flags),
    )


def print_explanations(
    explanations: Iterable["Explanation"],
    form: str,
    more_keys: Callable[[Job], Record],
    more_lines: Callable[["Explanation"], Iterable[str]] = lambda _: (),
) -> None:
    from aadhpc.report.wording import why

    if form == "json":
        records = (
            {**one.as_record(), "why": why(one.verdict.as_record(), one), **more_keys(one.verdict.job)}
            for one in explanations
        )
        print_records(records, form)
    elif form == "csv":
        print_records((row for one in explanations for row in _csv_rows(one)), form)
    else:
        _print_text(explanations, more_lines)


def expects_store(config: Config) -> bool:
    """False only where none was asked for and there surely is none."""
    try:
        return options.was_given("store") or Path(config.verdicts.store).exists()
    except PermissionError:
        return True


def _filed(config: Config, jobs: Sequence[Job]) -> dict[str, "Filed"]:
    from aadhpc.report.filed import filed_in
    from aadhpc.store.verdicts import VerdictStore

    if not expects_store(config):
        return {}
    try:
        with VerdictStore.of(config.verdicts, "read") as store:
            return filed_in(store, [job.key for job in jobs])
    except AadError as error:
        if options.was_given("store"):
            raise
        log.warning("not compared with the stored verdict: %s", error)
        return {}


def _csv_rows(explanation: "Explanation") -> Iterator[Record]:
    """A row for each metric, or one without a metric if no telemetry was read."""
    from aadhpc.review.explanation import Channel

    record = explanation.as_record()
    for note in explanation.notes:
        log.info("job %s: %s", record["job_id"], note)
    for metric in record["metrics"] or [dict.fromkeys(Channel("", "", 0).as_record())]:
        yield {key: record[key] for key in _IN_EVERY_CSV_ROW} | {"metric": metric.pop("name")} | metric


def _print_text(explanations: Iterable["Explanation"], more_lines: Callable[["Explanation"], Iterable[str]]) -> None:
    from aadhpc.report.terminal import ASCII_BLOCKS, BLOCKS, explanation_lines

    encoding = sys.stdout.encoding
    blocks = BLOCKS if BLOCKS.encode(encoding, "ignore").decode(encoding) == BLOCKS else ASCII_BLOCKS
    for number, explanation in enumerate(explanations):
        text = "\n".join(map(printable, explanation_lines(explanation, blocks, list(more_lines(explanation)))))
        click.echo("\n" * bool(number) + text)
