"""Filling in the templates. Whatever goes into one is escaped, and its control codes are made visible."""

import functools
import hashlib
import re
import secrets
import time
from importlib.resources import files
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from aadhpc import __version__
from aadhpc.core.errors import listing
from aadhpc.core.text import printable
from aadhpc.report import charts, wording
from aadhpc.report.case_pages import program_of
from aadhpc.review.cases import kinds_of_evidence

PAGES = "pages"

_ASSETS = ("report.css", "report.js")


class Pages:
    """Writes the overview into `folder`, and all else into its subfolder."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._templates = templates()
        (folder / PAGES).mkdir()
        for name in _ASSETS:
            (folder / PAGES / name).write_bytes((files(__package__) / "templates" / name).read_bytes())

    def write_overview(self, name: str, **values: object) -> None:
        self._write(self._folder / name, "overview.html", pages=f"{PAGES}/", **values)

    def write(self, name: str, template: str, **values: object) -> None:
        self._write(self.path(name), template, pages="", **values)

    def path(self, name: str) -> Path:
        return self._folder / PAGES / name

    def _write(self, path: Path, template: str, **values: object) -> None:
        path.write_text(self._templates.get_template(template).render(values), encoding="utf-8")


def templates() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=lambda name: name != "message.txt",
        finalize=_visible,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    # Browsers disagree on what 'self' allows a file:// page, so the policy names the assets by a nonce.
    environment.globals |= {"nonce": secrets.token_hex(16), "version": __version__, "made_at": time.time()}
    environment.globals |= {"wording": wording, "charts": charts}
    environment.globals |= {"user_page": user_page, "kinds_of_evidence": kinds_of_evidence, "program_of": program_of}
    for function in (wording.moment, wording.duration, wording.figure, wording.score_text, listing, share, lines):
        environment.filters[function.__name__] = function
    environment.filters["thousands"] = "{:,}".format
    return environment


def file_stem(name: str, key: str) -> str:
    """Safe whatever `name` holds, and the same in every report, so that a link in a ticket goes on working."""
    digest = hashlib.sha256(key.encode(errors="surrogatepass")).hexdigest()[:12]
    return f"{re.sub(r'[^0-9A-Za-z_]', '-', name[:24])}-{digest}"


@functools.lru_cache(10_000)
def user_page(user: str) -> str:
    return f"user-{file_stem(user, user)}.html"


def share(part: int, whole: int) -> str:
    """Never rounded to none or to all, unless it is."""
    if 0 < part < whole and not 0.001 <= part / whole <= 0.999:
        return "<0.1%" if 2 * part < whole else ">99.9%"
    return f"{part / (whole or 1):.1%}"


def lines(script: str) -> Markup:
    """It keeps its line breaks and indentation, and other control codes are made visible."""
    return escape("\n".join(map(printable, script.expandtabs().split("\n"))))


def _visible(value: object) -> object:
    if value is None:
        return ""
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value
