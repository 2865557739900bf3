"""The text, or the Parquet, in a file that may be gzipped or in a zip, within a limit on how far it unpacks."""

import functools
import gzip
import io
import json
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import IO, Any

from aadhpc.core.errors import InputError, first_line, listing

# Telemetry compresses some tens of times, and a file that is made to fill memory a thousand.
MAX_EXPANSION = 500

_ALWAYS_UNPACKED = 4 << 20
_TABLE_SUFFIXES = ((".csv", ".tsv", ".psv", ".swf"), (".parquet",))


def open_text(path: Path) -> IO[str]:
    """UTF-8, or the UTF-16 that Windows saves. Job names can hold any bytes, and one must not cost the whole file."""
    binary = _open_unpacked(path)
    return io.TextIOWrapper(binary, json.detect_encoding(binary.peek(4)[:4]), errors="replace")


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
        if not isinstance(binary := stack.enter_context(_open_unpacked(path)), io.BufferedReader):
            source = stack.enter_context(tempfile.TemporaryFile())
            source.writelines(iter(lambda: binary.read1(1 << 20), b""))
        yield stack.enter_context(pyarrow.parquet.ParquetFile(source, **options))


def _open_unpacked(path: Path) -> Any:
    with path.open("rb") as file:
        magic = file.read(4)
    if magic == b"PK\x03\x04":
        return _table_in_zip(path)
    return _Gunzipped(path) if magic.startswith(b"\x1f\x8b") else path.open("rb")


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
    with _open_unpacked(path) as binary, suppress(EOFError, gzip.BadGzipFile, zlib.error):
        while isinstance(binary, _Gunzipped) and binary.read1(1 << 20):
            pass


class _Gunzipped(gzip.GzipFile):
    def read1(self, size: int = -1) -> bytes:
        """What all reading here goes through."""
        assert self.myfileobj
        check_expansion(self.name, packed=self.myfileobj.tell(), unpacked=self.tell())
        return super().read1(size)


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
