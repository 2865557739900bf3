"""The probe's shared folder: a file for each node, hour and run of the probe. docs/formats.md has the format."""

import contextlib
import fnmatch
import itertools
import logging
import os
import re
import secrets
import stat
import time
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, unquote

import msgspec

from aadhpc.core.errors import AadError, first_line
from aadhpc.probe.counters import Column, Reading

VERSION = 1
MARKER = "aad-probe.json"

_HOUR = 3600
_DAY_NAME = re.compile(r"\d{4}-\d\d-\d\d")
_FILE_NAME = "{}-*.jsonl.gz"
_GZIP = 16 + zlib.MAX_WBITS
# A hundred times what an hour of the busiest node holds.
_MOST_BYTES = 128 << 20
# What zlib puts at the end of each append.
_AFTER_APPEND = re.compile(rb"(?<=\x00\x00\xff\xff)")
_DECLARATION, _ROW = re.compile(rb"^\{.*\n", re.MULTILINE), re.compile(rb"^\[(\d+),(.*)\n", re.MULTILINE)
_decode_row = msgspec.json.Decoder(list[float]).decode

log = logging.getLogger(__name__)


class Marker(msgspec.Struct):
    version: int


class _Declaration(msgspec.Struct):
    series: int
    tags: dict[str, str]
    columns: msgspec.Raw  # most of the line, and of no use unless the series is wanted


_decode_declaration = msgspec.json.Decoder(_Declaration).decode
_decode_columns = msgspec.json.Decoder(list[tuple[str, dict[str, str]]]).decode


class Table(NamedTuple):
    """Each row has a time in milliseconds and then the columns, less the row before."""

    tags: Mapping[str, str]
    columns: Sequence[tuple[str, Mapping[str, str]]]
    differences: list[list[float]]


def is_probe_folder(folder: Path) -> bool:
    return (folder / MARKER).is_file()


class FolderSink:
    """It changes no owner, so it works where root is squashed. What it makes is as readable as the folder itself."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._files: dict[str, _HourFile] = {}

    def write(self, readings: Sequence[Reading]) -> None:
        for (node, hour), its in itertools.groupby(
            readings, lambda one: (one.node, one.milliseconds // (1000 * _HOUR))
        ):
            # After a failure, the rest goes to a new file: this one may end in the middle of a line.
            file = self._files.pop(node, None)
            if not file or file.hour != hour:
                file = _HourFile(self._new_file(node, hour), hour)
            file.append(list(its))
            self._files[node] = file

    def _new_file(self, node: str, hour: int) -> Path:
        mode = stat.S_IMODE(self._folder.stat().st_mode) & 0o2755
        path = node_folder(self._folder, node, hour) / f"{hour % 24:02}-{secrets.token_hex(4)}.jsonl.gz"
        # Each step also mends what a crash or a full disk left half done.
        if not has_content(marker := self._folder / MARKER):
            _create(marker, mode, msgspec.json.encode(Marker(VERSION)) + b"\n")
        make_node_folder(path.parent, mode)
        _create(path, mode, b"")
        return path


def make_node_folder(path: Path, mode: int) -> None:
    for folder in (path.parent, path):
        with contextlib.suppress(FileExistsError):
            folder.mkdir(mode)
        if not stat.S_ISDIR(its_mode := folder.lstat().st_mode):
            raise AadError(f"{folder} is a link or a file, which the probe did not make; remove it")
        if mode & ~its_mode:
            folder.chmod(mode)


def has_content(path: Path) -> bool:
    try:
        return path.stat().st_size > 0
    except FileNotFoundError:
        return False


def _create(path: Path, folder_mode: int, content: bytes) -> None:
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_NOFOLLOW, 0o600), "wb") as file:  # noqa: PTH123
        os.fchmod(file.fileno(), folder_mode & 0o644)
        file.write(content)


class _HourFile:
    """One gzip stream that never ends. Whatever has been appended can be read, also after kill -9."""

    def __init__(self, path: Path, hour: int) -> None:
        self._path, self.hour = path, hour
        self._compressor = zlib.compressobj(9, wbits=_GZIP)
        self._series: dict[tuple[object, ...], tuple[int, Sequence[float]]] = {}

    def append(self, readings: Sequence[Reading]) -> None:
        lines: list[object] = []
        for reading in readings:
            key, row = (reading.tags, reading.columns), (reading.milliseconds, *reading.totals)
            if key not in self._series:
                self._series[key] = len(self._series), [0] * len(row)
                lines.append(_Declaration(self._series[key][0], dict(reading.tags), _encoded(reading.columns)))
            number, before = self._series[key]
            lines.append([number, *(now - then for now, then in zip(row, before, strict=True))])
            self._series[key] = number, row
        content = self._compressor.compress(msgspec.json.Encoder().encode_lines(lines))
        # Closed each time, because that is what makes NFS show it to other machines.
        with open(
            self._path, "ab", opener=lambda name, flags: os.open(name, flags & ~os.O_CREAT | os.O_NOFOLLOW)
        ) as file:
            file.write(content + self._compressor.flush(zlib.Z_SYNC_FLUSH))


@lru_cache(8)
def _encoded(columns: tuple[Column, ...]) -> msgspec.Raw:
    return msgspec.Raw(msgspec.json.encode([(column.metric, dict(column.tags)) for column in columns]))


def day_name(moment: float) -> str:
    return time.strftime("%Y-%m-%d", time.gmtime(moment))


def node_folder(folder: Path, node: str, hour: int) -> Path:
    return folder / day_name(hour * _HOUR) / quote(node, safe="").replace(".", "%2E")


def days(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if _DAY_NAME.fullmatch(path.name))


def nodes_between(folder: Path, start: float, end: float) -> list[str]:
    within = [day for day in days(folder) if day_name(start) <= day.name <= day_name(end)]
    return sorted({unquote(node.name) for day in within for node in day.iterdir() if node.is_dir()})


def newest_file(folder: Path) -> Path | None:
    """Of any one node."""
    nodes = (node for day in reversed(days(folder)) for node in day.iterdir() if node.is_dir())
    return next((max(files) for node in nodes if (files := list(node.glob(_FILE_NAME.format("??"))))), None)


def files_by_hour(folder: Path, node: str, start: float, end: float) -> Iterator[list[Path]]:
    hours = range(int(start // _HOUR), int(end // _HOUR) + 1)
    for its_folder, of_day in itertools.groupby(hours, lambda hour: node_folder(folder, node, hour)):
        try:
            names = sorted(path.name for path in its_folder.iterdir())
        except FileNotFoundError:
            continue
        for hour in of_day:
            yield [its_folder / name for name in fnmatch.filter(names, _FILE_NAME.format(f"{hour % 24:02}"))]


def read_tables(path: Path, is_wanted: Callable[[Mapping[str, str]], bool]) -> list[Table]:
    """A file that is being written, or that a crash has damaged, gives what was appended before. The rest is a gap."""
    tables: dict[bytes, Table] = {}
    try:
        for text in _appends(path.read_bytes() if has_content(path) else b""):
            declarations, rows = _DECLARATION.findall(text), _ROW.findall(text)
            if len(declarations) + len(rows) != text.count(b"\n"):
                raise ValueError("a line is neither a row nor a declaration")
            for line in declarations:
                if is_wanted((one := _decode_declaration(line)).tags):
                    tables[b"%d" % one.series] = Table(one.tags, _decode_columns(one.columns), [])
            for series, line in rows:
                if table := tables.get(series):
                    if len(row := _decode_row(b"[" + line)) != len(table.columns) + 1:
                        raise ValueError("a row does not fit its columns")
                    table.differences.append(row)
    except (zlib.error, ValueError, msgspec.DecodeError) as error:
        log.warning("%s is damaged (%s), so the rest of it is a gap", path, first_line(error))
    return [table for table in tables.values() if table.differences]


def _appends(content: bytes) -> Iterator[bytes]:
    """Only those that are whole: what a crash leaves after the last could unpack to anything."""
    stream, room, text = zlib.decompressobj(_GZIP), _MOST_BYTES, b""
    *whole, rest = _AFTER_APPEND.split(content)
    for piece in whole:
        text += stream.decompress(piece, room)
        if len(text) >= room:
            raise ValueError(f"it unpacks to over {_MOST_BYTES >> 20} MB")
        if text.endswith(b"\n"):  # or else those four bytes came up by chance
            yield text
            room, text = room - len(text), b""
    text += stream.decompress(rest, room)
    if stream.eof:  # gzip itself has packed it again
        yield text
