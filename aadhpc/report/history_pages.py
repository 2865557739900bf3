"""The pages that come from accounting history. Whatever cannot be had is said, and stops nothing."""

import logging
from collections.abc import Callable
from typing import Any, NamedTuple

from aadhpc.core.errors import AadError, missing_extra
from aadhpc.core.history import History
from aadhpc.report.behaviour import Behaviour
from aadhpc.report.pages import Pages
from aadhpc.usage.profiles.series import SiteSeries, site_series

USAGE_PAGE, USERS_PAGE = "usage.html", "users.html"

log = logging.getLogger(__name__)


class Link(NamedTuple):
    """`why_not` is empty if the page was written."""

    page: str
    why_not: str = ""


class HistoryPages:
    """Without a `history`, `no_history` says why there is none."""

    def __init__(self, history: History | None, no_history: str = "") -> None:
        self._history, self._no_history = history, no_history
        self._site: SiteSeries | None = None
        self._no_series = no_history
        if history is not None:
            try:
                self._site = site_series(history)
            except AadError as error:
                log.warning("going on without the users' behaviour: %s", error)
                self._no_series = str(error)
        self.behaviour = Behaviour(self._site, self._no_series)

    def write(self, pages: Pages) -> dict[str, Link]:
        usage, users = Link(USAGE_PAGE, self._no_history), Link(USERS_PAGE, self._no_series)
        if (history := self._history) is not None:
            usage = _write_page(pages, USAGE_PAGE, lambda: _usage_context(history))
        if site := self._site:
            users = _write_page(pages, USERS_PAGE, lambda: _users_context(site, self.behaviour))
        return {"usage": usage, "users": users}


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
