from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from aadhpc.core.errors import InputError
from aadhpc.core.times import parse_flag_time, parse_time, zone_named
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


def at(text):
    return datetime.fromisoformat(text).timestamp()


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("now", "2026-10-25T15:00+01:00"),
        ("today", "2026-10-25T00:00+02:00"),
        ("midnight", "2026-10-25T00:00+02:00"),
        ("Yesterday", "2026-10-24T00:00+02:00"),
        ("tomorrow", "2026-10-26T00:00+01:00"),
        ("noon", "2026-10-25T12:00+01:00"),
        ("teatime", "2026-10-25T16:00+01:00"),
        ("8:30", "2026-10-25T08:30+01:00"),
        ("08:30:15 PM", "2026-10-25T20:30:15+01:00"),
        ("yesterday noon", "2026-10-24T12:00+02:00"),
        ("yesterdayT17:00", "2026-10-24T17:00+02:00"),
        ("90m", "2026-10-25T13:30+01:00"),
        ("1.5h", "2026-10-25T13:30+01:00"),
        ("24h", "2026-10-24T16:00+02:00"),
        ("7d", "2026-10-18T16:00+02:00"),
        ("2w", "2026-10-11T16:00+02:00"),
        ("now-90", "2026-10-25T14:58:30+01:00"),
        ("NOW - 5 Minutes", "2026-10-25T14:55+01:00"),
        ("now-2hours", "2026-10-25T13:00+01:00"),
        ("now-1days", "2026-10-24T16:00+02:00"),
        ("now-1week", "2026-10-18T16:00+02:00"),
        ("now+30days", "2026-11-24T15:00+01:00"),
        ("2026-01-31", "2026-01-31T00:00+01:00"),
        ("1792936800", "2026-10-25T15:00+01:00"),
    ],
)
def test_a_flag_on_the_day_that_the_clocks_go_back(text, meant):
    assert parse_flag_time(text, ROME, at("2026-10-25T15:00+01:00")) == at(meant)


@pytest.mark.parametrize(
    ("zone", "now", "text", "meant"),
    [
        ("Europe/Rome", "2026-03-30T00:30+02:00", "yesterday", "2026-03-29T00:00+01:00"),  # a day of 23 hours
        ("Europe/Rome", "2026-10-25T23:30+01:00", "yesterday", "2026-10-24T00:00+02:00"),  # and one of 25
        ("Europe/Rome", "2026-10-25T02:30+01:00", "now-10minutes", "2026-10-25T02:20+01:00"),  # the repeated hour
        ("America/Santiago", "2026-09-06T12:00-03:00", "today", "2026-09-06T01:00-03:00"),  # no midnight
        ("Pacific/Auckland", "2026-06-01T20:00Z", "today", "2026-06-02T00:00+12:00"),
    ],
)
def test_a_flag_goes_by_the_clock_of_its_zone(zone, now, text, meant):
    assert parse_flag_time(text, ZoneInfo(zone), at(now)) == at(meant)


def test_only_a_bare_length_can_be_counted_ahead():
    assert [parse_flag_time(text, ROME, T0, ahead=True) - T0 for text in ("2h", "now-2h", "now+2h")] == [
        7200,
        -7200,
        7200,
    ]


@pytest.mark.parametrize("text", ["soon", "1M", "3months", "now-", "now-days", "-24h", "25:00", "today 8", "noonish"])
def test_the_error_for_a_flag_lists_the_forms(text):
    with pytest.raises(ValueError, match=rf"'{text}' is not a time.*yesterday.*24h.*now-1days"):
        parse_flag_time(text, ROME, T0)


@pytest.mark.parametrize("text", ["9999w", "now+999999999999weeks"])
def test_a_length_that_leaves_the_calendar(text):
    with pytest.raises(ValueError, match="not between the years"):
        parse_flag_time(text, ROME, T0)


@pytest.mark.parametrize("text", ["yesterday", "now", "24h", "now-1days", "noon", "08:30"])
def test_a_cell_is_never_relative(text):
    with pytest.raises(ValueError, match="is not a time"):
        parse_time(text, ROME)
