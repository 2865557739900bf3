"""Calendar days in a time zone, and which of them an archive is still owed."""

import contextlib
from collections.abc import Sequence
from datetime import date, datetime, time, timedelta
from pathlib import Path

from aadhpc.core.archive import day_folders, is_archive, readable_day
from aadhpc.core.errors import InputError
from aadhpc.core.times import Zone, iso

_DAY = timedelta(days=1)
_LONGEST_RANGE = 3660


def span_of(day: date, zone: Zone) -> tuple[float, float]:
    """From midnight to midnight, which is 23 or 25 hours when the clocks change."""
    return datetime.combine(day, time(), zone).timestamp(), datetime.combine(day + _DAY, time(), zone).timestamp()


def parse_days(text: str, today: date) -> list[date]:
    """`2026-01-31`, `today`, `yesterday`, or an inclusive range such as `2026-01-01..yesterday`."""
    words = {"today": today, "yesterday": today - _DAY}
    first_text, _, last_text = text.partition("..")
    try:
        first, last = (words.get(end) or date.fromisoformat(end) for end in (first_text, last_text or first_text))
    except ValueError:
        raise InputError(f"--day {text!r} is not a day; write it as 2026-01-31, or 2026-01-01..2026-01-31") from None
    if last > today:
        raise InputError(f"--day {last} has not begun")
    if not 0 <= (last - first).days < _LONGEST_RANGE:
        raise InputError(f"--day {text} must run forwards, for at most {_LONGEST_RANGE} days")
    return days_between(first, last)


def days_between(first: date, last: date) -> list[date]:
    return [first + offset * _DAY for offset in range((last - first).days + 1)]


def days_due(archive: Path, today: date, catch_up: int) -> list[date]:
    """Yesterday, and the `catch_up` days before it as far as they follow the archive's first."""
    yesterday = today - _DAY
    folders = day_folders(archive) if is_archive(archive) else []
    first = min(date.fromisoformat(folders[0].name), yesterday) if folders else yesterday
    return days_between(max(first, yesterday - catch_up * _DAY), yesterday)


def days_given_up(archive: Path, due: Sequence[date]) -> list[date]:
    """Those between the archive's last day and the first that is `due`, which no run will catch up."""
    last = max((date.fromisoformat(folder.name) for folder in day_folders(archive)), default=due[0])
    return days_between(last + _DAY, due[0] - _DAY)


def check_neighbours(archive: Path, day: date, zone: Zone) -> None:
    """Days cut in different zones would overlap or leave a gap."""
    for other in (day - _DAY, day, day + _DAY):
        stored = None
        with contextlib.suppress(InputError):  # a damaged manifest is that day's own trouble
            stored = readable_day(archive / other.isoformat())
        if stored and stored.start != span_of(other, zone)[0]:
            raise InputError(
                f"{archive / other.isoformat()} begins at {iso(stored.start)}, which is not midnight in this time "
                "zone; give the --timezone that the archive was made with"
            )
