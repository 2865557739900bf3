"""The one reader for tables that users bring: CSV as spreadsheets and editors save it, and Parquet."""

import csv
import itertools
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import IO

from aadhpc.core.errors import InputError, first_line, listing
from aadhpc.core.times import DATE_IN_A_CELL
from aadhpc.tables.remarks import is_comment, is_marker, is_remark
from aadhpc.tables.unpacking import check_expansion, check_whole_expansion, is_parquet, open_parquet, open_text

MAX_LINE = 16 << 20
MAX_COLUMNS = 100_000
# Of a table that is read row by row, as job records and labels are. Telemetry has no such limit.
MAX_ROWS = 50_000_000
MAX_EMPTY_LINES = 1 << 20  # as many as a spreadsheet has rows
LINES_BEFORE_HEADER = 50

_ALWAYS_UNPACKED_GROUP = 128 << 20  # Parquet packs a steady metric far better than gzip can
_DELIMITERS = ",|;\t"
_JSON_START = re.compile(r'\s*+(\[\s*+)?(\{\s*("|$)|\[\s*$)')
_LONGEST_HEADER = 1 << 20
_LINES_WITHOUT_A_DATE = 300

# For each column that a reader wants, the names that it goes by, best first.
Aliases = Mapping[str, Sequence[str]]


@dataclass(frozen=True)
class Table:
    """Where a file's header is and what it says. `found` maps each wanted column to its position."""

    path: Path
    header: tuple[str, ...]
    found: Mapping[str, int]
    parquet: bool = False
    delimiter: str = ","
    header_line: int = 0
    growing: bool = False  # a last line without its newline is still being written
    day_first: bool | None = None  # in dates such as 01/02/2026, if another date in the file shows it
    aliases: Aliases = field(default_factory=dict)  # by which `found` was made
    lookalikes: bool = False

    def where(self, number: int) -> str:
        return f"{self.path}, {'row' if self.parquet else 'line'} {number}"


def open_table(
    path: Path, aliases: Aliases, required: Sequence[str], *, lookalikes: bool = False, spaced: bool = False
) -> Table:
    """Find the header: the first line with every required column, whatever its delimiter and letter case.

    With `lookalikes`, names such as cpu and cpu% are two columns, as long as the wanted one is spelt exactly. In a
    `spaced` table, runs of spaces part the columns.
    """
    with read_errors(path):
        candidates = (
            [_parquet_table(path, aliases)]
            if is_parquet(path)
            else _text_tables(path, aliases, " " if spaced else _DELIMITERS)
        )
        closest = _closest(candidates, required)
        if closest is None:
            raise InputError(f"{path} is empty; it needs a header with {', '.join(required)}")
        if missing := [column for column in required if column not in closest.found]:
            raise InputError(
                f"{path} has no {' or '.join(missing)} column; its header must name {', '.join(required)}, "
                f"and has {listing(repr(name[:30]) for name in closest.header)}"
            )
        refuse_repeated_columns(table := replace(closest, lookalikes=lookalikes))
        return with_date_order(table)


def _closest(candidates: Iterable[Table], required: Sequence[str]) -> Table | None:
    """A line of one word may be a title, so it is the header only if there is no better."""
    closest = None
    for table in candidates:
        if all(column in table.found for column in required) and len(table.header) > 1:
            return table
        if closest is None or (len(table.found), len(table.header)) > (len(closest.found), len(closest.header)):
            closest = table
    return closest


def with_header(table: Table, header: Sequence[str]) -> Table:
    """The same file under another header. Among spaces, a # before the header is no column."""
    header = tuple(filter(None, header[header[0] == "#" :]) if table.delimiter == " " else header)
    check_column_count(table.path, header)
    return replace(table, header=header, found=_find(header, table.aliases))


def read_rows(table: Table, key: str | None = None) -> Iterator[tuple[int, list[str]]]:
    """Each row as text, with its line number.

    Blank rows and repeats of the header are passed over. So are comments and markers, if rows have a `key`.
    """
    with read_errors(table.path):
        for number, row in _parquet_rows(table) if table.parquet else _csv_rows(table):
            check_row_count(table, number)
            cells = [cell.strip() for cell in row]
            width = len(table.header)
            if key and any(cells) and _is_no_record(cells, table.found[key]):
                continue
            if key and _is_header(table, cells, key):
                _refuse_other_header(table, cells, number)
                continue
            if any(cells[width:]):
                raise InputError(
                    f"{table.where(number)} has {len(cells)} values for {width} columns; "
                    f"put quotes around a value that holds {table.delimiter!r}"
                )
            cells = (cells + [""] * width)[:width]
            if any(cells) and tuple(cells) != table.header:
                yield number, cells


def _is_header(table: Table, cells: list[str], key: str) -> bool:
    if re.search(r"\d", cells[table.found[key]] if table.found[key] < len(cells) else ""):
        return False
    found = _find(cells, table.aliases)
    return key in found and len(found) > 1


def _refuse_other_header(table: Table, cells: list[str], number: int) -> None:
    if list(filter(None, map(plain_name, cells))) != list(filter(None, map(plain_name, table.header))):
        raise InputError(f"{table.where(number)} is a header with other columns than the first; make them the same")


def _is_no_record(cells: list[str], key: int) -> bool:
    """A lone word with a digit may be a node or a job whose row was left unfinished."""
    is_words = is_marker(cells) and (" " in cells[0] or not re.search(r"\d", cells[0]))
    return is_words or is_comment(cells[0]) or any(map(is_remark, cells[key : key + 1]))


@contextmanager
def open_body(table: Table) -> Iterator[IO[str]]:
    """The text of a file from just after its header."""
    check_whole_expansion(table.path)
    with open_text(table.path) as text:
        for _ in range(table.header_line):
            text.readline()
        yield text


def read_line(table: Table, text: IO[str]) -> str:
    """The next line of `open_body`'s text, or what is left of it; empty at the end."""
    if len(line := text.readline(MAX_LINE + 1)) > MAX_LINE:
        raise InputError(f"{table.path} has a line of over {MAX_LINE:,} characters; check that it is a table")
    return line


def read_lines(table: Table) -> Iterator[str]:
    """Those after the header."""
    with open_body(table) as text:
        yield from lines_left(table, text)


def lines_left(table: Table, text: IO[str], read_already: Iterable[str] = ()) -> Iterator[str]:
    """Empty lines are held back until another comes, because a parser takes far longer to pass over them."""
    empty = 0
    for line in itertools.chain(read_already, iter(partial(read_line, table, text), "")):
        if line != "\n":
            if empty:
                yield from itertools.repeat("\n", empty)
                empty = 0
            yield line
        elif (empty := empty + 1) > MAX_EMPTY_LINES:
            raise InputError(
                f"{table.path} has over {MAX_EMPTY_LINES:,} empty lines in a row; check that it is a table"
            )
    yield from itertools.repeat("\n", empty)


@contextmanager
def read_errors(path: Path) -> Iterator[None]:
    """Report a file that cannot be read as the user's input being wrong."""
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or first_line(error)}") from error
    except (EOFError, ValueError, csv.Error, zlib.error, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is damaged, or is neither CSV nor Parquet: {first_line(error)}") from error


def plain_name(name: str) -> str:
    """A column's name without the case, spaces and punctuation that people vary."""
    return re.sub(r"[\W_]+", "", name).lower()


def is_row_number(name: str) -> bool:
    """Whether a column is the index that pandas leaves behind."""
    return bool(re.fullmatch(r"|index|indexlevel\d+|unnamed\d+", plain_name(name)))


def is_json(line: str) -> bool:
    return bool(_JSON_START.match(line))


def first_lines(path: Path, most: int) -> list[str]:
    """Enough to recognise a file by."""
    lines: list[str] = []
    with open_text(path) as text:
        while len(lines) < most and sum(map(len, lines)) < _LONGEST_HEADER and (line := text.readline(_LONGEST_HEADER)):
            lines.append(line)
    if any("\0" in line for line in lines[:1]):
        raise ValueError("it holds binary data; save it as CSV")
    if lines and len(lines[0]) == _LONGEST_HEADER and not is_json(lines[0]):
        raise InputError(f"{path} has a header of over {_LONGEST_HEADER:,} characters; check that it is a table")
    return [line for line in lines if len(line) < _LONGEST_HEADER or is_json(line)]


def with_date_order(table: Table) -> Table:
    """Settle whether 01/02/2026 is in February, going by a date in the file that can be read in only one way."""
    seen, read = False, 0
    with read_errors(table.path):
        for number, line in enumerate(() if table.parquet else read_lines(table)):
            for first, second in DATE_IN_A_CELL.findall(line):
                if (int(first) > 12) != (int(second) > 12):
                    return replace(table, day_first=int(first) > 12)
                seen = True
            read += len(line)
            if not seen and (number > _LINES_WITHOUT_A_DATE or read > _LONGEST_HEADER):
                break
    return table


def check_row_count(table: Table, rows: int) -> None:
    if rows > MAX_ROWS:
        raise InputError(f"{table.path} has over {MAX_ROWS:,} rows; split it")


def check_column_count(path: Path, header: Sequence[str]) -> None:
    if len(header) > MAX_COLUMNS:
        raise InputError(f"{path} has over {MAX_COLUMNS:,} columns; check that it is a table")


def _text_tables(path: Path, aliases: Aliases, delimiters: str) -> Iterator[Table]:
    for number, line in enumerate(first_lines(path, LINES_BEFORE_HEADER), 1):
        if number == 1 and is_json(line):
            raise InputError(f"{path} is JSON; save it as CSV or Parquet")
        for delimiter in delimiters if line.strip() else "":
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
            table = Table(path, (), {}, delimiter=delimiter, header_line=number, aliases=aliases)
            yield with_header(table, [cell.strip() for cell in cells])


def _find(header: Sequence[str], aliases: Aliases) -> dict[str, int]:
    positions = {plain_name(name): position for position, name in enumerate(header)}
    found = {}
    for column, names in aliases.items():
        if present := [positions[plain] for plain in map(plain_name, names) if plain in positions]:
            exact = (name for name in names if name in header and plain_name(name) == plain_name(header[present[0]]))
            found[column] = next(map(header.index, exact), present[0])
    return found


def refuse_repeated_columns(table: Table) -> None:
    names = [plain_name(name) for name in table.header]
    exact = {at for column, at in table.found.items() if table.lookalikes and table.header[at] in table.aliases[column]}
    wanted = {names[position] for position in table.found.values() if position not in exact}
    for name, count in Counter(
        plain if plain in wanted else name for name, plain in zip(table.header, names, strict=True)
    ).items():
        if name and count > 1:
            raise InputError(f"{table.path} has two columns named {name!r}; remove one")


def row_numbers(table: Table, lines: Sequence[int]) -> list[int]:
    """From those that `read_rows` gives to a spreadsheet's, below the header. A quoted cell can span lines."""
    if table.parquet or lines[-1] - table.header_line == len(lines):
        return [line - table.header_line for line in lines]
    with read_errors(table.path):
        wanted = set(lines)
        return [row for row, (line, _) in enumerate(_csv_rows(table), 1) if line in wanted]


def _csv_rows(table: Table) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(read_lines(table), delimiter=table.delimiter, skipinitialspace=True)
    for row in reader:
        yield table.header_line + reader.line_num, row


def _parquet_table(path: Path, aliases: Aliases) -> Table:
    with open_parquet(path) as file:
        header, groups = tuple(file.schema_arrow.names), map(file.metadata.row_group, range(file.num_row_groups))
        largest = max((group.total_byte_size for group in groups), default=0)
    if largest > _ALWAYS_UNPACKED_GROUP:
        check_expansion(path, packed=path.stat().st_size, unpacked=largest)
    return Table(path, header, _find(header, aliases), parquet=True, aliases=aliases)


def _parquet_rows(table: Table) -> Iterator[tuple[int, list[str]]]:
    with open_parquet(table.path) as file:
        check_row_count(table, file.metadata.num_rows)
        rows = (row for batch in file.iter_batches(1024) for row in zip(*batch.to_pydict().values(), strict=True))
        for number, row in enumerate(rows, 1):
            yield number, [_as_text(value) for value in row]


def _as_text(value: object) -> str:
    match value:
        case None:
            return ""
        case datetime():
            return value.isoformat()
        case list():
            return ",".join(map(_as_text, value))
        case float() if value.is_integer():
            return str(int(value))
        case _:
            return str(value)
