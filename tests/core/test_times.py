from zoneinfo import ZoneInfo

import pytest

from aadhpc.core.errors import InputError
from aadhpc.core.times import parse_time, zone_named
from aadhpc.testbed.samples import T0

ROME = ZoneInfo("Europe/Rome")


@pytest.mark.parametrize(
    "text",
    [
        "2026-12-20T13:00:00",
        "2026-12-20 12:00:00Z",
        "2026-12-20 12:00:00 UTC",
        "2026-12-20T07:00:00-05:00",
        "2026/12/20 13:00",
        "20.12.2026 13:00:00",
        "12/20/2026 1:00:00 PM",
        f"{T0}",
        f"{T0}.0",
        f"{T0}000",
        f"{T0}000000000",
    ],
)
def test_spellings_of_one_moment(text):
    assert parse_time(text, ROME) == T0


@pytest.mark.parametrize("text", ["", "Unknown", "None"])
def test_no_time_yet(text):
    assert parse_time(text, ROME) is None


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("01/02/2026 10:00", "day or the month first"),
        ("1.79777E+09", "rounded"),
        ("46376.5", "day number"),
        ("2026-13-45", "not a time"),
        ("noon", "not a time"),
    ],
)
def test_what_is_not_guessed_at(text, message):
    with pytest.raises(ValueError, match=message):
        parse_time(text, ROME)


def test_a_misspelt_zone():
    with pytest.raises(InputError, match="Did you mean 'Europe/Rome'"):
        zone_named("Europe/Roma")
