"""Reading what can still be read of a store, which may be damaged, deleted or of an earlier version."""

import contextlib
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from aadhpc.core.errors import InputError, UnavailableError
from aadhpc.store.cases import FILING, Filing, filing_from
from aadhpc.store.migrations import STEPS, columns_at
from aadhpc.store.records import Columns, checked, parsed, what_is_left
from aadhpc.store.verdict_log import Entry

Row = dict[str, Any]

_TYPES: dict[str, type | tuple[type, ...]] = {"TEXT": str, "INTEGER": int, "REAL": (int, float)}
_LAST_ROWID = 1 << 40


class Remains:
    """`is_damaged` says whether anything was passed over so far."""

    def __init__(self, connection: sqlite3.Connection, path: Path) -> None:
        self._connection, self.path, self.is_damaged = connection, path, False
        version = next((version for (version,) in self._select("PRAGMA user_version")), 0)
        names = {name for (name,) in self._select("SELECT name FROM sqlite_master")}
        if version > len(STEPS):
            raise InputError(f"{path} has format version {version}, which this release lacks; upgrade aadhpc")
        if names and "verdicts" not in names:
            raise InputError(f"{path} is not a verdict store, but another program's database")
        # Not its own, whose text may be damaged too.
        self._tables = columns_at(max(version, 1)) if names else {}

    @contextlib.contextmanager
    def frozen(self) -> Iterator[None]:
        """Nobody can write to it meanwhile."""
        with self._passing_over_damage():
            self._connection.execute("BEGIN IMMEDIATE")
        try:
            yield
        finally:
            self._connection.rollback()

    def verdicts(self) -> Iterator[Entry]:
        for row in self.rows("verdicts"):
            if not (record := checked(parsed(row["record"]))):
                self.is_damaged = True
                record = what_is_left(Columns(*(row[name] for name in Columns._fields)))
            if record:
                may_be_filed = row["current"] and (record["verdict"] == "suspect" or record["reviewer"])
                comment = row["comment"], row["comment_state"], row["comment_note"]
                lead = self._filing(row["run"]) if may_be_filed else None
                yield Entry(row["id"], row["run"], row["scored_at"], record, *comment, lead, row["logged"])

    def evidence(self) -> Iterator[Row]:
        """Each `script` is its text."""
        for row in self.rows("evidence"):
            texts = self._select("SELECT text FROM scripts WHERE id = ?", row["script"])
            yield row | {"script": next((text for (text,) in texts if isinstance(text, str)), None)}

    def last_ids(self) -> dict[str, int]:
        """The highest that each table has given out."""
        rows = self._select("SELECT name, seq FROM sqlite_sequence") if "sqlite_sequence" in self._tables else []
        return {name: last for name, last in rows if isinstance(last, int) and last < _LAST_ROWID}

    def rows(self, table: str) -> Iterator[Row]:
        """Those whose values are of their columns' types."""
        columns = self._tables.get(table, [])
        names = [name for name, _, _ in columns]
        types = [_TYPES.get(kind, object) for _, kind, _ in columns]
        may_be_null = [not is_required for _, _, is_required in columns]
        for values in self._readable(table) if columns else ():
            tests = zip(values, types, may_be_null, strict=False)
            if len(values) == len(names) and all(
                isinstance(value, kind) or (value is None and may) for value, kind, may in tests
            ):
                yield dict(zip(names, values, strict=True))
            else:
                self.is_damaged = True

    def _readable(self, table: str) -> Iterator[tuple[Any, ...]]:
        """At a damaged page it tries ever further ahead, until it gets rows again."""
        if table == "programs":  # it has no rowids to go on from
            with self._passing_over_damage():
                yield from self._connection.execute("SELECT * FROM programs")
            return
        last, leap = 0, 0
        while last + leap < _LAST_ROWID:
            with self._passing_over_damage():
                query = f"SELECT rowid, * FROM {table} WHERE rowid > ? ORDER BY rowid"
                for row in self._connection.execute(query, (last + leap,)):
                    if last < row[0] < _LAST_ROWID:
                        last, leap = row[0], 0
                        yield row[1:]
                return
            leap += 1 + leap // 8

    def _filing(self, run: str) -> Filing | None:
        return next(map(filing_from, self._select(FILING, run)), None) if "leads" in self._tables else None

    def _select(self, query: str, *values: object) -> list[Any]:
        with self._passing_over_damage():
            return self._connection.execute(query, values).fetchall()
        return []

    @contextlib.contextmanager
    def _passing_over_damage(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.DatabaseError, UnicodeDecodeError, MemoryError) as error:
            if getattr(error, "sqlite_errorname", "").startswith(("SQLITE_BUSY", "SQLITE_CANTOPEN", "SQLITE_READONLY")):
                raise UnavailableError(f"cannot use the verdict store {self.path}: {error}") from error
            self.is_damaged = True
