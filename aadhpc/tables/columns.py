"""Large tables, a batch of columns at a time. `reader` finds the header; this reads the body at Arrow's speed."""

import contextlib
import functools
import logging
import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import NDArray

from aadhpc.core.errors import InputError
from aadhpc.core.series import Floats
from aadhpc.core.times import DAY, LARGEST_EPOCH_SECONDS, QUARTER_HOUR, Zone, iso, parse_time
from aadhpc.tables.numbers import decimal_marks
from aadhpc.tables.reader import Table, open_body, read_errors, read_line
from aadhpc.tables.readings import Readings, parse_readings
from aadhpc.tables.remarks import COMMENT, REMARK, SADF_EVENTS
from aadhpc.tables.sections import LIKE_A_TIME, sections
from aadhpc.tables.unpacking import open_parquet

UNITS_A_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}

_BATCH_CELLS = 1 << 19
_BATCH_CHARACTERS = 4 << 20
_NOT_FLAT = (pa.types.is_nested, pa.types.is_binary, pa.types.is_large_binary, pa.types.is_fixed_size_binary)
_SPARE_SPACES = re.compile(r"^ +| +$|(?<= ) +", re.MULTILINE)
_TIME_OF_DAY = re.compile(r"\s*\d\d?:\d\d")

log = logging.getLogger(__name__)


class Batch:
    """Some rows under one header. Columns are addressed by position."""

    def __init__(self, table: Table, rows: Any) -> None:
        self.table, self._rows = table, rows
        self._encodings: dict[tuple[int, bool], tuple[list[str], NDArray[np.int32]]] = {}

    def __len__(self) -> int:
        return int(self._rows.num_rows)

    def column(self, position: int) -> Any:
        column = self._rows.column(position)
        return column.dictionary_decode() if pa.types.is_dictionary(column.type) else column

    def is_flat(self, position: int) -> bool:
        """Whether its cells can be read as text. Parquet can also hold lists and raw bytes."""
        kind = self._rows.column(position).type
        return not any(test(kind) for test in _NOT_FLAT)

    def is_text(self, position: int) -> bool:
        """Whether a column holds words, as opposed to numbers with a bad cell among them."""
        readings = self.readings(position)
        return bool(readings.first_fault) and bool(np.isnan(readings.values).all())

    def numbers(self, position: int) -> Floats:
        """NaN where a cell is blank."""
        if fault := (readings := self.readings(position)).first_fault:
            raise self._error(position, fault)
        return readings.values

    def readings(self, position: int) -> Readings:
        """As `numbers`, but a cell that is none is only noted."""
        column = self.column(position)
        # Semicolons are what spreadsheets save with where the comma is the decimal mark, and the point is not.
        if self.table.delimiter != ";":
            with contextlib.suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
                return Readings(_as_floats(column))
        if not _is_string(column):
            return Readings(np.full(len(self), np.nan), faults=[f"it holds {column.type}, and no numbers"])
        encoded = column.fill_null("").dictionary_encode()
        return parse_readings(encoded.dictionary, _as_array(encoded.indices, np.int32), self._marks_beside)

    def times(self, position: int, zone: Zone, date: int | None = None) -> Floats:
        """Unix seconds. If the column has only the time of day, the one at `date` has the rest."""
        column = self.column(position)
        if date not in (None, position) and _TIME_OF_DAY.match(str(column[0].as_py())):
            halves = (pc.utf8_trim_whitespace(half.cast(pa.string())) for half in (self.column(date or 0), column))
            column = pc.binary_join_element_wise(*halves, " ", null_handling="skip")
        if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
            return seconds_from_epoch(_as_floats(column))
        if pa.types.is_timestamp(column.type):
            seconds = _as_floats(column.cast(pa.int64())) / UNITS_A_SECOND[column.type.unit]
            return seconds if column.type.tz else self._from_wall_clock(seconds, zone)
        column = column.cast(pa.string())
        with contextlib.suppress(pa.ArrowInvalid):
            return self._from_wall_clock(_as_floats(column.cast(pa.timestamp("us")).cast(pa.int64())) / 1e6, zone)
        with contextlib.suppress(pa.ArrowInvalid):
            return _as_floats(column.cast(pa.timestamp("us", "UTC")).cast(pa.int64())) / 1e6
        # Times repeat for every node and metric, so there are few to parse one by one.
        encoded = column.dictionary_encode()
        texts = encoded.dictionary.to_pylist()
        parse = functools.partial(parse_time, zone=zone, day_first=self.table.day_first)
        try:
            first, second = (np.array([parse(text, fold=fold) for text in texts], float) for fold in (0, 1))
        except ValueError as error:
            raise self._error(position, str(error)) from error
        if np.isnan(first).any():
            raise self._error(position, "a row has no time; remove it")
        self._warn_if_ambiguous(first, second)
        return first.take(_as_array(encoded.indices, np.int32))

    def groups(
        self, positions: Sequence[int], *, verbatim: bool = False
    ) -> tuple[list[tuple[str, ...]], NDArray[np.int64]]:
        """The distinct combinations of these columns, as text, and the one that each row has."""
        columns = [self.encoded(position, verbatim=verbatim) for position in positions]
        # Rows mostly come in runs, so only the first of each is compared.
        begins_run = np.arange(len(self)) == 0
        for _, codes in columns:
            begins_run[1:] |= codes[1:] != codes[:-1]
        heads = np.flatnonzero(begins_run)
        group_of_run, firsts = np.zeros(len(heads), np.int64), np.zeros(1, np.int64)
        for labels, codes in columns:
            combined = group_of_run * len(labels) + codes[heads]
            _, firsts, group_of_run = np.unique(combined, return_index=True, return_inverse=True)
        groups = [tuple(labels[codes[row]] for labels, codes in columns) for row in heads[firsts]]
        return groups, np.repeat(group_of_run, np.diff(heads, append=len(self)))

    def stored(self, position: int, dtype: type) -> tuple[NDArray[np.bool_], NDArray[Any]]:
        """Which cells are filled, and the cells as they are stored."""
        cells = self.column(position).to_pylist()
        return np.array([cell is not None for cell in cells]), np.array(
            [0 if cell is None else cell for cell in cells], dtype
        )

    def encoded(self, position: int, *, verbatim: bool = False) -> tuple[list[str], NDArray[np.int32]]:
        """A column's distinct texts, and the one that each row has."""
        if (position, verbatim) not in self._encodings:
            column = self._rows.column(position)
            if not pa.types.is_dictionary(column.type) or column.null_count:
                column = self.column(position).cast(pa.string()).dictionary_encode(null_encoding="encode")
            texts = column.dictionary.cast(pa.string()).to_pylist()
            labels = [text or "" for text in texts] if verbatim else list(map(_label, texts))
            self._encodings[position, verbatim] = labels, _as_array(column.indices.cast(pa.int32()), np.int32)
        return self._encodings[position, verbatim]

    def _from_wall_clock(self, seconds: Floats, zone: Zone) -> Floats:
        first, second = (from_wall_clock(seconds, zone, fold) for fold in (0, 1))
        self._warn_if_ambiguous(first, second)
        return first

    def _warn_if_ambiguous(self, first: Floats, second: Floats) -> None:
        if len(repeated := first[second > first]):
            log.warning(
                "%s has times without a zone from the hour that repeats when the clocks go back, and all are read "
                "as its first pass (%s); save times with their offset",
                self.table.path,
                iso(repeated[0]),
            )

    def _marks_beside(self, own: set[str]) -> set[str]:
        """Without semicolons a comma must show that it is decimal, and other columns' commas may be of lists."""
        return self._decimal_marks if self.table.delimiter == ";" else own | {"."}

    @functools.cached_property
    def _decimal_marks(self) -> set[str]:
        return decimal_marks(map(pc.utf8_trim_whitespace, filter(_is_string, self._rows.columns)))

    def _error(self, position: int, problem: str) -> InputError:
        return InputError(f"{self.table.path}, column {self.table.header[position]!r}: {problem}")


def read_batches(
    table: Table, key: str, row_groups: Sequence[int] | None = None, metadata: Any = None
) -> Iterator[Batch]:
    """`key` is the column of times. Rows without one are passed over, as are comments and markers.

    Another header begins another table, so each batch has its own. Of a Parquet file, only some `row_groups` can be
    asked for, and its `metadata` given if already read.
    """
    with read_errors(table.path):
        for own, rows in _parquet_batches(table, row_groups, metadata) if table.parquet else _csv_batches(table, key):
            column = rows.column(own.found[key])
            keep = pc.is_valid(column)
            if _is_string(column):
                nothing = rf"^\s*(\Q{own.header[own.found[key]]}\E|{REMARK})?\s*$"
                keep = pc.and_kleene(keep, pc.invert(pc.match_substring_regex(column, nothing)))
            if (rows := rows if pc.all(keep).as_py() else rows.filter(keep)).num_rows:
                yield Batch(own, rows)


def _parquet_batches(table: Table, row_groups: Sequence[int] | None, metadata: Any) -> Iterator[tuple[Table, Any]]:
    with open_parquet(table.path, metadata=metadata, pre_buffer=False, buffer_size=1 << 20) as file:
        for rows in file.iter_batches(max(_BATCH_CELLS // len(table.header), 1024), row_groups, use_threads=False):
            yield table, rows


def _csv_batches(table: Table, key: str) -> Iterator[tuple[Table, Any]]:
    with open_body(table) as body:
        while text := body.read(_BATCH_CHARACTERS) + read_line(table, body):
            text = text[: text.rfind("\n") + 1] if table.growing else text
            text = _SPARE_SPACES.sub("", text) if table.delimiter == " " else text
            if plain := _plain_rows(table, text, key):
                yield from ((table, rows) for rows in plain)
                continue
            for table, part in sections(table, text, key):  # noqa: B020 - the last header holds for what follows
                yield from ((table, rows) for rows in _parse_csv(table, part))


def _plain_rows(table: Table, text: str, key: str) -> list[Any]:
    """Empty unless every line is a record."""
    try:
        batches = _parse_csv(table, text)
    except pa.ArrowInvalid:
        return []
    for rows in batches:
        has_times = pc.all(pc.match_substring_regex(rows.column(table.found[key]), LIKE_A_TIME)).as_py()
        if not has_times or (
            "#" in text and pc.any(pc.match_substring_regex(rows.column(0), rf"^\s*{COMMENT}")).as_py()
        ):
            return []
    return [] if table.header[1:2] == ("interval",) and any(event in text for event in SADF_EVENTS) else batches


def _parse_csv(table: Table, text: str) -> list[Any]:
    if not text.strip():
        return []
    content, names = text.encode(), [str(position) for position in range(len(table.header))]
    rows = pyarrow.csv.read_csv(
        pa.BufferReader(content),
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(content) + 1),
        pyarrow.csv.ParseOptions(delimiter=table.delimiter),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )
    return [batch for batch in rows.to_batches() if batch.num_rows]


def _is_string(column: Any) -> bool:
    return bool(pa.types.is_string(column.type) or pa.types.is_large_string(column.type))


def _as_array(column: Any, dtype: type[np.generic]) -> NDArray[Any]:
    """A view of the column's buffer. Arrow's own `to_numpy` imports pandas, where that is installed."""
    return np.frombuffer(column.buffers()[1], dtype)[column.offset : column.offset + len(column)]


def _as_floats(column: Any) -> Floats:
    column = column.cast(pa.float64(), safe=False)
    values = _as_array(column, np.float64)
    if column.null_count:
        return np.where(_as_array(column.is_null().cast(pa.uint8()), np.uint8), np.nan, values)
    return values


def _label(text: str | None) -> str:
    """pandas writes a column of whole numbers with blanks in it as 1.0, 2.0."""
    text = (text or "").strip()
    return text.removesuffix(".0") if text.removesuffix(".0").isdigit() else text


def seconds_from_epoch(numbers: Floats) -> Floats:
    """Seconds, milliseconds, microseconds or nanoseconds, told apart by size."""
    return numbers / 1000.0 ** np.searchsorted(LARGEST_EPOCH_SECONDS * np.array([1, 1e3, 1e6]), numbers)


def from_wall_clock(walls: Floats, zone: Zone, fold: int = 0) -> Floats:
    """Unix seconds, from what the clocks in `zone` showed. `fold=1` is the second pass through a repeated hour."""

    def offsets(moments: Floats) -> Floats:
        shown = (datetime.fromtimestamp(0, UTC) + timedelta(seconds=moment) for moment in moments.tolist())
        return np.asarray([wall.replace(tzinfo=zone, fold=fold).timestamp() for wall in shown] - moments)

    bounded = np.fmin(np.fmax(walls, -2e9), LARGEST_EPOCH_SECONDS)
    day_of_row = np.floor(bounded / DAY) * DAY
    days = np.unique(day_of_row)
    day_of_row = np.searchsorted(days, day_of_row)
    of_days = offsets(days)
    of_rows = of_days[day_of_row]
    if (changing := (of_days != offsets(days + DAY))[day_of_row]).any():
        quarters, quarter_of_row = np.unique(bounded[changing] // QUARTER_HOUR * QUARTER_HOUR, return_inverse=True)
        of_rows[changing] = offsets(quarters)[quarter_of_row]
    return np.asarray(walls + of_rows)
