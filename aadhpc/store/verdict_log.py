"""The verdict log: one JSON object a line, each verdict once."""

import json
import os
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import msgspec
from msgspec import Meta, Struct

from aadhpc.core.errors import InputError, UnavailableError
from aadhpc.core.files import give_to_owner_of
from aadhpc.core.times import iso
from aadhpc.jobs.outside import is_outside
from aadhpc.store.cases import FILING, Filing, filing_from
from aadhpc.store.log_files import lines_of, log_files
from aadhpc.store.records import checked, parsed
from aadhpc.store.verdicts import CommentState, Logged, Stored, VerdictStore

VERSION = 1
# A line has its time in whole microseconds.
SAME_MOMENT = 2e-6

_SEARCHED_BYTES = 8 << 20


class Entry(NamedTuple):
    """A verdict with all that a store needs of it."""

    id: int
    run: str
    scored_at: float
    record: dict[str, Any]
    comment: str
    comment_state: str
    comment_note: str
    lead: Filing | None
    logged: int = Logged.YES


class _Wrapping(Struct):
    """The keys of a line that are not its record's. Earlier releases wrote no `run` and no `lead`."""

    version: int
    id: Annotated[int, Meta(gt=0, lt=1 << 40)]
    scored_at: datetime
    comment: str
    comment_state: CommentState
    comment_note: str
    run: str | None = None
    lead: Filing | None = None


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
        _append(path, [_line(store, stored) for stored in waiting], store.path)
    except OSError as error:
        raise UnavailableError(f"cannot write the verdict log {path}: {error.strerror}") from error
    store.set_logged(ids, Logged.YES)
    return waiting


def read_log(path: Path, unreadable: list[str]) -> Iterator[Entry]:
    """With its rotated files, the oldest first. `unreadable` gets a sentence for each thing that is passed over."""
    for file in log_files(path):
        try:
            for number, line in enumerate(lines_of(file), 1):
                if entry := _entry(line):
                    yield entry
                elif line.endswith(b"\n"):  # or else it is still being written
                    unreadable.append(f"line {number} of {file} is no verdict that this release can read")
        except InputError as error:
            unreadable.append(str(error))


def _entry(line: bytes) -> Entry | None:
    try:
        its = msgspec.convert(fields := parsed(line.decode()), _Wrapping)
    except (msgspec.ValidationError, UnicodeError):
        return None
    for name in _Wrapping.__struct_fields__:
        fields.pop(name, None)
    if its.version > VERSION or not (record := checked(fields)):
        return None
    comment = its.comment, its.comment_state, its.comment_note
    return Entry(its.id, its.run or _run_of(record), its.scored_at.timestamp(), record, *comment, its.lead)


def _run_of(record: dict[str, Any]) -> str:
    """A guess for a job that never ran. Slurm up to 22.05 gives such a job its end as its start."""
    began = datetime.fromisoformat(when).timestamp() if (when := record["start"] or record["end"]) else 0
    place = f"{record['raw_id']}@{record['node']}" if is_outside(record["job_id"]) else record["raw_id"]
    return f"{record['cluster']}/{place}/{began:.0f}"


def placing(store: VerdictStore, stored: Stored) -> dict[str, object]:
    """The last keys of a line, which a rebuild needs."""
    may_be_filed = stored.record["verdict"] == "suspect" or stored.record["reviewer"]
    filings = store.select_all(FILING, (stored.run,)) if may_be_filed and store.has_table("leads") else []
    return {"run": stored.run, "lead": msgspec.to_builtins(next(map(filing_from, filings), None))}


def _line(store: VerdictStore, stored: Stored) -> bytes:
    return json.dumps(log_record(stored) | placing(store, stored)).encode() + b"\n"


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
