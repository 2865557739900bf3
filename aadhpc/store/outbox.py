"""The alerts that each channel has yet to send. They are in the verdict store, so a crash loses none of them."""

import json
import logging
import sqlite3
import time
import uuid
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

from aadhpc.core.config import AlertsConfig
from aadhpc.core.times import HOUR
from aadhpc.store.database import Database
from aadhpc.store.records import SOUND_RECORD, parsed, read_record

Kind = Literal["finished-job", "running-job", "outside-work", "sick-node", "digest", "test"]
Record = Mapping[str, Any]

_ALERTS_A_MESSAGE = 10_000
_FIRST_RETRY, _LONGEST_RETRY = 5, 300
# A case is told again when its core- and GPU-hours have grown this many times, and by this many.
_GROWTH, _GROWTH_HOURS = 10, 100

# A run that was already suspect before the cursor has had its alert, or is history.
_NEWLY_SUSPECT = """
FROM verdicts AS new
WHERE id > :cursor AND id <= :newest AND scored_at >= :since
AND current AND verdict = 'suspect' AND reason IS NOT 'reviewed'
AND NOT EXISTS (
    SELECT 1 FROM verdicts INDEXED BY by_job
    WHERE job_id = new.job_id AND run = new.run AND id <= :cursor AND verdict = 'suspect'
)
"""
_KIND = "CASE WHEN job_id GLOB 'uid-*' THEN 'outside-work' ELSE 'finished-job' END"
_ITS_CASE = "(SELECT case_id FROM leads WHERE leads.run = new.run)"
_IS_FRESH = "ended >= scored_at - :max_age"
_INSERT = "INSERT INTO alerts (channel, kind, cluster, user, at, record) VALUES (?, ?, ?, ?, ?, ?)"

log = logging.getLogger(__name__)


class ChannelState(NamedTuple):
    newest_verdict: int
    sent_at: float | None = None
    failures: int = 0
    due: float = 0
    error: str = ""


class Group(NamedTuple):
    """The alerts that go in one message. It keeps its `message_id` until it is sent."""

    message_id: str
    kind: Kind
    cluster: str
    user: str
    alerts: list[Record]


def insert_alerts(
    connection: sqlite3.Connection, channels: Sequence[str], kind: Kind, alerts: Sequence[Record]
) -> None:
    """For what is no stored verdict. The caller notes in the same transaction that they have been raised."""
    rows = [(kind, one.get("cluster", ""), one.get("user", ""), time.time(), json.dumps(one)) for one in alerts]
    connection.executemany(_INSERT, [(channel, *row) for row in rows for channel in channels])


class Outbox:
    """One channel's. Only the holder of the channel's lock may change it."""

    def __init__(self, database: Database, channel: str, config: AlertsConfig) -> None:
        self._database, self._channel, self._config = database, channel, config

    def state(self) -> ChannelState | None:
        """None until a sender has run with this channel."""
        rows = self._rows(f"SELECT {', '.join(ChannelState._fields)} FROM alert_channels WHERE channel = :channel")
        return ChannelState(*rows[0]) if rows else None

    def collect(self) -> None:
        """Take in the suspect verdicts that were stored since the last look, if their cases are news."""
        state, bounds = self.state(), self._unread()
        if state and bounds["newest"] <= state.newest_verdict:
            return
        ((stale,),) = self._rows(f"SELECT count(*) {_NEWLY_SUSPECT} AND NOT {_IS_FRESH}", **bounds)
        news = self._news(bounds)
        leads = self._rows(
            f"SELECT id, record, {_ITS_CASE}, {_KIND}, cluster, user, scored_at {_NEWLY_SUSPECT} AND {_IS_FRESH} "
            f"AND {_ITS_CASE} IN (SELECT value FROM json_each(:news)) ORDER BY id",
            news=json.dumps([case_id for case_id, *_ in news]),
            **bounds,
        )
        rows = [
            (self._channel, *whose, json.dumps(read_record(self._database, verdict_id, record) | {"case": case_id}))
            for verdict_id, record, case_id, *whose in leads
        ]
        with self._database.quick_transaction() as connection:
            connection.executemany("REPLACE INTO told VALUES (?, ?, ?, ?)", [(self._channel, *one) for one in news])
            connection.executemany(_INSERT, rows)
            connection.execute(
                "INSERT INTO alert_channels (channel, newest_verdict) VALUES (?, ?) "
                "ON CONFLICT (channel) DO UPDATE SET newest_verdict = excluded.newest_verdict",
                (self._channel, bounds["newest"]),
            )
        if stale:
            log.info(
                "no %s alert for %d suspect jobs scored over %g hours after their end (alerts.max_age_hours)",
                *(self._channel, stale, self._config.max_age_hours),
            )

    def _news(self, bounds: Mapping[str, float]) -> list[tuple[int, float, bool]]:
        """The id, hours and signature of each case that has new leads and is to be told.

        A case whose message has yet to go takes them in, so that a message has as much of an array as it can.
        """
        return self._rows(
            "SELECT case_id, size, signed FROM ("
            "  SELECT case_id, total(core_hours + gpu_hours) AS size, max(signature) AS signed FROM leads"
            f" WHERE case_id IN (SELECT {_ITS_CASE} {_NEWLY_SUSPECT} AND {_IS_FRESH}) GROUP BY case_id"
            ") LEFT JOIN (SELECT * FROM told WHERE channel = :channel) USING (case_id) "
            "WHERE hours IS NULL OR signed > signature OR size >= max(:times * hours, hours + :more) OR case_id IN ("
            f"  SELECT json_extract({SOUND_RECORD}, '$.case') FROM alerts"
            "  WHERE channel = :channel AND message IS NULL AND kind != 'digest')",
            times=_GROWTH,
            more=_GROWTH_HOURS,
            **bounds,
        )

    def last_digest(self) -> str | None:
        """Its day."""
        return next((day for (day,) in self._rows("SELECT note FROM marks WHERE name = 'digest ' || :channel")), None)

    def add_digest(self, day: str, cases: Sequence[Record]) -> None:
        """It replaces one that could not be sent."""
        now = time.time()
        with self._database.transaction() as connection:
            connection.execute("DELETE FROM alerts WHERE channel = ? AND kind = 'digest'", (self._channel,))
            connection.executemany(
                "INSERT INTO alerts (channel, kind, cluster, user, at, record) VALUES (?, 'digest', '', '', ?, ?)",
                [(self._channel, now, json.dumps(case)) for case in cases[:_ALERTS_A_MESSAGE]],
            )
            connection.execute("REPLACE INTO marks VALUES (?, ?, ?)", (f"digest {self._channel}", now, day))

    def waiting(self) -> tuple[int, float | None]:
        """How many alerts wait, collected or not, and since when. Changes nothing."""
        ((count, oldest),) = self._rows(
            "SELECT count(*), min(at) FROM (SELECT at FROM alerts WHERE channel = :channel "
            f"UNION ALL SELECT scored_at {_NEWLY_SUSPECT} AND {_IS_FRESH})",
            **self._unread(),
        )
        return count, oldest

    def next_group(self, *, patient: bool) -> Group | None:
        """The least tried first, so that one which the receiver always refuses cannot block the rest.

        If `patient`, a group waits until it has been quiet, and a channel that failed waits for its turn.
        """
        now, config = time.time(), self._config
        # A turn further off than any back-off means that the clock was set back.
        if patient and (state := self.state()) and now < state.due <= now + _LONGEST_RETRY:
            return None
        groups = self._rows(
            "SELECT message, kind, cluster, user FROM alerts WHERE channel = :channel "
            "GROUP BY message, kind, cluster, user "
            "HAVING NOT :patient OR message NOT NULL OR max(at) <= :quiet_since OR min(at) <= :overdue "
            "ORDER BY max(tries), min(at) LIMIT 1",
            patient=patient,
            quiet_since=now - config.quiet,
            overdue=now - config.longest_wait,
        )
        if not groups:
            return None
        ((message_id, kind, cluster, user),) = groups
        if message_id is None:
            with self._database.transaction() as connection:
                connection.execute(
                    "UPDATE alerts SET message = ? WHERE id IN (SELECT id FROM alerts WHERE channel = ? "
                    "AND message IS NULL AND kind = ? AND cluster = ? AND user = ? ORDER BY id LIMIT ?)",
                    (message_id := str(uuid.uuid4()), self._channel, kind, cluster, user, _ALERTS_A_MESSAGE),
                )
        rows = self._rows(
            "SELECT record FROM alerts WHERE channel = :channel AND message = :id ORDER BY id", id=message_id
        )
        alerts = [alert for (record,) in rows if (alert := parsed(record))]
        if len(alerts) < len(rows):
            log.warning("%d alerts by %s are damaged, and are not sent", len(rows) - len(alerts), self._channel)
        if rows and not alerts:
            with self._database.transaction() as connection:
                connection.execute("DELETE FROM alerts WHERE channel = ? AND message = ?", (self._channel, message_id))
        return Group(message_id, kind, cluster, user, alerts) if alerts else None

    def note_sent(self, message_id: str) -> None:
        with self._database.transaction() as connection:
            connection.execute("DELETE FROM alerts WHERE channel = ? AND message = ?", (self._channel, message_id))
            connection.execute(
                "UPDATE alert_channels SET sent_at = ?, failures = 0, due = 0, error = '' WHERE channel = ?",
                (time.time(), self._channel),
            )

    def note_failed(self, message_id: str, error: str) -> None:
        with self._database.quick_transaction() as connection:
            connection.execute(
                "UPDATE alerts SET tries = tries + 1 WHERE channel = ? AND message = ?", (self._channel, message_id)
            )
            connection.execute(
                "UPDATE alert_channels SET due = ? + min(? << min(failures, 20), ?), failures = failures + 1, "
                "error = ? WHERE channel = ?",
                (time.time(), _FIRST_RETRY, _LONGEST_RETRY, error, self._channel),
            )

    def _unread(self) -> dict[str, float]:
        """Which verdicts are news to this channel."""
        now, max_age = time.time(), HOUR * self._config.max_age_hours
        written_at = self._config.written_at or now
        ((newest,),) = self._rows("SELECT ifnull(max(id), 0) FROM verdicts")
        if state := self.state():
            # The channel may have been switched off for a long time, and on again.
            cursor, since = state.newest_verdict, min(written_at, now - max_age)
        else:
            earlier = self._rows(
                "SELECT id FROM verdicts WHERE scored_at < :at ORDER BY id DESC LIMIT 1", at=written_at
            )
            cursor, since = earlier[0][0] if earlier else 0, written_at
        return {"cursor": cursor, "newest": newest, "since": since, "max_age": max_age}

    def _rows(self, query: str, **values: object) -> list[Any]:
        return self._database.select_all(query, values | {"channel": self._channel})
