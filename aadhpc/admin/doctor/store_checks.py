"""What is in the verdict store: whether it is sound, is copied, and is expired by a clock that can be believed."""

import itertools
import time
from pathlib import Path

from aadhpc.admin.doctor.facts import Facts, Result
from aadhpc.admin.status import span
from aadhpc.backup import archives
from aadhpc.core.files import is_unmade
from aadhpc.core.times import DAY
from aadhpc.store.checking import damaged_pages, damaged_records
from aadhpc.store.clock import ACCEPT, Clock
from aadhpc.store.database import REBUILD, Database
from aadhpc.store.rebuilding import refuse_if_lost

# `aad store check` and the nightly backup read all of a large store.
_READING_SECONDS = 3
# Before release 3.41, SQLite heeds no time limit while it checks the pages.
_MOST_BYTES_CHECKED = 256 << 20
_TOO_LARGE = "it is too large to be read through here, which `aad store check` does"
_LARGE_WAL_BYTES = 64 << 20
_COPY_LATE = 2 * DAY
_NO_STORE = Result("ok", "there is no store yet")


def store_contents(facts: Facts) -> Result:
    path = _store_of(facts)
    refuse_if_lost(facts.config, archives.store_copy(facts.config))
    if is_unmade(path):
        return _NO_STORE
    deadline, is_small = time.monotonic() + _READING_SECONDS, path.stat().st_size <= _MOST_BYTES_CHECKED
    detail = "its pages and records are sound" if is_small else _TOO_LARGE

    def heed_deadline() -> None:
        if time.monotonic() > deadline:
            raise TimeoutError

    with Database(path, "read") as store:
        pages = damaged_pages(store, seconds=_READING_SECONDS) if is_small else ()
        problems = itertools.chain(pages, damaged_records(store, heed_deadline))
        try:
            if problem := next(problems, None):
                return Result("fail", f"{path} is damaged: {problem}", REBUILD)
        except TimeoutError:
            detail = _TOO_LARGE
        if (wal := Path(f"{path.resolve()}-wal")).exists() and (size := wal.stat().st_size) > _LARGE_WAL_BYTES:
            detail = f"{wal} has grown to {size / 1e6:,.0f} MB, as it does while a program keeps a read open"
            return Result("warn", detail, f"if it stays so, find that program with `fuser -v {path}`")
    return Result("ok", detail)


def store_copy(facts: Facts) -> Result:
    if not ((copy := archives.store_copy(facts.config)) and facts.config.backup.copy_store):
        return Result("ok", "no copy is kept, so a rebuild would have only the log")
    status = facts.status()
    made_at = None if is_unmade(copy) else copy.stat().st_mtime
    if failure := next((one for one in status.errors if one.origin == "backup" and one.at > (made_at or 0)), None):
        return Result("warn", failure.message, "mend that, and run `aad backup`")
    if made_at is None:
        return Result("ok", f"the next backup makes {copy}")
    detail = f"{copy} is {span(status.at - made_at)} old"
    if status.at - made_at > _COPY_LATE:
        return Result("warn", detail, "run `aad backup`, and see that cron does")
    return Result("ok", detail)


def retention(facts: Facts) -> Result:
    if is_unmade(path := _store_of(facts)):
        return _NO_STORE
    with Database(path, "read") as store:
        if (reading := Clock(store).read()).has_jumped:
            return Result("fail", f"nothing old is deleted, because {reading.doubt}", ACCEPT)
    days = facts.config.verdicts.retention_days
    return Result("ok", f"verdicts are deleted after {days:g} days" if days else "verdicts are kept for ever")


def _store_of(facts: Facts) -> Path:
    facts.status()  # the check `store` says why it cannot be opened
    return Path(facts.config.verdicts.store)
