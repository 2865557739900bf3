"""The worker: takes each spool entry to a stored, logged and commented verdict, and only then removes it."""

import logging
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from aadhpc.core.errors import AadError, UnavailableError, listing
from aadhpc.core.job import Job
from aadhpc.scoring.model import Model
from aadhpc.scoring.scorer import check_source, score_job, verdict_without_telemetry
from aadhpc.scoring.store import VerdictStore
from aadhpc.service.matching import match_entry
from aadhpc.service.publisher import Publisher
from aadhpc.service.spool import Entry, Spool
from aadhpc.slurm.accounting import IDS_PER_QUERY, Accounting
from aadhpc.telemetry.source import Source

ACCOUNTING_WAIT = 60
_POLL_SECONDS = 0.2
# Seconds between looks at an entry that waits, longer as it waits longer.
_TICKS = (1, 2, 4, 8)
_LONGEST_RETRY = 600
# After this long, what has been scored is published before the rest of a backlog is begun.
_BATCH_SECONDS = 10

log = logging.getLogger(__name__)


@dataclass
class _Progress:
    """Kept in memory only: a restart just tries every entry at once.

    An entry that may be what made others fail is from then on tried `alone`, once they have had their turn.
    """

    due: float = 0
    first_looked_up: float | None = None
    failures: int = 0
    alone: bool = False
    error: Exception | None = None


@dataclass
class Worker:
    spool: Spool
    accounting: Accounting
    source: Source
    model: Callable[[], Model]
    store: VerdictStore
    publisher: Publisher
    telemetry_wait: float

    def __post_init__(self) -> None:
        self._stopping = False
        self._progress: dict[Entry, _Progress] = {}
        self._metrics_checked = False

    def stop(self) -> None:
        """Stop after the job in hand. Safe to call from a signal handler."""
        self._stopping = True

    def serve(self) -> None:
        while not self._stopping:
            self._work_or_rest(self.spool.entries())

    def drain(self) -> list[Exception]:
        """Finish the entries that are there now, waiting where needed. Returns the error of each that stays."""
        wanted = set(self.spool.entries())
        errors: dict[Entry, Exception] = {}
        while not self._stopping:
            errors |= {entry: progress.error for entry, progress in self._progress.items() if progress.error}
            if not (left := [entry for entry in self.spool.entries() if entry in wanted and entry not in errors]):
                break
            self._work_or_rest(left)
        return list(errors.values())

    def _work_or_rest(self, entries: Sequence[Entry]) -> None:
        self._progress = {entry: self._progress.get(entry) or _Progress() for entry in entries}
        now = time.monotonic()
        due = [entry for entry, progress in self._progress.items() if progress.due <= now]
        if not due:
            time.sleep(_POLL_SECONDS)
            return
        together = [entry for entry in due if not self._progress[entry].alone]
        batch = [entry for entry in together if entry.cluster == together[0].cluster][:IDS_PER_QUERY] or due[:1]
        try:
            self._work(batch)
        except Exception as error:  # noqa: BLE001 - whatever it was, the entries stay and are tried again
            self._fail(
                [entry for entry in batch if entry in self._progress and self._progress[entry].due <= now], error
            )

    def _work(self, batch: Sequence[Entry]) -> None:
        rows = defaultdict(list)
        for row in self.accounting.runs_of(sorted({entry.raw_id for entry in batch}), batch[0].cluster):
            rows[row.raw_id].append(row)
        deadline = time.monotonic() + _BATCH_SECONDS
        scored: dict[str, Job] = {}
        finished: dict[Entry, list[Job]] = {}
        outage: UnavailableError | None = None
        for entry in batch:
            if self._stopping or time.monotonic() > deadline:
                break
            progress = self._progress[entry]
            progress.first_looked_up = progress.first_looked_up or time.monotonic()
            patient = time.monotonic() - progress.first_looked_up < ACCOUNTING_WAIT
            runs, awaited = match_entry(entry, rows[entry.raw_id], self.store, patient=patient)
            try:
                ready = [run for run in runs if self._score(run, outage)]
            except Exception as error:  # noqa: BLE001 - one job must not hold up the others
                if isinstance(error, UnavailableError) and not outage:
                    outage, progress.alone = error, True
                self._fail([entry], error)
                continue
            scored |= {run.key: run for run in ready}
            if awaited and not patient:
                self._fail([entry], UnavailableError(f"{awaited}; check that slurmctld reaches slurmdbd"))
            elif awaited or len(ready) < len(runs):
                waited = time.monotonic() - progress.first_looked_up
                # On ticks that all entries share, so that one call to sacct serves them.
                tick = max((tick for tick in _TICKS if tick <= waited / 4), default=_TICKS[0])
                progress.due = (time.monotonic() // tick + 1) * tick
            else:
                finished[entry] = ready
        try:
            self.publisher.publish(list(scored.values()))
        finally:
            for entry, runs in finished.items():
                if all((stored := self.store.current(run.key)) and stored.is_published for run in runs):
                    self.spool.remove(entry)
                    del self._progress[entry]
                else:
                    self._progress[entry].alone = True

    def _score(self, run: Job, outage: UnavailableError | None) -> bool:
        """See that the run has a stored verdict. False while its telemetry is still on its way."""
        if self.store.current(run.key):
            return True
        model = self.model()
        if not (verdict := verdict_without_telemetry(run, model)):
            if outage:
                raise outage  # rather than wait out the same time limit for every job in the batch
            spec = model.settings.series
            if time.time() < (run.end or 0) + self.telemetry_wait and not self.source.has_arrived(run, spec):
                return False
            if not self._metrics_checked:
                check_source(self.source, model)
                self._metrics_checked = True
            verdict = score_job(run, self.source, model)
        self.store.add(verdict)
        return True

    def _fail(self, entries: Sequence[Entry], error: Exception) -> None:
        for entry in entries:
            progress = self._progress[entry]
            progress.failures += 1
            progress.error = error
            progress.due = time.monotonic() + min(2 ** min(progress.failures, 20), _LONGEST_RETRY)
        log.error(
            "job %s stays in the spool: %s",
            listing(entry.raw_id for entry in entries) or "none",
            error,
            exc_info=None if isinstance(error, AadError | OSError) else error,
        )
