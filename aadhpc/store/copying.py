"""The nightly copy of the store. There is only one, so that erasure and retention can reach it."""

import contextlib
import itertools
import logging
import os
import secrets
import time
from pathlib import Path

from aadhpc.core.drafts import draft_for
from aadhpc.core.errors import AadError, InputError
from aadhpc.core.files import give_to_owner_of, is_unmade, sync
from aadhpc.store.checking import damaged_pages, damaged_records
from aadhpc.store.clock import Clock
from aadhpc.store.database import REBUILD, DamagedStoreError, Database, connect, remove_side_files
from aadhpc.store.expiry import expire_rows
from aadhpc.store.journal import COPIED, Journal
from aadhpc.store.retention import kept_since
from aadhpc.store.waiting import holding

_PAGES_A_STEP = 4096

log = logging.getLogger(__name__)


def copy_store(store: Database, copy: Path) -> None:
    """The earlier copy is replaced only by a sound one of the same store. Writers go on meanwhile."""
    if not store.has_had_verdicts() and is_unmade(copy):
        return
    with holding(store.path, "copy.lock"):
        if not (mark := Journal(store).mark(COPIED)):
            with store.transaction() as connection:
                connection.execute("INSERT INTO marks VALUES (?, ?, ?)", (COPIED, time.time(), secrets.token_hex(8)))
        if (origin := _origin_of(copy)) and (not mark or mark.note != origin):
            raise InputError(f"{copy} is of an earlier store, which may have had more; {REBUILD}, or remove that copy")
        copy.parent.mkdir(mode=0o700, exist_ok=True)
        _give_away(copy.parent, store.path)
        with draft_for(copy, 0o700, is_folder=True) as folder:
            (draft := folder / copy.name).touch(0o600)
            _write_copy(store, draft)
            if problem := _first_problem(draft):
                raise DamagedStoreError(f"the verdict store {store.path} is damaged: {problem}; {REBUILD}")
            _give_away(draft, store.path)
            sync(draft)
            remove_side_files(copy)
            draft.replace(copy)
            sync(copy.parent)


def expire_copy(copy: Path, days: float | None) -> None:
    """For one that is not replaced. Its file keeps the time at which it was made."""
    if not days or is_unmade(copy):
        return
    try:
        made = copy.stat()
        with Database(copy, "write") as opened:
            if (reading := Clock(opened).advance()).has_jumped:
                log.warning(
                    "nothing old is deleted from %s, because %s; remove it if it is of no use", copy, reading.doubt
                )
            else:
                expire_rows(opened, kept_since(days, reading.safe), str(copy))
        os.utime(copy, ns=(made.st_atime_ns, made.st_mtime_ns))
    except (AadError, OSError) as error:
        log.warning("nothing old is deleted from %s: %s", copy, error)


def _origin_of(copy: Path) -> str | None:
    """None if there is nothing to lose."""
    if is_unmade(copy):
        return None
    with contextlib.suppress(DamagedStoreError), Database(copy, "read") as opened:
        return mark.note if (mark := Journal(opened).mark(COPIED)) else "unknown"
    return None


def _write_copy(store: Database, draft: Path) -> None:
    with store.connection() as source, contextlib.closing(connect(draft)) as target:
        # Neither shared memory nor a write-ahead file, which a network file system cannot keep.
        target.execute("PRAGMA locking_mode = EXCLUSIVE")
        # One open read, or each write to the store would start the copy again.
        source.execute("BEGIN")
        try:
            source.execute("SELECT count(*) FROM marks").fetchall()
            source.backup(target, pages=_PAGES_A_STEP, progress=lambda *_: None)  # lets Python heed signals
        finally:
            source.rollback()
        target.execute("PRAGMA journal_mode = DELETE").fetchall()


def _first_problem(draft: Path) -> str | None:
    try:
        with Database(draft, "read") as opened:
            return next(itertools.chain(damaged_pages(opened), damaged_records(opened)), None)
    except DamagedStoreError:
        return "some of its pages cannot be read"


def _give_away(path: Path, store: Path) -> None:
    """The service's user rebuilds from the copy, and erases from it. NFS may not let root do this."""
    descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW)
    try:
        with contextlib.suppress(PermissionError):
            give_to_owner_of(store, descriptor)
    finally:
        os.close(descriptor)
