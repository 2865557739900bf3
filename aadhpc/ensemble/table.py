"""Reading and cleaning a user's table: which columns are numbers, which are words, and which cells are blank.

Labels and categories that differ only in how they were typed, as `Attack` and `attack` do, are made one.
"""

import functools
import itertools
import logging
import re
from array import array
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aadhpc.core.blanks import BLANK
from aadhpc.core.errors import InputError, listing, suggestion
from aadhpc.core.series import Ints
from aadhpc.ensemble.columns import Column, Columns, Words, take
from aadhpc.tables.numbers import OTHER_MARK, as_numbers, decimal_marks, unclear
from aadhpc.tables.reader import Table, is_row_number, open_table, plain_name, read_rows, row_numbers
from aadhpc.tables.spellings import usual_spellings

MAX_ROWS, MAX_CELLS = 2_000_000, 100_000_000

_CELLS_A_BATCH = 1 << 18
# So many rows show which decimal marks a table has.
_ROWS_FOR_MARKS = 1000
_BELOW_1000 = r"^[-+]?[1-9]\d{0,2}$"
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


def read_to_learn(path: Path, label: str, drop: Sequence[str] = ()) -> tuple[Columns, Words]:
    """Every column but the label, those to drop, and the row numbers that pandas leaves behind."""
    table = _table_with(path, label)
    label_at = table.found[label]
    if table.header_line > 1 and as_numbers(pa.array(filter(None, table.header), pa.string())).drop_null():
        raise InputError(f"{path} has {label!r} as a value, in line {table.header_line}; --label takes a column")
    left_out = {label_at, *(_position(table, name, "--drop names") for name in drop)}
    kept = [at for at, name in enumerate(table.header) if at not in left_out and not is_row_number(name)]
    if not kept:
        raise InputError(f"{path} has no column to learn from besides {label!r}")
    if numbering := [repr(name) for at, name in enumerate(table.header) if at not in {*left_out, *kept}]:
        log.info("%s: left out as row numbers: %s; rename a column to have it used", path, listing(numbering))
    (labels, *others), _ = _read(table, [label_at, *kept])
    columns = _columns(table, {table.header[at]: cells for at, cells in zip(kept, others, strict=True)}, {})
    words = _words(labels)
    filled = _labelled(words, path)
    return take(columns, filled), words[filled]


def read_to_score(path: Path, numeric: Mapping[str, bool], label: str | None) -> Rows:
    """The columns in `numeric`, each as the kind that it was in training. `labels` is None if there are none."""
    table = _table_with(path, next(iter(numeric)))
    positions = [_position(table, name, "the model reads") for name in numeric]
    for name, at in zip(numeric, positions, strict=True):
        if name != table.header[at] and positions.count(at) > 1:
            raise InputError(f"{path} has no column {name!r}, which the model reads beside {table.header[at]!r}")
    label_at = _find(table, label) if label else None
    read, lines = _read(table, positions + ([] if label_at is None else [label_at]))
    columns = _columns(table, dict(zip(numeric, read, strict=False)), numeric)
    places = np.array(row_numbers(table, lines), np.intp)
    if label_at is None:
        return Rows(columns, None, places)
    words = _words(read[-1])
    filled = _labelled(words, path)
    return Rows(take(columns, filled), words[filled], places[filled])


def _table_with(path: Path, name: str) -> Table:
    return open_table(path, {name: [name]}, [name], lookalikes=True)


def _find(table: Table, name: str) -> int | None:
    if name in table.header:
        return table.header.index(name)
    alike = [at for at, other in enumerate(table.header) if plain_name(other) == plain_name(name)]
    return alike[0] if len(alike) == 1 else None


def _position(table: Table, name: str, wanted_by: str) -> int:
    if (position := _find(table, name)) is None:
        raise InputError(f"{table.path} has no column {name!r}, which {wanted_by}. {suggestion(name, table.header)}")
    return position


def _read(table: Table, positions: Sequence[int]) -> tuple[list[Any], Sequence[int]]:
    """Arrow's text columns, which take a fifth of the memory of Python's strings; and the line that ends each row."""
    most = min(MAX_ROWS, MAX_CELLS // len(positions))
    chunks: list[list[Any]] = [[] for _ in positions]
    rows, lines = read_rows(table), array("q")
    while batch := list(itertools.islice(rows, _CELLS_A_BATCH // len(table.header) + 1)):
        lines.extend(line for line, _ in batch)
        if len(lines) > most:
            raise InputError(
                f"{table.path} has over {most:,} rows, the most for {len(positions)} columns; split or sample it"
            )
        columns = list(zip(*(cells for _, cells in batch), strict=True))
        for of_column, position in zip(chunks, positions, strict=True):
            of_column.append(pa.array(columns[position], pa.large_string()))
    if not lines:
        raise InputError(f"{table.path} has a header and no rows")
    return [pa.chunked_array(of_column) for of_column in chunks], lines


def _distinct(column: Any) -> tuple[Any, Ints]:
    """A column's distinct texts, and which of them each row has."""
    encoded = column.combine_chunks().dictionary_encode()
    return encoded.dictionary, encoded.indices.to_numpy().astype(np.intp)


def _columns(table: Table, read: Mapping[str, Any], numeric: Mapping[str, bool]) -> Columns:
    marks = functools.cache(lambda: decimal_marks(column[:_ROWS_FOR_MARKS] for column in read.values()))
    return {name: _column(column, table, name, marks, numeric=numeric.get(name)) for name, column in read.items()}


def _column(column: Any, table: Table, name: str, marks: Callable[[], set[str]], *, numeric: bool | None) -> Column:
    """Unless `numeric` says, a column is of numbers if most of its filled cells are."""
    if numeric is False:
        return _words(column)
    texts, codes = _distinct(column)
    mark, is_safe = _decimal_mark(texts, table.delimiter, marks)
    parsed = as_numbers(texts, thousands=OTHER_MARK[mark])
    numbers = parsed.to_numpy(zero_copy_only=False)[codes]
    numbers[np.isinf(numbers)] = np.nan
    if count := parsed.take(codes).null_count:
        if numeric is None and (count >= np.isfinite(numbers).sum() or len(texts) <= _FEW_VALUES):
            return _words(column)
        shown = listing((repr(word[:30]) for word in texts.filter(parsed.is_null()).to_pylist()), 3)
        if np.isnan(numbers).all():
            raise InputError(f"{table.path}: column {name!r} held numbers in training, and here has only text: {shown}")
        log.warning(
            "%s: column %r holds numbers, so its text is read as blank (%d cells: %s)", table.path, name, count, shown
        )
    if not is_safe:
        guessed = unclear(texts)[0]
        log.warning(
            "%s: in column %r, %r may have a mark of thousands or of decimals, and is read as %g; "
            "if that is wrong, save the numbers as 1234.5",
            table.path,
            name,
            guessed.as_py(),
            parsed[texts.index(guessed).as_py()].as_py(),
        )
    return np.asarray(np.clip(numbers, -_LARGEST, _LARGEST))


def _decimal_mark(texts: Any, delimiter: str, marks_in_table: Callable[[], set[str]]) -> tuple[str, bool]:
    """For numbers such as 1.200, and whether the choice is safe. If the column leaves it open, the table is asked."""
    if not (doubtful := unclear(texts).to_pylist()):
        return ".", True
    if len(own := decimal_marks([texts])) == 1:
        return min(own), True
    written, shown = doubtful[0][-4], marks_in_table()
    if written == "." and delimiter == "," and "," not in shown:
        return ".", True
    # A program that pads the decimals of 1.200 would pad those of 987 too.
    if any(text.endswith("0") for text in doubtful) and pc.any(pc.match_substring_regex(texts, _BELOW_1000)).as_py():
        return OTHER_MARK[written], False
    if len(shown) == 1:
        return min(shown), written in shown
    # Semicolons are what spreadsheets save with where the comma is the decimal mark.
    return ("," if delimiter == ";" else "."), written == "." and delimiter != ";" and not shown


def _words(column: Any) -> Words:
    texts, codes = _distinct(column)
    return Words.of(list(map(_word, texts.to_pylist())), codes)


def _word(text: str) -> str:
    """Without what changes from one program's saving to another's: 1.0 is 1, and TRUE is true."""
    if (lower := text.lower()) in BLANK:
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


def merged_labels(labels: Words, path: Path) -> Words:
    """Each in its commonest spelling. Single letters stay apart, since their case may be what is to be learnt."""
    counts = labels.counts()
    usual = usual_spellings(sorted(counts, key=counts.__getitem__, reverse=True))
    others = {word: common for word, common in usual.items() if word != common}
    if letters := [f"{common!r} and {word!r}" for word, common in others.items() if len(word) == len(common) == 1]:
        log.warning("%s: these labels are kept apart, so respell them if they are one: %s", path, listing(letters))
    merged = {word: common for word, common in others.items() if len(word + common) > 2}
    return _respelled(labels, merged, f"{path}: among the labels")


def matched_labels(labels: Words, known: Collection[str], path: Path) -> Words:
    return _respelled(labels, _matches(labels, known), f"{path}: among the labels")


def matched_categories(columns: Columns, known: Mapping[str, Collection[str]], path: Path) -> Columns:
    return {
        name: _respelled(column, _matches(column, known[name]), f"{path}: in column {name!r}")
        if name in known and isinstance(column, Words)
        else column
        for name, column in columns.items()
    }


def _matches(words: Words, known: Collection[str]) -> dict[str, str]:
    """The new words that are another spelling of just one known word."""
    filled = list(filter(None, known))
    new = sorted(words.counts().keys() - {"", *filled})
    usual = usual_spellings([*filled, *new])
    alike = Counter(usual[word] for word in filled)
    return {word: usual[word] for word in new if alike[usual[word]] == 1}


def _respelled(words: Words, spellings: Mapping[str, str], where: str) -> Words:
    if not spellings:
        return words
    pairs = (f"{word[:30]!r} as {usual[:30]!r}" for word, usual in spellings.items())
    log.info("%s, reading %s", where, listing(pairs, 3))
    return Words.of([spellings.get(word, word) for word in words.values], words.codes)
