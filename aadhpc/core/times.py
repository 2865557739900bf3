"""Times as people write them in, Unix seconds inside, ISO 8601 in UTC out."""

import math
import re
from datetime import UTC, datetime, tzinfo
from zoneinfo import ZoneInfo, available_timezones

from aadhpc.core.errors import InputError, suggestion

# None stands for the machine's own zone, as it does in `datetime`.
Zone = tzinfo | None

# Beyond the year 5138 as seconds, so a larger number must be in a finer unit.
LARGEST_EPOCH_SECONDS = 1e11

_YEARS = (1900, 5137)
_NO_TIME = frozenset({"", "unknown", "none", "null", "nat", "nan", "n/a", "na"})
_NUMBER = re.compile(r"\d+(\.\d*)?([eE]\+?\d+)?")
_YEAR_LAST = re.compile(r"(\d{1,2})([./-])(\d{1,2})\2(\d{4})(.*)")
_YEAR_FIRST = re.compile(r"(\d{4})[./-](\d{1,2})[./-](\d{1,2})(.*)")
_CLOCK = re.compile(r"[ T,]+(\d{1,2})(:[\d:.,]+?) ?([AP]M)? ?(Z|UTC|GMT|[+-][\d:]+)?", re.IGNORECASE)


def zone_named(name: str | None) -> Zone:
    if name is None:
        return None
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise InputError(f"unknown time zone {name!r}. {suggestion(name, available_timezones())}") from None


def parse_time(text: str, zone: Zone, *, fold: int = 0) -> float | None:
    """Unix seconds, or None for a blank or one of sacct's words for "not yet".

    `zone` applies where the text has none, and `fold=1` picks the second pass through an hour that the clocks
    repeat. Raises ValueError with a message for the user.
    """
    text = text.strip()
    if text.lower() in _NO_TIME:
        return None
    if _NUMBER.fullmatch(text):
        return _epoch_seconds(text)
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        moment = _parse_respelt(text)
    if not _YEARS[0] <= moment.year <= _YEARS[1]:
        raise ValueError(f"{text!r} is not between the years {_YEARS[0]} and {_YEARS[1]}")
    if moment.tzinfo is None:
        moment = moment.replace(tzinfo=zone, fold=fold)
    return moment.timestamp()


def _epoch_seconds(text: str) -> float:
    number = float(text)
    if number > 1e20 or "E+" in text:
        raise ValueError(f"{text!r} is not a whole time; a spreadsheet may have rounded it")
    if "." in text and 30_000 < number < 80_000:
        raise ValueError(f"{text!r} looks like a spreadsheet's day number; save it as 2026-01-31T08:30:00")
    while number > LARGEST_EPOCH_SECONDS:
        number /= 1000
    return number


def _parse_respelt(text: str) -> datetime:
    unreadable = ValueError(f"{text!r} is not a time; write it as 2026-01-31T08:30:00 or as Unix seconds")
    if found := _YEAR_FIRST.fullmatch(text):
        year, month, day, clock = found.groups()
    elif found := _YEAR_LAST.fullmatch(text):
        day, separator, month, year, clock = found.groups()
        if int(month) > 12:
            day, month = month, day
        elif separator != "." and int(day) <= 12 and int(day) != int(month):
            raise ValueError(f"{text!r} could have the day or the month first; write it as 2026-01-31T08:30:00")
    else:
        raise unreadable
    if clock:
        if not (found := _CLOCK.fullmatch(clock)):
            raise unreadable
        hour, rest, half, offset = found.groups("")
        hours = int(hour) % 12 + 12 * (half.upper() == "PM") if half else int(hour)
        clock = f"T{hours:02}{rest}{'Z' if offset.isalpha() else offset}"
    try:
        return datetime.fromisoformat(f"{year}-{month:0>2}-{day:0>2}{clock}")
    except ValueError:
        raise unreadable from None


def milliseconds(seconds: float) -> int:
    """Rounded up, so that both ends of a half-open range keep the same points."""
    return math.ceil(round(seconds * 1000, 2))


def iso(seconds: float | None) -> str | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC).isoformat()
