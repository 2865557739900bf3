import bisect
import contextlib
import functools
import logging
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from aadhpc.cli import options
from aadhpc.cli.explain import expects_store
from aadhpc.cli.output import print_records, progress_bar
from aadhpc.cli.verdicts import ended_between, period
from aadhpc.core.config import Config
from aadhpc.core.errors import AadError, InputError
from aadhpc.core.files import check_replaceable
from aadhpc.core.job import Job
from aadhpc.core.times import iso

if TYPE_CHECKING:
    from aadhpc.core.history import History
    from aadhpc.report.history_pages import HistoryPages
    from aadhpc.review.explainer import Explainer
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
    default=90,
    show_default=True,
    metavar="N",
    help="Days of accounting to read for the usage and users pages; a file is read whole. 0 leaves them out.",
)
@options.configured("store", "source", "jobs", "model", "timezone", "cluster")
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
    from aadhpc.report.cases import Cases
    from aadhpc.report.site import MANIFEST, OVERVIEW, job_pages, write_report
    from aadhpc.site import PLACEMENT, Site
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
            explainer, no_plots = _optional_explainer(site)
            cases = Cases(site.job_records(PLACEMENT if explainer else ()), explainer, no_plots)
        elif no_store or config.source.location or options.was_given("model"):
            explainer, store = _explainer(site), stack.enter_context(_empty_store())
            _score(site, since, until, store)
            cases = Cases(site.job_records(), explainer)
        else:
            cases, store = None, stack.enter_context(_empty_store())
        snapshot = Snapshot(store, search)
        if cases:
            history = _history_pages(config, store if is_stored else None, search.until, history_days)
        else:
            history = _history_alone(config, search.until, history_days)
        with progress_bar("Writing pages", job_pages(snapshot)) as bar:
            written = write_report(out, snapshot, cases, history, plots=plots, is_stored=is_stored, advance=bar.advance)
    if cases and not written.verdicts:
        log.warning("the report is empty of verdicts: no job with one ended in that time")
    counts = {name: getattr(written, name) for name in ("verdicts", "job_pages", "plotted")}
    print_records([{"overview": str(out / OVERVIEW), **counts}], form)


def _explainer(site: "Site") -> "Explainer":
    from aadhpc.review.explainer import Explainer

    # A page takes its sick nodes from the verdict.
    scorer = site.scorer(diagnose=False)
    scorer.check_pairs()
    scorer.check_detectors()
    return Explainer(scorer)


def _optional_explainer(site: "Site") -> tuple["Explainer | None", str]:
    """Or why there is none. Verdicts can be reviewed while the telemetry is away, but a wrong flag is refused."""
    try:
        return _explainer(site), ""
    except AadError as error:
        if isinstance(error, InputError) and (options.was_given("source") or options.was_given("model")):
            raise
        log.warning("going on without plots: %s", error)
        return None, f"the report could not read telemetry: {error}"


@contextlib.contextmanager
def _empty_store() -> Iterator["VerdictStore"]:
    from aadhpc.store.verdicts import VerdictStore

    with tempfile.TemporaryDirectory(prefix="aadhpc-") as folder, VerdictStore(Path(folder, "verdicts.db")) as store:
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


def _history_alone(config: Config, until: float | None, days: int) -> "HistoryPages":
    """For a site that has accounting and no telemetry."""
    from aadhpc.report.history_pages import HistoryPages

    no_store = f"there is no verdict store {config.verdicts.store}"
    fix = "give --store, or --source and --jobs to score anew"
    if not days:
        raise InputError(f"{no_store}; {fix}")
    try:
        history = _history(config, until, days)
    except AadError as error:
        if config.jobs.location:
            raise
        raise InputError(f"{no_store}, nor any accounting history ({error}); {fix}") from error
    log.warning("%s and no --source, so the report has only usage and users", no_store)
    return HistoryPages(history)


def _history_pages(config: Config, store: "VerdictStore | None", until: float | None, days: int) -> "HistoryPages":
    from aadhpc.report.history_pages import HistoryPages

    if not days:
        return HistoryPages(None, "the report was written with --history-days 0")
    try:
        history = _history(config, until, days)
    except (AadError, OSError) as error:
        log.warning("going on without usage and users: %s", error)
        return HistoryPages(None, f"the history could not be read: {error}")
    return HistoryPages(_without_erased(history, store) if store else _without_erased_at_site(history, config))


def _history(config: Config, until: float | None, days: int) -> "History":
    """Read once for all pages. Accounting is not asked for more days than verdicts are kept."""
    from aadhpc.cli.inputs import load_history
    from aadhpc.site import Site

    location, now = Site(config).jobs_location, time.time()
    if location and Path(location).exists():
        return load_history(config, None, iso(until), default_days=days)
    last = min(until or now, now)
    first = max(last - days * 86_400, now - (config.verdicts.retention_days or now) * 86_400)
    if first >= last:
        raise InputError("--until is further back than verdicts.retention_days")
    return load_history(config, iso(first), iso(last), default_days=days)


def _without_erased_at_site(history: "History", config: Config) -> "History":
    """--no-store sets the stored verdicts aside, but not the erasures."""
    from aadhpc.store.verdicts import VerdictStore

    if not expects_store(config):
        return history
    try:
        with VerdictStore.of(config.verdicts, "read") as store:
            return _without_erased(history, store)
    except AadError as error:
        log.warning("users whose records were erased may be in the usage and users pages: %s", error)
        return history


def _without_erased(history: "History", store: "VerdictStore") -> "History":
    """Accounting still has the jobs whose verdicts `aad records erase` removed. They must not be profiled."""
    import numpy as np

    from aadhpc.store.retention import is_erased

    def is_kept(user: str, end: float) -> bool:
        return not is_erased(store, Job("", "", user=user, end=end))

    users, ends = history.coded("user"), np.nan_to_num(history.numbers("end"))
    kept = np.ones(len(history), dtype=bool)
    for code, user in enumerate(users.names):
        if not is_kept(user, 0):
            rows = np.flatnonzero(users.codes == code)
            rows = rows[np.argsort(ends[rows])]
            kept[rows[: bisect.bisect(ends[rows].tolist(), False, key=functools.partial(is_kept, user))]] = False
    return history if kept.all() else history.take(kept)
