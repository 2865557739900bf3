"""Parsers of one value: each reads back what was written, and refuses the rest in the way that it promises."""

import contextlib
import json
import re
from datetime import UTC, date, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

from hypothesis import given
from hypothesis import strategies as st

from aadhpc.backup.copying import file_name
from aadhpc.backup.days import parse_days
from aadhpc.clients.access import host_and_port, split_address, without_credentials
from aadhpc.core.archive import OWN_COLUMNS, column_of_tag, tag_of_column
from aadhpc.core.errors import InputError
from aadhpc.core.times import iso, parse_time
from aadhpc.jobs.records import jobs_from_rows
from aadhpc.slurm.hostlist import expand_hosts, fold_hosts
from aadhpc.telemetry.files.kinds import split_ldms_name
from aadhpc.telemetry.kairos.rows import DOUBLE, LEGACY, LONG, TEXT, RowFormat, RowKey
from aadhpc.telemetry.nodes import short_name
from aadhpc.telemetry.prometheus import promql

ROME = ZoneInfo("Europe/Rome")
TODAY = date(2026, 12, 20)

epochs = st.integers(10**8, 4 * 10**9)
words = st.text("abcxyz", min_size=1, max_size=5)


def made_of(*pieces):
    """Text that is nearly right, which reaches further into a parser than random text does."""
    return st.lists(st.sampled_from(pieces), max_size=9).map("".join)


@given(words, st.integers(0, 999), st.integers(0, 30), st.integers(1, 4), st.sampled_from(["", "-ib", ".x"]))
def test_a_range_of_hosts_keeps_its_order_and_padding(prefix, first, more, width, suffix):
    names = tuple(f"{prefix}{number:0{width}}{suffix}" for number in range(first, first + more + 1))
    assert expand_hosts(f"{prefix}[{first:0{width}}-{first + more:0{width}}]{suffix}") == names
    assert expand_hosts(str(list(names))) == expand_hosts(",".join(names)) == names


@given(
    made_of("n", "[", "]", "[1-3]", "[3-1]", "[01-2]", "[1,]", "[-1]", "-", ",", "1", "99999", "'", "@", "/", "٣", ".")
)
def test_any_host_list_gives_plain_names_or_is_refused(text):
    try:
        nodes = expand_hosts(text)
    except ValueError as error:
        assert "host list" in str(error)  # noqa: PT017 - most texts raise nothing
    else:
        assert all(re.fullmatch(r"[\w.-]+", node) for node in nodes)
        assert set(expand_hosts(fold_hosts(nodes))) == set(nodes)


@given(epochs, st.integers(-47, 56), st.sampled_from([1, 10**3, 10**6, 10**9]))
def test_a_time_is_the_same_in_every_spelling(seconds, quarters, unit):
    local = datetime.fromtimestamp(seconds, timezone(timedelta(minutes=15 * quarters)))
    spellings = ["%Y-%m-%dT%H:%M:%S%z", "%Y/%m/%d %H:%M:%S %z", "%d.%m.%Y %I:%M:%S %p %z"]
    assert {parse_time(text, ROME) for text in (iso(seconds), *map(local.strftime, spellings))} == {seconds}
    if seconds > 10**8:
        assert round(parse_time(str(seconds * unit), ROME), 3) == seconds
    wall = datetime.fromtimestamp(seconds, ROME)
    assert parse_time(wall.strftime("%Y-%m-%d %H:%M:%S"), ROME, fold=wall.fold) == seconds


@given(
    st.sampled_from(["", "0001-01-01", "9999-12-31", "2026-02-30", "13/1/2026", "2026.1.1"]),
    made_of("T", " ", "23:59", "00:00", "13", ":61", "PM", "Z", "+14:00", "-23", "e9", "9" * 12, ".", "٣"),
    st.sampled_from([None, UTC, ROME]),
)
def test_any_time_that_is_accepted_can_be_printed(day, rest, zone):
    try:
        seconds = parse_time(day + rest, zone)
    except ValueError as error:
        assert repr((day + rest).strip()) in str(error)  # noqa: PT017 - some texts raise nothing
    else:
        assert seconds is None or iso(seconds)


@given(st.integers(0, 10**11))
def test_cpu_time_is_read_as_sacct_prints_it(milliseconds):
    days, rest = divmod(milliseconds // 1000, 86_400)
    clock = f"{rest // 3600:02}:{rest // 60 % 60:02}:{rest % 60:02}"
    text = f"{days}-{clock}" if days else clock if rest >= 3600 else f"{clock[3:]}.{milliseconds % 1000:03}"
    (job,) = jobs_from_rows("sacct", [{"job_id": "1", "cpu_seconds": text}], UTC, from_sacct=True)
    assert 0 <= milliseconds - round(job.cpu_seconds * 1000) < (1 if milliseconds < 3_600_000 else 1000)


@given(st.text(), st.sampled_from("\"'`"))
def test_a_value_cannot_leave_its_promql_string(value, quote):
    query = promql.fill(f"m{{a={quote}$v{quote}}} + other", {"v": value})
    assert promql.reading_of(query).names == ("m", "other")
    assert "\n" not in query


@given(st.lists(st.text(), min_size=2, max_size=3), st.text())
def test_a_promql_matcher_matches_its_values_and_no_others(values, other):
    (matcher,) = promql.matchers({"a": values})
    pattern = json.loads(matcher.removeprefix("a=~"))
    assert all(re.fullmatch(pattern, value) for value in values)
    assert bool(re.fullmatch(pattern, other)) == (other in values)


@given(
    made_of("m", "(", ")", "[", "]", "5m", "{", "}", '"', "`", "\\", "$v", "${", "$$", "#", " or ", "offset ", "@", ":")
)
def test_any_promql_template_is_read_or_refused(template):
    with contextlib.suppress(InputError):
        assert promql.reading_of(promql.fill(template, {"v": "1"})).reach >= 0


@given(words, st.sampled_from(["", ".example.org"]), st.sampled_from(["", ":9100"]))
def test_an_instance_label_names_its_node(node, domain, port):
    assert short_name(node + domain + port) == node
    assert re.fullmatch(promql.node_pattern(node), node + domain + port)
    assert not re.fullmatch(promql.node_pattern(node), f"{node}1{domain}{port}")


@given(made_of("m", "\0", "\0" * 8, "\x01", "\x0d", DOUBLE, "a=b:", ":", "=", "é").map(str.encode) | st.binary())
def test_any_kairosdb_row_key_is_read_exactly_or_refused(key):
    with contextlib.suppress(ValueError):
        assert RowKey.decode(key).encode() == key


@given(
    st.sampled_from([DOUBLE, LONG, TEXT, LEGACY]),
    st.lists(st.binary(max_size=10), min_size=1, max_size=3),
    st.booleans(),
)
def test_any_kairosdb_cells_give_a_value_each_or_are_refused(data_type, cells, flag):
    with contextlib.suppress(ValueError):
        decoded = list(RowFormat().decode(RowKey("m", 0, data_type, ()), [int(flag).to_bytes(4)] * len(cells), cells))
        assert [(len(times), len(values)) for times, values in decoded] == [(len(cells), len(cells))]


@given(words, st.sampled_from(["", ".csv"]), st.sampled_from(["", ".1700000000"]), st.sampled_from(["", ".gz"]))
def test_an_ldms_file_name_comes_apart(schema, csv, rollover, gz):
    assert split_ldms_name(schema + csv + rollover + gz) == (schema, schema + csv, rollover)
    assert split_ldms_name(schema + rollover + csv + gz)[0] == schema


@given(st.text(min_size=1, max_size=300), st.text(min_size=1, max_size=300) | made_of(".", "/", "%2E", "a" * 99))
def test_metrics_get_safe_file_names_of_their_own(one, other):
    assert re.fullmatch(r"[\w%~-][\w%~.-]{0,199}", file_name(one), re.ASCII)
    assert (file_name(one) == file_name(other)) == (one == other)


@given(made_of("tag:", *OWN_COLUMNS))
def test_a_tag_never_takes_an_archives_own_column(tag):
    assert column_of_tag(tag) not in OWN_COLUMNS
    assert tag_of_column(column_of_tag(tag)) == tag


@given(made_of("2026-12-01", "2026-12-21", "0001-01-01", "today", "yesterday", "..", ".", "x"))
def test_any_range_of_days_runs_forwards_and_has_begun(text):
    with contextlib.suppress(InputError):
        days = parse_days(text, TODAY)
        assert days == sorted(set(days))
        assert days[-1] <= TODAY


@given(made_of("host", ":", "8083", "99999", "[", "]", "::1", "/", "@", "%"))
def test_any_address_is_read_or_refused_and_its_password_is_never_shown(rest):
    try:
        url = split_address(f"kairosdb://ada:s3cret@{rest}")
        shown = f"{without_credentials(url)} {host_and_port(url, 1)}"
    except InputError as error:
        shown = str(error)
    assert "s3cret" not in shown
