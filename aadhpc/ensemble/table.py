"""Reading and cleaning a user's table: which columns are numbers, which are words, and which cells are blank."""

import csv
import functools
import itertools
import logging
import re
import shutil
import tempfile
import zipfile
from array import array
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from aadhpc.core.errors import InputError, first_line, listing, suggestion
from aadhpc.core.series import Ints
from aadhpc.ensemble.columns import Column, Columns, Words, take
from aadhpc.ensemble.numbers import BLANKS, plain_number, read_numbers, shows_mark
from aadhpc.tables.reader import (
    LINES_BEFORE_HEADER,
    Table,
    check_column_count,
    first_lines,
    is_parquet,
    is_row_number,
    open_table,
    plain_name,
    read_errors,
    read_lines,
    read_rows,
    refuse_repeated_columns,
)
from aadhpc.tables.unpacking import check_expansion

MAX_ROWS, MAX_CELLS = 2_000_000, 100_000_000

_CELLS_A_BATCH = 1 << 18
_DELIMITERS = ",|;\t"
# So many rows show which decimal marks a table has.
_ROWS_FOR_MARKS = 1000
_WHOLE = re.compile(r"(-?\d+)[.,]0+")
# Numbers and text with no more distinct values than this, as in 2, 3, 4 and "more", are categories.
_FEW_VALUES = 12
_LARGEST = 1e100

log = logging.getLogger(__name__)


class Rows(NamedTuple):
    """`places` count from 1 below the header, as a spreadsheet would: a blank row has one, though it is not here."""

    columns: Columns
    labels: Words | None
    places: Ints


class _Cells(NamedTuple):
    """A column's distinct texts, and which of them each row has."""

    texts: list[str]
    codes: Ints


def read_to_learn(path: Path, label: str, drop: Sequence[str] = ()) -> tuple[Columns, Words]:
    """Every column but the label, those to drop, and the row numbers that pandas leaves behind."""
    with _opened(path, label) as table:
        label_at = table.found[label]
        if table.header_line > 1 and any(plain_number(name) is not None for name in table.header if name):
            raise InputError(f"{path} has {label!r} as a value, in line {table.header_line}; --label takes a column")
        left_out = {label_at, *(_position(table, name, path, "--drop names") for name in drop)}
        kept = [at for at, name in enumerate(table.header) if at not in left_out and not is_row_number(name)]
        if not kept:
            raise InputError(f"{path} has no column to learn from besides {label!r}")
        if numbering := [repr(name) for at, name in enumerate(table.header) if at not in {*left_out, *kept}]:
            log.info("%s: left out as row numbers: %s; rename a column to have it used", path, listing(numbering))
        (labels, *others), _ = _read(table, path, [label_at, *kept])
    columns = _columns(table, path, {table.header[at]: cells for at, cells in zip(kept, others, strict=True)}, {})
    words = _words(_distinct(labels))
    filled = _labelled(words, path)
    return take(columns, filled), words[filled]


def read_to_score(path: Path, numeric: Mapping[str, bool], label: str | None) -> Rows:
    """The columns in `numeric`, each as the kind that it was in training. `labels` is None if there are none."""
    with _opened(path, next(iter(numeric))) as table:
        positions = [_position(table, name, path, "the model reads") for name in numeric]
        for name, at in zip(numeric, positions, strict=True):
            if name != table.header[at] and positions.count(at) > 1:
                raise InputError(f"{path} has no column {name!r}, which the model reads beside {table.header[at]!r}")
        label_at = _find(table, label) if label else None
        read, lines = _read(table, path, positions + ([] if label_at is None else [label_at]))
        places = _places(table, lines)
    columns = _columns(table, path, dict(zip(numeric, read, strict=False)), numeric)
    if label_at is None:
        return Rows(columns, None, places)
    words = _words(_distinct(read[-1]))
    filled = _labelled(words, path)
    return Rows(take(columns, filled), words[filled], places[filled])


@contextmanager
def _opened(path: Path, name: str) -> Iterator[Table]:
    """The header is the first line that has `name`."""
    with tempfile.TemporaryDirectory(prefix="aad-") as folder:
        source = _unzipped_parquet(path, Path(folder)) or path
        try:
            table = open_table(source, {name: [name]}, [name])
        except InputError:
            # `open_table` takes cpu and cpu% for one name twice. Spelt exactly, they are two.
            if not (exact := next((one for one in _headers(source) if name in one.header), None)):
                raise
            refuse_repeated_columns(exact)
            table = replace(exact, found={name: exact.header.index(name)})
        yield table


def _headers(path: Path) -> Iterator[Table]:
    """Each way to read one of the first lines as the header."""
    with read_errors(path):
        if is_parquet(path):
            yield open_table(path, {}, [])
            return
        for (number, line), delimiter in itertools.product(
            enumerate(first_lines(path, LINES_BEFORE_HEADER), 1), _DELIMITERS
        ):
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
            check_column_count(path, cells)
            yield Table(path, tuple(map(str.strip, cells)), {}, delimiter=delimiter, header_line=number)


def _unzipped_parquet(path: Path, folder: Path) -> Path | None:
    """Parquet is not read from start to end, so it cannot be streamed out of a zip as text is."""
    with read_errors(path):
        if is_parquet(path) or not zipfile.is_zipfile(path):
            return None
        with zipfile.ZipFile(path) as archive:
            names = {PurePosixPath(entry.filename).name: entry for entry in archive.infolist()}
            found = [name for name in names if name.lower().endswith(".parquet") and not name.startswith(".")]
            if len(found) != 1:
                return None
            entry, unzipped = names[found[0]], folder / found[0]
            check_expansion(path, packed=path.stat().st_size, unpacked=entry.file_size)
            try:
                with archive.open(entry) as packed, unzipped.open("wb") as file:
                    shutil.copyfileobj(packed, file)
            except RuntimeError as error:  # a password, or an unusual compression
                raise InputError(f"cannot read {path}: {first_line(error)[-100:]}; unpack it first") from error
            return unzipped


def _find(table: Table, name: str) -> int | None:
    if name in table.header:
        return table.header.index(name)
    alike = [at for at, other in enumerate(table.header) if plain_name(other) == plain_name(name)]
    return alike[0] if len(alike) == 1 else None


def _position(table: Table, name: str, path: Path, wanted_by: str) -> int:
    if (position := _find(table, name)) is None:
        raise InputError(f"{path} has no column {name!r}, which {wanted_by}. {suggestion(name, table.header)}")
    return position


def _read(table: Table, path: Path, positions: Sequence[int]) -> tuple[list[Any], Ints]:
    """Arrow's text columns, which take a fifth of the memory of Python's strings; and the line that ends each row."""
    most = min(MAX_ROWS, MAX_CELLS // len(positions))
    chunks: list[list[Any]] = [[] for _ in positions]
    lines, count = array("q"), 0

    def noting_lines() -> Iterator[list[str]]:
        for line, cells in read_rows(table):
            lines.append(line)
            yield cells

    rows = noting_lines()
    while batch := list(itertools.islice(rows, _CELLS_A_BATCH // len(table.header) + 1)):
        if (count := count + len(batch)) > most:
            raise InputError(
                f"{path} has over {most:,} rows, the most for {len(positions)} columns; split or sample it"
            )
        columns = list(zip(*batch, strict=True))
        for of_column, position in zip(chunks, positions, strict=True):
            of_column.append(pa.array(columns[position], pa.large_string()))
    if not count:
        raise InputError(f"{path} has a header and no rows")
    return [pa.chunked_array(of_column) for of_column in chunks], np.array(lines, np.intp)


def _places(table: Table, lines: Ints) -> Ints:
    """Lines are not rows where a quoted cell spans several."""
    below_header = lines - table.header_line
    if table.parquet or below_header[-1] == len(lines):
        return below_header
    with read_errors(table.path):
        reader = csv.reader(read_lines(table), delimiter=table.delimiter, skipinitialspace=True)
        return np.fromiter((reader.line_num for _ in reader), np.intp).searchsorted(below_header) + 1


def _distinct(column: Any) -> _Cells:
    encoded = column.combine_chunks().dictionary_encode()
    return _Cells(encoded.dictionary.to_pylist(), encoded.indices.to_numpy().astype(np.intp))


def _columns(table: Table, path: Path, read: Mapping[str, Any], numeric: Mapping[str, bool]) -> Columns:
    @functools.cache
    def marks() -> set[str]:
        heads = (column[:_ROWS_FOR_MARKS].to_pylist() for column in read.values())
        return {mark for texts in heads for mark in ".," if shows_mark(texts, mark)}

    return {
        name: _column(_distinct(column), table, path, name, marks, numeric=numeric.get(name))
        for name, column in read.items()
    }


def _column(
    cells: _Cells, table: Table, path: Path, name: str, marks: Callable[[], set[str]], *, numeric: bool | None
) -> Column:
    """Unless `numeric` says, a column is of numbers if most of its filled cells are."""
    if numeric is False:
        return _words(cells)
    parsed, guess = read_numbers(cells.texts, table.delimiter, marks)
    numbers = np.array(parsed, float)[cells.codes]
    words = [text for text, number in zip(cells.texts, parsed, strict=True) if number is None]
    if words:
        count = int(np.array([number is None for number in parsed])[cells.codes].sum())
        if numeric is None and (count >= np.isfinite(numbers).sum() or len(cells.texts) <= _FEW_VALUES):
            return _words(cells)
        shown = listing((repr(word[:30]) for word in words), 3)
        if np.isnan(numbers).all():
            raise InputError(f"{path}: column {name!r} held numbers in training, and here has only text: {shown}")
        log.warning(
            "%s: column %r holds numbers, so its text is read as blank (%d cells: %s)", path, name, count, shown
        )
    if guess is not None:
        log.warning(
            "%s: in column %r, %r may have a mark of thousands or of decimals, and is read as %g; "
            "if that is wrong, save the numbers as 1234.5",
            path,
            name,
            cells.texts[guess],
            parsed[guess],
        )
    return np.asarray(np.clip(numbers, -_LARGEST, _LARGEST))


def _words(cells: _Cells) -> Words:
    return Words.of(list(map(_word, cells.texts)), cells.codes)


def _word(text: str) -> str:
    """Without what changes from one program's saving to another's: 1.0 is 1, and TRUE is true."""
    if (lower := text.lower()) in BLANKS:
        return ""
    if whole := _WHOLE.fullmatch(text):
        return whole[1]
    return lower if lower in ("true", "false") else text


def _labelled(labels: Words, path: Path) -> Ints | slice:
    """The rows that have a label."""
    if not (blank := labels.counts().get("")):
        return slice(None)
    if blank == len(labels):
        raise InputError(f"no row of {path} has a label")
    log.warning("%s: %d of %d rows have no label, and are left out", path, blank, len(labels))
    return np.flatnonzero(labels.codes != labels.code_of(""))
