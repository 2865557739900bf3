import contextlib
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from aadhpc.cli import options
from aadhpc.cli.explain import expects_store
from aadhpc.cli.output import print_records, progress_bar
from aadhpc.cli.verdicts import ended_between, period
from aadhpc.core.config import Config
from aadhpc.core.errors import InputError
from aadhpc.core.files import check_replaceable, scratch_folder

if TYPE_CHECKING:
    from aadhpc.site import Site
    from aadhpc.store.verdicts import VerdictStore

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
@click.option(
    "--history-days",
    type=click.IntRange(0, 3660),
    default=options.HISTORY_DAYS,
    show_default=True,
    metavar="N",
    help="Days of accounting or an archive for the usage and users pages; a file is read whole. 0 leaves them out.",
)
@options.configured("store", "source", "probe", "jobs", "model", "timezone", "cluster")
@options.output_format
def command(
    config: Config,
    out: Path,
    since: str | None,
    until: str | None,
    plots: int,
    no_store: bool,
    history_days: int,
    form: str,
) -> None:
    """Write pages for reviewing verdicts, which open without a server or a network.

    The verdicts come from the store. Where there is no store, the jobs are scored for the report alone. Pages
    on usage and users come from accounting history, and need no telemetry.

    \b
    Example:
      aad report --out /root/review --since 2026-01-01
    """
    from aadhpc.report.case_pages import CasePages
    from aadhpc.report.folder import MANIFEST, OVERVIEW, count_job_pages, last_look, write_report
    from aadhpc.report.history_pages import history_alone, history_pages
    from aadhpc.report.job_pages import JobPages, explainer_of, stored_job_pages
    from aadhpc.site import Site
    from aadhpc.store.search import Search
    from aadhpc.store.snapshot import Snapshot
    from aadhpc.store.verdicts import VerdictStore

    site, search = Site(config), Search(*period(config, since, until))
    check_replaceable(out, MANIFEST)
    if no_store and options.was_given("store"):
        raise InputError("give either --store or --no-store")
    is_stored = not no_store and expects_store(config)
    with contextlib.ExitStack() as stack:
        if is_stored:
            store = stack.enter_context(VerdictStore.of(config.verdicts, "read"))
            jobs = stored_job_pages(site, by_flags=any(map(options.was_given, ("source", "probe", "model"))))
        elif no_store or config.source.location or config.probe.source.location or options.was_given("model"):
            explainer, store = explainer_of(site), stack.enter_context(_empty_store())
            _score(site, since, until, store)
            jobs = JobPages(site.job_records(), explainer)
        else:
            jobs, store = None, stack.enter_context(_empty_store())
        snapshot = Snapshot(store, search)
        cases = CasePages(store, last_look(out) if is_stored else None, _same_store(config))
        if jobs:
            history = history_pages(site, store if is_stored else None, search.until, history_days)
        else:
            history = history_alone(site, search.until, history_days)
        with progress_bar("Writing pages", count_job_pages(snapshot)) as bar:
            written = write_report(out, snapshot, cases, jobs, history, plots=plots, advance=bar.advance)
    if jobs and not written.verdicts:
        log.warning("the report is empty of verdicts: no job with one ended in that time")
    counts = {name: getattr(written, name) for name in ("verdicts", "job_pages", "plotted")}
    print_records([{"overview": str(out / OVERVIEW), **counts}], form)


def _same_store(config: Config) -> list[str]:
    """The flags that the pages' commands need, if they are to reach the cases that the pages show."""
    given = {"--config": click.get_current_context().params["config_file"]}
    given["--store"] = config.verdicts.store if options.was_given("store") else None
    return [word for flag, path in given.items() if path for word in (flag, str(Path(path).absolute()))]


@contextlib.contextmanager
def _empty_store() -> Iterator["VerdictStore"]:
    from aadhpc.store.verdicts import VerdictStore

    with scratch_folder() as folder, VerdictStore(folder / "verdicts.db") as store:
        yield store


def _score(site: "Site", since: str | None, until: str | None, store: "VerdictStore") -> None:
    from aadhpc.cli.inputs import finished_jobs

    jobs, scorer = finished_jobs(site, (), since, until), site.scorer()
    scorer.check()
    log.info("no verdict store is used, so the jobs are scored for this report alone")
    with progress_bar("Scoring", len(jobs)) as bar:
        for verdict in scorer.verdicts(jobs, site.job_records()):
            store.add(verdict)
            bar.advance()
