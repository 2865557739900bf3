import struct

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from aadhpc.telemetry.kairos.rows import DOUBLE, LEGACY, LONG, TEXT, THREE_WEEKS, RowFormat, RowKey

ROW = 1_576_713_600_000
SHIFTED, PLAIN, SECONDS = (
    RowFormat.from_spec({"row_time_unit": unit}) for unit in ("LEGACY", "MILLISECONDS", "SECONDS")
)

longs = st.integers(-(2**63), 2**63 - 1)
awkward = st.text(":=aé\n\U0001f600", min_size=1, max_size=5)


def varint(number):
    rest, cell = (number << 1) ^ (number >> 63), b""
    while rest > 0x7F:
        cell, rest = cell + bytes([rest & 0x7F | 0x80]), rest >> 7
    return cell + bytes([rest])


def values_of(data_type, cells):
    columns = [(2 * offset).to_bytes(4) for offset in range(len(cells))]
    ((_, values),) = SHIFTED.decode(RowKey("m", ROW, data_type, ()), columns, cells)
    return values


def test_the_bytes_of_a_row_key():
    key = RowKey.of("power", ROW, DOUBLE, {"ts": "1s", "node": "davide17"})
    assert key.encode() == b"power\0" + bytes.fromhex("0000016f1b743c00") + b"\0\x0dkairos_doublenode=davide17:ts=1s:"
    assert RowKey.of("m", 0, LEGACY, {"a:=": "b:="}).encode() == b"m" + bytes(9) + b"a:::==b=:==:"


@given(st.sampled_from([DOUBLE, LEGACY]), longs, st.dictionaries(awkward, awkward, max_size=4))
def test_a_row_key_survives_any_tags(data_type, time, tags):
    key = RowKey.of("PSC-MIB::power", time, data_type, tags)
    assert RowKey.decode(key.encode()) == key


@pytest.mark.parametrize(("row_format", "column"), [(SHIFTED, "81824c00"), (PLAIN, "40c12600"), (SECONDS, "001093c0")])
def test_the_bytes_of_a_column_name(row_format, column):
    assert row_format.column_from(ROW, 1_577_800_000_000).hex() == column


@given(st.sampled_from([SHIFTED, PLAIN, SECONDS]), st.data())
def test_a_point_is_past_a_bound_exactly_when_its_time_is(row_format, data):
    ticks = data.draw(st.integers(0, THREE_WEEKS // row_format.tick - 1))
    column = (ticks << row_format.shift).to_bytes(4)
    (((time,), _),) = row_format.decode(RowKey("m", ROW, LONG, ()), [column], [b"\0"])
    assert time == ROW + ticks * row_format.tick
    for distance in (-2 * THREE_WEEKS, -1000, -1, 0, 1, 999, 2 * THREE_WEEKS):
        assert (column >= row_format.column_from(ROW, int(time) + distance)) == (distance <= 0)


@given(st.lists(longs, min_size=1))
@example([0, -1, 1, 300, 2**63 - 1, -(2**63)])
def test_longs_are_exact(numbers):
    values = values_of(LONG, list(map(varint, numbers)))
    assert (values.dtype, values.tolist()) == (np.int64, numbers)


@given(st.lists(st.floats(), min_size=1))
def test_doubles_are_exact(numbers):
    np.testing.assert_array_equal(values_of(DOUBLE, [struct.pack(">d", number) for number in numbers]), numbers)


def test_javas_own_spelling_of_nul_and_of_emoji():
    assert values_of(TEXT, [bytes.fromhex("0009 61 c080 eda0bd edb880"), b"\0\0"]) == ["a\0\U0001f600", ""]


@pytest.mark.parametrize(
    ("data_type", "cell"),
    [
        (DOUBLE, b"\1"),
        (LONG, b""),
        (LONG, b"\1\x80"),
        (LONG, b"\x80" * 10 + b"\1"),
        (TEXT, b"\0\5a"),
        (LEGACY, bytes(9)),
    ],
)
def test_a_damaged_cell_is_refused(data_type, cell):
    with pytest.raises(ValueError, match=r"a (cell|text) is not"):
        values_of(data_type, [cell])
