"""The verdict log as logrotate leaves it: many files, most of them compressed."""

import bz2
import glob
import gzip
import logging
import lzma
import os
import re
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any

from aadhpc.core.errors import InputError, first_line
from aadhpc.core.files import rewritten

_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_OTHER_PACKINGS = (".zst", ".lz4", ".lzo", ".lz", ".lzma", ".zip", ".Z", ".br", ".7z")
# logrotate's own names, without and with `dateext`.
_ROTATED = re.compile(r"(?:\.(?P<number>\d+)|-\d{4}-?\d\d-?\d\d[\d-]*)(?:\.[A-Za-z]\w*)?")

log = logging.getLogger(__name__)


def log_files(path: Path) -> list[Path]:
    """The oldest first, with any copy that is named after the log."""

    def age(file: Path) -> tuple[float, str]:
        found = _ROTATED.fullmatch(file.name.removeprefix(path.name))
        return -int(found["number"]) if found and found["number"] else -float("inf"), file.name

    rotated = sorted(path.parent.glob(f"{glob.escape(path.name)}[.-]*"), key=age)
    return [file for file in (*rotated, path) if file.is_file()]


def lines_of(file: Path) -> Iterator[bytes]:
    if file.suffix in _OTHER_PACKINGS:
        raise InputError(f"cannot read the log {file}; unpack it, and have logrotate use gzip, bzip2 or xz")
    try:
        with _opened(file, "rb", like=file) as lines:
            yield from lines
    except (EOFError, zlib.error, lzma.LZMAError, OSError) as error:
        if getattr(error, "errno", None):
            raise
        raise InputError(f"the log {file} is damaged: {first_line(error)}; unpack what is left of it") from error


def erase_lines(path: Path, holding: bytes) -> int:
    """From the log and its rotated files. They keep their times, by which they expire."""
    erased = 0
    # Until none is found, because logrotate may move the files meanwhile.
    while files := [file for file in log_files(path) if any(holding in line for line in lines_of(file))]:
        for file in files:
            status = file.stat()
            with rewritten(file) as draft:
                with _opened(draft, "wb", like=file) as new:
                    for line in lines_of(file):
                        if holding in line:
                            erased += 1
                        else:
                            new.write(line)
                os.utime(draft, ns=(status.st_atime_ns, status.st_mtime_ns))
    return erased


def expire_logs(path: Path, before: float) -> None:
    """Only from the old end, since a slow clock may have dated a later file. Files of other names are the site's."""
    for file in log_files(path):
        if _ROTATED.fullmatch(file.name.removeprefix(path.name)):
            if file.stat().st_mtime >= before:
                return
            file.unlink(missing_ok=True)
            log.info("removed %s, which is older than verdicts.retention_days", file)


def _opened(file: Path, mode: str, like: Path) -> IO[bytes]:
    opened: IO[bytes] = _OPENERS.get(like.suffix, open)(file, mode)
    return opened
