"""What a report takes from accounting history. Whatever cannot be had is said, and stops nothing."""

import logging
import time
from collections.abc import Callable, Mapping
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from aadhpc.core.archive import covered_until, is_archive
from aadhpc.core.errors import AadError, InputError, listing, missing_extra
from aadhpc.core.history import History
from aadhpc.core.times import DAY
from aadhpc.report.pages import Pages
from aadhpc.report.wording import moment
from aadhpc.site import Site
from aadhpc.store.retention import kept_since
from aadhpc.store.verdicts import VerdictStore
from aadhpc.usage.profiles.change import RECENT_JOBS, Change, ChangeDetector
from aadhpc.usage.profiles.programs import Ran
from aadhpc.usage.profiles.series import FEWEST_JOBS, SiteSeries, site_series
from aadhpc.usage.profiles.stored import Profiled, with_stored

_UNKNOWN = "Whether this user's behaviour changed is not known, because"

USAGE_PAGE, USERS_PAGE = "usage.html", "users.html"

log = logging.getLogger(__name__)


class Behaviour:
    """What a job's page says of its user. It has no access to grades, which would prejudice a reviewer.

    Without a `site`, `no_history` says why there is none.
    """

    def __init__(self, site: SiteSeries | None, no_history: str = "", ran: Ran | None = None) -> None:
        self._site, self._no_history = site, no_history
        self.detector = ChangeDetector(site, ran) if site else None

    def sentence(self, record: Mapping[str, Any]) -> str:
        """As of the end of the job that this verdict is about, so that later jobs have no part in it."""
        if not self._site or not self.detector:
            return f"{_UNKNOWN} {self._no_history}."
        user = record["user"]
        if not user or not record["end"]:
            return f"{_UNKNOWN} the job's record lacks its user or its end."
        end = datetime.fromisoformat(record["end"]).timestamp()
        if user not in self._site.users or not self._site.users[user].ends[0] <= end <= self._site.last_end:
            return f"{_UNKNOWN} the history that was read does not cover this job."
        if change := self.detector.check(user, end):
            return _finding(change)
        jobs = self.detector.jobs_until(user, end)
        return f"{_UNKNOWN} there is too little history: {jobs} of the {FEWEST_JOBS} jobs needed, up to this one."


def _finding(change: Change) -> str:
    jobs = f"their {RECENT_JOBS} jobs that ended from {moment(change.first)} to {moment(change.last)}"
    if not change.changed:
        return (
            f"No recent change was found in this user's behaviour: {jobs} do not stand out from their earlier ones. "
            "That clears nobody, since the check misses most changes of hands."
        )
    rarity = (
        "About 1 in 100 such checks of other users here finds as much"
        if change.is_calibrated
        else "The history is too small to say how rare that is here"
    )
    new = f" New for them: {listing(change.programs.new)}." if change.programs and change.programs.new else ""
    return (
        f"This user's behaviour changed recently: {jobs} are unlike their earlier ones, most of all in "
        f"{', '.join(change.features)}. {rarity}, and new work looks the same as a stolen account.{new}"
    )


class Link(NamedTuple):
    """`why_not` is empty if the page was written."""

    page: str
    why_not: str = ""


class HistoryPages:
    """Without a `history`, `no_history` says why there is none."""

    def __init__(self, history: History | None, no_history: str = "", ran: Ran | None = None) -> None:
        self._history, self._no_history = history, no_history
        self._site: SiteSeries | None = None
        self._no_series = no_history
        if history is not None:
            try:
                self._site = site_series(history)
            except AadError as error:
                log.warning("going on without the users' behaviour: %s", error)
                self._no_series = str(error)
        self.behaviour = Behaviour(self._site, self._no_series, ran)

    def write(self, pages: Pages) -> dict[str, Link]:
        usage, users = Link(USAGE_PAGE, self._no_history), Link(USERS_PAGE, self._no_series)
        if (history := self._history) is not None:
            usage = _write_page(pages, USAGE_PAGE, lambda: _usage_context(history))
        if site := self._site:
            users = _write_page(pages, USERS_PAGE, lambda: _users_context(site, self.behaviour))
        return {"usage": usage, "users": users}


def history_pages(site: Site, store: VerdictStore | None, until: float | None, days: int) -> HistoryPages:
    """`store` is the site's, if the report's verdicts come from it."""
    if not days:
        return HistoryPages(None, "the report was written with --history-days 0")
    try:
        history, ran = _read_history(site, store, until, days)
        return HistoryPages(history, ran=ran)
    except (AadError, OSError) as error:
        log.warning("going on without usage and users: %s", error)
        return HistoryPages(None, f"the history could not be read: {error}")


def history_alone(site: Site, until: float | None, days: int) -> HistoryPages:
    """For a site that has accounting and no telemetry."""
    no_store = f"there is no verdict store {site.config.verdicts.store}"
    fix = "give --store, or --source and --jobs to score anew"
    if not days:
        raise InputError(f"{no_store}; {fix}")
    try:
        history, ran = _read_history(site, None, until, days)
    except AadError as error:
        if site.config.jobs.location:
            raise
        raise InputError(f"{no_store}, nor any accounting history ({error}); {fix}") from error
    log.warning("%s and no --source, so the report has only usage and users", no_store)
    return HistoryPages(history, ran=ran)


def _read_history(site: Site, store: VerdictStore | None, until: float | None, days: int) -> Profiled:
    """A file is read whole, and an archive's last days are.

    Accounting is not asked for more days than verdicts are kept.
    """
    first, last, now, verdicts = None, until, time.time(), site.config.verdicts
    if not (site.jobs_location and Path(site.jobs_location).exists()):
        last = min(until or now, now)
        first = max(last - days * DAY, kept_since(verdicts.retention_days, now))
        if first >= last:
            raise InputError("--until is further back than verdicts.retention_days")
    elif is_archive(archive := Path(site.jobs_location)):
        first = min(until or now, covered_until(archive)) - days * DAY
    return with_stored(site.history(first, last, default_days=days), verdicts, store)


def _write_page(pages: Pages, name: str, context: Callable[[], dict[str, Any]]) -> Link:
    try:
        values = context()
    except (AadError, ModuleNotFoundError) as error:
        why_not = missing_extra("it", "usage", error) if isinstance(error, ModuleNotFoundError) else error
        log.warning("going on without the %s page: %s", name.removesuffix(".html"), why_not)
        return Link(name, str(why_not))
    pages.write(name, name, **values)
    return Link(name)


def _usage_context(history: History) -> dict[str, Any]:
    from aadhpc.report.usage_page import usage_context

    return usage_context(history)


def _users_context(site: SiteSeries, behaviour: Behaviour) -> dict[str, Any]:
    from aadhpc.report.users_page import users_context

    assert behaviour.detector
    return users_context(site, behaviour.detector)
