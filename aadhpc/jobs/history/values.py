"""Whole columns of job records to numbers: by `shortcuts` where they can, else each distinct text by `cells`."""

import contextlib
import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aadhpc.core.errors import InputError
from aadhpc.core.series import Floats
from aadhpc.core.times import Zone
from aadhpc.jobs import cells
from aadhpc.jobs.formats.layout import Layout
from aadhpc.jobs.history.batches import Mask, mask
from aadhpc.jobs.history.shortcuts import (
    Shortcut,
    Shortcuts,
    floats,
    for_durations,
    for_sizes,
    for_times,
    whole_numbers,
)
from aadhpc.jobs.records import clock_for
from aadhpc.tables.columns import UNITS_A_SECOND, from_wall_clock, seconds_from_epoch


class Cells:
    """Some rows. Numbers are NaN, and texts empty, where a cell is blank or the file lacks the column."""

    def __init__(self, layout: Layout, rows: pa.Table, zone: Zone, chosen: Mask | None = None) -> None:
        """The `chosen` rows are taken from a column when it is first needed, which for steps most never are."""
        self.layout, self._rows, self._zone = layout, rows, zone
        self._names, self._count = set(rows.column_names), len(rows) if chosen is None else int(chosen.sum())
        self._filter = None if chosen is None else pa.array(chosen)
        self.clock = clock_for(zone, layout.table.day_first)
        self._texts: dict[str, Any] = {}

    def __len__(self) -> int:
        return self._count

    def has(self, column: str) -> bool:
        return column in self._names

    def where(self, chosen: Mask) -> "Cells":
        return self if chosen.all() else Cells(self.layout, self._table(), self._zone, chosen)

    def with_text(self, column: str, texts: Any) -> "Cells":
        return Cells(self.layout, self._table().drop_columns(column).append_column(column, texts), self._zone)

    def text(self, column: str) -> Any:
        if column not in self._texts:
            self._texts[column] = _as_text(self._column(column)) if self.has(column) else pa.repeat("", len(self))
        return self._texts[column]

    def matches(self, column: str, pattern: str) -> Mask:
        if not self.has(column):
            return np.zeros(len(self), bool)
        return mask(pc.match_substring_regex(self.text(column), pattern))

    def is_(self, column: str, *texts: str) -> Mask:
        return mask(pc.is_in(self.text(column), pa.array(texts, pa.string())))

    def each_distinct(self, column: str, change: Callable[[str], str]) -> Any:
        encoded = self.text(column).dictionary_encode()
        return pa.array(map(change, encoded.dictionary.to_pylist()), pa.string()).take(encoded.indices)

    def parsed(self, column: str, parse: Callable[[str], float | None], known: Shortcuts | None = None) -> Floats:
        if not self.has(column):
            return np.full(len(self), np.nan)
        return self._parsed(column, self.text(column), parse, known or Shortcuts())

    def counts(self, column: str) -> Floats:
        if self._is_numeric(column):
            return self._numbers(column)
        return self.parsed(column, cells.count, Shortcuts([whole_numbers()]))

    def seconds(self, column: str) -> Floats:
        unit = self.layout.unit(column) if self.has(column) else 1
        if self._is_numeric(column):
            return self._numbers(column) * unit
        if pa.types.is_duration(kind := self._type(column)):
            return floats(self._column(column).cast(pa.int64())) / UNITS_A_SECOND[kind.unit]
        return self.parsed(column, functools.partial(cells.seconds, unit=unit), for_durations(unit))

    def sizes(self, column: str) -> Floats:
        unit = self.layout.unit(column) if self.has(column) else 1
        if self._is_numeric(column):
            return self._numbers(column) * unit
        return self.parsed(column, functools.partial(cells.size, unit=unit), for_sizes(unit))

    def in_tres(self, column: str, name: str) -> Floats:
        """Memory in bytes. Without a unit, what a job is given counts in megabytes, and what it uses in bytes."""
        if not self.has(column):
            return np.full(len(self), np.nan)
        encoded = self.text(column).dictionary_encode()
        found = pc.extract_regex(encoded.dictionary, rf"(?i)(?:^|,){name}=(?P<amount>[\d.]+[KMGTP]?)")
        unit = cells.SIZES["M"] if name == "mem" and column != "TRESUsageInTot" else 1
        parse = functools.partial(cells.size, unit=unit)
        amounts = self._parsed(column, pc.struct_field(found, 0).fill_null(""), parse, for_sizes(unit))
        return amounts.take(np.asarray(encoded.indices))

    def times(self, column: str) -> Floats:
        if self._is_numeric(column):
            times = seconds_from_epoch(self._numbers(column))
        elif pa.types.is_timestamp(kind := self._type(column)):
            times = floats(self._column(column).cast(pa.int64())) / UNITS_A_SECOND[kind.unit]
            times = times if kind.tz else from_wall_clock(times, self._zone)
        else:
            times = self.parsed(column, self.clock, for_times(self._zone))
        # Slurm's database has these for a time that has not come. In a trace that counts from 0, that is a time.
        return np.where((times == 0xFFFF_FFFE) | ((times == 0) & (times > 1e9).any()), np.nan, times)

    def _table(self) -> pa.Table:
        return self._rows if self._filter is None else self._rows.filter(self._filter)

    def _column(self, column: str) -> Any:
        stored = self._rows[column] if self._filter is None else self._rows[column].filter(self._filter)
        stored = stored.combine_chunks()
        return stored.dictionary_decode() if pa.types.is_dictionary(stored.type) else stored

    def _type(self, column: str) -> Any:
        return self._rows.schema.field(column).type if self.has(column) else pa.null()

    def _is_numeric(self, column: str) -> bool:
        return bool(pa.types.is_integer(kind := self._type(column)) or pa.types.is_floating(kind))

    def _numbers(self, column: str) -> Floats:
        numbers = floats(self._column(column))
        return np.where((numbers >= 0) & (numbers < np.inf), numbers, np.nan)

    def _parsed(self, column: str, texts: Any, parse: Callable[[str], float | None], known: Shortcuts) -> Floats:
        def one_by_one(texts: Any) -> Floats:
            try:
                return np.array([parse(self.layout.with_point(text)) for text in texts.to_pylist()], float)
            except ValueError as error:
                raise InputError(f"{self.layout.table.path}, column {self.layout.name(column)!r}: {error}") from error

        def each_distinct(texts: Any) -> Floats:
            encoded = texts.dictionary_encode()
            return _by_shortcuts(encoded.dictionary, known.for_distinct, one_by_one).take(np.asarray(encoded.indices))

        return _by_shortcuts(texts, known.for_rows, each_distinct)


def _as_text(column: Any) -> Any:
    if pa.types.is_list(column.type) or pa.types.is_large_list(column.type):
        column = pc.binary_join(column.cast(pa.list_(pa.string())), ",")
    elif pa.types.is_floating(column.type):
        column = pc.if_else(pc.is_finite(column), column, None)
        with contextlib.suppress(pa.ArrowInvalid):
            column = column.cast(pa.int64())
    elif pa.types.is_nested(column.type):
        return pa.repeat("", len(column))
    column = column.cast(pa.string())
    column = column.fill_null("") if column.null_count else column
    # As signed bytes, all kinds of space come before the first visible character.
    has_spaces = np.frombuffer(column.buffers()[2] or b"", np.int8).min(initial=ord("!")) < ord("!")
    return pc.utf8_trim_whitespace(column) if has_spaces else column


def _by_shortcuts(texts: Any, shortcuts: Sequence[Shortcut], rest: Callable[[Any], Floats]) -> Floats:
    """`rest` reads the texts that no shortcut does."""
    if not shortcuts or not len(texts):
        return rest(texts)
    values, fits = np.full(len(texts), np.nan), mask(shortcuts[0].fits(texts))
    if fits.any():
        with contextlib.suppress(pa.ArrowInvalid):  # such as a 13th month, of which `rest` says more
            values[fits] = shortcuts[0].read(texts.filter(fits))
    left = np.isnan(values)
    values[left] = _by_shortcuts(texts if left.all() else texts.filter(left), shortcuts[1:], rest)
    return values
