"""The text of a file that may be gzipped or in a zip, within a limit on how far it unpacks."""

import codecs
import gzip
import io
import zipfile
from pathlib import Path, PurePosixPath
from typing import IO, Any

from aadhpc.core.errors import InputError, first_line, listing

# Telemetry compresses some tens of times, and a file that is made to fill memory a thousand.
MAX_EXPANSION = 500

_ALWAYS_UNPACKED = 4 << 20
_TABLE_SUFFIXES = (".csv", ".tsv", ".psv", ".swf")


def open_text(path: Path) -> IO[str]:
    with path.open("rb") as file:
        magic = file.read(4)
    binary: Any
    if magic == b"PK\x03\x04":
        binary = _table_in_zip(path)
    else:
        binary = _Gunzipped(path) if magic.startswith(b"\x1f\x8b") else path.open("rb")
    utf16 = binary.peek(2)[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    # Job names can hold any bytes, and one odd name must not cost the whole file.
    return io.TextIOWrapper(binary, encoding="utf-16" if utf16 else "utf-8-sig", errors="replace")


def check_expansion(path: object, *, packed: int, unpacked: int) -> None:
    if unpacked > max(MAX_EXPANSION * packed, _ALWAYS_UNPACKED):
        raise InputError(f"{path} unpacks to over {MAX_EXPANSION} times its size; if that is right, unpack it first")


class _Gunzipped(gzip.GzipFile):
    def read1(self, size: int = -1) -> bytes:
        """What a text wrapper reads with."""
        assert self.myfileobj
        check_expansion(self.name, packed=self.myfileobj.tell(), unpacked=self.tell())
        return super().read1(size)


def _table_in_zip(path: Path) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        if {"[Content_Types].xml", "mimetype"} & set(archive.namelist()):
            raise InputError(f"{path} is a spreadsheet's own file; save it as CSV")
        # macOS adds a hidden twin of each file.
        files = [one for one in archive.infolist() if not (one.is_dir() or PurePosixPath(one.filename).name[:1] == ".")]
        tables = [one for one in files if one.filename.lower().endswith(_TABLE_SUFFIXES)] or files
        if len(tables) != 1:
            names = listing(one.filename for one in tables) or "no file"
            raise InputError(f"{path} holds {names}; unpack it, and give the one table to read")
        # zipfile gives no more than the size that an entry claims.
        check_expansion(path, packed=path.stat().st_size, unpacked=tables[0].file_size)
        try:
            return archive.open(tables[0])
        except RuntimeError as error:  # a password, or an unusual compression
            raise InputError(f"cannot read {path}: {first_line(error)[-100:]}; unpack it first") from error
