"""A report's folder: the overview, every list in full, and a page for each case, flagged job and user."""

import itertools
import shutil
import stat
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

from msgspec import Struct

from aadhpc.core.errors import InputError
from aadhpc.core.files import atomic_folder
from aadhpc.core.manifest import read_manifest, write_manifest
from aadhpc.core.times import DAY
from aadhpc.report.case_pages import CaseLine, CasePages
from aadhpc.report.history_pages import USERS_PAGE, HistoryPages
from aadhpc.report.job_pages import JobPage, JobPages, without_plots
from aadhpc.report.lists import JobLine, write_list
from aadhpc.report.pages import PAGES, Pages, file_stem, user_page
from aadhpc.review.cases import file_of
from aadhpc.store.cases import Case
from aadhpc.store.snapshot import MISSING_TELEMETRY, Snapshot

VERSION = 1
MANIFEST = "aad-report.json"
OVERVIEW = "index.html"
JOB_LISTS = ("suspect", "unsure", "judged", "cleared", "sick")
USER_LISTS = ("suspects", "missing")

_JOBS_A_QUESTION = 1000
_LONGEST_SCRIPT_SHOWN = 3000

Row = TypeVar("Row")
Key = TypeVar("Key")


class Manifest(Struct, frozen=True):
    version: int
    made_at: float
    verdicts: int
    job_pages: int
    plotted: int
    read_at: float | None = None


def write_report(
    out: Path,
    snapshot: Snapshot,
    cases: CasePages,
    jobs: JobPages | None,
    history: HistoryPages,
    *,
    plots: int,
    advance: Callable[[], None],
) -> Manifest:
    """The first `plots` jobs of each list are explained. An earlier report in `out` is replaced.

    Without `jobs`, the site has no verdicts at all, and the report is of its history alone.
    """
    had_report, plotted, is_stored = (out / MANIFEST).exists(), 0, cases.new_since is not None
    with atomic_folder(out, MANIFEST, mode=0o700) as draft:
        pages = Pages(draft)

        def with_pages(which: str) -> Iterator[JobLine]:
            nonlocal plotted
            if jobs is None:
                return
            too_far = f"only the first {plots:,} jobs of each list get them (--plots); `aad explain` shows any job's"
            ranks = itertools.count()
            for batch in _batches(snapshot.flagged(which)):
                case_of = cases.of_runs(one.run for one in batch)
                for page in jobs.look_up(batch):
                    page = jobs.explained(page) if next(ranks) < plots else without_plots(page, too_far)
                    _write_job(pages, page, cases, case_of.get(page.run), history.behaviour.sentence(page.record))
                    plotted += bool(page.explanation and page.explanation.sketches)
                    advance()
                    yield JobLine.of(page, which, case_of.get(page.run))

        flagged = {which: list(with_pages(which)) for which in JOB_LISTS}
        job_lines, case_lines = [line for lines in flagged.values() for line in lines], cases.lines()
        users = {trouble: snapshot.repeat_users(trouble) for trouble in USER_LISTS}
        every: dict[str, Sequence[object]] = {**_by_state(case_lines), **flagged, **users, "waste": snapshot.waste}
        lists = {which: write_list(pages, which, rows) for which, rows in every.items()}
        _write_cases(pages, cases, case_lines, job_lines)
        _write_users(pages, snapshot, (row.user for rows in users.values() for row in rows), case_lines, job_lines)
        links = history.write(pages)
        _close_like(draft / PAGES / USERS_PAGE, out / PAGES / USERS_PAGE)
        pages.write_overview(
            OVERVIEW,
            snapshot=snapshot,
            lists=lists,
            history=links,
            missing=MISSING_TELEMETRY,
            is_stored=is_stored,
            is_history_only=jobs is None,
            new_since=cases.new_since,
            new_cases=sum(line.is_new and line.case.state == "open" for line in case_lines),
            open_elsewhere=cases.count_open_elsewhere(),
        )
        counts = snapshot.verdicts.total(), count_job_pages(snapshot), plotted
        manifest = Manifest(VERSION, round(time.time()), *counts, snapshot.taken_at)
        write_manifest(draft / MANIFEST, manifest)
        if out.exists():
            # A group that was let in to an earlier report stays so.
            out.chmod(stat.S_IMODE(out.stat().st_mode) & ~stat.S_IRWXO if had_report else 0o700)
        if (out / PAGES).exists():
            # A verdict that has expired or was erased must not live on in an old page.
            shutil.rmtree(out / PAGES)
    return manifest


def last_look(out: Path) -> float:
    """When the earlier report in that folder read its verdicts, or else a day ago."""
    try:
        earlier = read_manifest(out / MANIFEST, Manifest, newest=VERSION, what="report", fix="")
    except InputError:
        return time.time() - DAY
    return earlier.read_at or earlier.made_at


def count_job_pages(snapshot: Snapshot) -> int:
    return sum(snapshot.lists[which] for which in JOB_LISTS)


def _close_like(page: Path, earlier: Path) -> None:
    """Reviewers who are let in to the folder do not get this page with it, unless they were given the earlier one."""
    if page.exists():
        page.chmod(stat.S_IMODE(earlier.stat().st_mode) if earlier.exists() else 0o600)


def _write_job(pages: Pages, page: JobPage, cases: CasePages, case: Case | None, behaviour: str) -> None:
    evidence = (cases.cases.evidence(page.run) if case else None) or page.evidence
    text = evidence.submission.script if evidence else ""
    script = (text, "") if text else None
    if len(text) > _LONGEST_SCRIPT_SHOWN:
        # The tasks of an array share one copy.
        script = text[:_LONGEST_SCRIPT_SHOWN], f"{file_stem('script', text)}.html"
        if not pages.path(script[1]).exists():
            pages.write(script[1], "script.html", text=text)
    ran = {"evidence": evidence, "script": script, "case": case, "commands": cases.commands(case, page.record)}
    pages.write(
        page.file_name, "job.html", page=page, is_stored=cases.new_since is not None, behaviour=behaviour, **ran
    )


def _write_cases(pages: Pages, cases: CasePages, lines: Iterable[CaseLine], jobs: Iterable[JobLine]) -> None:
    jobs_of = _grouped(jobs, lambda job: job.case and job.case.id)
    for case, _ in lines:
        name = f"case-{case.id}.html"
        # It may have expired or been erased since the report began.
        file = file_of(cases.store, case) if cases.cases.get(case.id) else None
        listing = write_list(pages, "jobs", jobs_of[case.id], part_of=name, whose=f"Case {case.id}")
        pages.write(name, "case.html", case=case, file=file, commands=cases.commands(case), jobs=listing)


def _write_users(
    pages: Pages, snapshot: Snapshot, users: Iterable[str], cases: Iterable[CaseLine], jobs: Iterable[JobLine]
) -> None:
    """A page for each of the `users`, and for each who has one of the `jobs` or has wasted something."""
    cases_of, jobs_of = _grouped(cases, lambda line: line.user), _grouped(jobs, lambda job: job.user)
    verdicts, waste = snapshot.verdicts_by_user(), {one.user: one for one in snapshot.waste}
    for user in filter(None, {*users, *jobs_of, *waste}):
        name = user_page(user)
        own: dict[str, Sequence[object]] = {**_by_state(cases_of[user]), "jobs": jobs_of[user]}
        lists = {
            which: write_list(pages, which, rows, part_of=name, whose=f"User {user}") for which, rows in own.items()
        }
        pages.write(name, "user.html", user=user, verdicts=verdicts[user], waste=waste.get(user), **lists)


def _by_state(lines: Iterable[CaseLine]) -> dict[str, list[CaseLine]]:
    is_open = _grouped(lines, lambda line: line.case.state == "open")
    return {"cases": is_open[True], "closed": sorted(is_open[False], key=lambda line: -(line.case.closed_at or 0))}


def _grouped(rows: Iterable[Row], key: Callable[[Row], Key]) -> dict[Key, list[Row]]:
    groups = defaultdict[Key, list[Row]](list)
    for row in rows:
        groups[key(row)].append(row)
    return groups


def _batches(rows: Iterable[Row]) -> Iterator[list[Row]]:
    remaining = iter(rows)
    while batch := list(itertools.islice(remaining, _JOBS_A_QUESTION)):
        yield batch
