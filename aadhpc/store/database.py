"""The SQLite file that holds the verdicts, and what the worker and the sweep must remember besides."""

import json
import logging
import os
import sqlite3
import time
from array import array
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, Literal, Self

from aadhpc.core.errors import InputError, UnavailableError, first_line
from aadhpc.core.files import give_to_owner_of, is_unmade
from aadhpc.store.migrations import STEPS, migrate, version_of
from aadhpc.store.waiting import TURN_SECONDS, PatientConnection, holding

Access = Literal["read", "write", "create"]
Values = Sequence[object] | Mapping[str, object]

REBUILD = "run `aad store rebuild`"

_ROWS_A_FETCH = 1000
# SQLite cuts the write-ahead file back to this, once the reader that made it grow has gone.
_WAL_BYTES = 8 << 20

log = logging.getLogger(__name__)


class DamagedStoreError(InputError):
    """SQLite cannot read some of its pages."""


class Database:
    """Access to `write` migrates an older store, and to `create` also makes a missing one.

    To `read` takes the store as it is, so that a look with a newer release does not lock out the one in service.
    """

    def __init__(self, path: Path, access: Access = "create") -> None:
        self.path, self._access = path, access
        self._open()

    def _open(self) -> None:
        path, access = self.path, self._access
        _check_or_create(path, access)
        # SQLite's readers lock through files beside the store. One who may only read must not make them: it either
        # cannot, or would own them and lock the service out. While they are absent, nobody has the store open.
        file = path.resolve()
        may_write = _may(file, os.W_OK) and _may(file.parent, os.W_OK)
        has_no_locks = access == "read" and not may_write and not Path(f"{file}-wal").exists()
        self._unchanged_since = file.stat().st_mtime_ns if has_no_locks else None
        self._is_outdated = False
        self._file: os.stat_result | None = file.stat()
        with self._explaining_errors():
            self._connection = connect(file, f"immutable={has_no_locks:d}")
        try:
            version = self._checked_version()
            self.select_all("PRAGMA secure_delete = ON")
            self.select_all(f"PRAGMA journal_size_limit = {_WAL_BYTES}")
            if version < len(STEPS) and (access != "read" or (may_write and not version)):
                self._migrate(version)
            else:
                self._is_outdated = version < len(STEPS)
        except BaseException:
            self.close()
            self._file = None  # so that whoever reopens it tries again
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.close()

    def is_gone(self) -> bool:
        """Whether the file that is open has been deleted, or another has taken its place."""
        try:
            return not (self._file and os.path.samestat(self._file, self.path.stat()))
        except FileNotFoundError:
            return True
        except PermissionError:
            return False

    def reopen(self) -> None:
        self.close()
        self._file = None
        self._open()

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        """Keep other processes from publishing, erasing, migrating or rebuilding at the same time."""
        with holding(self.path):
            self._check_in_place()
            yield

    # The rest is for this folder alone, which tests/test_layout.py checks.

    def select_all(self, query: str, values: Values = ()) -> list[Any]:
        self._check_in_place()
        with self._explaining_errors():
            return self._connection.execute(query, values).fetchall()

    def has_table(self, name: str) -> bool:
        """An older store that is only read may lack it."""
        return bool(self.select_all("SELECT 1 FROM pragma_table_info(?)", (name,)))

    def has_had_verdicts(self) -> bool:
        return bool(self.select_all("SELECT 1 FROM sqlite_sequence WHERE name = 'verdicts'"))

    def select_lazily(self, columns: str, table: str, condition: str, values: Values = ()) -> Iterator[Any]:
        """No read stays open while the caller has a row, since that keeps the write-ahead file from being emptied.

        So the rows past the first batch are noted by their ids, and one that is deleted meanwhile is left out.
        """
        self._check_in_place()
        with self._explaining_errors():
            cursor = self._connection.execute(f"SELECT rowid, {columns} FROM {table} WHERE {condition}", values)
            first = cursor.fetchmany(_ROWS_A_FETCH)
            cursor.close()
        yield from (row[1:] for row in first)
        if len(first) < _ROWS_A_FETCH:
            return
        given = {row[0] for row in first}
        with self._explaining_errors():
            found = self._connection.execute(f"SELECT rowid FROM {table} WHERE {condition}", values)
            rest = array("q", (row_id for (row_id,) in found if row_id not in given))
        query = f"SELECT rowid, {columns} FROM {table} WHERE rowid IN (SELECT value FROM json_each(?))"
        for start in range(0, len(rest), _ROWS_A_FETCH):
            ids = rest[start : start + _ROWS_A_FETCH].tolist()
            rows = {row[0]: row[1:] for row in self.select_all(query, (json.dumps(ids),))}
            yield from (rows[row_id] for row_id in ids if row_id in rows)

    @contextmanager
    def connection(self) -> Iterator[sqlite3.Connection]:
        """For what is no plain query or transaction."""
        with self._explaining_errors():
            yield self._connection

    def empty_wal(self, seconds: float) -> bool:
        """False if a reader still needs its pages after that long. Writers get their turns meanwhile."""
        deadline = time.monotonic() + seconds
        while self.select_all("PRAGMA wal_checkpoint(TRUNCATE)")[0][0]:
            if time.monotonic() >= deadline:
                return False
            time.sleep(TURN_SECONDS)
        return True

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        self._check_in_place()
        with self._explaining_errors(), self._connection:
            yield self._connection
        self._check_in_place()

    @contextmanager
    def quick_transaction(self) -> Iterator[sqlite3.Connection]:
        """Survives a crash of the process at once, but a power cut only after the next ordinary transaction."""
        self.select_all("PRAGMA synchronous = NORMAL")
        try:
            with self.transaction() as connection:
                yield connection
        finally:
            self._connection.execute("PRAGMA synchronous = FULL")

    def _checked_version(self) -> int:
        with self._explaining_errors():
            version = version_of(self._connection)
        if version > len(STEPS):
            raise InputError(
                f"{self.path} has format version {version}, and this release knows only up to {len(STEPS)}; "
                "upgrade aadhpc"
            )
        names = {name for (name,) in self.select_all("SELECT name FROM sqlite_master")}
        if (names or version) and "verdicts" not in names:
            raise InputError(f"{self.path} is not a verdict store, but another program's database")
        return version

    def _migrate(self, version: int) -> None:
        if version:
            log.info("migrating the verdict store %s from format version %d to %d", self.path, version, len(STEPS))
        # Others wait at this lock for as long as it takes, where SQLite's own would time out.
        with self.exclusive(), self._explaining_errors("migrate" if version else "make"):
            migrate(self._connection)

    @contextmanager
    def _explaining_errors(self, verb: str = "use") -> Iterator[None]:
        try:
            yield
        except sqlite3.OperationalError as error:
            if self._is_outdated and str(error).startswith("no such "):
                raise InputError(
                    f"the verdict store {self.path} has an older format than this command needs; "
                    "start the worker, or run `aad sweep` as the store's owner, to migrate it"
                ) from error
            if verb == "use" and str(error).startswith(("no such table", "no such column", "unsupported file format")):
                raise self._damaged(error) from error
            fix = "; check the disk, and then run `aad store check`" * ("I/O" in str(error))
            raise UnavailableError(f"cannot {verb} the verdict store {self.path}: {error}{fix}") from error
        except sqlite3.DatabaseError as error:
            if isinstance(error, sqlite3.ProgrammingError):
                raise
            raise self._damaged(error) from error
        except UnicodeDecodeError as error:  # of a message that quotes a damaged schema
            raise self._damaged(error) from error
        finally:
            if self._unchanged_since is not None and self._unchanged_since != self.path.stat().st_mtime_ns:
                raise UnavailableError(f"the verdict store {self.path} changed while it was being read; try again")

    def _damaged(self, error: Exception) -> DamagedStoreError:
        return DamagedStoreError(f"{self.path} is not a verdict store, or is damaged: {first_line(error)}; {REBUILD}")

    def _check_in_place(self) -> None:
        """SQLite goes on using a file that has no name. A command that only reads may finish with it."""
        if self._access != "read" and self.is_gone():
            raise UnavailableError(f"the verdict store {self.path} was deleted or replaced meanwhile; try again")


def connect(file: Path, options: str = "mode=rw") -> sqlite3.Connection:
    uri = f"{file.resolve().as_uri()}?{options}"
    connection = sqlite3.connect(uri, uri=True, timeout=TURN_SECONDS, factory=PatientConnection)
    # One damaged byte would otherwise fail every query that meets it.
    connection.text_factory = partial(str, encoding="utf-8", errors="replace")
    return connection


def damaged_path(path: Path) -> Path:
    """Where a rebuild sets a damaged store aside."""
    return Path(f"{path.resolve()}.damaged")


def remove_side_files(path: Path) -> None:
    """Those of a store that is gone, which SQLite would apply to the next one of that name."""
    for suffix in ("-wal", "-shm", "-journal"):
        Path(f"{path.resolve()}{suffix}").unlink(missing_ok=True)


def _check_or_create(path: Path, access: Access) -> None:
    create = access == "create"
    try:
        if create:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            if is_unmade(path):
                with holding(path):
                    if is_unmade(path):
                        remove_side_files(path)
                        _touch(path, create=True)
        # Closing a file drops all of a process's locks on it, so one that may be in use is not opened here.
        if not (path.is_file() and _may(path, os.R_OK if access == "read" else os.R_OK | os.W_OK)):
            _touch(path, create=create)
    except OSError as error:
        if isinstance(error, FileNotFoundError) and not create:
            raise InputError(f"there is no verdict store {path}; give --store, or set verdicts.store") from None
        raise InputError(
            f"cannot open the verdict store {path}: {error.strerror}; run as its owner, or set verdicts.store"
        ) from error


def _touch(path: Path, *, create: bool) -> None:
    """Verdicts concern people, so only its owner may read it. SQLite gives its journal the same mode."""
    with os.fdopen(os.open(path, os.O_RDWR | os.O_CREAT * create | os.O_NOFOLLOW, 0o600)) as file:
        give_to_owner_of(path.parent, file.fileno())


def _may(path: Path, mode: int) -> bool:
    return os.access(path, mode, effective_ids=True)
