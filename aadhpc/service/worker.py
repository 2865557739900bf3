"""The worker: takes each spool entry to a stored, logged and commented verdict, and only then removes it."""

import logging
import time
from collections.abc import Mapping, Sequence

from aadhpc.backup.archives import store_copy
from aadhpc.core.errors import AadError, UnavailableError, first_line, if_unexpected, listing
from aadhpc.core.times import DAY, HOUR
from aadhpc.service.assessor import Assessor, Outcome
from aadhpc.service.backlog import Backlog, Progress
from aadhpc.service.lookup import look_up
from aadhpc.service.matching import Match, match_entry
from aadhpc.service.publisher import Publisher
from aadhpc.service.spool import Entry, Spool
from aadhpc.store.attempts import Attempts, retry_delay
from aadhpc.store.expiry import expire
from aadhpc.store.journal import PULSE_SECONDS, Journal
from aadhpc.store.rebuilding import follow_store
from aadhpc.store.retention import is_erased

ACCOUNTING_WAIT = 60
# An entry that accounting still lacks after this long is set aside.
_ACCOUNTING_LIMIT = DAY
_POLL_SECONDS = 0.2
_REBUILD_PAUSE = 60
# Seconds between looks at an entry that waits, longer as it waits longer.
_TICKS = (1, 2, 4)
_BATCH_ENTRIES = 600
# After this long, what has been scored is published before the rest of a backlog is begun.
_BATCH_SECONDS = 10

log = logging.getLogger(__name__)


class Worker:
    def __init__(self, spool: Spool, assessor: Assessor, publisher: Publisher) -> None:
        self._spool, self._assessor, self._publisher = spool, assessor, publisher
        self._store, self._journal = assessor.store, Journal(assessor.store)
        self._stopping = False
        self._progress: dict[Entry, Progress] = {}
        self._next_pulse = self._next_expiry = self._next_rebuild = 0.0

    def stop(self) -> None:
        """Stop after the job in hand. Safe to call from a signal handler."""
        self._stopping = True

    def serve(self) -> None:
        backlog = Backlog(self._spool)
        while not self._stopping:
            if not self._has_store():
                time.sleep(_POLL_SECONDS)
                continue
            self._pulse()
            backlog.take_in_new(time.monotonic(), enough=_BATCH_ENTRIES)
            self._work_or_rest(backlog)
            backlog.put_back(self._progress)

    def drain(self) -> list[Exception]:
        """Finish the entries that are there now, waiting where needed. Returns the error of each that stays."""
        backlog, errors = Backlog(self._spool), list[Exception]()
        backlog.take_in_new(time.monotonic())
        while backlog and not self._stopping:
            self._work_or_rest(backlog)
            errors += [progress.error for progress in self._progress.values() if progress.error]
            backlog.put_back({entry: progress for entry, progress in self._progress.items() if not progress.error})
        return errors

    def _has_store(self) -> bool:
        """One that was deleted is rebuilt, and the jobs wait in the spool until it is."""
        if time.monotonic() < self._next_rebuild:
            return False
        try:
            follow_store(self._store, self._assessor.config, store_copy(self._assessor.config))
        except (AadError, OSError) as error:
            log.error("the verdict store is gone, and was not rebuilt: %s", error)
            self._next_rebuild = time.monotonic() + _REBUILD_PAUSE
            return False
        return True

    def _pulse(self) -> None:
        if time.monotonic() < self._next_pulse:
            return
        self._next_pulse = time.monotonic() + PULSE_SECONDS
        try:
            self._journal.set_mark("worker", self._assessor.model_id)
            if time.monotonic() >= self._next_expiry:
                self._next_expiry = time.monotonic() + HOUR
                expire(self._store, self._assessor.config)
        except (AadError, OSError) as error:
            log.error("%s", error)
            self._journal.note_error("worker", first_line(error))

    def _work_or_rest(self, backlog: Backlog) -> None:
        """Leaves the entries that stay in `_progress`."""
        now = time.monotonic()
        self._progress = backlog.take_due(now, _BATCH_ENTRIES)
        if self._stopping or not (batch := list(self._progress)):
            time.sleep(_POLL_SECONDS)
            return
        try:
            self._work(batch)
        except Exception as error:  # noqa: BLE001 - whatever it was, the entries stay and are tried again
            left = [entry for entry in batch if entry in self._progress and self._progress[entry].due <= now]
            self._fail(left, error)

    def _work(self, batch: Sequence[Entry]) -> None:
        matches = self._match(batch)
        runs = {run.key: run for match in matches.values() for run in match.runs}
        outcomes: dict[str, Outcome] = {}
        for run, outcome in self._assessor.assess(list(runs.values()), seconds=_BATCH_SECONDS):
            outcomes[run.key] = outcome
            if self._stopping:
                break
        finished = self._sort_out(matches, outcomes)
        try:
            self._publisher.publish([runs[key] for key, outcome in outcomes.items() if outcome == "stored"])
        finally:
            for entry in finished:
                if all((stored := self._store.current(run.key)) and stored.is_published for run in matches[entry].runs):
                    self._remove(entry)

    def _match(self, batch: Sequence[Entry]) -> dict[Entry, Match]:
        rows, failed = look_up(self._assessor.accounting, (entry.raw_id for entry in batch), batch[0].cluster)
        matches = {}
        for entry in batch:
            if entry.raw_id in failed:
                self._fail([entry], failed[entry.raw_id])
                continue
            progress = self._progress[entry]
            progress.first_looked_up = progress.first_looked_up or time.monotonic()
            patient = progress.waited(time.monotonic()) < ACCOUNTING_WAIT
            runs, awaited = match_entry(entry, rows[entry.raw_id], self._store, patient=patient)
            matches[entry] = Match([run for run in runs if not is_erased(self._store, run)], awaited)
        return matches

    def _sort_out(self, matches: Mapping[Entry, Match], outcomes: Mapping[str, Outcome]) -> list[Entry]:
        """Put off the entries that must wait or have failed. Returns those whose runs all have verdicts."""
        finished = []
        failed: dict[str, tuple[Exception, list[Entry]]] = {}
        for entry, (runs, awaited) in matches.items():
            if not all(run.key in outcomes for run in runs):
                continue  # the batch ran out of time
            own, progress = [outcomes[run.key] for run in runs], self._progress[entry]
            error = next((outcome for outcome in own if isinstance(outcome, Exception)), None)
            waited = progress.waited(time.monotonic())
            if awaited and not error and waited >= _ACCOUNTING_LIMIT:
                Attempts(self._store).set_aside(entry.name, entry.raw_id, entry.noted_at, awaited)
                log.error("job %s is set aside: after a day, %s", entry.raw_id, awaited)
                self._remove(entry)
                continue
            if awaited and waited >= ACCOUNTING_WAIT:
                error = error or UnavailableError(f"{awaited}; check that slurmctld reaches slurmdbd")
            if error:
                failed.setdefault(str(error), (error, []))[1].append(entry)
            elif awaited or "waiting" in own:
                # On ticks that all entries share, so that one call to sacct serves them.
                tick = max((tick for tick in _TICKS if tick <= waited / 4), default=_TICKS[0])
                progress.due = (time.monotonic() // tick + 1) * tick
            else:
                finished.append(entry)
        for error, entries in failed.values():
            self._fail(entries, error)
        return finished

    def _remove(self, entry: Entry) -> None:
        self._spool.remove(entry)
        del self._progress[entry]

    def _fail(self, entries: Sequence[Entry], error: Exception) -> None:
        for entry in entries:
            progress = self._progress[entry]
            progress.failures += 1
            progress.error = error
            tick = retry_delay(progress.failures) / 2
            progress.due = (time.monotonic() // tick + 2) * tick
        message = f"job {listing(entry.raw_id for entry in entries) or 'none'} stays in the spool: {first_line(error)}"
        log.error("%s", message, exc_info=if_unexpected(error))
        self._journal.note_error("worker", message)
