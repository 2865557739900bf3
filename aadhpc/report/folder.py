"""A report's folder: the overview, every list in full, and a page for each flagged job and its user."""

import itertools
import shutil
import stat
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TypeVar

from msgspec import Struct

from aadhpc.core.files import atomic_folder
from aadhpc.core.manifest import write_manifest
from aadhpc.report.history_pages import USERS_PAGE, HistoryPages
from aadhpc.report.job_pages import JobPages, without_plots
from aadhpc.report.lists import JobLine, write_list
from aadhpc.report.pages import PAGES, Pages, user_page
from aadhpc.store.snapshot import MISSING_TELEMETRY, Snapshot

VERSION = 1
MANIFEST = "aad-report.json"
OVERVIEW = "index.html"
JOB_LISTS = ("suspect", "unsure", "judged", "cleared", "sick")
USER_LISTS = ("suspects", "missing")

_JOBS_A_QUESTION = 1000

Row = TypeVar("Row")


class Manifest(Struct, frozen=True):
    version: int
    made_at: float
    verdicts: int
    job_pages: int
    plotted: int


def write_report(
    out: Path,
    snapshot: Snapshot,
    jobs: JobPages | None,
    history: HistoryPages,
    *,
    plots: int,
    is_stored: bool,
    advance: Callable[[], None],
) -> Manifest:
    """The first `plots` jobs of each list are explained. An earlier report in `out` is replaced.

    Without `jobs`, the site has no verdicts at all, and the report is of its history alone.
    """
    had_report, plotted = (out / MANIFEST).exists(), 0
    with atomic_folder(out, MANIFEST, mode=0o700) as draft:
        pages = Pages(draft)

        def with_pages(which: str) -> Iterator[JobLine]:
            nonlocal plotted
            if jobs is None:
                return
            found = (page for batch in _batches(snapshot.flagged(which)) for page in jobs.look_up(batch))
            too_far = f"only the first {plots:,} jobs of each list get them (--plots); `aad explain` shows any job's"
            for rank, page in enumerate(found):
                page = jobs.explained(page) if rank < plots else without_plots(page, too_far)
                behaviour = history.behaviour.sentence(page.record)
                pages.write(page.file_name, "job.html", page=page, is_stored=is_stored, behaviour=behaviour)
                plotted += bool(page.explanation and page.explanation.sketches)
                advance()
                yield JobLine.of(page, which)

        lines = {which: list(with_pages(which)) for which in JOB_LISTS}
        users = {trouble: snapshot.repeat_users(trouble) for trouble in USER_LISTS}
        lists = {which: write_list(pages, which, rows) for which, rows in (*lines.items(), *users.items())}
        repeaters = (row.user for rows in users.values() for row in rows)
        _write_users(pages, snapshot, repeaters, itertools.chain(*lines.values()))
        links = history.write(pages)
        _close_like(draft / PAGES / USERS_PAGE, out / PAGES / USERS_PAGE)
        overview = {"snapshot": snapshot, "lists": lists, "history": links, "missing": MISSING_TELEMETRY}
        pages.write_overview(OVERVIEW, is_stored=is_stored, is_history_only=jobs is None, **overview)
        manifest = Manifest(VERSION, round(time.time()), snapshot.verdicts.total(), count_job_pages(snapshot), plotted)
        write_manifest(draft / MANIFEST, manifest)
        if out.exists():
            # A group that was let in to an earlier report stays so.
            out.chmod(stat.S_IMODE(out.stat().st_mode) & ~stat.S_IRWXO if had_report else 0o700)
        if (out / PAGES).exists():
            # A verdict that has expired or was erased must not live on in an old page.
            shutil.rmtree(out / PAGES)
    return manifest


def count_job_pages(snapshot: Snapshot) -> int:
    return sum(snapshot.lists[which] for which in JOB_LISTS)


def _close_like(page: Path, earlier: Path) -> None:
    """Reviewers who are let in to the folder do not get this page with it, unless they were given the earlier one."""
    if page.exists():
        page.chmod(stat.S_IMODE(earlier.stat().st_mode) if earlier.exists() else 0o600)


def _write_users(pages: Pages, snapshot: Snapshot, users: Iterable[str], lines: Iterable[JobLine]) -> None:
    """A page for each of the `users`, and for each who has a job among the `lines`."""
    jobs, verdicts = defaultdict[str, list[JobLine]](list, {user: [] for user in users}), snapshot.verdicts_by_user()
    for line in lines:
        jobs[line.user].append(line)
    for user in filter(None, jobs):
        listing = write_list(pages, "jobs", jobs[user], part_of=user_page(user), whose=f"User {user}")
        pages.write(user_page(user), "user.html", user=user, verdicts=verdicts[user], jobs=listing)


def _batches(rows: Iterable[Row]) -> Iterator[list[Row]]:
    remaining = iter(rows)
    while batch := list(itertools.islice(remaining, _JOBS_A_QUESTION)):
        yield batch
