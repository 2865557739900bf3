"""Taking stored verdicts to the jobs' comments and to the log. Every step is safe to repeat."""

import contextlib
import logging
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from aadhpc.core.config import Config, VerdictsConfig
from aadhpc.core.errors import AadError, InputError, UnavailableError, listing
from aadhpc.core.job import Job
from aadhpc.core.verdict import Verdict
from aadhpc.scoring.store import Stored, VerdictStore
from aadhpc.scoring.verdict_log import flush_to_log
from aadhpc.slurm.accounting import Accounting, open_accounting
from aadhpc.slurm.comments import newest_run, reason_to_skip

_IDS_A_COMMAND = 50
# After this many refusals the fault is not one job's, and the rest would fail too.
_FAILED_WRITES = 3

log = logging.getLogger(__name__)


def record_verdicts(config: Config, verdicts: Sequence[Verdict]) -> None:
    """Store, comment and log verdicts that a command has reached, in place of the runs' present ones."""
    if not all(verdict.job.cluster for verdict in verdicts):
        raise InputError("a stored verdict needs its job's cluster; leave out --jobs, or add a Cluster column")
    with contextlib.closing(VerdictStore(Path(config.verdicts.store))) as store:
        for verdict in verdicts:
            if why := _reason_to_keep(store.current(verdict.job.key), verdict):
                log.warning("job %s keeps its stored verdict, because %s", verdict.job.job_id, why)
            else:
                store.supersede(verdict)
        Publisher(store, open_accounting(config.slurm), config.verdicts).publish([verdict.job for verdict in verdicts])


def _reason_to_keep(stored: Stored | None, new: Verdict) -> str | None:
    if stored is None or new.reviewer:
        return None
    if stored.record["reviewer"]:
        return f"{stored.record['reviewer']} judged it"
    if stored.record["score"] is not None and new.reason in ("no-data", "partial-data"):
        return "that was scored on telemetry which is missing now"
    return None


class Publisher:
    def __init__(self, store: VerdictStore, accounting: Accounting, config: VerdictsConfig) -> None:
        self._store, self._accounting = store, accounting
        self._field, self._log = config.comment_field, Path(config.log)

    def publish(self, runs: Sequence[Job]) -> None:
        """On return each run's verdict is in the log, and its comment is written or recorded as skipped.

        The log is written even when Slurm fails.
        """
        with self._store.exclusive():
            try:
                by_cluster: dict[str, dict[Job, Stored]] = defaultdict(dict)
                for run in runs:
                    if (stored := self._store.current(run.key)) and stored.comment_state == "pending":
                        by_cluster[run.cluster][run] = stored
                for cluster, pending in by_cluster.items():
                    self._comment(cluster, pending)
            finally:
                for stored in flush_to_log(self._store, self._log):
                    note = f" (comment skipped: {stored.comment_note})" if stored.comment_note else ""
                    log.info("job %s: %s%s", stored.record["job_id"], stored.comment, note)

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
        failures: list[AadError] = []
        for text, runs in by_text.items():
            for first in range(0, len(runs), _IDS_A_COMMAND):
                if len(failures) < _FAILED_WRITES:
                    try:
                        self._accounting.write_comment(runs[first : first + _IDS_A_COMMAND], self._field, text)
                    except AadError as error:
                        failures.append(error)
        after = self._rows(cluster, list(pending))
        unwritten = [run.job_id for run, stored in pending.items() if not self._settle(run, stored, after[run.raw_id])]
        if unwritten:
            silent = UnavailableError(f"sacctmgr reported no error, but job {listing(unwritten)} has no comment")
            raise failures[0] if failures else silent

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
        rows = defaultdict(list)
        for row in self._accounting.runs_of(sorted({run.raw_id for run in runs}), cluster):
            rows[row.raw_id].append(row)
        return rows
