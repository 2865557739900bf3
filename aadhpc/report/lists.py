"""The report's lists: the columns that each has, and the pages that a long one is spread over."""

import json
import math
from collections.abc import Callable, Iterable, Sequence
from html import escape
from typing import Any, NamedTuple

from markupsafe import Markup

from aadhpc.core.errors import listing
from aadhpc.core.evidence import LONGEST_PATH, cut
from aadhpc.core.text import printable
from aadhpc.report.case_pages import program_of
from aadhpc.report.job_pages import JobPage
from aadhpc.report.pages import Pages, share, user_page
from aadhpc.report.wording import figure, moment, score_text
from aadhpc.review.cases import kinds_of_evidence
from aadhpc.store.cases import Case

_ROWS_A_PAGE = 1000
_LONGEST_NAME, _LONGEST_GROUNDS = 60, 120


class Cell(NamedTuple):
    """It sorts by its `value`, if it has one. The `hint` shows under the pointer, and is searched too."""

    text: str
    link: str = ""
    value: float | None = None
    hint: str = ""


class Column(NamedTuple):
    """`kind` is its class in the stylesheet. Those of the kinds `number`, `time` and `new` are not searched."""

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

    def body(self, folder: str) -> Markup:
        """The rows as report.js also draws them. A template takes several times as long over a large report."""
        openings = [f'<td class="{column.kind}"' if column.kind else "<td" for column in self.kind.columns]
        parts = []
        for row in self.rows:
            parts.append("<tr>")
            for opening, (text, link, value, hint) in zip(openings, row, strict=True):
                content = f'<a href="{folder}{link}">{escape(text)}</a>' if link else escape(text)
                sorted_by = "" if value is None else f' data-value="{value}"'
                title = f' title="{escape(hint)}"' if hint else ""
                parts.append(f"{opening}{sorted_by}{title}>{content}</td>")
            parts.append("</tr>\n")
        return Markup("".join(parts))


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
    case: Case | None

    @classmethod
    def of(cls, page: JobPage, which: str, case: Case | None) -> "JobLine":
        record = page.record
        node, grounds = record["node"], record["reason"]
        if which == "sick":
            node, grounds = (_distinct(one[key] for one in record["sick_nodes"]) for key in ("node", "label"))
        elif record["reviewer"]:
            grounds = cut(record["detail"], _LONGEST_GROUNDS)
        return cls(
            page.file_name,
            record["job_id"],
            cut(page.job.name, LONGEST_PATH) if page.job else "",
            record["user"],
            record["account"],
            (case and case.subject.path) or (record["program"]["path"] if record["program"] else ""),
            moment(record["end"]),
            {"judged": "abuse", "cleared": "cleared"}.get(which, record["verdict"]),
            record["score"],
            node or "",
            record["reviewer"] or "",
            grounds or "",
            case,
        )


def _distinct(names: Iterable[str]) -> str:
    return listing(dict.fromkeys(names))


def _text(text: str, link: str = "") -> Cell:
    return Cell(printable(text), link)


def _name(text: str, whole: str = "") -> Cell:
    shown, whole = cut(text, _LONGEST_NAME), whole or text
    return Cell(printable(shown), hint=printable(whole) if whole != shown else "")


def _count(count: int) -> Cell:
    return Cell(f"{count:,}", value=count)


def _case(case: Case | None) -> Cell:
    return Cell(str(case.id), f"case-{case.id}.html", case.id) if case else Cell("")


def _hours(hours: float) -> Cell:
    return Cell(figure(hours) if hours else "-", value=hours)


def _program(job: JobLine) -> Cell:
    """A search for an interpreter's script finds the job too."""
    whole = job.case.subject.name if job.case and job.case.subject.path else job.path
    return _name(job.path.rpartition("/")[2], whole)


_USER = Column("User", lambda row: _text(row.user, user_page(row.user) if row.user else ""))
_JOB = (
    Column("Job", lambda job: _text(job.job_id, job.page), "brief"),
    Column("Program", _program),
    Column("Name", lambda job: _name(job.name)),
    _USER,
    Column("Account", lambda job: _text(job.account)),
    Column("Ended", lambda job: Cell(job.ended), "time"),
)
_SCORE = Column("Score", lambda job: Cell(score_text(job.score), value=job.score), "number")
_NODE = Column("Node", lambda job: _text(job.node))
_REVIEWER = Column("Judged by", lambda job: _text(job.reviewer))
_GROUNDS = Column("Grounds", lambda job: _text(job.grounds), "wide")
_STANDING = Column("Verdict", lambda job: Cell(job.standing))
_IN_CASE = Column("Case", lambda job: _case(job.case), "number")
_CASE = (
    Column("Case", lambda line: _case(line.case), "number"),
    _USER,
    Column("Program", lambda line: _name(program_of(line.case)), "wide"),
    Column("Jobs", lambda line: _count(line.case.jobs), "number"),
)
_OPEN_CASE = (
    _CASE[0],
    Column("New", lambda line: Cell("new" * line.is_new, value=int(not line.is_new)), "new"),
    *_CASE[1:3],
    Column("Evidence", lambda line: Cell(", ".join(kinds_of_evidence(line.case))), "wide"),
    _CASE[3],
    Column("Core-hours", lambda line: _hours(line.case.core_hours), "number"),
    Column("GPU-hours", lambda line: _hours(line.case.gpu_hours), "number"),
    Column("Score", lambda line: Cell(score_text(line.case.score), value=line.case.score), "number"),
    Column("Last ended", lambda line: Cell(moment(line.case.last_end)), "time"),
)
_CLOSED_CASE = (
    *_CASE,
    Column("State", lambda line: Cell(line.case.state)),
    Column("Closed", lambda line: Cell(moment(line.case.closed_at)), "time"),
    Column("By", lambda line: _text(line.case.closed_by or "")),
    Column("Grounds", lambda line: _text(cut(line.case.closed_why or "", _LONGEST_GROUNDS)), "wide"),
)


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
    "cases": Kind(
        "Open cases", "Each is one user's suspect runs of one program. The most urgent is first.", _OPEN_CASE, shown=25
    ),
    "closed": Kind("Closed cases", "A person has allowed or confirmed these.", _CLOSED_CASE, "Closed", 10),
    "suspect": Kind(
        "Review queue", "Jobs that look like abuse, with the highest score first.", (*_JOB, _IN_CASE, _SCORE), "Score"
    ),
    "unsure": Kind(
        "Unsure",
        "These have a score, but not one to act on. Indistinct jobs are only counted, under Coverage.",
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
    "waste": Kind(
        "Users with idle resources",
        "What their jobs held and did not use, with the most first. None of it is held against a job.",
        (
            _USER,
            Column("Jobs", lambda row: _count(row.jobs), "number"),
            Column("Idle core-hours", lambda row: _hours(row.idle_core_hours), "number"),
            Column("Idle GPU-hours", lambda row: _hours(row.idle_gpu_hours), "number"),
            Column("Unused GiB-hours", lambda row: _hours(row.unused_gib_hours), "number"),
        ),
        shown=10,
    ),
    "jobs": Kind(
        "Jobs", "", (*(column for column in _JOB if column is not _USER), _STANDING, _IN_CASE, _SCORE), shown=100
    ),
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
