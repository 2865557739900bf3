"""The report's lists: the columns that each has, and the pages that a long one is spread over."""

import json
import math
from collections.abc import Callable, Sequence
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from aadhpc.core.errors import listing
from aadhpc.core.evidence import cut
from aadhpc.core.text import printable
from aadhpc.report.job_pages import JobPage
from aadhpc.report.pages import Pages, share, user_page
from aadhpc.report.wording import moment, score_text

_ROWS_A_PAGE = 1000
_LONGEST_NAME, _LONGEST_GROUNDS = 60, 120


class Cell(NamedTuple):
    """It sorts by its `value`, if it has one. The `hint` shows under the pointer, and is searched too."""

    text: str
    link: str = ""
    value: float | None = None
    hint: str = ""


class Column(NamedTuple):
    """`kind` is `number` or `time`, neither of which is searched."""

    title: str
    cell: Callable[[Any], Cell]
    kind: str = ""


class Kind(NamedTuple):
    """The rows come in descending order of the column `ranked_by`, if there is one."""

    title: str
    about: str
    columns: Sequence[Column]
    ranked_by: str = ""
    shown: int = 50


class Listing(NamedTuple):
    """`rows` are those to show of `total`. A list that is too long for its place has `pages` of its own."""

    name: str
    kind: Kind
    total: int
    pages: int
    rows: Sequence[Sequence[Cell]]


class JobLine(NamedTuple):
    """As much of a job's page as the lists need, so that those of all jobs fit in memory."""

    page: str
    job_id: str
    name: str
    user: str
    account: str
    path: str
    ended: str
    standing: str
    score: float | None
    node: str
    reviewer: str
    grounds: str

    @classmethod
    def of(cls, page: JobPage, which: str) -> "JobLine":
        record = page.record
        node, grounds = record["node"], record["reason"]
        if which == "sick":
            node, grounds = (_distinct(one[key] for one in record["sick_nodes"]) for key in ("node", "label"))
        elif record["reviewer"]:
            grounds = cut(record["detail"], _LONGEST_GROUNDS)
        return cls(
            page.file_name,
            record["job_id"],
            page.job.name if page.job else "",
            record["user"],
            record["account"],
            record["program"]["path"] if record["program"] else "",
            moment(record["end"]),
            {"judged": "abuse", "cleared": "cleared"}.get(which, record["verdict"]),
            record["score"],
            node or "",
            record["reviewer"] or "",
            grounds or "",
        )


def _distinct(names: Any) -> str:
    return listing(dict.fromkeys(names))


def _text(text: str, link: str = "") -> Cell:
    return Cell(printable(text), link)


def _name(text: str, link: str = "", whole: str = "") -> Cell:
    shown, whole = cut(text, _LONGEST_NAME), whole or text
    return Cell(printable(shown), link, hint=printable(whole) if whole != shown else "")


def _count(count: int) -> Cell:
    return Cell(f"{count:,}", value=count)


_USER = Column("User", lambda row: _text(row.user, user_page(row.user) if row.user else ""))
_JOB = (
    Column("Job", lambda job: _text(job.job_id, job.page)),
    Column("Program", lambda job: _name(PurePosixPath(job.path).name if job.path else "", whole=job.path)),
    Column("Name", lambda job: _name(job.name)),
    _USER,
    Column("Account", lambda job: _text(job.account)),
    Column("Ended", lambda job: Cell(job.ended), "time"),
)
_SCORE = Column("Score", lambda job: Cell(score_text(job.score), value=job.score), "number")
_NODE = Column("Node", lambda job: _text(job.node))
_REVIEWER = Column("Judged by", lambda job: _text(job.reviewer))
_GROUNDS = Column("Grounds", lambda job: _text(job.grounds))
_STANDING = Column("Verdict", lambda job: Cell(job.standing))


def _repeaters(title: str, about: str, trouble: str) -> Kind:
    columns = (
        _USER,
        Column(trouble, lambda row: _count(row.troubled), "number"),
        Column("Of jobs", lambda row: _count(row.jobs), "number"),
        Column("Share", lambda row: Cell(share(row.troubled, row.jobs), value=row.troubled / row.jobs), "number"),
        Column("Latest", lambda row: Cell(moment(row.latest)), "time"),
    )
    return Kind(title, about, columns, trouble, shown=10)


KINDS = {
    "suspect": Kind(
        "Review queue", "Jobs that look like abuse, with the highest score first.", (*_JOB, _NODE, _SCORE), "Score"
    ),
    "unsure": Kind(
        "Unsure",
        "These have a score, but not one to act on.",
        (*_JOB, _GROUNDS._replace(title="Reason"), _SCORE),
        "Score",
    ),
    "judged": Kind("Judged to be abuse", "A person has reviewed these.", (*_JOB, _REVIEWER, _GROUNDS), "Ended"),
    "cleared": Kind("Cleared", "A person has judged these to be normal.", (*_JOB, _REVIEWER, _GROUNDS), "Ended", 10),
    "sick": Kind(
        "On sick nodes",
        "Jobs that are on no other list, and ran on a node with an anomaly.",
        (*_JOB, _NODE, _GROUNDS._replace(title="Anomaly")),
    ),
    "suspects": _repeaters(
        "Users with repeated suspects", "One misjudged program, run often, is enough to put its user here.", "Suspects"
    ),
    "missing": _repeaters(
        "Users with repeatedly missing telemetry",
        "A user can switch profiling off, but an outage has the same effect.",
        "Missing",
    ),
    "jobs": Kind("Jobs", "", (*(column for column in _JOB if column is not _USER), _STANDING, _SCORE), shown=100),
}


def write_list(pages: Pages, which: str, items: Sequence[object], *, part_of: str = "", whose: str = "") -> Listing:
    """For the overview, or else for the page `part_of`, whose title is `whose`."""
    kind, name = KINDS[which], f"{part_of.removesuffix('.html')}-{which}" if part_of else which

    def rows(first: int, count: int) -> list[list[Cell]]:
        return [[column.cell(item) for column in kind.columns] for item in items[first : first + count]]

    if len(items) <= kind.shown:
        return Listing(name, kind, len(items), 0, rows(0, kind.shown))
    whole = Listing(name, kind, len(items), math.ceil(len(items) / _ROWS_A_PAGE), rows(0, kind.shown))
    # A page that is opened from a disk may load a script, but no data.
    with pages.path(f"{name}.js").open("w", encoding="ascii") as script:
        script.write(f"wholeLists[{json.dumps(name)}] = [].concat(\n")
        for number in range(1, whole.pages + 1):
            part = rows((number - 1) * _ROWS_A_PAGE, _ROWS_A_PAGE)
            place = {"number": number, "room": _ROWS_A_PAGE, "part_of": part_of, "whose": whose}
            pages.write(f"{name}-{number}.html", "list.html", listing=whole._replace(rows=part), **place)
            terse = [[cell.text if cell[1:] == ("", None, "") else cell for cell in row] for row in part]
            script.write(f"{json.dumps(terse, separators=(',', ':'))},\n")
        script.write(");\n")
    return whole
