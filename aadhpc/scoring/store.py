"""The verdict store: an SQLite file in which each run has one current verdict."""

import json
import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from enum import IntEnum
from pathlib import Path
from typing import Any, Literal, NamedTuple

from aadhpc.core.errors import InputError, UnavailableError
from aadhpc.core.files import locked
from aadhpc.core.verdict import Verdict

VERSION = 1

CommentState = Literal["pending", "written", "skipped"]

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
    logged INTEGER NOT NULL DEFAULT 0
);
CREATE UNIQUE INDEX IF NOT EXISTS one_current_verdict ON verdicts (run) WHERE current;
CREATE INDEX IF NOT EXISTS not_in_log ON verdicts (id) WHERE logged < 2;
PRAGMA user_version = {VERSION};
"""


class Logged(IntEnum):
    """MAYBE is set just before a line is appended, so that after a crash the log is searched for it."""

    NO = 0
    MAYBE = 1
    YES = 2


class Stored(NamedTuple):
    id: int
    run: str
    scored_at: float
    record: dict[str, Any]
    comment: str
    comment_state: CommentState
    comment_note: str
    logged: int

    @property
    def is_published(self) -> bool:
        return self.comment_state != "pending" and self.logged == Logged.YES


class VerdictStore:
    def __init__(self, path: Path, *, create: bool = True) -> None:
        self._path = path
        if not create and not path.is_file():
            raise InputError(f"there is no verdict store {path}; give --store, or set verdicts.store")
        try:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            # Verdicts concern people. SQLite gives its journal the same mode.
            os.close(os.open(path, os.O_CREAT | os.O_RDWR, 0o600))
        except OSError as error:
            raise InputError(f"cannot open the verdict store {path}: {error.strerror}; set verdicts.store") from error
        self._connection = sqlite3.connect(path, timeout=60)
        with self._transaction() as database:
            (version,) = database.execute("PRAGMA user_version").fetchone()
            if version > VERSION:
                raise InputError(f"{path} has format version {version}, newer than this release's; upgrade aadhpc")
            if not version:
                database.execute("PRAGMA journal_mode = WAL")
                database.executescript(_SCHEMA)

    def close(self) -> None:
        self._connection.close()

    def exclusive(self) -> AbstractContextManager[bool]:
        """Keep other processes from publishing the same verdicts at the same time."""
        return locked(Path(f"{self._path}.lock"))

    def add(self, verdict: Verdict) -> None:
        """A verdict that the run already has stands."""
        with self._transaction() as database:
            _insert(database, verdict)

    def supersede(self, verdict: Verdict) -> None:
        """Make this the run's verdict, keeping the old one, and have its comment written anew."""
        with self._transaction() as database:
            run, record = verdict.job.key, json.dumps(verdict.as_record())
            database.execute("UPDATE verdicts SET current = 0 WHERE run = ? AND record != ?", (run, record))
            database.execute("UPDATE verdicts SET comment_state = 'pending' WHERE run = ? AND current", (run,))
            _insert(database, verdict)

    def current(self, run: str) -> Stored | None:
        return next(iter(self._select("run = ? AND current", run)), None)

    def recent(self, since: float, limit: int) -> list[Stored]:
        return self._select("current AND scored_at >= ? ORDER BY id DESC LIMIT ?", since, limit)

    def judged_or_suspect(self) -> list[Stored]:
        return self._select("current AND (comment LIKE '%reason=reviewed' OR comment LIKE 'aad:suspect%')")

    def not_in_log(self) -> list[Stored]:
        return self._select("logged < 2")

    def set_comment_state(self, ids: list[int], state: CommentState, note: str = "") -> None:
        with self._transaction() as database:
            database.executemany(
                "UPDATE verdicts SET comment_state = ?, comment_note = ? WHERE id = ?",
                [(state, note, row) for row in ids],
            )

    def set_logged(self, ids: list[int], logged: Logged) -> None:
        with self._transaction() as database:
            database.executemany("UPDATE verdicts SET logged = ? WHERE id = ?", [(logged, row) for row in ids])

    def _select(self, condition: str, *values: object) -> list[Stored]:
        with self._transaction() as database:
            rows = database.execute(f"SELECT {', '.join(Stored._fields)} FROM verdicts WHERE {condition}", values)
            return [stored._replace(record=json.loads(str(stored.record))) for stored in map(Stored._make, rows)]

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._connection:
                yield self._connection
        except sqlite3.OperationalError as error:
            raise UnavailableError(f"cannot use the verdict store {self._path}: {error}") from error
        except sqlite3.DatabaseError as error:
            raise InputError(f"{self._path} is not a verdict store, or is damaged: {error}") from error


def _insert(database: sqlite3.Connection, verdict: Verdict) -> None:
    database.execute(
        "INSERT OR IGNORE INTO verdicts (run, scored_at, record, comment) VALUES (?, ?, ?, ?)",
        (verdict.job.key, time.time(), json.dumps(verdict.as_record()), verdict.comment()),
    )
