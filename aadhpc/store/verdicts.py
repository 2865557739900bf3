"""The verdict store, in which each run has one current verdict."""

import json
import logging
import sqlite3
import time
from collections.abc import Iterator
from enum import IntEnum
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

from aadhpc.core.config import VerdictsConfig
from aadhpc.core.verdict import CommentStyle, Verdict, comment_text
from aadhpc.store.database import Database

CommentState = Literal["pending", "written", "skipped"]

log = logging.getLogger(__name__)


class Logged(IntEnum):
    """MAYBE is set just before a line is appended, so that after a crash the log is searched for it."""

    NO = 0
    MAYBE = 1
    YES = 2


class Stored(NamedTuple):
    id: int
    run: str
    current: bool
    scored_at: float
    record: dict[str, Any]
    comment: str
    comment_state: CommentState
    comment_note: str
    logged: int

    @property
    def is_published(self) -> bool:
        return self.comment_state != "pending" and self.logged == Logged.YES


class VerdictStore(Database):
    def __init__(self, path: Path, *, create: bool = True, comment_style: CommentStyle = "full") -> None:
        super().__init__(path, create=create)
        self.comment_style = comment_style

    @classmethod
    def of(cls, config: VerdictsConfig, *, create: bool = True) -> Self:
        return cls(Path(config.store), create=create, comment_style=config.comment_style)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def add(self, verdict: Verdict) -> None:
        """A verdict that the run already has stands. Publishing makes it durable."""
        with self.quick_transaction() as database:
            self._insert(database, verdict)

    def supersede(self, verdict: Verdict) -> None:
        """Make this the run's verdict, keeping the old one, and have its comment written anew."""
        if (stored := self.current(verdict.job.key)) and (why := _reason_to_keep(stored, verdict)):
            log.warning("job %s keeps its stored verdict, because %s", verdict.job.job_id, why)
            self.want_comment(stored, comment_text(stored.record, self.comment_style))
            with self.quick_transaction() as database:
                database.execute("DELETE FROM attempts WHERE run = ?", (verdict.job.key,))
            return
        with self.quick_transaction() as database:
            run, record = verdict.job.key, json.dumps(verdict.as_record())
            database.execute("UPDATE verdicts SET current = 0 WHERE run = ? AND current AND record != ?", (run, record))
            database.execute(
                "UPDATE verdicts SET comment_state = 'pending', comment = ? WHERE run = ? AND current",
                (verdict.comment(self.comment_style), run),
            )
            self._insert(database, verdict)

    def current(self, run: str) -> Stored | None:
        return next(iter(list(self.select("run = ? AND current", run))), None)

    def recent(self, since: float, limit: int) -> list[Stored]:
        return list(self.select("current AND scored_at >= ? ORDER BY id DESC LIMIT ?", since, limit))

    def judged_or_suspect(self) -> list[Stored]:
        return list(self.select("current AND (reason = 'reviewed' OR verdict = 'suspect')"))

    def not_in_log(self) -> list[Stored]:
        return list(self.select("logged < 2 ORDER BY id"))

    def want_comment(self, stored: Stored, text: str) -> None:
        with self.quick_transaction() as database:
            database.execute(
                "UPDATE verdicts SET comment = ?, comment_state = 'pending' WHERE id = ?", (text, stored.id)
            )

    def set_comment_state(self, ids: list[int], state: CommentState, note: str = "") -> None:
        with self.quick_transaction() as database:
            database.executemany(
                "UPDATE verdicts SET comment_state = ?, comment_note = ?, refused_since = NULL WHERE id = ?",
                [(state, note, row) for row in ids],
            )

    def note_refused(self, ids: list[int], seconds: float) -> list[int]:
        """Of these verdicts, whose comments could not be written, those for which that has been so for `seconds`."""
        now, since = time.time(), "SELECT refused_since FROM verdicts WHERE id = ?"
        with self.quick_transaction() as database:
            database.executemany(
                "UPDATE verdicts SET refused_since = ? WHERE id = ? AND refused_since IS NULL",
                [(now, row) for row in ids],
            )
            return [row for row in ids if any(at <= now - seconds for (at,) in database.execute(since, (row,)))]

    def set_logged(self, ids: list[int], logged: Logged) -> None:
        with self.transaction() as database:
            database.executemany("UPDATE verdicts SET logged = ? WHERE id = ?", [(logged, row) for row in ids])

    def select(self, condition: str, *values: object) -> Iterator[Stored]:
        """Rows as they are read. `condition` is SQL of ours; whatever a person typed goes in `values`."""
        with self.transaction() as database:
            rows = database.execute(f"SELECT {', '.join(Stored._fields)} FROM verdicts WHERE {condition}", values)
            for stored in map(Stored._make, rows):
                yield stored._replace(record=json.loads(str(stored.record)))

    def _insert(self, database: sqlite3.Connection, verdict: Verdict) -> None:
        job, now = verdict.job, time.time()
        row = {
            "run": job.key,
            "scored_at": now,
            "record": json.dumps(verdict.as_record()),
            "comment": verdict.comment(self.comment_style),
            "job_id": job.job_id,
            "cluster": job.cluster,
            "user": job.user,
            "account": job.account,
            "ended": job.end or now,
            "verdict": verdict.verdict,
            "score": verdict.score,
            "reason": verdict.reason,
        }
        database.execute(f"INSERT OR IGNORE INTO verdicts ({', '.join(row)}) VALUES (:{', :'.join(row)})", row)
        database.execute("DELETE FROM attempts WHERE run = ?", (job.key,))


def _reason_to_keep(stored: Stored, new: Verdict) -> str | None:
    if new.reviewer:
        return None
    if stored.record["reviewer"]:
        return f"{stored.record['reviewer']} judged it"
    if stored.record["score"] is not None and new.reason in ("no-data", "partial-data", "mismatch", "failed"):
        return "that was scored on telemetry which is missing or altered now"
    return None
