"""A column of job records in Arrow. It gives what a plain `Column` does, for the whole column at once."""

import contextlib
import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aadhpc.core.series import Floats, Mask
from aadhpc.core.times import DAY
from aadhpc.jobs.cells import SIZES
from aadhpc.jobs.rows import Column, Form, Parser, Positions
from aadhpc.tables.columns import UNITS_A_SECOND, from_wall_clock, seconds_from_epoch

_WALL_CLOCK = r"(19|20)\d\d-\d\d-\d\d[T ]\d\d:\d\d(:\d\d(\.\d{1,6})?)?"
_CLOCK = (36_000, 3600, 0, 600, 60, 0, 10, 1)
# sacct's durations, with the seconds that each digit is worth.
_DURATIONS = {
    "00:00:00": _CLOCK,
    "00:00.000": (600, 60, 0, 10, 1, 0, 0.1, 0.01, 0.001),
    **{
        "0" * digits + "-00:00:00": (*(DAY * 10**power for power in reversed(range(digits))), 0, *_CLOCK)
        for digits in range(1, 6)
    },
}


class ArrowColumn(Column):
    """`cells` are as the file stores them, until `as_text` has made them strings without nulls."""

    @classmethod
    def of(cls, texts: Iterable[str]) -> Self:
        return cls(pa.array(texts, pa.string()))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        chunks = [chunk for part in parts for chunk in getattr(part.cells, "chunks", [part.cells])]
        return cls(pa.chunked_array(chunks, pa.string()))

    def __getitem__(self, rows: Mask | Positions) -> Self:
        return type(self)(self.cells.filter(rows) if rows.dtype == bool else self.cells.take(rows))

    def tolist(self) -> list[str]:
        return list(self.cells.to_pylist())

    def as_text(self) -> Self:
        column = self._whole()
        if pa.types.is_list(column.type) or pa.types.is_large_list(column.type):
            column = pc.binary_join(column.cast(pa.list_(pa.string())), ",")
        elif pa.types.is_floating(column.type):
            column = pc.if_else(pc.is_finite(column), column, None)
            with contextlib.suppress(pa.ArrowInvalid):
                column = column.cast(pa.int64())
        elif pa.types.is_nested(column.type):
            column = pa.repeat("", len(column))
        column = column.cast(pa.string())
        column = column.fill_null("") if column.null_count else column
        # As signed bytes, all kinds of space come before the first visible character.
        has_spaces = np.frombuffer(column.buffers()[2] or b"", np.int8).min(initial=ord("!")) < ord("!")
        return type(self)(pc.utf8_trim_whitespace(column) if has_spaces else column)

    def stored_numbers(self, form: Form) -> Floats | None:
        kind = self.cells.type
        if pa.types.is_integer(kind) or pa.types.is_floating(kind):
            numbers = _floats(self.cells)
            numbers = np.where((numbers >= 0) & (numbers < np.inf), numbers, np.nan)
            return seconds_from_epoch(numbers) if form.kind == "time" else numbers * form.unit
        is_time = form.kind == "time" and pa.types.is_timestamp(kind)
        if not is_time and not (form.kind == "duration" and pa.types.is_duration(kind)):
            return None
        seconds = _floats(self.cells.cast(pa.int64())) / UNITS_A_SECOND[kind.unit]
        return from_wall_clock(seconds, form.zone, form.fold) if is_time and not kind.tz else seconds

    def distinct(self) -> tuple[Self, Positions]:
        encoded = self._whole().dictionary_encode()
        return type(self)(encoded.dictionary), np.asarray(encoded.indices)

    def numbers(self, parse: Parser, form: Form | None = None) -> Floats:
        for_rows, for_distinct = _shortcuts(form)

        def one_by_one(texts: Any) -> Floats:
            return np.array(list(map(parse, texts.to_pylist())), float)

        def each_distinct(texts: Any) -> Floats:
            distinct, codes = ArrowColumn(texts).distinct()
            return _by_shortcuts(distinct.cells, for_distinct, one_by_one).take(codes)

        return _by_shortcuts(self._whole(), for_rows, each_distinct)

    def matches(self, pattern: str) -> Mask:
        return mask(pc.match_substring_regex(self.cells, pattern))

    def captured(self, pattern: str) -> Self:
        return type(self)(pc.struct_field(pc.extract_regex(self.cells, pattern), 0).fill_null(""))

    def is_one_of(self, *texts: str) -> Mask:
        if len(texts) == 1:
            return mask(pc.equal(self.cells, texts[0]))
        return mask(pc.is_in(self.cells, pa.array(texts, pa.string())))

    def equals(self, other: Self) -> Mask:
        return mask(pc.equal(self.cells, other.cells))

    def all_begin_with_a_digit(self) -> bool:
        return all((bound.as_py() or "")[:1].isdigit() for bound in pc.min_max(self.cells).values())

    def without_suffix(self, suffix: str) -> Self:
        has_it = mask(pc.ends_with(self.cells, suffix))
        return self.replaced(has_it, type(self)(pc.utf8_slice_codeunits(self[has_it].cells, 0, -len(suffix))))

    def around_dot(self) -> tuple[Self, Self]:
        parts = pc.split_pattern(self.cells, ".")
        return type(self)(pc.list_element(parts, 0)), type(self)(pc.list_element(parts, 1))

    def repeated(self) -> Positions:
        """Sorting the texts' last eight bytes finds the few that are worth hashing."""
        ends = pc.binary_slice(pc.ascii_lpad(self._whole(), 8).cast(pa.binary()), -8).cast(pa.binary(8))
        keys = np.frombuffer(ends.buffers()[1] or b"", np.uint64, len(ends))
        in_order = np.sort(keys)
        likely = np.flatnonzero(mask(pc.is_in(keys, pa.array(in_order[1:][in_order[1:] == in_order[:-1]]))))
        _, codes = (some := self[likely]).distinct()
        return np.asarray(likely[(np.bincount(codes)[codes] > 1) & ~some.is_one_of("")])

    def _whole(self) -> Any:
        column = self.cells.combine_chunks() if isinstance(self.cells, pa.ChunkedArray) else self.cells
        return column.dictionary_decode() if pa.types.is_dictionary(column.type) else column


def mask(column: Any) -> Mask:
    filled = column.fill_null(False) if column.null_count else column
    return np.asarray(filled.to_numpy(zero_copy_only=False), bool)


class _Shortcut(NamedTuple):
    """`read` is given the texts that `fits` picks. It may raise ArrowInvalid, or give NaN, for those it cannot read."""

    fits: Callable[[Any], Any]
    read: Callable[[Any], Floats]


def _shortcuts(form: Form | None) -> tuple[Sequence[_Shortcut], Sequence[_Shortcut]]:
    """For the usual spellings. The first are quick enough to be tried on every row, the others on distinct texts."""
    match form:
        case Form("count"):
            return [_whole_numbers()], []
        case Form("duration", unit):
            clocks = (_Shortcut(_of_length(len(clock)), functools.partial(_duration, clock)) for clock in _DURATIONS)
            bare = _Shortcut(_like(r"\d{1,18}\.\d*"), lambda texts: _floats(texts) * unit)
            return [*clocks, _whole_numbers(unit=unit)], [bare]
        case Form("size", unit):
            return [], [*(_sizes(letter, SIZES[letter]) for letter in "KMG"), _sizes("", unit)]
        case Form("time"):
            local = functools.partial(_local_times, form)
            return [_Shortcut(_of_length(len("2026-01-31T08:30:00")), local), _whole_numbers(digits=10)], [
                _Shortcut(_like(_WALL_CLOCK), local),
                _Shortcut(_like(r"\d{9,10}\.\d*"), _floats),
                _Shortcut(_like(rf"{_WALL_CLOCK}(Z|[+-]\d\d:\d\d)"), lambda texts: _timestamps(texts, "UTC")),
            ]
    return [], []


def _by_shortcuts(texts: Any, shortcuts: Sequence[_Shortcut], rest: Callable[[Any], Floats]) -> Floats:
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


def _floats(column: Any) -> Floats:
    return np.asarray(column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False))


def _whole_numbers(digits: int = 12, unit: float = 1) -> _Shortcut:
    def fits(texts: Any) -> Any:
        return pc.and_(pc.ascii_is_decimal(texts), pc.less_equal(pc.binary_length(texts), digits))

    return _Shortcut(fits, lambda texts: _floats(texts.cast(pa.int64())) * unit)


def _sizes(letter: str, size: float) -> _Shortcut:
    fits = _like(rf"\d{{1,18}}(\.\d+)?{letter}[nc]?")
    return _Shortcut(fits, lambda texts: _floats(pc.ascii_rtrim(texts, "KMGnc")) * size)


def _local_times(form: Form, texts: Any) -> Floats:
    walls = _timestamps(texts, None)
    return from_wall_clock(np.where((walls > 0) & (walls < 4e9), walls, np.nan), form.zone, form.fold)


def _like(pattern: str) -> Callable[[Any], Any]:
    return lambda texts: pc.match_substring_regex(texts, f"^{pattern}$")


def _of_length(length: int) -> Callable[[Any], Any]:
    return lambda texts: pc.equal(pc.binary_length(texts), length)


def _timestamps(texts: Any, zone: str | None) -> Floats:
    return _floats(texts.cast(pa.timestamp("us", zone)).cast(pa.int64())) / 1e6


def _duration(form: str, texts: Any) -> Floats:
    packed = texts.cast(pa.binary()).cast(pa.binary(len(form)))
    codes = np.frombuffer(packed.buffers()[1], np.uint8, len(packed) * len(form), packed.offset * len(form))
    seconds, fit = np.zeros(len(packed)), np.ones(len(packed), bool)
    for place, (sign, worth) in enumerate(zip(form, _DURATIONS[form], strict=True)):
        digits = codes[place :: len(form)] - np.uint8(ord(sign))
        fit &= digits <= (9 if worth else 0)
        seconds += digits * float(round(worth * 1000))
    return np.where(fit, seconds / 1000, np.nan)
