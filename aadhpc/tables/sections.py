"""The slow way through some lines of a table, for when they are not all plain rows of one width under one header."""

import csv
import io
import itertools
import logging
import re
from collections.abc import Iterator

from aadhpc.core.errors import InputError
from aadhpc.tables.reader import Table, refuse_repeated_columns, with_header
from aadhpc.tables.remarks import is_comment, is_marker, is_remark, is_sadf_event

# Any time has this, and the name of a column of times does not.
LIKE_A_TIME = r"\d[\d:]"

_IS_LIKE_A_TIME = re.compile(LIKE_A_TIME).search
_CLOSING = dict(zip("[({<'|", "])}>'|", strict=True))

log = logging.getLogger(__name__)


def sections(table: Table, text: str, key: str) -> Iterator[tuple[Table, str]]:
    """Each header's rows, as CSV of its width. `key` is the column of times, by which a header is known.

    A last row that was cut short by a running writer is dropped.
    """
    rows = list(csv.reader(io.StringIO(text), delimiter=table.delimiter, skipinitialspace=True))
    if rows and not text.endswith("\n") and len(rows[-1]) < len(table.header):
        rows.pop()
    records: list[list[str]] = []
    for row in rows:
        if _is_plain(table, row, key):
            records.append(row)
        elif other := _as_header(table, row, key):
            if other is not table:
                yield table, _written(table, records)
                table, records = other, []
        elif row and is_comment(row[0]) and "\n" in "".join(row):
            raise InputError(f"{table.path}: the comment {row[0][:80]!r} opens a quote that hides rows; remove it")
        elif not _is_no_record(row):
            records.append(row)
    yield table, _written(table, records)


def _is_plain(table: Table, row: list[str], key: str) -> bool:
    has_time = len(row) == len(table.header) and _IS_LIKE_A_TIME(row[table.found[key]])
    return bool(has_time) and not is_comment(row[0]) and not is_sadf_event(row)


def _as_header(table: Table, row: list[str], key: str) -> Table | None:
    """A comment may name a time too, so a header begins with # only if the one before it did."""
    cells = tuple(cell.strip("\ufeff ") for cell in row)
    if cells[-len(table.header) :] == table.header:
        return table
    if len(cells) < 2 or any(cell.replace(".", "").isdigit() for cell in cells):
        return None
    other = with_header(table, cells)
    is_credible = not is_comment(cells[0]) or is_comment(table.header[0])
    if key not in other.found or not is_credible:
        return None
    refuse_repeated_columns(other)
    return other


def _is_no_record(row: list[str]) -> bool:
    """A line with another delimiter is no marker, and must not be lost as one."""
    if not row or is_comment(row[0]) or is_remark(row[0].strip()) or is_sadf_event(row):
        return True
    return is_marker(row) and not re.search(r"\d[,;|\t]|[,;|\t]\d", row[0])


def _written(table: Table, rows: list[list[str]]) -> str:
    width, written = len(table.header), io.StringIO()
    if short := next((row for row in rows if len(row) < width and any(row)), None):
        log.warning("%s; its last columns are taken to be blank", _misfit(table, short))
    fitted = (row if len(row) == width else _fitted(table, row) for row in rows)
    csv.writer(written, delimiter=table.delimiter).writerows(fitted)
    return written.getvalue()


def _fitted(table: Table, row: list[str]) -> list[str]:
    width = len(table.header)
    cells = list(_with_lists_joined(row, table.delimiter)) if len(row) > width else row
    # Under sadf's CPU*, the total is followed by each processor's share.
    if any(cell.strip() for cell in cells[width:]) and not table.header[-1].endswith("*"):
        raise InputError(_misfit(table, row))
    return (cells + [""] * width)[:width]


def _with_lists_joined(row: list[str], delimiter: str) -> Iterator[str]:
    """A list such as [1,2,3] is one value, although it has no quotes."""
    cells = iter(row)
    for cell in cells:
        parts, closing = [cell], _CLOSING.get(cell[:1], "")
        while not parts[-1].endswith(closing) and (more := list(itertools.islice(cells, 1))):
            parts += more
        yield from [delimiter.join(parts)] if parts[-1].endswith(closing) else parts


def _misfit(table: Table, row: list[str]) -> str:
    shown = table.delimiter.join(row)[:80]
    return f"{table.path}: the row {shown!r} has {len(row)} values for {len(table.header)} columns"
