"""sacct's default output: columns of fixed width, in which a value that is too long is cut off and ends in +."""

import itertools
import logging
import re
from collections.abc import Iterable, Iterator, Sequence

from aadhpc.core.errors import InputError
from aadhpc.jobs.formats.asides import STATE_OR_TIME, Notices, is_no_record, other_header
from aadhpc.jobs.formats.fields import FIELDS, OF_JOBS_ALONE, looks_like_a_header
from aadhpc.tables.reader import Table, plain_name, read_lines

Spans = tuple[tuple[int, int], ...]

RULE = re.compile(r" *-{2,}( +-+)* *\n?")

_USUAL_WIDTH = 10
_OTHER_WIDTHS = {
    **dict.fromkeys(("submit", "eligible", "start", "end"), 19),
    **dict.fromkeys(("exitcode", "nnodes", "reqcpus", "reqnodes", "ntasks"), 8),
    "jobid": 12,
    "jobidraw": 12,
    "user": 9,
    "group": 9,
    "uid": 6,
    "gid": 6,
    "nodelist": 15,
    "comment": 14,
    "admincomment": 14,
    "systemcomment": 15,
    "constraints": 19,
    "workdir": 20,
    "submitline": 20,
}
# The start of one of these is still of use. That of a number, a time or a host list is not.
_WORDS = ("job_id", "raw_id", "cluster", "user", "Group", "account", "partition", "qos", "state", "name", "SubmitLine")
_WORDS_TOO = ("AdminComment", "SystemComment", "Comment", "Constraints", "WorkDir")
_STEPS = ("batch", "extern", "interactive")

log = logging.getLogger(__name__)


def spans_of_rule(rule: str) -> Spans:
    return tuple(found.span() for found in re.finditer("-+", rule))


def spans_of_format(columns: Sequence[str]) -> Spans:
    """For `sacct -n`, from the list that it was given, such as JobID,JobName%30."""
    spans, start = [], 0
    for column in columns:
        name, _, width = column.partition("%")
        given = int(width.lstrip("-")) if width.lstrip("-").isdigit() else 0
        end = start + (given or _OTHER_WIDTHS.get(plain_name(name), _USUAL_WIDTH))
        spans.append((start, end))
        start = end + 1
    return tuple(spans)


def header_in(line: str, spans: Spans) -> tuple[str, ...]:
    """sacct cuts a name off as well, without a +."""
    known = [name for names in FIELDS.values() for name in names if name[0].isupper()]
    header = []
    for start, end in spans:
        name = line[start:end].strip()
        whole = {other for other in known if other.startswith(name) and len(name) == end - start}
        header.append(whole.pop() if len(whole) == 1 else name)
    return tuple(header)


def cut(record: str, spans: Spans) -> list[str] | None:
    """None if it does not line up. sacct counts bytes, and may cut a character in two; an editor counts characters."""
    readings = [record.replace("\ufffd", "?" * lost).encode().decode("latin-1") for lost in (1, 2, 3)]
    for reading in [record] if record.isascii() else [*readings, record]:
        if not reading[spans[-1][1] :].strip() and not any(reading[end : end + 1].strip() for _, end in spans):
            cells = [reading[start:end] for start, end in spans]
            return cells if reading is record else [cell.encode("latin-1").decode(errors="replace") for cell in cells]
    return None


def rows(table: Table, spans: Spans, notices: Notices, required: Sequence[str] = ()) -> Iterator[tuple[int, list[str]]]:
    """A value of which too little is left is blank, or an error if its column is `required`."""
    columns, warned, last_job = {place: column for column, place in table.found.items()}, set[int](), ""
    for number, padded in _records(table, spans, notices):
        cells = [cell.strip() for cell in padded]
        if "job_id" in table.found:
            job_id = cells[table.found["job_id"]] = _whole_id(table, cells, last_job)
            last_job = last_job if "." in job_id else job_id
        for place in _cut_short(cells, spans, columns):
            column = columns[place]
            advice = f"export the jobs with `sacct -P`, or widen the column as in {table.header[place]}%40"
            if column in required:
                raise InputError(f"{table.where(number)}: sacct cut {cells[place]!r} short; {advice}")
            if place not in warned and column not in ("state", "name") and cells[place] != "Partition+":
                warned.add(place)
                log.warning("%s: sacct cut values such as %r short; %s", table.where(number), cells[place], advice)
            if column not in _WORDS + _WORDS_TOO:
                cells[place] = ""
        yield number, cells


def _cut_short(cells: Sequence[str], spans: Spans, places: Iterable[int]) -> list[int]:
    return [at for at in places if cells[at].endswith("+") and len(cells[at]) >= spans[at][1] - spans[at][0]]


def _records(table: Table, spans: Spans, notices: Notices) -> Iterator[tuple[int, list[str]]]:
    """A newline in a name breaks a record into lines that are together as long as one."""
    width, record, began = spans[-1][1], "", 0
    for number, line in enumerate(itertools.chain(read_lines(table), [""]), table.header_line + 1):
        text = line.rstrip("\n")
        if record and line and len(record) + len(text) <= width + 1 and not _starts_record(table, text, spans):
            record += "\n" + text
            continue
        if record.strip() and not RULE.fullmatch(record) and (cells := _cells(table, began, record, spans, notices)):
            yield began, cells
        record, began = text, number


def _cells(table: Table, number: int, record: str, spans: Spans, notices: Notices) -> list[str] | None:
    """None for what is no record."""
    cells, words = cut(record, spans), record.split()
    has_id = cells is not None and cells[table.found.get("job_id", 0)].strip()[:1].isdigit()
    is_named_so = cells is not None and table.found.get("name") == 0 and record.startswith(" ")
    if header_in(record, spans) == table.header or (is_no_record(record) and not (has_id or is_named_so)):
        return None
    if looks_like_a_header(words):
        raise InputError(other_header(table, number))
    if not (cells or words[0][0].isdigit() or any(map(STATE_OR_TIME.match, words))):
        notices.passed_over(table.path, record)
    elif cells is None:
        raise InputError(f"{table.where(number)} does not line up with the columns; export with `sacct -P`")
    return cells


def _starts_record(table: Table, text: str, spans: Spans) -> bool:
    """Of a line that is short, perhaps only because an editor removed the spaces at its end."""
    if len(text) >= spans[-1][1] or RULE.fullmatch(text):
        return True
    cells = cut(text, spans)
    return cells is not None and cells[table.found.get("job_id", 0)].strip()[:1].isdigit()


def _whole_id(table: Table, cells: list[str], last_job: str) -> str:
    """A step's id is often cut off, even before its dot. It is then the step of the job above it."""
    job_id = cells[table.found["job_id"]]
    if not job_id.endswith("+") or not last_job:
        return job_id
    name = cells[table.found["name"]] if "name" in table.found else ""
    of_jobs = [cells[table.found[column]] for column in OF_JOBS_ALONE if column in table.found]
    parent, dot, begun = job_id[:-1].partition(".")
    is_step = dot or (not any(of_jobs) if of_jobs else name in _STEPS[:2])
    if not is_step:
        return job_id
    step = next((step for step in _STEPS if (begun or name.rstrip("+") or "0") in (step, step[: len(begun) or 9])), "")
    return f"{parent if dot else last_job}.{step or (begun if begun.isdigit() else 0)}"
