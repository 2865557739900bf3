"""The bytes of KairosDB's `data_points` table: row keys, column names and values. Times are Unix milliseconds.

Decoders raise ValueError for bytes that KairosDB would not have written.
"""

import re
import struct
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

THREE_WEEKS = 1_814_400_000

DOUBLE, LONG, TEXT, LEGACY = "kairos_double", "kairos_long", "kairos_string", "kairos_legacy"
NUMBER_TYPES = frozenset({DOUBLE, LONG, LEGACY})

_TAG = re.compile(r"((?::.|[^:=])*)=((?:=.|[^:=])*):", re.DOTALL)
_LONGEST_VARINT = 10
_LEGACY_FLOAT32 = b"\x01"

Integers = NDArray[np.int64]
Values = NDArray[np.float64] | Integers | list[str]


class RowKey(NamedTuple):
    """One partition: a series' points of one type, from `time` for the width of a row."""

    metric: str
    time: int
    data_type: str
    tags: tuple[tuple[str, str], ...]

    @classmethod
    def of(cls, metric: str, time: int, data_type: str, tags: Mapping[str, str]) -> Self:
        # Java orders text by UTF-16 code unit.
        return cls(metric, time, data_type, tuple(sorted(tags.items(), key=lambda tag: tag[0].encode("utf-16-be"))))

    @classmethod
    def decode(cls, key: bytes) -> Self:
        metric, _, rest = key.partition(b"\0")
        if len(rest) < 8:
            raise ValueError("a row key is cut short")
        time, rest, data_type = int.from_bytes(rest[:8], signed=True), rest[8:], LEGACY
        if len(rest) > 1 and rest[0] == 0:
            data_type, rest = rest[2 : 2 + rest[1]].decode(), rest[2 + rest[1] :]
        tags = tuple((_unescaped(name, ":"), _unescaped(value, "=")) for name, value in _TAG.findall(rest.decode()))
        decoded = cls(metric.decode(), time, data_type, tags)
        if decoded.encode() != key:
            raise ValueError("a row key has tags that are not escaped")
        return decoded

    def encode(self) -> bytes:
        name = self.data_type.encode()
        data_type = b"" if self.data_type == LEGACY else bytes([0, len(name)]) + name
        tags = "".join(f"{_escaped(tag, ':')}={_escaped(value, '=')}:" for tag, value in self.tags)
        return key_prefix(self.metric, self.time) + data_type + tags.encode()


def key_prefix(metric: str, time: int) -> bytes:
    return metric.encode() + b"\0" + time.to_bytes(8, signed=True)


def _escaped(text: str, mark: str) -> str:
    return re.sub("[:=]", rf"{mark}\g<0>", text)


def _unescaped(text: str, mark: str) -> str:
    return re.sub(f"{mark}([:=])", r"\1", text)


@dataclass(frozen=True, slots=True)
class RowFormat:
    """How a column name counts from its row's time: in units of `tick`, moved left by `shift` bits."""

    width: int = THREE_WEEKS
    tick: int = 1
    shift: int = 1

    @classmethod
    def from_spec(cls, spec: Mapping[str, str]) -> Self:
        """From the `spec` table, which releases before 1.3 lack."""
        unit = spec.get("row_time_unit", "LEGACY")
        if unit not in ("LEGACY", "MILLISECONDS", "SECONDS"):
            raise ValueError(f"the row time unit is {unit!r}")
        tick = 1000 if unit == "SECONDS" else 1
        return cls(int(spec.get("row_width", THREE_WEEKS // tick)) * tick, tick, int(unit == "LEGACY"))

    def column_from(self, row_time: int, time: int) -> bytes:
        """The lowest column name whose point is at `time` or later."""
        ticks = -(-min(max(time - row_time, 0), self.width) // self.tick)
        return min(ticks << self.shift, 0xFFFF_FFFF).to_bytes(4)

    def decode(
        self, key: RowKey, columns: Sequence[bytes], cells: Sequence[bytes]
    ) -> Iterator[tuple[Integers, Values]]:
        """Times and values. Only a legacy row has two kinds of value, and so may give two pairs."""
        names = _fixed_width(columns, ">u4").astype(np.int64)
        times = key.time + (names >> self.shift) * self.tick
        if key.data_type == LEGACY:
            for flag, decode in enumerate((_legacy_longs, _legacy_doubles)):
                if len(chosen := np.flatnonzero(names & 1 == flag)):
                    yield times[chosen], decode([cells[position] for position in chosen.tolist()])
        elif key.data_type == DOUBLE:
            yield times, _fixed_width(cells, ">f8").astype(np.float64)
        elif key.data_type == LONG:
            yield times, _longs(cells)
        elif key.data_type == TEXT:
            yield times, [_text(cell) for cell in cells]
        else:
            raise ValueError(f"its values are of the type {key.data_type!r}")


def _fixed_width(cells: Sequence[bytes], dtype: str) -> NDArray[np.generic]:
    content, width = b"".join(cells), np.dtype(dtype).itemsize
    if len(content) != width * len(cells):
        raise ValueError(f"a cell is not {width} bytes long")
    return np.frombuffer(content, dtype)


def _longs(cells: Sequence[bytes]) -> Integers:
    """Zigzag varints: seven bits a byte, lowest first, and the top bit set on all but a number's last byte."""
    content = np.frombuffer(b"".join(cells), np.uint8)
    ends = np.flatnonzero(content < 0x80) + 1
    lengths = np.diff(ends, prepend=0)
    if len(ends) != len(cells) or ends[-1] != len(content) or lengths.max() > _LONGEST_VARINT:
        raise ValueError("a cell is not one whole number")
    starts = ends - lengths
    shifts = 7 * (np.arange(len(content)) - starts.repeat(lengths))
    zigzag = np.bitwise_or.reduceat((content & 0x7F).astype(np.uint64) << shifts.astype(np.uint64), starts)
    one = np.uint64(1)
    return np.asarray((zigzag >> one).astype(np.int64) ^ -(zigzag & one).astype(np.int64))


def _legacy_longs(cells: Sequence[bytes]) -> Values:
    return _fixed_width([cell.rjust(8, b"\0") for cell in cells], ">i8").astype(np.int64)


def _legacy_doubles(cells: Sequence[bytes]) -> Values:
    try:
        return np.array([struct.unpack(">xf" if cell[:1] == _LEGACY_FLOAT32 else ">xd", cell)[0] for cell in cells])
    except struct.error:
        raise ValueError("a cell is not a flag and a float") from None


def _text(cell: bytes) -> str:
    """Java's `writeUTF`: a length, then UTF-8 with two bytes for NUL and each half of a surrogate pair apart."""
    if int.from_bytes(cell[:2]) != len(cell) - 2:
        raise ValueError("a text is not as long as it says")
    halves = cell[2:].replace(b"\xc0\x80", b"\0").decode(errors="surrogatepass")
    return halves.encode("utf-16-be", "surrogatepass").decode("utf-16-be", "replace")
