"""The probe's shared folder: a file for each node, hour and run of the probe. docs/reference.md has the format."""

import contextlib
import itertools
import os
import re
import secrets
import shutil
import stat
import time
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, unquote

import msgspec

from aadhpc.core.errors import AadError, InputError
from aadhpc.probe.counters import Column, Reading

VERSION = 1
MARKER = "aad-probe.json"

_HOUR = 3600
_DAY_NAME = re.compile(r"\d{4}-\d\d-\d\d")
_GZIP = 16 + zlib.MAX_WBITS
# A hundred times what an hour of the busiest node holds.
_MOST_BYTES = 128 << 20
_DECLARATION, _ROW = re.compile(rb"^\{.*\n", re.MULTILINE), re.compile(rb"^\[(\d+),(.*)\n", re.MULTILINE)
_decode_row = msgspec.json.Decoder(list[float]).decode


class Marker(msgspec.Struct):
    version: int


class _Declaration(msgspec.Struct):
    series: int
    tags: dict[str, str]
    columns: list[tuple[str, dict[str, str]]]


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
        path = _node_folder(self._folder, node, hour) / f"{hour % 24:02}-{secrets.token_hex(4)}.jsonl.gz"
        with contextlib.suppress(FileExistsError):
            _create(self._folder / MARKER, mode, msgspec.json.encode(Marker(VERSION)) + b"\n")
        for folder in (path.parents[1], path.parent):
            with contextlib.suppress(FileExistsError):
                folder.mkdir(mode & 0o700)
                folder.chmod(mode)
            if folder.is_symlink():
                raise AadError(f"{folder} is a link, which the probe did not make; remove it")
        _create(path, mode, b"")
        return path


def _create(path: Path, folder_mode: int, content: bytes) -> None:
    with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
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
                lines.append(_Declaration(self._series[key][0], dict(reading.tags), _as_pairs(reading.columns)))
            number, before = self._series[key]
            lines.append([number, *(now - then for now, then in zip(row, before, strict=True))])
            self._series[key] = number, row
        content = self._compressor.compress(msgspec.json.Encoder().encode_lines(lines))
        # Closed each time, because that is what makes NFS show it to other machines.
        with open(self._path, "ab", opener=lambda name, _: os.open(name, os.O_WRONLY | os.O_APPEND)) as file:
            file.write(content + self._compressor.flush(zlib.Z_SYNC_FLUSH))


def _as_pairs(columns: Sequence[Column]) -> list[tuple[str, dict[str, str]]]:
    return [(column.metric, dict(column.tags)) for column in columns]


def _day_name(moment: float) -> str:
    return time.strftime("%Y-%m-%d", time.gmtime(moment))


def _node_folder(folder: Path, node: str, hour: int) -> Path:
    return folder / _day_name(hour * _HOUR) / quote(node, safe="").replace(".", "%2E")


def days(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if _DAY_NAME.fullmatch(path.name))


def nodes_between(folder: Path, start: float, end: float) -> list[str]:
    within = [day for day in days(folder) if _day_name(start) <= day.name <= _day_name(end)]
    return sorted({unquote(node.name) for day in within for node in day.iterdir() if node.is_dir()})


def newest_file(folder: Path) -> Path | None:
    """Of any one node."""
    nodes = (node for day in reversed(days(folder)) for node in day.iterdir() if node.is_dir())
    return next((max(files) for node in nodes if (files := list(node.glob("??-*.gz")))), None)


def files_between(folder: Path, node: str, start: float, end: float) -> Iterator[Path]:
    """Hour by hour."""
    hours = range(int(start // _HOUR), int(end // _HOUR) + 1)
    for node_folder, of_day in itertools.groupby(hours, lambda hour: _node_folder(folder, node, hour)):
        wanted = tuple(f"{hour % 24:02}-" for hour in of_day)
        with contextlib.suppress(FileNotFoundError):
            yield from sorted(path for path in node_folder.iterdir() if path.name.startswith(wanted))


def read_tables(path: Path, is_wanted: Callable[[Mapping[str, str]], bool]) -> list[Table]:
    """A file that is being written, or was cut short, gives its whole lines."""
    try:
        text = zlib.decompressobj(_GZIP).decompress(path.read_bytes(), _MOST_BYTES)
        if len(text) == _MOST_BYTES:
            raise ValueError(f"it unpacks to over {_MOST_BYTES >> 20} MB")
        declared = (msgspec.json.decode(line, type=_Declaration) for line in _DECLARATION.findall(text))
        tables = {b"%d" % one.series: Table(one.tags, one.columns, []) for one in declared if is_wanted(one.tags)}
        for series, line in _ROW.findall(text) if tables else ():
            if table := tables.get(series):
                table.differences.append(row := _decode_row(b"[" + line))
                if len(row) != len(table.columns) + 1:
                    raise ValueError("a row does not fit its columns")
        return [table for table in tables.values() if table.differences]
    except (zlib.error, ValueError) as error:
        raise InputError(f"{path} is damaged ({error}); remove it, and its hour becomes a gap") from error


def remove_days_before(folder: Path, moment: float) -> list[str]:
    """Returns the names of the days that were removed."""
    old = [day for day in days(folder) if day.name < _day_name(moment)]
    for day in old:
        shutil.rmtree(day)
    return [day.name for day in old]
