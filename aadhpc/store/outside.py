"""Suspect work outside any job. The store has one verdict for each stretch of it, and is its only record."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from aadhpc.core.config import VerdictsConfig
from aadhpc.core.job import Job
from aadhpc.core.times import HOUR
from aadhpc.core.verdict import Verdict
from aadhpc.jobs.outside import OutsideWork, is_outside
from aadhpc.slurm.accounting import JobSource
from aadhpc.store.retention import is_erased
from aadhpc.store.search import Search
from aadhpc.store.verdicts import Stored, VerdictStore

# A stretch ends when its user has done nothing suspect on that node for this long.
PAUSE_SECONDS = HOUR

log = logging.getLogger(__name__)


def note_suspect(store: VerdictStore, verdict: Verdict) -> None:
    """Store the verdict if it begins a stretch, which raises its alert. The sweep and the watch may both report it."""
    work = verdict.job
    assert isinstance(work, OutsideWork)
    assert work.span
    start, end = work.span
    with store.exclusive():
        if is_erased(store, work):
            return
        seen = [at for (at,) in store.select_all("SELECT at FROM watched WHERE run = ?", (work.place,))]
        if max(seen, default=0) < start - PAUSE_SECONDS:
            store.add(verdict)
            log.warning("the work of %s outside any job, on %s, is suspect", work.job_id, work.nodes[0])
        with store.transaction() as connection:
            connection.execute(
                "REPLACE INTO watched VALUES (?, ?, ?, 0, 1, 1)", (work.place, work.user, max([end, *seen]))
            )


def awaiting_judgement(jobs: Sequence[Job], config: VerdictsConfig) -> Sequence[Job]:
    """`uid-N` comes up again and again, and a judgement of today's work must not undo last month's.

    So it stands for the stretches that nobody has judged, or else for the latest.
    """
    if not (outside := tuple({job.job_id for job in jobs if is_outside(job.job_id)})):
        return jobs
    with VerdictStore.of(config, "read") as store:
        judged = {stored.run for stored in store.find(Search(job_ids=outside, reasons=("reviewed",)))}
    return [job for job in jobs if job.key not in judged] or jobs[-1:]


def work_of(stored: Stored) -> OutsideWork:
    end = datetime.fromisoformat(stored.record["end"]).timestamp()
    return OutsideWork.from_key(stored.run, end, stored.record["user"])


@dataclass
class WithOutsideWork:
    """Job records in which `uid-N` stands for that user's stored stretches, the oldest first."""

    records: JobSource
    config: VerdictsConfig

    def runs_of(self, job_ids: Sequence[str]) -> list[Job]:
        if not (outside := tuple(filter(is_outside, job_ids))):
            return self.records.runs_of(job_ids)
        others = [job_id for job_id in job_ids if not is_outside(job_id)]
        with VerdictStore.of(self.config, "read") as store:
            stretches = list(map(work_of, store.find(Search(job_ids=outside), "oldest")))
        return [*(self.records.runs_of(others) if others else ()), *stretches]

    def runs_between(self, since: float | None, until: float | None) -> list[Job]:
        return self.records.runs_between(since, until)

    def runs_beside(self, jobs: Sequence[Job]) -> list[Job]:
        return self.records.runs_beside(jobs)
