"""For how many checks each running job has been suspect, and whether that has been said. A restart keeps both."""

import logging
from collections.abc import Sequence
from typing import Any, NamedTuple

from aadhpc.core.config import Config
from aadhpc.core.job import Job
from aadhpc.core.times import iso
from aadhpc.core.verdict import Verdict
from aadhpc.service.alerts.outbox import raise_alert
from aadhpc.store.database import Database

JOB_KEYS = ("time", "kind", *Verdict(Job("", ""), "unscored", "").as_record(), "name", "checks", "flagged")

# A flagged job may be suspended for a long time, and must raise no second alert when it goes on.
_KEPT_SECONDS = 31 * 86_400

log = logging.getLogger(__name__)


class _Streak(NamedTuple):
    """A job is `flagged` for good once it has been suspect for enough checks, and `alerted` if a channel was set."""

    checks: int = 0
    flagged: bool = False
    alerted: bool = False


def count_round(database: Database, verdicts: Sequence[Verdict], config: Config, now: float) -> list[dict[str, Any]]:
    """Each job's record. An alert is raised in the transaction that notes it, so it is neither lost nor doubled."""
    records, channels = [], config.alerts.channels
    with database.transaction() as transaction:
        rows = transaction.execute("SELECT run, checks, flagged, alerted FROM watched")
        streaks = {run: _Streak(*streak) for run, *streak in rows}
        transaction.execute("DELETE FROM watched WHERE NOT flagged OR at < ?", (now - _KEPT_SECONDS,))
        for verdict in verdicts:
            job, before = verdict.job, streaks.get(verdict.job.key, _Streak())
            checks = before.checks + 1 if verdict.verdict == "suspect" else 0
            persists = checks >= config.watch.checks
            streak = _Streak(checks, bool(before.flagged or persists), bool(before.alerted or (persists and channels)))
            record = {"time": iso(round(now)), "kind": "job"} | verdict.as_record()
            records.append(record := record | {"name": job.name, "checks": checks, "flagged": streak.flagged})
            if streak.flagged and not before.flagged:
                log.warning("job %s has been suspect for %d checks in a row", job.job_id, checks)
            if streak.alerted and not before.alerted:
                raise_alert(transaction, channels, "running-job", record)
            if any(streak):
                transaction.execute("REPLACE INTO watched VALUES (?, ?, ?, ?, ?, ?)", (job.key, job.user, now, *streak))
    return records
