"""The SQLite file that holds the verdicts, and what the worker and the sweep must remember besides."""

import logging
import os
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, Literal, Self

from aadhpc.core.errors import InputError, UnavailableError
from aadhpc.core.files import give_to_owner_of, locked
from aadhpc.store.migrations import STEPS, migrate, version_of

Access = Literal["read", "write", "create"]
Values = Sequence[object] | Mapping[str, object]

_BUSY_SECONDS = 60
_ROWS_A_FETCH = 1000

log = logging.getLogger(__name__)


class Database:
    """Access to `write` migrates an older store, and to `create` also makes a missing one.

    To `read` takes the store as it is, so that a look with a newer release does not lock out the one in service.
    """

    def __init__(self, path: Path, access: Access = "create") -> None:
        self.path = path
        _check_or_create(path, access)
        # SQLite's readers lock through files beside the store. One who may only read must not make them: it either
        # cannot, or would own them and lock the service out. While they are absent, nobody has the store open.
        file = path.resolve()
        may_write = _may(file, os.W_OK) and _may(file.parent, os.W_OK)
        has_no_locks = access == "read" and not may_write and not Path(f"{file}-wal").exists()
        self._unchanged_since = file.stat().st_mtime_ns if has_no_locks else None
        self._is_outdated = False
        with self._explaining_errors():
            uri = f"{file.as_uri()}?immutable={has_no_locks:d}"
            self._connection = sqlite3.connect(uri, uri=True, timeout=_BUSY_SECONDS)
        try:
            version = self._checked_version()
            self.select_all("PRAGMA secure_delete = ON")
            if version < len(STEPS) and (access != "read" or (may_write and not version)):
                self._migrate(version)
            else:
                self._is_outdated = version < len(STEPS)
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.close()

    def exclusive(self) -> AbstractContextManager[bool]:
        """Keep other processes from publishing, erasing or migrating at the same time."""
        return locked(Path(f"{self.path}.lock"), owned_like=self.path)

    # The rest is for this folder alone, which tests/test_layout.py checks.

    def select_all(self, query: str, values: Values = ()) -> list[Any]:
        with self._explaining_errors():
            return self._connection.execute(query, values).fetchall()

    def has_table(self, name: str) -> bool:
        """An older store that is only read may lack it."""
        return bool(self.select_all("SELECT 1 FROM pragma_table_info(?)", (name,)))

    def select_lazily(self, query: str, values: Values = ()) -> Iterator[Any]:
        """The reader may stop early, and may close the store first."""
        with self._explaining_errors():
            cursor = self._connection.execute(query, values)
        while True:
            with self._explaining_errors():
                batch = cursor.fetchmany(_ROWS_A_FETCH)
            if not batch:
                return
            yield from batch

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        with self._explaining_errors(), self._connection:
            yield self._connection

    @contextmanager
    def quick_transaction(self) -> Iterator[sqlite3.Connection]:
        """Survives a crash of the process at once, but a power cut only after the next ordinary transaction."""
        self._connection.execute("PRAGMA synchronous = NORMAL")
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
            raise UnavailableError(f"cannot {verb} the verdict store {self.path}: {error}") from error
        except sqlite3.DatabaseError as error:
            raise InputError(f"{self.path} is not a verdict store, or is damaged: {error}") from error
        finally:
            if self._unchanged_since is not None and self._unchanged_since != self.path.stat().st_mtime_ns:
                raise UnavailableError(f"the verdict store {self.path} changed while it was being read; try again")


def _check_or_create(path: Path, access: Access) -> None:
    create = access == "create"
    try:
        if create:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        # Closing a file drops all of a process's locks on it, so one that may be in use is not opened here.
        if not (path.is_file() and _may(path, os.R_OK if access == "read" else os.R_OK | os.W_OK)):
            # Verdicts concern people. SQLite gives its journal the same mode.
            with os.fdopen(os.open(path, os.O_RDWR | os.O_CREAT * create | os.O_NOFOLLOW, 0o600)) as file:
                give_to_owner_of(path.parent, file.fileno())
    except OSError as error:
        if isinstance(error, FileNotFoundError) and not create:
            raise InputError(f"there is no verdict store {path}; give --store, or set verdicts.store") from None
        raise InputError(
            f"cannot open the verdict store {path}: {error.strerror}; run as its owner, or set verdicts.store"
        ) from error


def _may(path: Path, mode: int) -> bool:
    return os.access(path, mode, effective_ids=True)
