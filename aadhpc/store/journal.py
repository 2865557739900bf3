"""What the long-running commands note about themselves, for `aad status` and `aad doctor` to read."""

import contextlib
import time
from typing import NamedTuple

from aadhpc.core.errors import AadError
from aadhpc.store.database import Database

# A running worker sets the mark `worker` this often, unless one job takes it longer. Its note is the model's id.
PULSE_SECONDS = 15
# The backup sets this mark once. Its note is the same in a store and in its copies.
COPIED = "copied"

_ERRORS_KEPT = 200


class Mark(NamedTuple):
    at: float
    note: str


class NotedError(NamedTuple):
    at: float
    origin: str
    message: str


class Journal:
    """A note that cannot be written, as on a full disk, is dropped: the work matters more."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def set_mark(self, name: str, note: str = "", at: float | None = None) -> None:
        with contextlib.suppress(AadError), self._database.quick_transaction() as connection:
            connection.execute("REPLACE INTO marks VALUES (?, ?, ?)", (name, time.time() if at is None else at, note))

    def mark(self, name: str) -> Mark | None:
        rows = self._database.select_all("SELECT at, note FROM marks WHERE name = ?", (name,))
        return Mark(*rows[0]) if rows else None

    def note_error(self, origin: str, message: str) -> None:
        with contextlib.suppress(AadError), self._database.quick_transaction() as connection:
            added = connection.execute("INSERT INTO errors VALUES (NULL, ?, ?, ?)", (time.time(), origin, message))
            connection.execute("DELETE FROM errors WHERE id <= ?", ((added.lastrowid or 0) - _ERRORS_KEPT,))

    def errors(self, since: float) -> list[NotedError]:
        """The newest first."""
        query = "SELECT at, origin, message FROM errors WHERE at >= ? ORDER BY id DESC"
        return list(map(NotedError._make, self._database.select_all(query, (since,))))
