"""The intervals file, which runs on many nodes may write at once."""

import csv
import fcntl
import io
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO

from msgspec import Struct
from msgspec.structs import asdict

from aadhpc.core.errors import InputError, UnavailableError, listing

_LOCK_SECONDS = 30
_LONGEST_HEADER = 1 << 16


class Interval(Struct, frozen=True):
    node: str
    start: float
    end: float
    label: str
    group: str
    intensity: float | None


COLUMNS = Interval.__struct_fields__


def describe(interval: Interval) -> dict[str, object]:
    return asdict(interval) | {"start": _time(interval.start), "end": _time(interval.end)}


def check_writable(path: Path) -> None:
    if not path.parent.is_dir() or (path.exists() and not path.is_file()):
        raise InputError(f"--out {path} must name a file in a folder that exists")
    if not os.access(path if path.exists() else path.parent, os.W_OK):
        raise InputError(f"--out {path} cannot be written; choose another")
    if path.exists():
        with _held(path) as file:
            _columns(path, file.readline(_LONGEST_HEADER))


def write(path: Path, new: Interval | None, instead_of: Interval | None = None) -> None:
    """Add a row, correct an earlier one, or take it back.

    The file is changed in place: a renamed copy would leave other writers waiting for the old file's lock.
    """
    with _held(path) as file:
        content = file.read()
        columns = _columns(path, content.partition(b"\n")[0])
        row = _row(new, columns) if new else b""
        old = _row(instead_of, columns) if instead_of else None
        if old and (start := content.rfind(b"\n" + old) + 1):
            tail = row + content[start + len(old) :]
        elif content:
            start, tail = len(content), (b"" if content.endswith(b"\n") else b"\n") + row
        else:
            start, tail = 0, ",".join(columns).encode() + b"\n" + row
        file.seek(start)
        file.write(tail)
        file.truncate()
        os.fsync(file.fileno())


@contextmanager
def _held(path: Path) -> Iterator[BinaryIO]:
    """The lock is on the descriptor that is read and written, which is what makes NFS refresh its cache."""
    with open(path, "r+b", opener=lambda name, flags: os.open(name, flags | os.O_CREAT, 0o666)) as file:
        deadline = time.monotonic() + _LOCK_SECONDS
        while True:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if time.monotonic() > deadline:
                    raise UnavailableError(f"another process has kept {path} locked for {_LOCK_SECONDS} s") from None
                time.sleep(0.02)
            except OSError as error:
                raise InputError(f"{path} cannot be locked ({error.strerror}); use another file system") from None
        yield file


def _columns(path: Path, header: bytes) -> list[str]:
    """A file that is already there keeps its own order, and any other columns."""
    if not header and not path.stat().st_size:
        return list(COLUMNS)
    columns = [name.strip().strip('"') for name in header.decode("utf-8-sig", "replace").split(",")]
    if missing := [name for name in COLUMNS if name not in columns]:
        raise InputError(f"{path} has no column for {listing(missing, len(COLUMNS))}; choose another --out")
    return columns


def _row(interval: Interval, columns: list[str]) -> bytes:
    text = io.StringIO()
    csv.DictWriter(text, columns, lineterminator="\n").writerow(describe(interval))
    return text.getvalue().encode()


def _time(seconds: float) -> str:
    """Always of one length, so that correcting a row moves no other."""
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds")
