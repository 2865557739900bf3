"""The one reader for tables that users bring: CSV as spreadsheets and editors save it, and Parquet."""

import codecs
import csv
import gzip
import io
import itertools
import re
import zlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import IO, Any

from aadhpc.core.errors import InputError, first_line, listing

MAX_LINE = 16 << 20
MAX_COLUMNS = 100_000
# Of a table that is read row by row, as job records and labels are. Telemetry has no such limit.
MAX_ROWS = 50_000_000
# Telemetry compresses some tens of times, and a file that is made to fill memory a thousand.
MAX_EXPANSION = 500

_ALWAYS_UNPACKED = 4 << 20
_ALWAYS_UNPACKED_GROUP = 128 << 20  # Parquet packs a steady metric far better than gzip can
_DELIMITERS = ",|;\t"
_JSON_START = re.compile(r'\s*+(\[\s*+)?(\{\s*("|$)|\[\s*$)')
_LINES_BEFORE_HEADER = 50
_LONGEST_HEADER = 1 << 20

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

    def where(self, number: int) -> str:
        return f"{self.path}, {'row' if self.parquet else 'line'} {number}"


def open_table(path: Path, aliases: Aliases, required: Sequence[str]) -> Table:
    """Find the header: the first line with every required column, whatever its delimiter and letter case."""
    with read_errors(path):
        if path.is_fifo():
            raise InputError(f"{path} is a pipe, which can be read only once; save it to a file first")
        with path.open("rb") as file:
            parquet = file.read(4) == b"PAR1"
        candidates = [_parquet_table(path, aliases)] if parquet else _text_tables(path, aliases)
        closest = None
        for table in candidates:
            if all(column in table.found for column in required):
                _refuse_repeated_columns(table)
                return table
            if closest is None or (len(table.found), len(table.header)) > (
                len(closest.found),
                len(closest.header),
            ):
                closest = table
    if closest is None:
        raise InputError(f"{path} is empty; it needs a header with {', '.join(required)}")
    missing = [column for column in required if column not in closest.found]
    raise InputError(
        f"{path} has no {' or '.join(missing)} column; its header must name {', '.join(required)}, "
        f"and has {listing(repr(name[:30]) for name in closest.header)}"
    )


def read_rows(table: Table) -> Iterator[tuple[int, list[str]]]:
    """Each row as text, with its line number. Blank rows and repeats of the header are passed over."""
    with read_errors(table.path):
        for number, row in _parquet_rows(table) if table.parquet else _csv_rows(table):
            if number > MAX_ROWS:
                raise _too_many_rows(table)
            cells = [cell.strip() for cell in row]
            width = len(table.header)
            if any(cells[width:]):
                raise InputError(
                    f"{table.where(number)} has {len(cells)} values for {width} columns; "
                    f"put quotes around a value that holds {table.delimiter!r}"
                )
            cells = (cells + [""] * width)[:width]
            if any(cells) and tuple(cells) != table.header:
                yield number, cells


@contextmanager
def open_body(table: Table) -> Iterator[IO[str]]:
    """The text of a file from just after its header."""
    with _open_text(table.path) as text:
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
        while line := read_line(table, text):
            yield line


@contextmanager
def read_errors(path: Path) -> Iterator[None]:
    """Report a file that cannot be read as the user's input being wrong."""
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or first_line(error)}") from error
    except (EOFError, ValueError, csv.Error, zlib.error) as error:
        raise InputError(f"{path} is damaged, or is neither CSV nor Parquet: {first_line(error)}") from error


def plain_name(name: str) -> str:
    """A column's name without the case, spaces and punctuation that people vary."""
    return re.sub(r"[\W_]+", "", name).lower()


def is_row_number(name: str) -> bool:
    """Whether a column is the index that pandas leaves behind."""
    return bool(re.fullmatch(r"|index|indexlevel\d+|unnamed\d+", plain_name(name)))


class _Unpacking(gzip.GzipFile):
    def read1(self, size: int = -1) -> bytes:
        """What a text wrapper reads with."""
        assert self.myfileobj
        _check_expansion(self.name, packed=self.myfileobj.tell(), unpacked=self.tell())
        return super().read1(size)


def _check_expansion(path: object, *, packed: int, unpacked: int) -> None:
    if unpacked > max(MAX_EXPANSION * packed, _ALWAYS_UNPACKED):
        raise InputError(f"{path} unpacks to over {MAX_EXPANSION} times its size; if that is right, unpack it first")


def _too_many_rows(table: Table) -> InputError:
    return InputError(f"{table.path} has over {MAX_ROWS:,} rows; split it")


def _open_text(path: Path) -> IO[str]:
    with path.open("rb") as file:
        compressed = file.read(2) == b"\x1f\x8b"
    binary: Any = _Unpacking(path) if compressed else path.open("rb")
    utf16 = binary.peek(2)[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    # Job names can hold any bytes, and one odd name must not cost the whole file.
    return io.TextIOWrapper(binary, encoding="utf-16" if utf16 else "utf-8-sig", errors="replace")


def _find(header: Sequence[str], aliases: Aliases) -> dict[str, int]:
    positions = {plain_name(name): position for position, name in enumerate(header)}
    found = {}
    for column, names in aliases.items():
        if present := [positions[plain] for plain in map(plain_name, names) if plain in positions]:
            found[column] = present[0]
    return found


def _refuse_repeated_columns(table: Table) -> None:
    names = [plain_name(name) for name in table.header]
    wanted = {names[position] for position in table.found.values()}
    for name, count in Counter(
        plain if plain in wanted else name for name, plain in zip(table.header, names, strict=True)
    ).items():
        if name and count > 1:
            raise InputError(f"{table.path} has two columns named {name!r}; remove one")


def _text_tables(path: Path, aliases: Aliases) -> Iterator[Table]:
    with _open_text(path) as text:
        lines = iter(lambda: text.readline(_LONGEST_HEADER), "")
        for number, line in enumerate(itertools.islice(lines, _LINES_BEFORE_HEADER), 1):
            if "\0" in line:
                raise ValueError("it holds binary data; save it as CSV")
            if number == 1 and _JSON_START.match(line):
                raise InputError(f"{path} is JSON; save it as CSV or Parquet, or with `sacct -P`")
            if len(line) == _LONGEST_HEADER:
                raise InputError(
                    f"{path} has a header of over {_LONGEST_HEADER:,} characters; check that it is a table"
                )
            for delimiter in _DELIMITERS if line.strip() else "":
                cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
                if len(cells) > MAX_COLUMNS:
                    raise InputError(f"{path} has over {MAX_COLUMNS:,} columns; check that it is a table")
                header = tuple(cell.strip() for cell in cells)
                yield Table(path, header, _find(header, aliases), delimiter=delimiter, header_line=number)


def _csv_rows(table: Table) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(read_lines(table), delimiter=table.delimiter, skipinitialspace=True)
    for row in reader:
        yield table.header_line + reader.line_num, row


def _parquet_table(path: Path, aliases: Aliases) -> Table:
    import pyarrow.parquet  # slow to import, and scoring from profiles does without it

    with pyarrow.parquet.ParquetFile(path) as file:
        header, groups = tuple(file.schema_arrow.names), map(file.metadata.row_group, range(file.num_row_groups))
        largest = max((group.total_byte_size for group in groups), default=0)
    if largest > _ALWAYS_UNPACKED_GROUP:
        _check_expansion(path, packed=path.stat().st_size, unpacked=largest)
    return Table(path, header, _find(header, aliases), parquet=True)


def _parquet_rows(table: Table) -> Iterator[tuple[int, list[str]]]:
    import pyarrow.parquet

    with pyarrow.parquet.ParquetFile(table.path) as file:
        if file.metadata.num_rows > MAX_ROWS:
            raise _too_many_rows(table)
        rows = (row for batch in file.iter_batches() for row in zip(*batch.to_pydict().values(), strict=True))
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
