"""The verdict store, in which each run has one current verdict."""

import json
import logging
import sqlite3
import time
from collections.abc import Iterator, Mapping
from enum import IntEnum
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

from aadhpc.core.config import VerdictsConfig
from aadhpc.core.job import Job
from aadhpc.core.verdict import CommentStyle, Outcome, Reason, Verdict, comment_text, with_what_was_found
from aadhpc.jobs.outside import is_outside
from aadhpc.store.cases import file_verdict, unjudge
from aadhpc.store.clock import Clock
from aadhpc.store.database import Access, Database
from aadhpc.store.programs import note_programs
from aadhpc.store.records import read_record
from aadhpc.store.search import Search
from aadhpc.store.waste import waste_columns

CommentState = Literal["pending", "written", "skipped"]
Order = Literal["stored", "oldest", "newest", "score"]

NO_JOB = "it ran outside any job"
# The keys of a record that have a column too.
SEARCHED = ("job_id", "cluster", "user", "account", "verdict", "score", "reason")

_ORDERS: dict[Order, str] = {
    "stored": "id",
    "oldest": "ended, id",
    "newest": "ended DESC, id DESC",
    "score": "score DESC, ended DESC, id DESC",
}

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
    """In these queries, `+current` keeps SQLite from walking the index of all current verdicts."""

    def __init__(self, path: Path, access: Access = "create", *, comment_style: CommentStyle = "full") -> None:
        super().__init__(path, access)
        self.comment_style = comment_style
        if access != "read":
            Clock(self).start()

    @classmethod
    def of(cls, config: VerdictsConfig, access: Access = "create") -> Self:
        return cls(Path(config.store), access, comment_style=config.comment_style)

    def add(self, verdict: Verdict) -> None:
        """A verdict that the run already has stands. Publishing makes it durable."""
        with self.quick_transaction() as connection:
            self._insert(connection, verdict)

    def supersede(self, verdict: Verdict, *, over_judgement: bool = False) -> None:
        """Make this the run's verdict, keeping the old one, and have its comment written anew."""
        if (stored := self.current(verdict.job.key)) and verdict.reviewer:
            verdict = with_what_was_found(verdict, stored.record)
        if stored and not over_judgement and (why := _reason_to_keep(stored, verdict)):
            log.warning("job %s keeps its stored verdict, because %s", verdict.job.job_id, why)
            self.want_comment(stored, comment_text(stored.record, self.comment_style))
            with self.quick_transaction() as connection:
                connection.execute("DELETE FROM attempts WHERE run = ?", (verdict.job.key,))
            return
        with self.quick_transaction() as connection:
            run, record = verdict.job.key, json.dumps(verdict.as_record())
            connection.execute(
                "UPDATE verdicts SET current = 0 WHERE run = ? AND current AND record != ?", (run, record)
            )
            connection.execute(
                "UPDATE verdicts SET comment_state = 'pending', comment = ? WHERE run = ? AND current",
                (verdict.comment(self.comment_style), run),
            )
            self._insert(connection, verdict)

    def reinstate(self, job: Job, record: Mapping[str, Any]) -> None:
        """Put an earlier verdict of the run in place of a person's judgement."""
        with self.quick_transaction() as connection:
            connection.execute("UPDATE verdicts SET current = 0 WHERE run = ? AND current", (job.key,))
            self._insert_record(connection, job, record)
            if not unjudge(connection, job.key):
                file_verdict(connection, Verdict(job, record["verdict"], record["model"], record["score"]))

    def judged(self) -> Iterator[Stored]:
        return self._select("reason = 'reviewed' AND +current ORDER BY id")

    def current(self, run: str) -> Stored | None:
        return next(self._select("run = ? AND current", run), None)

    def find(self, search: Search, order: Order = "stored", limit: int | None = None) -> Iterator[Stored]:
        """`oldest` and `newest` go by the job's end."""
        condition, values = search.as_sql()
        return self._select(f"{condition} ORDER BY {_ORDERS[order]} LIMIT ?", *values, limit or -1)

    def recent(self, since: float, limit: int) -> list[Stored]:
        return list(self._select("current AND scored_at >= ? ORDER BY id DESC LIMIT ?", since, limit))

    def judged_or_suspect(self) -> list[Stored]:
        return list(self._select("current AND (reason = 'reviewed' OR verdict = 'suspect')"))

    def failed(self, ended_since: float) -> list[Stored]:
        return list(self._select("ended >= ? AND +current AND reason = 'failed' ORDER BY ended DESC", ended_since))

    def counts(self, ended_since: float) -> list[tuple[Outcome, Reason | None, int]]:
        query = "SELECT verdict, reason, count(*) FROM verdicts WHERE ended >= ? AND +current GROUP BY 1, 2"
        return self.select_all(query, (ended_since,))

    def not_in_log(self) -> list[Stored]:
        return list(self._select("logged < 2 ORDER BY id"))

    def not_commented(self, after_id: int, limit: int) -> list[Stored]:
        return list(
            self._select("current AND comment_state = 'pending' AND id > ? ORDER BY id LIMIT ?", after_id, limit)
        )

    def count_not_commented(self) -> int:
        ((count,),) = self.select_all("SELECT count(*) FROM verdicts WHERE comment_state = 'pending' AND +current")
        return int(count)

    def last_commented(self) -> Stored | None:
        return next(self._select("comment_state = 'written' ORDER BY id DESC LIMIT 1"), None)

    def want_comment(self, stored: Stored, text: str) -> None:
        with self.quick_transaction() as connection:
            connection.execute(
                "UPDATE verdicts SET comment = ?, comment_state = 'pending' WHERE id = ?", (text, stored.id)
            )

    def set_comment_state(self, ids: list[int], state: CommentState, note: str = "") -> None:
        with self.quick_transaction() as connection:
            connection.executemany(
                "UPDATE verdicts SET comment_state = ?, comment_note = ?, refused_since = NULL WHERE id = ?",
                [(state, note, row) for row in ids],
            )

    def note_refused(self, ids: list[int], seconds: float) -> list[int]:
        """Of these verdicts, whose comments could not be written, those for which that has been so for `seconds`."""
        now, since = time.time(), "SELECT refused_since FROM verdicts WHERE id = ?"
        with self.quick_transaction() as connection:
            connection.executemany(
                "UPDATE verdicts SET refused_since = ? WHERE id = ? AND refused_since IS NULL",
                [(now, row) for row in ids],
            )
            return [row for row in ids if any(at <= now - seconds for (at,) in connection.execute(since, (row,)))]

    def set_logged(self, ids: list[int], logged: Logged) -> None:
        with self.transaction() as connection:
            connection.executemany("UPDATE verdicts SET logged = ? WHERE id = ?", [(logged, row) for row in ids])

    def _select(self, condition: str, *values: object) -> Iterator[Stored]:
        rows = map(Stored._make, self.select_lazily(", ".join(Stored._fields), "verdicts", condition, values))
        return (one._replace(record=read_record(self, one.id, one.record)) for one in rows)

    def _insert(self, connection: sqlite3.Connection, verdict: Verdict) -> None:
        if self._insert_record(connection, verdict.job, verdict.as_record()):
            file_verdict(connection, verdict)
            note_programs(connection, verdict)

    def _insert_record(self, connection: sqlite3.Connection, job: Job, record: Mapping[str, Any]) -> bool:
        """False if the run has a verdict already."""
        now = time.time()
        row = {
            "run": job.key,
            "scored_at": now,
            "record": json.dumps(record),
            "comment": comment_text(record, self.comment_style),
            "ended": job.end or now,
            **{key: record[key] for key in SEARCHED},
            **waste_columns(record),
        }
        if is_outside(job.job_id):
            row |= {"comment_state": "skipped", "comment_note": NO_JOB}
        connection.execute("DELETE FROM attempts WHERE run = ?", (job.key,))
        insert = f"INSERT OR IGNORE INTO verdicts ({', '.join(row)}) VALUES (:{', :'.join(row)})"
        return bool(connection.execute(insert, row).rowcount)


def _reason_to_keep(stored: Stored, new: Verdict) -> str | None:
    if new.reviewer:
        return None
    if stored.record["reviewer"]:
        return f"{stored.record['reviewer']} judged it"
    if stored.record["reason"] == "signature" and stored.record["program"] and not new.program and new.model:
        return "a signature matched what it ran, which is not known now"
    were_cards_seen = new.card_use and new.card_use.work != "unseen"
    loses_lead = stored.record["reason"] == "gpu-integer" and not were_cards_seen and new.reason != "exempt"
    if loses_lead or (stored.record["verdict"], stored.record["model"], new.reason) == ("normal", new.model, "gpu-job"):
        return "that rests on its GPUs' telemetry, which is missing now"
    if stored.record["score"] is not None and new.reason in ("no-data", "partial-data", "mismatch", "failed"):
        return "that was scored on telemetry which is missing or altered now"
    if stored.record["score"] is not None and stored.record["probed"] and not new.probed and new.reason != "exempt":
        return "that was scored on the probe's counts, which are missing now"
    return None
