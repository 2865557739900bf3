"""For how many checks each running job has been suspect, and whether that has been said. A restart keeps both."""

import logging
from collections.abc import Sequence
from typing import Any

from aadhpc.core.config import Config
from aadhpc.core.job import Job
from aadhpc.core.times import DAY, iso
from aadhpc.core.verdict import Verdict
from aadhpc.store.database import Database
from aadhpc.store.watching import Streak, WatchMemory

JOB_KEYS = ("time", "kind", *Verdict(Job("", ""), "unscored", "").as_record(), "name", "checks", "flagged")

# A flagged job may be suspended for a long time, and must raise no second alert when it goes on.
_KEPT_SECONDS = 31 * DAY

log = logging.getLogger(__name__)


def count_round(database: Database, verdicts: Sequence[Verdict], config: Config, now: float) -> list[dict[str, Any]]:
    """Each job's record."""
    channels = config.alerts.channels
    memory = WatchMemory(database, channels)
    earlier, streaks, records, alerts = memory.streaks(), {}, [], []
    for verdict in verdicts:
        job, before = verdict.job, earlier.get(verdict.job.key, Streak())
        checks = before.checks + 1 if verdict.verdict == "suspect" else 0
        persists = checks >= config.watch.checks
        streak = Streak(checks, bool(before.flagged or persists), bool(before.alerted or (persists and channels)))
        streaks[job] = streak
        record = {"time": iso(round(now)), "kind": "job"} | verdict.as_record()
        records.append(record := record | {"name": job.name, "checks": checks, "flagged": streak.flagged})
        if streak.flagged and not before.flagged:
            log.warning("job %s has been suspect for %d checks in a row", job.job_id, checks)
        if streak.alerted and not before.alerted:
            alerts.append(record)
    memory.note_streaks(streaks, alerts, now, since=now - _KEPT_SECONDS)
    return records
