"""Reading the usual spellings of a value a whole column at once. They give what `cells` and `parse_time` would."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aadhpc.core.series import Floats
from aadhpc.core.times import Zone
from aadhpc.jobs.cells import SIZES
from aadhpc.tables.columns import from_wall_clock

_DAY = 86_400
_WALL_CLOCK = r"(19|20)\d\d-\d\d-\d\d[T ]\d\d:\d\d(:\d\d(\.\d{1,6})?)?"
_CLOCK = (36_000, 3600, 0, 600, 60, 0, 10, 1)
# sacct's durations, with the seconds that each digit is worth.
_DURATIONS = {
    "00:00:00": _CLOCK,
    "00:00.000": (600, 60, 0, 10, 1, 0, 0.1, 0.01, 0.001),
    **{
        "0" * digits + "-00:00:00": (*(_DAY * 10**power for power in reversed(range(digits))), 0, *_CLOCK)
        for digits in range(1, 6)
    },
}


class Shortcut(NamedTuple):
    """`read` is given the texts that `fits` picks. It may raise ArrowInvalid, or give NaN, for those it cannot read."""

    fits: Callable[[Any], Any]
    read: Callable[[Any], Floats]


class Shortcuts(NamedTuple):
    """Some are so quick that they are tried on every row, before the distinct texts are found."""

    for_rows: Sequence[Shortcut] = ()
    for_distinct: Sequence[Shortcut] = ()


def floats(column: Any) -> Floats:
    return np.asarray(column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False))


def whole_numbers(digits: int = 12, unit: float = 1) -> Shortcut:
    def fits(texts: Any) -> Any:
        return pc.and_(pc.ascii_is_decimal(texts), pc.less_equal(pc.binary_length(texts), digits))

    return Shortcut(fits, lambda texts: floats(texts.cast(pa.int64())) * unit)


def for_times(zone: Zone) -> Shortcuts:
    def local(texts: Any) -> Floats:
        walls = _timestamps(texts, None)
        return from_wall_clock(np.where((walls > 0) & (walls < 4e9), walls, np.nan), zone)

    return Shortcuts(
        (Shortcut(_of_length(len("2026-01-31T08:30:00")), local), whole_numbers(digits=10)),
        (
            Shortcut(_like(_WALL_CLOCK), local),
            Shortcut(_like(r"\d{9,10}\.\d*"), floats),
            Shortcut(_like(rf"{_WALL_CLOCK}(Z|[+-]\d\d:\d\d)"), lambda texts: _timestamps(texts, "UTC")),
        ),
    )


def for_durations(unit: float) -> Shortcuts:
    clocks = (Shortcut(_of_length(len(form)), functools.partial(_duration, form)) for form in _DURATIONS)
    bare = Shortcut(_like(r"\d{1,18}\.\d*"), lambda texts: floats(texts) * unit)
    return Shortcuts((*clocks, whole_numbers(unit=unit)), (bare,))


def for_sizes(unit: float) -> Shortcuts:
    def with_suffix(letter: str, size: float) -> Shortcut:
        fits = _like(rf"\d{{1,18}}(\.\d+)?{letter}[nc]?")
        return Shortcut(fits, lambda texts: floats(pc.ascii_rtrim(texts, "KMGnc")) * size)

    return Shortcuts((), [*(with_suffix(letter, SIZES[letter]) for letter in "KMG"), with_suffix("", unit)])


def _like(pattern: str) -> Callable[[Any], Any]:
    return lambda texts: pc.match_substring_regex(texts, f"^{pattern}$")


def _of_length(length: int) -> Callable[[Any], Any]:
    return lambda texts: pc.equal(pc.binary_length(texts), length)


def _timestamps(texts: Any, zone: str | None) -> Floats:
    return floats(texts.cast(pa.timestamp("us", zone)).cast(pa.int64())) / 1e6


def _duration(form: str, texts: Any) -> Floats:
    packed = texts.cast(pa.binary()).cast(pa.binary(len(form)))
    codes = np.frombuffer(packed.buffers()[1], np.uint8, len(packed) * len(form), packed.offset * len(form))
    seconds, fit = np.zeros(len(packed)), np.ones(len(packed), bool)
    for place, (sign, worth) in enumerate(zip(form, _DURATIONS[form], strict=True)):
        digits = codes[place :: len(form)] - np.uint8(ord(sign))
        fit &= digits <= (9 if worth else 0)
        seconds += digits * float(round(worth * 1000))
    return np.where(fit, seconds / 1000, np.nan)
