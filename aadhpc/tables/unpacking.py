"""The text, or the Parquet, in a file that may be compressed or in a zip, within a limit on how far it unpacks."""

import functools
import importlib
import io
import json
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import IO, Any

from aadhpc.core.errors import InputError, first_line, listing

# Telemetry compresses some tens of times, and a file that is made to fill memory a thousand.
MAX_EXPANSION = 500

_ALWAYS_UNPACKED = 4 << 20
# The first bytes of a compressed file, and the module that opens it. Not every Python is built with all of them.
_COMPRESSIONS = {b"\x1f\x8b": "gzip", b"BZh": "bz2", b"\xfd7zX": "lzma", b"\x28\xb5\x2f\xfd": "zstd"}
_TABLE_SUFFIXES = ((".csv", ".tsv", ".psv", ".swf"), (".parquet",))


def open_text(path: Path) -> IO[str]:
    """UTF-8, or the UTF-16 that Windows saves. Job names can hold any bytes, and one must not cost the whole file."""
    binary = _open_unpacked(path)
    return io.TextIOWrapper(binary, json.detect_encoding(binary.peek(4)[:4]), errors="replace")


def first_characters(path: Path, most: int) -> str:
    """Enough to tell a file's kind by. Empty for a pipe, which reading would use up, and for a zip of many files."""
    with suppress(InputError, zipfile.BadZipFile):
        if path.is_file():
            with open_text(path) as text:
                return text.read(most)
    return ""


def is_parquet(path: Path) -> bool:
    if path.is_fifo():
        raise InputError(f"{path} is a pipe, which can be read only once; save it to a file first")
    with _open_unpacked(path) as binary:
        return bool(binary.read(4) == b"PAR1")


@contextmanager
def open_parquet(path: Path, **options: Any) -> Iterator[Any]:
    """Parquet is not read from start to end, so one that is packed is first copied out."""
    import pyarrow.parquet  # slow to import, and scoring from profiles does without it

    with ExitStack() as stack:
        source: Path | IO[bytes] = path
        if not isinstance(getattr(binary := stack.enter_context(_open_unpacked(path)), "raw", None), io.FileIO):
            source = stack.enter_context(tempfile.TemporaryFile())
            source.writelines(iter(lambda: binary.read1(1 << 20), b""))
        yield stack.enter_context(pyarrow.parquet.ParquetFile(source, **options))


def _open_unpacked(path: Path) -> Any:
    with path.open("rb") as file:
        magic = file.read(4)
    if magic == b"PK\x03\x04":
        return _table_in_zip(path)
    compression = next((name for start, name in _COMPRESSIONS.items() if magic.startswith(start)), None)
    return io.BufferedReader(_Decompressed(path, compression), 1 << 16) if compression else path.open("rb")


def check_expansion(path: object, *, packed: int, unpacked: int) -> None:
    if unpacked > max(MAX_EXPANSION * packed, _ALWAYS_UNPACKED):
        raise InputError(f"{path} unpacks to over {MAX_EXPANSION} times its size; if that is right, unpack it first")


def check_whole_expansion(path: Path) -> None:
    """Before a table is parsed, which for short lines takes a thousand times as long as unpacking them."""
    status = path.stat()
    _unpack_once(path, status.st_size, status.st_mtime_ns)


@functools.lru_cache(16)
def _unpack_once(path: Path, *_version: int) -> None:
    # Damage is left for the reader to meet, after the rows that come before it.
    with _open_unpacked(path) as binary, suppress(ValueError):
        while isinstance(getattr(binary, "raw", None), _Decompressed) and binary.read1(1 << 20):
            pass


class _Decompressed(io.RawIOBase):
    def __init__(self, path: Path, compression: str) -> None:
        self._path, self._packed, self._unpacked = path, path.open("rb"), 0
        try:
            module = importlib.import_module("pyarrow" if compression == "zstd" else compression)
        except ImportError as error:
            raise InputError(f"this Python cannot read {compression} files; unpack {path} first") from error
        self._read = (
            module.CompressedInputStream(self._packed, compression).read
            if compression == "zstd"
            else module.open(self._packed).read1
        )

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        check_expansion(self._path, packed=self._packed.tell(), unpacked=self._unpacked)
        try:
            content = self._read(len(buffer))
        except Exception as error:  # each library has errors of its own
            raise ValueError(first_line(error)) from error
        buffer[: len(content)] = content
        self._unpacked += len(content)
        return len(content)

    def close(self) -> None:
        self._packed.close()
        super().close()


def _table_in_zip(path: Path) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        if {"[Content_Types].xml", "mimetype"} & set(archive.namelist()):
            raise InputError(f"{path} is a spreadsheet's own file; save it as CSV")
        # macOS adds a hidden twin of each file.
        files = [one for one in archive.infolist() if not (one.is_dir() or PurePosixPath(one.filename).name[:1] == ".")]
        of_each_kind = ([one for one in files if one.filename.lower().endswith(ends)] for ends in _TABLE_SUFFIXES)
        tables = next(filter(None, of_each_kind), files)
        if len(tables) != 1:
            names = listing(one.filename for one in tables) or "no file"
            raise InputError(f"{path} holds {names}; unpack it, and give the one table to read")
        # zipfile gives no more than the size that an entry claims.
        check_expansion(path, packed=path.stat().st_size, unpacked=tables[0].file_size)
        try:
            return archive.open(tables[0])
        except RuntimeError as error:  # a password, or an unusual compression
            raise InputError(f"cannot read {path}: {first_line(error)[-100:]}; unpack it first") from error
