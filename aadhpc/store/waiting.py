"""Waiting for the store's locks in short turns, because a wait inside SQLite or the kernel heeds no signal."""

import math
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from aadhpc.core.errors import UnavailableError
from aadhpc.core.files import locked

TURN_SECONDS = 0.1
BUSY_SECONDS = 60

# Enough for another process's ordinary transaction, so that the job in hand is still finished.
_GRACE_SECONDS = 1
_POLL_SECONDS = 0.02

_patience_ends = math.inf


def stop_waiting() -> None:
    """For the signal handler of a process that is to end. None of its threads waits long for a store after this."""
    global _patience_ends
    _patience_ends = min(_patience_ends, time.monotonic() + _GRACE_SECONDS)


def is_stopping() -> bool:
    return time.monotonic() > _patience_ends


class PatientConnection(sqlite3.Connection):
    """To be opened with a timeout of TURN_SECONDS. A statement that found the store busy has changed nothing."""

    def execute(self, query: str, values: Any = (), /) -> sqlite3.Cursor:
        return _patiently(super().execute, query, values)

    def executemany(self, query: str, rows: Any, /) -> sqlite3.Cursor:
        return _patiently(super().executemany, query, list(rows))


def _patiently(execute: Callable[[str, Any], sqlite3.Cursor], query: str, values: Any) -> sqlite3.Cursor:
    deadline = time.monotonic() + BUSY_SECONDS
    while True:
        try:
            return execute(query, values)
        except sqlite3.OperationalError as error:
            is_busy = getattr(error, "sqlite_errorname", "") in ("SQLITE_BUSY", "SQLITE_BUSY_RECOVERY")
            if not is_busy or is_stopping() or time.monotonic() > deadline:
                raise
        time.sleep(_POLL_SECONDS)


@contextmanager
def holding(store: Path, lock: str = "lock") -> Iterator[None]:
    """One of the locks that lie beside the store. It waits for as long as that takes, unless the process is to end."""
    path = Path(f"{store}.{lock}")
    while True:
        with locked(path, wait=False, owned_like=store if store.exists() else store.parent) as held:
            if held:
                yield
                return
        if is_stopping():
            raise UnavailableError(f"another process holds {path}, and this one has been told to stop")
        time.sleep(_POLL_SECONDS)
