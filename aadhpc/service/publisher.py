"""Taking stored verdicts to the jobs' comments and to the log. Every step is safe to repeat."""

import logging
import time
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from aadhpc.backup.archives import store_copy
from aadhpc.core.config import Config
from aadhpc.core.errors import InputError, UnavailableError, listing
from aadhpc.core.job import Job
from aadhpc.core.times import DAY
from aadhpc.core.verdict import Verdict
from aadhpc.jobs.accounting import open_accounting
from aadhpc.jobs.outside import is_outside, with_its_node
from aadhpc.service.lookup import look_up
from aadhpc.slurm.accounting import Accounting
from aadhpc.slurm.comments import newest_run, reason_to_skip, write_comments
from aadhpc.store.rebuilding import open_store
from aadhpc.store.verdict_log import flush_to_log
from aadhpc.store.verdicts import NO_JOB, Stored, VerdictStore

# A comment that is still refused after this long, while those of newer jobs are written, is given up.
_REFUSED_FOR = DAY
_LATELY = 3600

log = logging.getLogger(__name__)


def record_verdicts(config: Config, verdicts: Sequence[Verdict]) -> None:
    """Store, comment and log verdicts that a command has reached, in place of the runs' present ones."""
    if not all(verdict.job.cluster or is_outside(verdict.job.job_id) for verdict in verdicts):
        raise InputError("a stored verdict needs its job's cluster; leave out --jobs, or add a Cluster column")
    with open_store(config, store_copy(config)) as store:
        for verdict in verdicts:
            store.supersede(with_its_node(verdict))
        Publisher(store, open_accounting(config.slurm), config).publish([verdict.job for verdict in verdicts])


class Publisher:
    def __init__(self, store: VerdictStore, accounting: Accounting, config: Config) -> None:
        self._store, self._accounting, self._writers = store, accounting, config.slurm.writers
        self._field, self._log = config.verdicts.comment_field, Path(config.verdicts.log)

    def publish(self, runs: Sequence[Job], *, quietly: bool = False) -> None:
        """On return each run's verdict is in the log, and its comment is written or recorded as skipped.

        The log is written even when Slurm fails.
        """
        with self._store.exclusive():
            try:
                by_cluster: dict[str, dict[Job, Stored]] = defaultdict(dict)
                for run in runs:
                    if (stored := self._store.current(run.key)) and stored.comment_state == "pending":
                        if is_outside(run.job_id):
                            self._store.set_comment_state([stored.id], "skipped", NO_JOB)
                        else:
                            by_cluster[run.cluster][run] = stored
                for cluster, pending in by_cluster.items():
                    self._comment(cluster, pending)
            finally:
                for stored in flush_to_log(self._store, self._log):
                    note = f" (comment skipped: {stored.comment_note})" if stored.comment_note else ""
                    level = logging.DEBUG if quietly else logging.INFO
                    log.log(level, "job %s: %s%s", stored.record["job_id"], stored.comment, note)

    def _comment(self, cluster: str, pending: dict[Job, Stored]) -> None:
        if self._field == "none":
            self._store.set_comment_state([stored.id for stored in pending.values()], "skipped", "comments are off")
            return
        # Scoring takes time, so accounting is read again right before the writes.
        before = self._rows(cluster, list(pending))
        by_text: dict[str, list[Job]] = defaultdict(list)
        for run, stored in pending.items():
            if not self._settle(run, stored, before[run.raw_id]):
                by_text[stored.comment].append(newest_run(run, before[run.raw_id]) or run)
        if not by_text:
            return
        failures = write_comments(self._accounting, self._field, by_text, self._writers)
        after = self._rows(cluster, [run for runs in by_text.values() for run in runs])
        tried = {run.key for runs in by_text.values() for run in runs}
        unwritten = [
            run for run in pending if run.key in tried and not self._settle(run, pending[run], after[run.raw_id])
        ]
        if unwritten:
            ids = listing(run.job_id for run in unwritten)
            error = (
                failures[0] if failures else UnavailableError(f"sacctmgr gave no error, but job {ids} has no comment")
            )
            hopeless = self._store.note_refused([pending[run].id for run in unwritten], _REFUSED_FOR)
            if not (hopeless and self._others_are_written()):
                raise error
            self._store.set_comment_state(hopeless, "skipped", str(error))
            if len(hopeless) < len(unwritten):
                raise error

    def _others_are_written(self) -> bool:
        newest = self._store.last_commented()
        return newest is not None and time.time() - newest.scored_at < _LATELY

    def _settle(self, run: Job, stored: Stored, rows: Sequence[Job]) -> bool:
        """Record what accounting shows of the run's comment. False if it has yet to be written."""
        if any(row.key == run.key and row.comments.get(self._field) == stored.comment for row in rows):
            self._store.set_comment_state([stored.id], "written")
            return True
        if not (reason := reason_to_skip(run, rows, self._field)):
            return False
        if (later := newest_run(run, rows)) and later.key != run.key:
            self._take_back(later, stored.comment)
        self._store.set_comment_state([stored.id], "skipped", reason)
        return True

    def _take_back(self, later: Job, text: str) -> None:
        """A requeue between reading and writing puts an earlier run's comment on the later run."""
        own = self._store.current(later.key)
        if later.comments.get(self._field) == text and (own is None or own.comment != text):
            self._accounting.write_comment([later], self._field, own.comment if own else "")

    def _rows(self, cluster: str, runs: Sequence[Job]) -> dict[str, list[Job]]:
        rows, failed = look_up(self._accounting, (run.raw_id for run in runs), cluster)
        if failed:
            raise next(iter(failed.values()))
        return rows
