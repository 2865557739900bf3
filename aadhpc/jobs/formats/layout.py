"""Recognising a file of job records by its content, and reading its rows as text."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from aadhpc.core.errors import InputError, listing
from aadhpc.jobs.formats import fixed_width, jobcomp
from aadhpc.jobs.formats.asides import Notices, is_no_record
from aadhpc.jobs.formats.delimited import Splitter
from aadhpc.jobs.formats.fields import FIELDS, find_fields, is_from_sacct, is_slurmdbds, unit_of
from aadhpc.jobs.formats.meanings import Sample
from aadhpc.tables import reader as tables
from aadhpc.tables.reader import Table, plain_name
from aadhpc.tables.remarks import is_comment
from aadhpc.tables.unpacking import is_parquet

_LINES_LOOKED_AT = 300
_USUAL_DELIMITERS = ("|", ",", ";", "\t")
_SWF_JOB = re.compile(r"\s*(?:-?[\d.]++(?:[eE][-+]?\d+)?\s++){18}")
_PUNCTUATION = re.compile(r'[^\w\s"]+')
_DECIMAL_COMMA = re.compile(r"\d+,\d+[A-Za-z]*")


@dataclass(frozen=True)
class Layout:
    """`table.found` has the position of each of FIELDS."""

    kind: Literal["delimited", "fixed", "json", "jobcomp", "swf", "parquet"]
    table: Table
    quoted: bool = False
    from_sacct: bool = False
    spans: fixed_width.Spans = ()
    database: str = ""  # its name, for records that come from no file
    has_state_numbers: bool = False
    notices: Notices = field(default_factory=Notices, compare=False)

    @property
    def origin(self) -> str:
        return self.database or str(self.table.path)

    @property
    def splitter(self) -> Splitter:
        return Splitter(self.table, quoted=self.quoted, from_sacct=self.from_sacct, notices=self.notices)

    @property
    def is_slurmdbds(self) -> bool:
        return is_slurmdbds(self.table.header)

    @property
    def is_archived(self) -> bool:
        """Whether aad-backup wrote it."""
        return self.kind == "parquet" and {"steps", "comments", "extra"} <= set(self.table.header)

    @property
    def may_lack_step_zero(self) -> bool:
        """A spreadsheet takes the step 12.0 for a number, and saves it as 12. It then shows by having no user."""
        return self.quoted and self.from_sacct and {"job_id", "user"} <= self.table.found.keys()

    def name(self, column: str) -> str:
        return self.table.header[self.table.found[column]]

    def unit(self, column: str) -> int:
        return unit_of(column, self.name(column)) if column in self.table.found else 1

    def with_point(self, number: str) -> str:
        """Semicolons are what spreadsheets save with where the comma is the decimal mark."""
        return number.replace(",", ".") if self.table.delimiter == ";" and _DECIMAL_COMMA.fullmatch(number) else number

    def rows(self, required: Sequence[str] = ()) -> Iterator[tuple[int, list[str]]]:
        with tables.read_errors(self.table.path):
            for row in self._rows(required):
                tables.check_row_count(self.table, row[0])
                yield row

    def _rows(self, required: Sequence[str]) -> Iterator[tuple[int, list[str]]]:
        match self.kind:
            case "delimited":
                return self.splitter.rows(tables.read_lines(self.table), self.table.header_line + 1)
            case "fixed":
                return fixed_width.rows(self.table, self.spans, self.notices, required)
            case "jobcomp":
                return jobcomp.rows(self.table, self.notices)
            case "parquet":
                return tables.read_rows(self.table)
            case "json":
                from aadhpc.jobs.formats import sacct_json

                return sacct_json.rows(self.table)
            case "swf":
                from aadhpc.jobs.formats import swf

                return swf.rows(self.table)


def recognise(path: Path, columns: Sequence[str] = (), required: Sequence[str] = ()) -> Layout:
    """`columns` names those of a file that has no header."""
    with tables.read_errors(path):
        if is_parquet(path):
            table = tables.open_table(path, {}, required=())
            layout = Layout("parquet", replace(table, found=find_fields(table.header)))
        else:
            layout = _text_layout(path, tables.first_lines(path, _LINES_LOOKED_AT), columns)
    if not layout.table.found:
        raise _no_header(path, layout.table.header)
    if not layout.from_sacct:
        tables.refuse_repeated_columns(layout.table)
    if layout.kind in ("delimited", "fixed"):
        layout = replace(layout, table=tables.with_date_order(layout.table))
    return _by_values(layout, required) if layout.kind in ("delimited", "parquet") else layout


def table_of(path: Path, header: Sequence[str], delimiter: str = ",", line: int = 0) -> Table:
    return Table(path, tuple(header), find_fields(header), delimiter=delimiter, header_line=line)


def _text_layout(path: Path, lines: list[str], columns: Sequence[str]) -> Layout:
    filled = [line for line in lines if line.strip() and not is_no_record(line)] or [*filter(is_comment, lines)]
    if not filled:
        said = next((f" but for {line.strip()[:100]!r}" for line in lines if line.strip()), "")
        raise InputError(f"{path} is empty{said}; it needs job records, such as those of `sacct -P`")
    if jobcomp.is_record(filled[0]):
        return Layout("jobcomp", table_of(path, jobcomp.HEADER), from_sacct=True)
    if tables.is_json(filled[0]):
        from aadhpc.jobs.formats import sacct_json

        return Layout("json", table_of(path, sacct_json.HEADER))
    if _SWF_JOB.fullmatch(next((line for line in filled if not line.lstrip().startswith(";")), "") + " "):
        from aadhpc.jobs.formats import swf

        return Layout("swf", table_of(path, swf.HEADER))
    return _table_layout(path, lines, columns)


def _table_layout(path: Path, lines: list[str], columns: Sequence[str]) -> Layout:
    best = _likeliest(path, [line * (not _is_aside(line)) for line in lines])
    if not columns and (best is None or len(best.table.found) < 2):  # a header may begin as a comment does
        best = _likeliest(path, [line * (is_comment(line) or not _is_aside(line)) for line in lines])
    named = [column.partition("%")[0] for column in columns]
    if columns and (best is None or len(best.table.found) < min(len(find_fields(named)), 3)):
        return _without_header(path, lines, columns, named)
    if best is None or not best.table.found:
        raise _no_header(path, best.table.header if best else ())
    return best


def _is_aside(line: str) -> bool:
    return is_no_record(line) and not fixed_width.RULE.fullmatch(line)


def _likeliest(path: Path, lines: list[str]) -> Layout | None:
    best: Layout | None = None
    for layout in _with_header(path, lines[: tables.LINES_BEFORE_HEADER]):
        if best and _is_in_body_of(best, layout, lines):
            break
        best = layout if best is None or _merit(layout.table) > _merit(best.table) else best
    return best


def _is_in_body_of(best: Layout, later: Layout, lines: list[str]) -> bool:
    """A title or a pasted command can name columns too, but has no rows under it."""
    table = best.table
    is_credible = len(table.found) > 2 or ("job_id" in table.found and len(table.found) == len(table.header) == 2)
    if later.table.header_line <= table.header_line or not is_credible:
        return False
    between = lines[table.header_line : later.table.header_line - 1 - (later.kind == "fixed")]
    return best.kind == "fixed" or any(table.delimiter in line for line in between)


def _merit(table: Table) -> tuple[int, int]:
    """Split at `|`, the names in `JobID^|^User` are known too, but are not clean."""
    return len(table.found), sum(bool(re.fullmatch(r"[\w ]+", name)) for name in table.header)


def _with_header(path: Path, lines: list[str]) -> Iterator[Layout]:
    """Each way to read one of these lines as the header."""
    for number, (line, below) in enumerate(itertools.zip_longest(lines, lines[1:], fillvalue=""), 1):
        if line.strip() and fixed_width.RULE.fullmatch(below):
            spans = fixed_width.spans_of_rule(below)
            table = table_of(path, fixed_width.header_in(line, spans), line=number + 1)
            yield Layout("fixed", table, from_sacct=True, spans=spans)
            continue
        for delimiter in _delimiters_in_header(line) if line.strip() else ():
            csv_like = delimiter in _USUAL_DELIMITERS
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)) if csv_like else None
            header = [cell.strip() for cell in cells or line.rstrip("\n").split(delimiter)]
            tables.check_column_count(path, header)
            # A row of data can have a job named "job", but it also has numbers.
            if 4 * sum(name[:1].isdigit() for name in header) < len(found := find_fields(header)) or not found:
                table = table_of(path, header, delimiter, number)
                yield _delimited(table, is_from_sacct(header, delimiter), '"' in line)


def _delimiters_in_header(line: str) -> Sequence[str]:
    commonest = [run for run, _ in Counter(_PUNCTUATION.findall(line)).most_common(1)]
    names = "|".join(sorted({names[0] for names in FIELDS.values()}, key=len, reverse=True))
    between = re.match(f"(?>{names})(.{{1,40}}?)(?:{names})", line)
    return list(dict.fromkeys([*_USUAL_DELIMITERS, *commonest, *(between.groups() if between else ())]))


def _delimited(table: Table, from_sacct: bool, has_quotes: bool) -> Layout:
    quoted = table.delimiter in _USUAL_DELIMITERS and (table.delimiter != "|" or has_quotes or not from_sacct)
    return Layout("delimited", table, quoted=quoted, from_sacct=from_sacct)


def _without_header(path: Path, lines: list[str], columns: Sequence[str], names: list[str]) -> Layout:
    if not (found := find_fields(names)):
        raise InputError(f"--columns has no name that is known, such as JobID, User or Start: {listing(names)}")
    skipped = len(list(itertools.takewhile(lambda line: "job_id" in found and not re.search(r"\d", line), lines)))
    sample = [line.rstrip("\n") for line in lines[skipped:] if line.strip() and not is_no_record(line)]
    delimiters = _delimiters_in_rows("".join(sample[:5])[:10_000])

    def fitting(choice: tuple[str, bool]) -> tuple[int, int]:
        delimiter, trailing = choice
        whole = (line for line in sample if line.endswith(delimiter) or not trailing)
        return sum(_count(line, delimiter) == len(names) - 1 + trailing for line in whole), len(delimiter)

    delimiter, trailing = max(itertools.product(delimiters, (False, True)), key=fitting)
    spans = fixed_width.spans_of_format(columns)
    aligned = sum(len(line) > spans[-1][0] and fixed_width.cut(line, spans) is not None for line in sample)
    if aligned > (fits := fitting((delimiter, trailing))[0]):
        return Layout("fixed", table_of(path, names, line=skipped), from_sacct=True, spans=spans)
    commonest = max(delimiters, key="".join(sample).count)
    if not fits or (2 * fits < len(sample) and delimiter != commonest):  # a few lines fit by chance
        delimiter, trailing, fits = commonest, False, 0
    counts = Counter(_count(line, delimiter) + 1 for line in sample)
    # Every line may have a delimiter too many, in a constraint. Reading will show whether that is so.
    if sample and not fits and (min(counts) < len(names) or "constraints" not in map(plain_name, names)):
        raise InputError(
            f"--columns names {len(names)} columns, but the lines of {path} have {counts.most_common(1)[0][0]} values; "
            "give the list that sacct's --format was given"
        )
    return _delimited(table_of(path, names + [""] * trailing, delimiter, skipped), from_sacct=True, has_quotes=False)


def _delimiters_in_rows(text: str) -> list[str]:
    """A run such as `||` is only an empty cell, if `|` also stands alone."""
    counts = Counter(_PUNCTUATION.findall(text))
    runs = (run for run, count in counts.most_common(8) if run not in tuple(".-:/=[]") and counts[run[0]] <= count)
    return [*_USUAL_DELIMITERS, *runs]


def _count(line: str, delimiter: str) -> int:
    return (line if delimiter == "|" else re.sub('"[^"]*"', "", line)).count(delimiter)


def _no_header(path: Path, header: Sequence[str]) -> InputError:
    begins = f" (it has {listing(repr(name[:30]) for name in header)})" if header else ""
    return InputError(
        f"{path} has no header that names columns of job records, such as JobID, User and Start{begins}; "
        "if it was saved without one, give its columns in order with --columns JobID,User,…"
    )


def _by_values(layout: Layout, required: Sequence[str]) -> Layout:
    if layout.is_archived:
        return layout
    rows = [row for _, row in itertools.islice(layout.rows(), _LINES_LOOKED_AT)]
    sample = Sample(layout.table, rows, needs_hosts="nodes" in required)
    found = sample.trusted_fields()
    return replace(layout, table=replace(layout.table, found=found), has_state_numbers=sample.has_state_numbers(found))
