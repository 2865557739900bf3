"""Whole columns of job records to numbers. Arrow reads the usual spellings, and `cells` each distinct other one."""

import contextlib
import functools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aadhpc.core.columns import UNITS_A_SECOND, from_wall_clock, seconds_from_epoch
from aadhpc.core.errors import InputError
from aadhpc.core.series import Floats
from aadhpc.core.times import Zone
from aadhpc.slurm import cells
from aadhpc.slurm.formats.layout import Layout
from aadhpc.slurm.history.batches import Mask, mask
from aadhpc.slurm.records import clock_for

_DAY = 86_400
_BARE = r"^\d{1,18}(\.\d*)?$"
_WALL_CLOCK = r"^(19|20)\d\d-\d\d-\d\d[T ]\d\d:\d\d(:\d\d(\.\d{1,6})?)?$"
_WITH_ZONE = _WALL_CLOCK.removesuffix("$") + r"(Z|[+-]\d\d:\d\d)$"

# For each pattern, what reads a column of texts that match it.
Shortcuts = Mapping[str, Callable[[Any], Floats]]


class Cells:
    """Some rows. Numbers are NaN, and texts empty, where a cell is blank or the file lacks the column."""

    def __init__(self, layout: Layout, rows: pa.Table, zone: Zone) -> None:
        self.layout, self._rows, self._zone = layout, rows, zone
        self.clock = clock_for(zone, layout.table.day_first)
        self._texts: dict[str, Any] = {}

    def __len__(self) -> int:
        return int(self._rows.num_rows)

    def has(self, column: str) -> bool:
        return column in self._rows.column_names

    def where(self, chosen: Mask) -> "Cells":
        return self if chosen.all() else Cells(self.layout, self._rows.filter(chosen), self._zone)

    def with_text(self, column: str, texts: Any) -> "Cells":
        return Cells(self.layout, self._rows.drop_columns(column).append_column(column, texts), self._zone)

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

    def parsed(self, column: str, parse: Callable[[str], float | None], shortcuts: Shortcuts | None = None) -> Floats:
        if not self.has(column):
            return np.full(len(self), np.nan)
        return self._parsed(column, self.text(column), parse, shortcuts or {})

    def counts(self, column: str) -> Floats:
        return self._numbers(column) if self._is_numeric(column) else self.parsed(column, cells.count, _COUNTS)

    def seconds(self, column: str) -> Floats:
        unit = self.layout.unit(column) if self.has(column) else 1
        if self._is_numeric(column):
            return self._numbers(column) * unit
        if self.has(column) and pa.types.is_duration((stored := self._column(column)).type):
            return _floats(stored.cast(pa.int64())) / UNITS_A_SECOND[stored.type.unit]
        shortcuts = {
            r"^(\d{1,9}-)?\d{1,9}:\d\d:\d\d(\.\d+)?$|^\d{1,9}:\d\d(\.\d+)?$": _clock_seconds,
            _BARE: lambda texts: _floats(texts) * unit,
        }
        return self.parsed(column, functools.partial(cells.seconds, unit=unit), shortcuts)

    def sizes(self, column: str) -> Floats:
        unit = self.layout.unit(column) if self.has(column) else 1
        if self._is_numeric(column):
            return self._numbers(column) * unit
        return self.parsed(column, functools.partial(cells.size, unit=unit), _size_shortcuts(unit))

    def in_tres(self, column: str, name: str) -> Floats:
        """Memory in bytes. Without a unit, what a job is given counts in megabytes, and what it uses in bytes."""
        if not self.has(column):
            return np.full(len(self), np.nan)
        encoded = self.text(column).dictionary_encode()
        found = pc.extract_regex(encoded.dictionary, rf"(?i)(?:^|,){name}=(?P<amount>[\d.]+[KMGTP]?)")
        unit = cells.SIZES["M"] if name == "mem" and column != "TRESUsageInTot" else 1
        parse = functools.partial(cells.size, unit=unit)
        amounts = self._parsed(column, pc.struct_field(found, 0).fill_null(""), parse, _size_shortcuts(unit))
        return amounts.take(np.asarray(encoded.indices))

    def times(self, column: str) -> Floats:
        if self._is_numeric(column):
            times = seconds_from_epoch(self._numbers(column))
        elif self.has(column) and pa.types.is_timestamp((stored := self._column(column)).type):
            times = _floats(stored.cast(pa.int64())) / UNITS_A_SECOND[stored.type.unit]
            times = times if stored.type.tz else from_wall_clock(times, self._zone)
        else:
            shortcuts = {
                _WALL_CLOCK: lambda texts: from_wall_clock(_timestamps(texts, None), self._zone),
                r"^\d{1,10}$|^\d{9,10}\.\d*$": _floats,
                _WITH_ZONE: lambda texts: _timestamps(texts, "UTC"),
            }
            times = self.parsed(column, self.clock, shortcuts)
        # Slurm's database has these for a time that has not come. In a trace that counts from 0, that is a time.
        return np.where((times == 0xFFFF_FFFE) | ((times == 0) & (times > 1e9).any()), np.nan, times)

    def _column(self, column: str) -> Any:
        stored = self._rows[column].combine_chunks()
        return stored.dictionary_decode() if pa.types.is_dictionary(stored.type) else stored

    def _is_numeric(self, column: str) -> bool:
        kind = self._rows[column].type if self.has(column) else pa.null()
        return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind))

    def _numbers(self, column: str) -> Floats:
        numbers = _floats(self._column(column))
        return np.where((numbers >= 0) & (numbers < np.inf), numbers, np.nan)

    def _parsed(self, column: str, texts: Any, parse: Callable[[str], float | None], shortcuts: Shortcuts) -> Floats:
        encoded = texts.dictionary_encode()
        texts, values = encoded.dictionary, np.empty(len(encoded.dictionary))
        left = np.arange(len(texts))
        for pattern, read in shortcuts.items():
            if (fits := mask(pc.match_substring_regex(texts, pattern))).any():
                with contextlib.suppress(pa.ArrowInvalid):  # such as a 13th month, of which `parse` says more
                    values[left[fits]] = read(texts.filter(fits))
                    texts, left = texts.filter(~fits), left[~fits]
        try:
            values[left] = np.array([parse(self.layout.with_point(text)) for text in texts.to_pylist()], float)
        except ValueError as error:
            raise InputError(f"{self.layout.table.path}, column {self.layout.name(column)!r}: {error}") from error
        return values.take(np.asarray(encoded.indices))


def _as_text(column: Any) -> Any:
    if pa.types.is_list(column.type) or pa.types.is_large_list(column.type):
        column = pc.binary_join(column.cast(pa.list_(pa.string())), ",")
    elif pa.types.is_floating(column.type):
        column = pc.if_else(pc.is_finite(column), column, None)
        with contextlib.suppress(pa.ArrowInvalid):
            column = column.cast(pa.int64())
    elif pa.types.is_nested(column.type):
        return pa.repeat("", len(column))
    return pc.utf8_trim_whitespace(column.cast(pa.string()).fill_null(""))


def _floats(column: Any) -> Floats:
    return np.asarray(column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False))


_COUNTS: Shortcuts = {r"^\d{1,12}$": _floats}


def _timestamps(texts: Any, zone: str | None) -> Floats:
    return _floats(texts.cast(pa.timestamp("us", zone)).cast(pa.int64())) / 1e6


def _clock_seconds(texts: Any) -> Floats:
    parts = pc.split_pattern(pc.replace_substring(texts, "-", ":"), ":")
    bounds = parts.offsets.to_numpy()
    from_the_end = np.repeat(bounds[1:], np.diff(bounds)) - np.arange(1, bounds[-1] + 1)
    return np.add.reduceat(_floats(parts.values) * np.array([1, 60, 3600, _DAY])[from_the_end], bounds[:-1])


def _size_shortcuts(unit: float) -> Shortcuts:
    def reader(size: float) -> Callable[[Any], Floats]:
        return lambda texts: _floats(pc.utf8_rtrim(texts, "KMGnc")) * size

    sizes = {letter: cells.SIZES[letter] for letter in "KMG"} | {"": unit}
    return {rf"^\d{{1,18}}(\.\d+)?{letter}[nc]?$": reader(size) for letter, size in sizes.items()}
