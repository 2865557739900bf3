"""Runs that are in hand or have failed: when each may be tried again, and when to give up on it.

An attempt is recorded before it is made. So a run that kills the worker is still backed off and at last set aside,
and two workers do not score the same run.
"""

import time
from typing import NamedTuple

from aadhpc.core.job import Job
from aadhpc.store.database import Database

_LONGEST_RETRY = 600
_CUT_SHORT = "the process ended while it was scoring this job"


class Attempt(NamedTuple):
    """A failure is a strike if other jobs were scored since the one before. In an outage none is."""

    run: str
    job_id: str
    first_at: float
    due: float
    tries: int
    strikes: int
    newest_verdict: int
    error: str
    set_aside: bool

    @property
    def was_cut_short(self) -> bool:
        """Or else it is still going on."""
        return self.error == _CUT_SHORT


def retry_delay(failures: int) -> float:
    return float(min(2 ** min(failures, 20), _LONGEST_RETRY))


class Attempts:
    def __init__(self, database: Database) -> None:
        self._database = database

    def of(self, run: str) -> Attempt | None:
        return next(iter(self._select("run = ?", run)), None)

    def tries(self, run: Job) -> int:
        attempt = self.of(run.key)
        return attempt.tries if attempt else 0

    def failing(self) -> list[Attempt]:
        return self._select("NOT set_aside AND (tries > 1 OR error != ?)", _CUT_SHORT)

    def never_in_accounting(self) -> list[Attempt]:
        """Set aside without a verdict, since there is no run to give one to."""
        return self._select("set_aside")

    def begin(self, run: str, job_id: str) -> None:
        """Storing the run's verdict ends the attempt, and so do `fail` and `withdraw`."""
        now = time.time()
        with self._database.quick_transaction() as connection:
            (newest,) = connection.execute(
                "SELECT coalesce((SELECT id FROM verdicts WHERE score IS NOT NULL ORDER BY id DESC LIMIT 1), 0)"
            ).fetchone()
            last = self.of(run) or Attempt(run, job_id, now, now, 0, 0, newest, "", False)
            attempt = last._replace(
                due=now + retry_delay(last.tries + 1),
                tries=last.tries + 1,
                strikes=last.strikes + (newest > last.newest_verdict),
                newest_verdict=newest,
                error=_CUT_SHORT,
            )
            connection.execute(f"REPLACE INTO attempts VALUES ({', '.join('?' * len(attempt))})", attempt)

    def fail(self, run: str, error: str) -> None:
        with self._database.quick_transaction() as connection:
            connection.execute("UPDATE attempts SET error = ? WHERE run = ?", (error, run))

    def withdraw(self, run: str) -> None:
        with self._database.quick_transaction() as connection:
            connection.execute("DELETE FROM attempts WHERE run = ?", (run,))

    def set_aside(self, entry: str, job_id: str, noted_at: float, why: str) -> None:
        with self._database.transaction() as connection:
            connection.execute(
                "REPLACE INTO attempts VALUES (?, ?, ?, 0, 0, 0, 0, ?, 1)", (entry, job_id, noted_at, why)
            )

    def _select(self, condition: str, *values: object) -> list[Attempt]:
        return list(map(Attempt._make, self._database.select_all(f"SELECT * FROM attempts WHERE {condition}", values)))
