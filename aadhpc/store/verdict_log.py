"""The verdict log: one JSON object a line, each verdict once."""

import json
import os
from collections.abc import Sequence
from pathlib import Path

from aadhpc.core.errors import UnavailableError
from aadhpc.core.files import give_to_owner_of
from aadhpc.core.times import iso
from aadhpc.store.verdicts import Logged, Stored, VerdictStore

VERSION = 1

_SEARCHED_BYTES = 8 << 20


def flush_to_log(store: VerdictStore, path: Path) -> list[Stored]:
    """Append the stored verdicts that the log lacks, and return them. The caller holds the store's lock."""
    waiting = store.not_in_log()
    if not waiting:
        return []
    ids = [stored.id for stored in waiting]
    try:
        if any(stored.logged == Logged.MAYBE for stored in waiting):
            # The file may have been rotated between the crash and now.
            lines = [line for file in (path, Path(f"{path}.1")) for line in _whole_lines_at_end(file).split(b"\n")]
            recent = {line.partition(b', "job_id"')[0] for line in lines}
            waiting = [stored for stored in waiting if _line_start(stored) not in recent]
        store.set_logged(ids, Logged.MAYBE)
        _append(path, [json.dumps(log_record(stored)).encode() + b"\n" for stored in waiting], store.path)
    except OSError as error:
        raise UnavailableError(f"cannot write the verdict log {path}: {error.strerror}") from error
    store.set_logged(ids, Logged.YES)
    return waiting


def _identity(stored: Stored) -> dict[str, object]:
    return {"version": VERSION, "id": stored.id, "scored_at": iso(stored.scored_at)}


def _line_start(stored: Stored) -> bytes:
    return json.dumps(_identity(stored)).removesuffix("}").encode()


def log_record(stored: Stored) -> dict[str, object]:
    comment = {
        "comment": stored.comment,
        "comment_state": stored.comment_state,
        "comment_note": stored.comment_note,
    }
    return _identity(stored) | stored.record | comment


def _append(path: Path, lines: Sequence[bytes], owned_like: Path) -> None:
    """Opened anew each time, so that logrotate needs to signal nothing."""
    path.parent.mkdir(mode=0o750, parents=True, exist_ok=True)
    with open(path, "a+b", opener=lambda name, flags: os.open(name, flags, 0o640)) as file:
        if not (size := file.seek(0, os.SEEK_END)):
            give_to_owner_of(owned_like, file.fileno())
        if size and os.pread(file.fileno(), 1, size - 1) != b"\n":
            # A full disk or a crash cut the last line short. Its verdict is among `lines`.
            file.seek(start := max(size - _SEARCHED_BYTES, 0))
            file.truncate(start + file.read().rfind(b"\n") + 1)
        file.write(b"".join(lines))
        file.flush()
        os.fsync(file.fileno())


def _whole_lines_at_end(path: Path) -> bytes:
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - _SEARCHED_BYTES, 0))
        return file.read().rpartition(b"\n")[0]
