"""What the watch remembers across restarts.

An alert is raised in the transaction that notes it, so it is neither lost nor doubled.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from aadhpc.core.job import Job
from aadhpc.store.database import Database
from aadhpc.store.outbox import Record, insert_alerts

# A node and its anomaly's label.
Anomaly = tuple[str, str]


class Streak(NamedTuple):
    """A job is `flagged` for good once it has been suspect for enough checks, and `alerted` if a channel was set.

    Its checks have covered the time up to `at`.
    """

    checks: int = 0
    flagged: bool = False
    alerted: bool = False
    at: float = 0


class WatchMemory:
    """Only one watch uses a store at a time."""

    def __init__(self, database: Database, channels: Sequence[str]) -> None:
        self._database, self._channels = database, channels

    def streaks(self) -> dict[str, Streak]:
        """By run."""
        rows = self._database.select_all("SELECT run, checks, flagged, alerted, at FROM watched")
        return {run: Streak(*streak) for run, *streak in rows}

    def note_streaks(
        self, streaks: Mapping[Job, Streak], alerts: Sequence[Record], repeats: Sequence[Record], since: float
    ) -> None:
        """Of the other jobs, only the flagged ones that were seen `since` are kept.

        `repeats` are no news to a person. Only the command gets them, because it may act on each job.
        """
        rows = [(job.key, job.user, one.at, *one[:-1]) for job, one in streaks.items() if one.checks or one.flagged]
        with self._database.transaction() as connection:
            connection.execute("DELETE FROM watched WHERE NOT flagged OR at < ?", (since,))
            connection.executemany("REPLACE INTO watched VALUES (?, ?, ?, ?, ?, ?)", rows)
            insert_alerts(connection, self._channels, "running-job", alerts)
            insert_alerts(connection, [one for one in self._channels if one == "command"], "running-job", repeats)

    def anomalies(self, since: float) -> dict[Anomaly, bool]:
        """Whether each has had its alert."""
        rows = self._database.select_all("SELECT node, label, alerted FROM sick_nodes WHERE at >= ?", (since,))
        return {(node, label): bool(alerted) for node, label, alerted in rows}

    def note_anomalies(self, seen: Mapping[Anomaly, bool], alerts: Sequence[Record], now: float, since: float) -> None:
        """Of the other anomalies, only those that were seen `since` are kept."""
        rows = [(*anomaly, now, alerted) for anomaly, alerted in seen.items()]
        with self._database.transaction() as connection:
            connection.execute("DELETE FROM sick_nodes WHERE at < ?", (since,))
            connection.executemany("REPLACE INTO sick_nodes VALUES (?, ?, ?, ?)", rows)
            insert_alerts(connection, self._channels, "sick-node", alerts)
