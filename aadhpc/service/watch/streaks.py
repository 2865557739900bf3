"""For how many checks each running job has been suspect, and whether that has been said. A restart keeps both."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

from aadhpc.core.config import Config
from aadhpc.core.job import Job
from aadhpc.core.times import DAY, iso
from aadhpc.core.verdict import Verdict
from aadhpc.jobs.outside import is_outside
from aadhpc.scoring.subjects import can_be_allowed
from aadhpc.store.cases import Cases
from aadhpc.store.database import Database
from aadhpc.store.watching import Streak, WatchMemory

JOB_KEYS = ("time", "kind", *Verdict(Job("", ""), "unscored", "").as_record(), "name", "checks", "flagged")

# A flagged job may be suspended for a long time, and must raise no second alert when it goes on.
_KEPT_SECONDS = 31 * DAY

log = logging.getLogger(__name__)


def count_round(
    database: Database,
    verdicts: Sequence[Verdict],
    spans: Mapping[str, tuple[float, float]],
    config: Config,
    now: float,
) -> list[dict[str, Any]]:
    """Each job's record. `spans` are of the probe's stretches, and one that is mostly not new counts as no check."""
    channels = config.alerts.channels
    memory = WatchMemory(database, channels)
    earlier, streaks, records = memory.streaks(), {}, []
    alerts, repeats = list[dict[str, Any]](), list[dict[str, Any]]()
    told = Cases(database).open_subjects()
    told |= {_about(verdict) for verdict in verdicts if earlier.get(verdict.job.key, Streak()).alerted}
    for verdict in verdicts:
        job, before = verdict.job, earlier.get(verdict.job.key, Streak())
        start, end = spans.get(job.key, (now, now))
        is_new = job.key not in spans or not before.checks or (start + end) / 2 >= before.at
        checks = before.checks + is_new if verdict.verdict == "suspect" else 0
        persists = checks >= config.watch.checks
        # Work outside any job has its alert from the verdict that is stored for it.
        alerted = bool(before.alerted or (persists and channels and not is_outside(job.job_id)))
        streak = streaks[job] = Streak(checks, bool(before.flagged or persists), alerted, end if is_new else before.at)
        record = {"time": iso(round(now)), "kind": "job"} | verdict.as_record()
        records.append(record := record | {"name": job.name, "checks": checks, "flagged": streak.flagged})
        if streak.flagged and not before.flagged:
            log.warning("job %s has been suspect for %d checks in a row", job.job_id, checks)
        if streak.alerted and not before.alerted:
            (repeats if _about(verdict) in told else alerts).append(record)
    memory.note_streaks(streaks, alerts, repeats, since=now - _KEPT_SECONDS)
    return records


def _about(verdict: Verdict) -> tuple[str, str]:
    """What its case is about, or would be. A job whose program cannot be told stands for itself."""
    subject = verdict.subject
    return verdict.job.user, subject.key if subject and can_be_allowed(subject) else verdict.job.key
