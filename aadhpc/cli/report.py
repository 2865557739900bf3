import contextlib
import logging
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from aadhpc.cli import options
from aadhpc.cli.explain import expects_store, explainer_of
from aadhpc.cli.output import print_records, progress_bar
from aadhpc.cli.verdicts import ended_between, period
from aadhpc.core.config import Config
from aadhpc.core.errors import AadError, InputError
from aadhpc.core.files import check_replaceable

if TYPE_CHECKING:
    from aadhpc.scoring.explainer import Explainer
    from aadhpc.scoring.store import VerdictStore

log = logging.getLogger(__name__)


@click.command("report")
@click.option("--out", required=True, type=options.PATH, metavar="FOLDER", help="New, empty, or an earlier report's.")
@ended_between
@click.option(
    "--plots",
    type=click.IntRange(0),
    default=200,
    show_default=True,
    metavar="N",
    help="Read the telemetry of this many jobs from the top of each list. The rest get pages without plots.",
)
@click.option("--no-store", is_flag=True, help="Score the jobs for this report alone, even if there is a store.")
@options.configured("store", "source", "jobs", "model", "timezone", "cluster")
@options.output_format
def command(
    config: Config, out: Path, since: str | None, until: str | None, plots: int, no_store: bool, form: str
) -> None:
    """Write pages for reviewing verdicts, which open without a server or a network.

    The verdicts come from the store. Where there is no store, the jobs are scored for the report alone.

    \b
    Example:
      aad report --out /root/review --since 2026-01-01
    """
    from aadhpc.cli.inputs import PLACEMENT, job_source
    from aadhpc.report.cases import Cases
    from aadhpc.report.site import MANIFEST, OVERVIEW, job_pages, write_report
    from aadhpc.report.snapshot import Snapshot
    from aadhpc.scoring.search import Search
    from aadhpc.scoring.store import VerdictStore

    search = Search(*period(config, since, until))
    check_replaceable(out, MANIFEST)
    if no_store and options.was_given("store"):
        raise InputError("give either --store or --no-store")
    is_stored = not no_store and expects_store(config)
    if not (is_stored or no_store or config.source.location):
        raise InputError(
            f"there is no verdict store {config.verdicts.store}; give --store, or --source and --jobs to score anew"
        )
    with contextlib.ExitStack() as stack:
        if is_stored:
            store = stack.enter_context(VerdictStore.of(config.verdicts, create=False))
            explainer, no_plots = _optional_explainer(config)
        else:
            explainer, no_plots = _explainer(config), ""
            store = stack.enter_context(_scored_now(config, explainer, since, until))
        snapshot, cases = Snapshot(store, search), Cases(job_source(config, PLACEMENT), explainer, no_plots)
        with progress_bar("Writing pages", job_pages(snapshot)) as bar:
            written = write_report(out, snapshot, cases, plots=plots, is_stored=is_stored, advance=bar.advance)
    if not written.verdicts:
        log.warning("the report is empty: no job with a verdict ended in that time")
    counts = {name: getattr(written, name) for name in ("verdicts", "job_pages", "plotted")}
    print_records([{"overview": str(out / OVERVIEW), **counts}], form)


def _explainer(config: Config) -> "Explainer":
    from aadhpc.scoring.scorer import check_detector

    explainer = explainer_of(config)
    check_detector(explainer.model)
    return explainer


def _optional_explainer(config: Config) -> tuple["Explainer | None", str]:
    """Or why there is none. Verdicts can be reviewed while the telemetry is away, but a wrong flag is refused."""
    try:
        return _explainer(config), ""
    except AadError as error:
        if isinstance(error, InputError) and (options.was_given("source") or options.was_given("model")):
            raise
        log.warning("going on without plots: %s", error)
        return None, f"the report could not read telemetry: {error}"


@contextlib.contextmanager
def _scored_now(
    config: Config, explainer: "Explainer", since: str | None, until: str | None
) -> Iterator["VerdictStore"]:
    from aadhpc.cli.inputs import PLACEMENT, find_jobs, finished_only, verdicts_on
    from aadhpc.scoring.store import VerdictStore

    jobs = finished_only(find_jobs(config, (), since, until, PLACEMENT), asked_for=False)
    log.info("no verdict store is used, so the jobs are scored for this report alone")
    with tempfile.TemporaryDirectory(prefix="aadhpc-") as folder, VerdictStore(Path(folder, "verdicts.db")) as store:
        with progress_bar("Scoring", len(jobs)) as bar:
            for verdict in verdicts_on(jobs, config, explainer.source, explainer.model):
                store.add(verdict)
                bar.advance()
        yield store
