"""The sweep: from accounting alone, finds runs without a verdict and comments that were overwritten."""

import logging
import math
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from aadhpc.backup.counts import expire_counts
from aadhpc.core.errors import AadError, first_line, if_unexpected, listing
from aadhpc.core.job import Job
from aadhpc.core.times import DAY, HOUR
from aadhpc.core.verdict import comment_text
from aadhpc.service.assessor import Assessor
from aadhpc.service.lookup import look_up
from aadhpc.service.outside import sweep_outside
from aadhpc.service.publisher import Publisher
from aadhpc.service.sweep_mark import Stretch, SweepMark
from aadhpc.service.worker import ACCOUNTING_WAIT
from aadhpc.slurm.accounting import IDS_PER_QUERY, is_chosen
from aadhpc.slurm.comments import is_placeholder
from aadhpc.store.expiry import believed_time, expire, expire_what_ran
from aadhpc.store.journal import Journal
from aadhpc.store.judgements import run_of
from aadhpc.store.retention import is_erased
from aadhpc.store.verdicts import Stored

COUNTS = ("runs", "scored", "comments_mended", "waiting", "failed")

# Accounting is asked about a slice of time that is kept to about this many runs.
_RUNS_A_SLICE = 5000
_FIRST_SLICE, _SHORTEST_SLICE, _LONGEST_SLICE = HOUR, 60, 7 * DAY
_FAILURES_OF_AN_OUTAGE = 200

log = logging.getLogger(__name__)


@dataclass
class Tally:
    counts: Counter[str] = field(default_factory=Counter)
    errors: dict[str, Exception] = field(default_factory=dict)


class Sweep:
    def __init__(self, assessor: Assessor, publisher: Publisher, advance: Callable[[], None] = lambda: None) -> None:
        self._assessor, self._publisher, self._advance = assessor, publisher, advance
        self._config, self._accounting, self._store = assessor.config, assessor.accounting, assessor.store
        self._journal = Journal(self._store)
        self.tally = Tally()

    def catch_up(self) -> None:
        """The jobs, and then the probe's counts, which need nothing of Slurm."""
        self._catch_up_with_jobs()
        try:
            sweep_outside(self._assessor.scorer, self._store, self._config, time.time())
        except (AadError, OSError) as error:
            self._report("work outside any job was not scored", error)
        self._publish([])
        if (now := believed_time(self._store)) is not None:
            self._expire(now)

    def _expire(self, now: float) -> None:
        try:
            expire(self._store, self._config)
        except (AadError, OSError) as error:
            self._report("old verdicts were not all deleted", error)
        try:
            kept = self._journal.mark("kept counts")
            if expire_counts(self._config, now, kept.at if kept else -math.inf):
                self._journal.set_mark("kept counts")
        except (AadError, OSError) as error:
            self._report("the probe's old days were not removed", error)
        try:
            expire_what_ran(self._config, now)
        except (AadError, OSError) as error:
            self._report("what old jobs ran was not removed", error)

    def _catch_up_with_jobs(self) -> None:
        """From a little before where the last sweep got to, until now; and then what earlier ones left."""
        name = f"swept {self._config.slurm.cluster or ''}".strip()
        mark = SweepMark(self._journal, name, time.time(), HOUR * self._config.sweep.look_back_hours)
        try:
            for _, runs in self._ended(*mark.latest):
                mark.pass_over(runs, self._finish(runs))
            # In an outage, each sweep would otherwise list all that has ended since it began.
            for stretch in mark.earlier if self.tally.counts["failed"] < _FAILURES_OF_AN_OUTAGE else ():
                for done, runs in self._ended(*stretch):
                    mark.revisited(done, runs, self._finish(runs))
            self._retry_comments()
        except AadError as error:
            self._report("the sweep stopped, and the next one will cover its jobs", error)
            return
        self._journal.set_mark("sweep")

    def between(self, since: float, until: float, *, rescore: bool = False) -> None:
        for _, runs in self._ended(since, until):
            self._finish(runs, rescore=rescore)

    def _finish(self, runs: Sequence[Job], *, rescore: bool = False) -> list[Job]:
        """Returns those that a later sweep must come back to."""
        self.tally.counts["runs"] += len(runs)
        stored = {run: self._store.current(run.key) for run in runs}
        unscored = [run for run in runs if (rescore or not stored[run]) and not is_erased(self._store, run)]
        unfinished = [run for batch in _batches(unscored) for run in self._score(batch, rescore=rescore)]
        mended = [run for run, its in stored.items() if its and not rescore and self._wants_comment(run, its)]
        self.tally.counts["comments_mended"] += len(mended)
        self._publish(mended)
        return unfinished

    def _ended(self, since: float, until: float) -> Iterator[tuple[Stretch, list[Job]]]:
        """Accounting counts whole seconds, and includes both ends of a range."""
        first, length = int(since), _FIRST_SLICE
        while first <= until:
            last = int(min(first + length - 1, until))
            runs = self._accounting.runs_ended(first, last)
            yield Stretch(first, last), [run for run in runs if run.finished and first <= (run.end or 0) <= last]
            fitting = min(length * _RUNS_A_SLICE // max(len(runs), 1), 4 * length)
            first, length = last + 1, min(max(fitting, _SHORTEST_SLICE), _LONGEST_SLICE)

    def _score(self, batch: Sequence[Job], *, rescore: bool) -> list[Job]:
        """The listing has no steps, so the runs are read again in full. Returns those that got no verdict."""
        ready, waiting, scored = [], [], []
        failed: dict[Exception, list[Job]] = defaultdict(list)
        rows, unread = look_up(self._accounting, (run.raw_id for run in batch), batch[0].cluster)
        for listed in batch:
            run = next((row for row in rows[listed.raw_id] if row.key == listed.key), listed)
            if run.raw_id in unread:
                failed[unread[run.raw_id]].append(run)
            elif is_placeholder(run) and time.time() < (run.end or 0) + ACCOUNTING_WAIT:
                waiting.append(run)
            else:
                ready.append(run)
        for run, outcome in self._assessor.assess(ready, rescore=rescore):
            self._advance()
            if outcome == "stored":
                scored.append(run)
            elif isinstance(outcome, Exception):
                failed[outcome].append(run)
            else:
                waiting.append(run)
        self.tally.counts.update(scored=len(scored), waiting=len(waiting), failed=sum(map(len, failed.values())))
        for error, runs in failed.items():
            self._report(f"job {listing(run.job_id for run in runs)} has no verdict yet", error)
        self._publish(scored)
        return [*waiting, *(run for runs in failed.values() for run in runs)]

    def _wants_comment(self, run: Job, stored: Stored) -> bool:
        """Slurm's own record of a job's end can overwrite a comment. One that was skipped stays so."""
        verdicts = self._config.verdicts
        text = comment_text(stored.record, verdicts.comment_style)
        if verdicts.comment_field == "none" or stored.comment_state != "written":
            return not stored.is_published
        if run.comments.get(verdicts.comment_field) == text:
            return False
        self._store.want_comment(stored, text)
        return True

    def _retry_comments(self) -> None:
        """Those that a command, or a worker that is now gone, stored and could not write. One refusal ends it."""
        errors, last_id = len(self.tally.errors), 0
        while len(self.tally.errors) == errors and (waiting := self._store.not_commented(last_id, IDS_PER_QUERY)):
            last_id = waiting[-1].id
            for cluster in {stored.record["cluster"] for stored in waiting}:
                if is_chosen(cluster, self._config.slurm):
                    self._publish([run_of(stored) for stored in waiting if stored.record["cluster"] == cluster])

    def _publish(self, runs: Sequence[Job]) -> None:
        try:
            self._publisher.publish(runs)
        except AadError as error:
            self._report("a verdict is stored, but not yet published", error)

    def _report(self, what: str, error: Exception) -> None:
        """Each cause once, however many jobs it stops."""
        if (cause := first_line(error)) not in self.tally.errors:
            self.tally.errors[cause] = error
            log.error("%s: %s", what, cause, exc_info=if_unexpected(error))
            self._journal.note_error("sweep", f"{what}: {cause}")


def _batches(runs: Sequence[Job]) -> Iterator[Sequence[Job]]:
    for cluster in sorted({run.cluster for run in runs}):
        own = [run for run in runs if run.cluster == cluster]
        yield from (own[first : first + IDS_PER_QUERY] for first in range(0, len(own), IDS_PER_QUERY))
