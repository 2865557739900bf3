"""Times as people write them in, Unix seconds inside, ISO 8601 in UTC out."""

import math
import re
from datetime import UTC, datetime, timedelta, tzinfo
from zoneinfo import ZoneInfo, available_timezones

from aadhpc.core.blanks import NOT_RECORDED
from aadhpc.core.errors import InputError, suggestion

# None stands for the machine's own zone, as it does in `datetime`.
Zone = tzinfo | None

# In seconds.
HOUR, DAY = 3600, 86_400
# Every change of a zone's offset falls on one, and is by at least two.
QUARTER_HOUR = 900

# Beyond the year 5138 as seconds, so a larger number must be in a finer unit.
LARGEST_EPOCH_SECONDS = 1e11

# The first two numbers of a date such as 01/02/2026, where it begins a cell and a time of day follows.
DATE_IN_A_CELL = re.compile(r"""(?:^|[^\w ./-]|  )\s?(\d\d?)[/-](\d\d?)[/-](?:\d{4}|\d\d)[ T,]+\d\d?:""")

_YEARS = (1900, 5137)
# Slurm's own "no value" is 4294967294.
_NO_TIME = NOT_RECORDED | {"nat", "4294967294"}
_NUMBER = re.compile(r"\d+(\.\d*|(?<=\d{4}),\d+)?([eE]\+?\d+)?")
_COMPACT = re.compile(r"(20[0-4]\d[01]\d[0-3]\d)([0-2]\d[0-5]\d(?:[0-5]\d)?)")
_YEAR_LAST = re.compile(r"(\d{1,2})([./-])(\d{1,2})\2(\d{4}|\d\d)(.*)")
_YEAR_FIRST = re.compile(r"(\d{4})[./-](\d{1,2})[./-](\d{1,2})(.*)")
_CLOCK = re.compile(r"[ T,_-]+(\d{1,2})(:[\d:.,]+?) ?([AP]M)? ?(Z|UTC|GMT|[+-][\d:]+)?", re.IGNORECASE)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_DAY_OF_MONTH, _MONTH = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?", rf"(?P<month>{'|'.join(_MONTHS)})[a-z]*\.?"
_WITH_MONTH_NAME = [
    re.compile(rf"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +)?{form}", re.IGNORECASE)
    for form in (
        rf"{_DAY_OF_MONTH}[ /-]{_MONTH}[ /,-]+(?P<year>\d{{4}})(?P<clock>.*)",
        rf"{_MONTH} +{_DAY_OF_MONTH},? +(?P<year>\d{{4}})(?P<clock>.*)",
        rf"{_MONTH} +{_DAY_OF_MONTH}(?P<clock> .*) (?P<year>\d{{4}})",  # as `date` prints it
    )
]
# What SLURM_TIME_FORMAT=relative gives.
_RELATIVE = re.compile(r"((\d\d? )?[A-Z][a-z]{2,5} +)?\d\d?:\d\d(:\d\d)?")

_FLAG_FORMS = "2026-01-31T08:30:00, yesterday, today, noon, 08:30, now, 90m, 24h, 7d, 2w, now-1days or Unix seconds"
_SECONDS_IN = {"second": 1, "minute": 60, "hour": HOUR, "day": DAY, "week": 7 * DAY}
_DAYS = {"yesterday": -1, "today": 0, "tomorrow": 1}
_HOURS = {"midnight": 0, "noon": 12, "elevenses": 11, "fika": 15, "teatime": 16}
# A capital M alone could be meant for months.
_LENGTH = rf"(?P<count>\d{{1,12}}(?:\.\d+)?) *(?P<unit>(?:{'|'.join(_SECONDS_IN)}|min)s?|[shdw]|(?-i:m))"
_FROM_NOW = re.compile(rf"now(?: *(?P<sign>[+-]) *{_LENGTH}?)?", re.IGNORECASE | re.ASCII)
_BARE_LENGTH = re.compile(_LENGTH, re.IGNORECASE | re.ASCII)
_DAY_AND_CLOCK = re.compile(
    rf"(?P<day>{'|'.join(_DAYS)})?[ t-]*?"
    rf"(?:(?P<named>{'|'.join(_HOURS)})|(?P<clock>\d\d?:\d\d(?::\d\d)?) *(?P<half>[ap]m)?)?",
    re.ASCII,
)


class _NotATimeError(ValueError):
    """The text is in no known form."""


def zone_named(name: str | None) -> Zone:
    if name is None:
        return None
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise InputError(f"unknown time zone {name!r}. {suggestion(name, available_timezones())}") from None


def parse_time(text: str, zone: Zone, *, fold: int = 0, day_first: bool | None = None) -> float | None:
    """Unix seconds, or None for a blank or one of sacct's words for "not yet".

    `zone` applies where the text has none, and `fold=1` picks the second pass through an hour that the clocks
    repeat. `day_first` settles 01/02/2026. Raises ValueError with a message for the user.
    """
    text = text.strip()
    if text.lower() in _NO_TIME:
        return None
    compact = _COMPACT.fullmatch(text)
    if not compact and _NUMBER.fullmatch(text):
        return _epoch_seconds(text)
    try:
        moment = datetime.fromisoformat("T".join(compact.groups()) if compact else text)
    except ValueError:
        moment = _parse_respelt(text, day_first)
    if not _YEARS[0] <= moment.year <= _YEARS[1]:
        raise ValueError(f"{text!r} is not between the years {_YEARS[0]} and {_YEARS[1]}")
    if moment.tzinfo is None:
        moment = moment.replace(tzinfo=zone, fold=fold)
    return moment.timestamp()


def parse_flag_time(text: str, zone: Zone, now: float, *, ahead: bool = False) -> float | None:
    """As `parse_time`, and also the forms that depend on `now`, which would make no sense in a file.

    As in sacct, a length is elapsed time, so a day is 24 hours even if the clocks change, while a day's name and a
    time of day go by the clock in `zone`. A bare length such as `24h` is counted back from now, or else `ahead`.
    """
    text = text.strip()
    if found := _FROM_NOW.fullmatch(text) or _BARE_LENGTH.fullmatch(text):
        unit = next(length for name, length in _SECONDS_IN.items() if name[0] == (found["unit"] or "s")[0].lower())
        forwards = found["sign"] == "+" if found.re is _FROM_NOW else ahead
        moment = now + (1 if forwards else -1) * float(found["count"] or 0) * unit
        if not 0 <= moment < LARGEST_EPOCH_SECONDS:
            raise ValueError(f"{text!r} is not between the years 1970 and {_YEARS[1]}")
        return moment
    if (found := _DAY_AND_CLOCK.fullmatch(text.lower())) and any(found.groups()):
        day = datetime.fromtimestamp(now, zone).date() + timedelta(_DAYS.get(found["day"], 0))
        clock = f"{found['clock']}{found['half'] or ''}" if found["clock"] else f"{_HOURS.get(found['named'], 0)}:00"
        written = f"{day} {clock}"
    else:
        written = text
    try:
        return parse_time(written, zone)
    except _NotATimeError:
        raise ValueError(f"{text!r} is not a time; write it as {_FLAG_FORMS}") from None


def _epoch_seconds(text: str) -> float:
    number = float(text.replace(",", "."))
    if number > 1e20 or "E+" in text:
        raise ValueError(f"{text!r} is not a whole time; a spreadsheet may have rounded it")
    if not text.isdigit() and 30_000 < number < 80_000:
        raise ValueError(f"{text!r} looks like a spreadsheet's day number; save it as 2026-01-31T08:30:00")
    while number > LARGEST_EPOCH_SECONDS:
        number /= 1000
    return number


def _parse_respelt(text: str, day_first: bool | None) -> datetime:
    unreadable = _NotATimeError(f"{text!r} is not a time; write it as 2026-01-31T08:30:00 or as Unix seconds")
    if found := _YEAR_FIRST.fullmatch(text):
        year, month, day, clock = found.groups()
    elif found := _YEAR_LAST.fullmatch(text):
        year, month, day, clock = _in_order(found, day_first)
    elif found := next(filter(None, (form.fullmatch(text) for form in _WITH_MONTH_NAME)), None):
        year, day, clock = found.group("year", "day", "clock")
        month = str(_MONTHS.index(found["month"].casefold()) + 1)
    elif _RELATIVE.fullmatch(text):
        raise ValueError(f"{text!r} is not a time with its date; if it is sacct's, export with SLURM_TIME_FORMAT=%s")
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


def _in_order(found: re.Match[str], day_first: bool | None) -> tuple[str, str, str, str]:
    """The year, month, day and the rest of a date that ends in its year."""
    day, separator, month, year, clock = found.groups()
    if month_first := int(month) > 12 or (day_first is False and int(day) <= 12):
        day, month = month, day
    elif separator != "." and not day_first and int(day) <= 12 and int(day) != int(month):
        raise ValueError(f"{found[0]!r} could have the day or the month first; write it as 2026-01-31T08:30:00")
    if len(year) == 2:
        if not month_first and separator != ".":
            raise ValueError(f"{found[0]!r} could have the day or the year first; write it as 2026-01-31T08:30:00")
        year = ("19" if year > "69" else "20") + year
    return year, month, day, clock


def milliseconds(seconds: float) -> int:
    """Rounded up, so that both ends of a half-open range keep the same points."""
    return math.ceil(round(seconds * 1000, 2))


def iso(seconds: float | None) -> str | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC).isoformat()
