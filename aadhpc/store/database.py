"""The SQLite file that holds the verdicts, and what the worker and the sweep must remember besides."""

import os
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, Self

from aadhpc.core.errors import InputError, UnavailableError
from aadhpc.core.files import give_to_owner_of, locked

VERSION = 1

Values = Sequence[object] | Mapping[str, object]

_ROWS_A_FETCH = 1000

_SCHEMA = f"""
CREATE TABLE IF NOT EXISTS verdicts (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    run TEXT NOT NULL,
    current INTEGER NOT NULL DEFAULT 1,
    scored_at REAL NOT NULL,
    record TEXT NOT NULL,
    comment TEXT NOT NULL,
    comment_state TEXT NOT NULL DEFAULT 'pending',
    comment_note TEXT NOT NULL DEFAULT '',
    logged INTEGER NOT NULL DEFAULT 0,
    refused_since REAL,
    -- Copied from the record, to search by.
    job_id TEXT NOT NULL,
    cluster TEXT NOT NULL,
    user TEXT NOT NULL,
    account TEXT NOT NULL,
    ended REAL NOT NULL,
    verdict TEXT NOT NULL,
    score REAL,
    reason TEXT
);
CREATE UNIQUE INDEX IF NOT EXISTS one_current_verdict ON verdicts (run) WHERE current;
CREATE INDEX IF NOT EXISTS not_in_log ON verdicts (id) WHERE logged < 2;
CREATE INDEX IF NOT EXISTS not_commented ON verdicts (id) WHERE comment_state = 'pending';
CREATE INDEX IF NOT EXISTS with_score ON verdicts (id) WHERE score IS NOT NULL;
CREATE INDEX IF NOT EXISTS by_end ON verdicts (ended);
CREATE INDEX IF NOT EXISTS by_job ON verdicts (job_id);

CREATE TABLE IF NOT EXISTS attempts (
    run TEXT PRIMARY KEY,
    job_id TEXT NOT NULL,
    first_at REAL NOT NULL,
    due REAL NOT NULL,
    tries INTEGER NOT NULL,
    strikes INTEGER NOT NULL,
    newest_verdict INTEGER NOT NULL,
    error TEXT NOT NULL,
    set_aside INTEGER NOT NULL DEFAULT 0
);
CREATE TABLE IF NOT EXISTS marks (name TEXT PRIMARY KEY, at REAL NOT NULL, note TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS errors (
    id INTEGER PRIMARY KEY, at REAL NOT NULL, origin TEXT NOT NULL, message TEXT NOT NULL
);

-- An alert has a row for each channel, until that channel has taken it. `message` is set before the first try.
CREATE TABLE IF NOT EXISTS alerts (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    channel TEXT NOT NULL,
    kind TEXT NOT NULL,
    cluster TEXT NOT NULL,
    user TEXT NOT NULL,
    at REAL NOT NULL,
    message TEXT,
    tries INTEGER NOT NULL DEFAULT 0,
    record TEXT NOT NULL
);
CREATE INDEX IF NOT EXISTS by_message ON alerts (channel, message, kind, cluster, user, at, tries);
CREATE TABLE IF NOT EXISTS alert_channels (
    channel TEXT PRIMARY KEY,
    newest_verdict INTEGER NOT NULL,
    sent_at REAL,
    failures INTEGER NOT NULL DEFAULT 0,
    due REAL NOT NULL DEFAULT 0,
    error TEXT NOT NULL DEFAULT ''
);
-- Running jobs that are, or have been, suspect.
CREATE TABLE IF NOT EXISTS watched (
    run TEXT PRIMARY KEY,
    user TEXT NOT NULL,
    at REAL NOT NULL,
    checks INTEGER NOT NULL,
    flagged INTEGER NOT NULL,
    alerted INTEGER NOT NULL
);
-- The anomalies that the watch has seen lately, and when it last did.
CREATE TABLE IF NOT EXISTS sick_nodes (
    node TEXT NOT NULL,
    label TEXT NOT NULL,
    at REAL NOT NULL,
    alerted INTEGER NOT NULL,
    PRIMARY KEY (node, label)
);
PRAGMA user_version = {VERSION};
"""


class Database:
    def __init__(self, path: Path, *, create: bool = True) -> None:
        self.path = path
        try:
            if create:
                path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            # Closing a file drops all of a process's locks on it, so one that may be in use is not opened here.
            if not (path.is_file() and os.access(path, os.R_OK | os.W_OK, effective_ids=True)):
                # Verdicts concern people. SQLite gives its journal the same mode.
                with os.fdopen(os.open(path, os.O_RDWR | os.O_CREAT * create | os.O_NOFOLLOW, 0o600)) as file:
                    give_to_owner_of(path.parent, file.fileno())
        except OSError as error:
            if isinstance(error, FileNotFoundError) and not create:
                raise InputError(f"there is no verdict store {path}; give --store, or set verdicts.store") from None
            raise InputError(
                f"cannot open the verdict store {path}: {error.strerror}; run as its owner, or set verdicts.store"
            ) from error
        self._connection = sqlite3.connect(path, timeout=60)
        with self.transaction() as connection:
            (version,) = connection.execute("PRAGMA user_version").fetchone()
            if version > VERSION:
                raise InputError(f"{path} has format version {version}, newer than this release's; upgrade aadhpc")
            connection.execute("PRAGMA secure_delete = ON")
        if not version:
            with self.exclusive(), self.transaction() as connection:
                connection.execute("PRAGMA journal_mode = WAL")
                connection.executescript(_SCHEMA)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.close()

    def exclusive(self) -> AbstractContextManager[bool]:
        """Keep other processes from publishing the same verdicts at the same time."""
        return locked(Path(f"{self.path}.lock"), owned_like=self.path)

    # The rest is for this folder alone, which tests/test_layout.py checks.

    def select_all(self, query: str, values: Values = ()) -> list[Any]:
        with self._explaining_errors():
            return self._connection.execute(query, values).fetchall()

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

    @contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.OperationalError as error:
            raise UnavailableError(f"cannot use the verdict store {self.path}: {error}") from error
        except sqlite3.DatabaseError as error:
            raise InputError(f"{self.path} is not a verdict store, or is damaged: {error}") from error
