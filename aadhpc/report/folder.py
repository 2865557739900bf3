"""A report's folder: the overview, every list in full, and a page for each flagged job."""

import itertools
import math
import shutil
import stat
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

from msgspec import Struct

from aadhpc.core.files import atomic_folder
from aadhpc.core.manifest import write_manifest
from aadhpc.report.cases import Case, Cases, without_plots
from aadhpc.report.history_pages import USERS_PAGE, HistoryPages
from aadhpc.report.pages import PAGES, Pages
from aadhpc.store.snapshot import MISSING_TELEMETRY, Snapshot

VERSION = 1
MANIFEST = "aad-report.json"
OVERVIEW = "index.html"
JOB_LISTS = ("suspect", "unsure", "judged", "sick")
USER_LISTS = ("suspects", "missing")

_JOBS_ON_OVERVIEW, _USERS_ON_OVERVIEW = 50, 10
_ROWS_A_PAGE = 1000

Row = TypeVar("Row")


class Manifest(Struct, frozen=True):
    version: int
    made_at: float
    verdicts: int
    job_pages: int
    plotted: int


class Listing(NamedTuple):
    """`rows` are those to show of `total`. A list that is too long for the overview has `pages` of its own."""

    name: str
    total: int
    pages: int
    rows: Sequence[object]


def write_report(
    out: Path,
    snapshot: Snapshot,
    cases: Cases | None,
    history: HistoryPages,
    *,
    plots: int,
    is_stored: bool,
    advance: Callable[[], None],
) -> Manifest:
    """The first `plots` jobs of each list are explained. An earlier report in `out` is replaced.

    Without `cases`, the site has no verdicts at all, and the report is of its history alone.
    """
    had_report, plotted = (out / MANIFEST).exists(), 0
    with atomic_folder(out, MANIFEST, mode=0o700) as draft:
        pages = Pages(draft)

        def with_pages(which: str) -> Iterator[Case]:
            nonlocal plotted
            if cases is None:
                return
            found = (case for batch in _batches(snapshot.flagged(which)) for case in cases.look_up(batch))
            too_far = f"only the first {plots:,} jobs of each list get them (--plots); `aad explain` shows any job's"
            for rank, case in enumerate(found):
                shown = cases.explained(case) if rank < plots else without_plots(case, too_far)
                behaviour = history.behaviour.sentence(case.record)
                pages.write(case.file_name, "job.html", case=shown, is_stored=is_stored, behaviour=behaviour)
                plotted += bool(shown.explanation and shown.explanation.sketches)
                advance()
                yield case

        lists = {which: _write_list(pages, which, snapshot.lists[which], with_pages(which)) for which in JOB_LISTS}
        for trouble in USER_LISTS:
            users = snapshot.repeat_users(trouble)
            lists[trouble] = _write_list(pages, trouble, len(users), users)
        links = history.write(pages)
        _close_like(draft / PAGES / USERS_PAGE, out / PAGES / USERS_PAGE)
        overview = {"snapshot": snapshot, "lists": lists, "history": links, "missing": MISSING_TELEMETRY}
        pages.write_overview(OVERVIEW, is_stored=is_stored, is_history_only=cases is None, **overview)
        manifest = Manifest(VERSION, round(time.time()), snapshot.verdicts.total(), job_pages(snapshot), plotted)
        write_manifest(draft / MANIFEST, manifest)
        if out.exists():
            # A group that was let in to an earlier report stays so.
            out.chmod(stat.S_IMODE(out.stat().st_mode) & ~stat.S_IRWXO if had_report else 0o700)
        if (out / PAGES).exists():
            # A verdict that has expired or was erased must not live on in an old page.
            shutil.rmtree(out / PAGES)
    return manifest


def job_pages(snapshot: Snapshot) -> int:
    return sum(snapshot.lists[which] for which in JOB_LISTS)


def _close_like(page: Path, earlier: Path) -> None:
    """Reviewers who are let in to the folder do not get this page with it, unless they were given the earlier one."""
    if page.exists():
        page.chmod(stat.S_IMODE(earlier.stat().st_mode) if earlier.exists() else 0o600)


def _write_list(pages: Pages, name: str, total: int, rows: Iterable[object]) -> Listing:
    shown = _JOBS_ON_OVERVIEW if name in JOB_LISTS else _USERS_ON_OVERVIEW
    listing = Listing(name, total, math.ceil(total / _ROWS_A_PAGE) if total > shown else 0, [])
    for number, batch in enumerate(_batches(rows), 1):
        if number == 1:
            listing = listing._replace(rows=batch[:shown])
        if listing.pages:
            pages.write(f"{name}-{number}.html", "list.html", listing=listing._replace(rows=batch), number=number)
    return listing


def _batches(rows: Iterable[Row]) -> Iterator[list[Row]]:
    remaining = iter(rows)
    while batch := list(itertools.islice(remaining, _ROWS_A_PAGE)):
        yield batch
