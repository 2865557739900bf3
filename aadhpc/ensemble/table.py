"""Reading and cleaning a user's table: which columns are numbers, which are words, and which cells are blank."""

import itertools
import logging
import math
import re
import shutil
import tempfile
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from aadhpc.core.errors import InputError, first_line, listing, suggestion
from aadhpc.core.tables import Table, is_parquet, is_row_number, open_table, plain_name, read_errors, read_rows
from aadhpc.core.unpacking import check_expansion
from aadhpc.ensemble.columns import Column, Columns, Ints, Words, take

MAX_ROWS, MAX_CELLS = 2_000_000, 100_000_000

_CELLS_A_BATCH = 1 << 18
_BLANKS = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "<na>"})
# These can be categories, but among numbers they stand for a blank.
_NO_NUMBER = _BLANKS | {"-", "?", "none"}
_WHOLE = re.compile(r"(-?\d+)[.,]0+")
# Numbers and text with no more distinct values than this, as in 2, 3, 4 and "more", are categories.
_FEW_VALUES = 12
_LARGEST = 1e100

log = logging.getLogger(__name__)


class Rows(NamedTuple):
    columns: Columns
    labels: Words | None


class _Cells(NamedTuple):
    """A column's distinct texts, and which of them each row has."""

    texts: list[str]
    codes: Ints


def read_to_learn(path: Path, label: str, drop: Sequence[str] = ()) -> tuple[Columns, Words]:
    """Every column but the label, those to drop, and the row numbers that pandas leaves behind."""
    with _opened(path, label) as table:
        label_at = table.found[label]
        if table.header_line > 1 and any(_number(name) is not None for name in table.header if name):
            raise InputError(f"{path} has {label!r} as a value, in line {table.header_line}; --label takes a column")
        left_out = {label_at, *(_position(table, name, path, "--drop names") for name in drop)}
        kept = [at for at, name in enumerate(table.header) if at not in left_out and not is_row_number(name)]
        if not kept:
            raise InputError(f"{path} has no column to learn from besides {label!r}")
        if numbering := [repr(name) for at, name in enumerate(table.header) if at not in {*left_out, *kept}]:
            log.info("%s: left out as row numbers: %s; rename a column to have it used", path, listing(numbering))
        labels, *others = _read(table, path, [label_at, *kept])
    columns = {
        table.header[at]: _column(cells, table, path, table.header[at], numeric=None)
        for at, cells in zip(kept, others, strict=True)
    }
    return _labelled(columns, _words(_distinct(labels)), path)


def read_to_score(path: Path, numeric: Mapping[str, bool], label: str | None) -> Rows:
    """The columns in `numeric`, each as the kind that it was in training. `labels` is None if there are none."""
    with _opened(path, *numeric) as table:
        positions = [_position(table, name, path, "the model reads") for name in numeric]
        label_at = _find(table, label) if label else None
        read = _read(table, path, positions + ([] if label_at is None else [label_at]))
    columns = {
        name: _column(cells, table, path, name, numeric=numeric[name])
        for name, cells in zip(numeric, read, strict=False)
    }
    return Rows(columns, None) if label_at is None else Rows(*_labelled(columns, _words(_distinct(read[-1])), path))


@contextmanager
def _opened(path: Path, *names: str) -> Iterator[Table]:
    """The header is the first line that has the first of `names`."""
    with tempfile.TemporaryDirectory(prefix="aad-") as folder:
        yield open_table(_unzipped_parquet(path, Path(folder)) or path, {names[0]: names[:1]}, names[:1])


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


def _read(table: Table, path: Path, positions: Sequence[int]) -> list[Any]:
    """Arrow's text columns, which take a fifth of the memory of Python's strings."""
    most = min(MAX_ROWS, MAX_CELLS // len(positions))
    chunks: list[list[Any]] = [[] for _ in positions]
    rows, count = (cells for _, cells in read_rows(table)), 0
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
    return [pa.chunked_array(of_column) for of_column in chunks]


def _distinct(column: Any) -> _Cells:
    encoded = column.combine_chunks().dictionary_encode()
    return _Cells(encoded.dictionary.to_pylist(), encoded.indices.to_numpy().astype(np.intp))


def _column(column: Any, table: Table, path: Path, name: str, *, numeric: bool | None) -> Column:
    """Unless `numeric` says, a column is of numbers if most of its filled cells are."""
    cells = _distinct(column)
    if numeric is False:
        return _words(cells)
    # Semicolons are what spreadsheets save with where the comma is the decimal mark.
    parsed = [_number(text.replace(",", ".") if table.delimiter == ";" else text) for text in cells.texts]
    numbers = np.array(parsed, float)[cells.codes]
    words = [text for text, number in zip(cells.texts, parsed, strict=True) if number is None]
    if words:
        count = int(np.array([number is None for number in parsed])[cells.codes].sum())
        if numeric is None and (count >= np.isfinite(numbers).sum() or len(cells.texts) <= _FEW_VALUES):
            return _words(cells)
        shown = listing((repr(word[:30]) for word in words), 3)
        log.warning(
            "%s: column %r holds numbers, so its text is read as blank (%d cells: %s)", path, name, count, shown
        )
    return np.asarray(np.clip(numbers, -_LARGEST, _LARGEST))


def _number(text: str) -> float | None:
    """NaN for a blank or an infinity, and None for text."""
    try:
        number = float(text)
    except ValueError:
        return math.nan if text.lower() in _NO_NUMBER else None
    return number if math.isfinite(number) else math.nan


def _words(cells: _Cells) -> Words:
    cleaned = list(map(_word, cells.texts))
    values = tuple(sorted(set(cleaned)))
    return Words(values, Words(tuple(cleaned), cells.codes).places_in(values))


def _word(text: str) -> str:
    """Without what changes from one program's saving to another's: 1.0 is 1, and TRUE is true."""
    if (lower := text.lower()) in _BLANKS:
        return ""
    if whole := _WHOLE.fullmatch(text):
        return whole[1]
    return lower if lower in ("true", "false") else text


def _labelled(columns: Columns, labels: Words, path: Path) -> tuple[Columns, Words]:
    if not (blank := labels.counts().get("")):
        return columns, labels
    if blank == len(labels):
        raise InputError(f"no row of {path} has a label")
    log.warning("%s: %d of %d rows have no label, and are left out", path, blank, len(labels))
    filled = labels.codes != labels.values.index("")
    return take(columns, filled), labels[filled]
