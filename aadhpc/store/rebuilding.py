"""Making the store anew from the log, the nightly copy and what is left of it, while the services run."""

import contextlib
import logging
import os
import sqlite3
import stat
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from aadhpc.core.config import Config
from aadhpc.core.drafts import draft_for
from aadhpc.core.errors import AadError, InputError, UnavailableError, listing
from aadhpc.core.files import give_to_owner_of, is_unmade, sync
from aadhpc.core.times import HOUR
from aadhpc.store.clock import Clock
from aadhpc.store.database import REBUILD, DamagedStoreError, Database, connect, damaged_path, remove_side_files
from aadhpc.store.expiry import DAMAGED_DAYS, expire_rows
from aadhpc.store.journal import COPIED, Journal
from aadhpc.store.ledger import Ledger, ledger_of, ledger_path, merged_rules, read_ledger, write_ledger
from aadhpc.store.log_files import log_files
from aadhpc.store.merging import Merger
from aadhpc.store.programs import StoredRule
from aadhpc.store.retention import kept_since
from aadhpc.store.salvage import Remains
from aadhpc.store.verdict_log import Entry, read_log
from aadhpc.store.verdicts import VerdictStore
from aadhpc.store.waiting import holding, is_stopping

_REBUILT = "rebuilt"
# The tables that do not follow from the verdicts, by where their rows may be taken from. A store is whole if it had
# every verdict: any other has numbered them differently. The copy's alerts have been sent.
_FROM_ANY = ("programs", "program_days", "watched")
_FROM_COPY_OR_WHOLE = ("marks", "told")
_FROM_WHOLE = ("attempts", "errors", "alerts", "alert_channels", "sick_nodes")
COPIED_TABLES = (*_FROM_ANY, *_FROM_COPY_OR_WHOLE, *_FROM_WHOLE)

log = logging.getLogger(__name__)


class Rebuilt(NamedTuple):
    """What the new store has. The verdicts are counted under the first source that had them."""

    verdicts: int
    from_log: int
    from_copy: int
    from_store: int
    judgements: int
    cases: int
    rules: int


def open_store(config: Config, copy: Path | None) -> VerdictStore:
    """For whoever stores verdicts. A store that was lost is rebuilt first, rather than begun empty."""
    store = VerdictStore.of(config.verdicts)
    try:
        if _was_lost(store, config, copy):
            _restore(config, copy)
            store.reopen()
    except BaseException:
        store.close()
        raise
    return store


def follow_store(store: VerdictStore, config: Config, copy: Path | None) -> None:
    """For a service, whose store may be deleted or rebuilt under it. Its open file is then the best source."""
    if store.is_gone():
        _restore(config, copy, deleted=store)
        store.reopen()
        log.warning("the verdict store %s was deleted or replaced, and the new one is now in use", store.path)


def rebuild(config: Config, copy: Path | None, advance: Callable[[], None] = lambda: None) -> Rebuilt:
    path = Path(config.verdicts.store)
    if is_unmade(path) and not _has_sources(config, copy):
        raise InputError(f"there is no verdict store {path}, no log and no copy; give --store and --log")
    if not is_unmade(path):
        if not os.access(path, os.R_OK | os.W_OK, effective_ids=True):
            raise InputError(f"cannot open the verdict store {path}; run as its owner, or set verdicts.store")
        if is_unmade(Path(f"{path}.lock")):  # then it may never have been a store
            try:
                Database(path, "read").close()
            except DamagedStoreError:
                raise InputError(f"{path} may not be a verdict store; if it was one, move it away first") from None
    if is_unmade(path.parent):
        raise InputError(
            f"the folder {path.parent} is gone; make it for the services' user, as `aad init --force` does"
        )
    with holding(path):
        return _rebuild(config, copy, None, advance)


def refuse_if_lost(config: Config, copy: Path | None) -> None:
    """For a command that must not take such a store for one without verdicts. Changes nothing."""
    if is_unmade(path := Path(config.verdicts.store)):
        is_lost = _has_sources(config, copy)
    else:
        with Database(path, "read") as store:
            is_lost = _was_lost(store, config, copy)
    if is_lost:
        raise AadError(f"the verdict store {path} is missing or empty, although there have been verdicts; {REBUILD}")


def _was_lost(store: Database, config: Config, copy: Path | None) -> bool:
    """It has never had a verdict, although one of its name has."""
    return _is_new(store) and _has_sources(config, copy)


def _is_new(store: Database) -> bool:
    return not (store.has_had_verdicts() or Journal(store).mark(_REBUILT))


def _has_sources(config: Config, copy: Path | None) -> bool:
    verdict_log = Path(config.verdicts.log)
    kept = [file for file in (*log_files(verdict_log), ledger_path(verdict_log), copy) if file]
    return any(os.access(file, os.R_OK) and file.stat().st_size for file in kept)


def _restore(config: Config, copy: Path | None, deleted: Database | None = None) -> None:
    path = Path(config.verdicts.store)
    with Database(path) as present, holding(path):
        # Another process may have done it meanwhile.
        if present.is_gone() or not _is_new(present):
            return
        log.error("the verdict store %s was lost, so it is rebuilt now", path)
        rebuilt = _rebuild(config, copy, deleted)
    message = f"the verdict store was lost, and has been rebuilt with {rebuilt.verdicts} verdicts"
    log.warning("%s", message)
    with Database(path) as new:
        Journal(new).note_error("store", message)


def _rebuild(
    config: Config, copy: Path | None, deleted: Database | None, advance: Callable[[], None] = lambda: None
) -> Rebuilt:
    """The caller holds the store's lock. Until the last step, nothing that was there is changed."""
    path, verdict_log = Path(config.verdicts.store).resolve(), Path(config.verdicts.log)
    with contextlib.ExitStack() as stack:

        def remains_of(file: Path, options: str) -> Remains:
            try:
                return Remains(stack.enter_context(contextlib.closing(connect(file, options))), file)
            except sqlite3.OperationalError as error:
                raise UnavailableError(f"cannot read {file}: {error}") from error

        copies = [remains_of(copy, "mode=ro")] if copy and os.access(copy, os.R_OK) else []
        if copy and not copies:
            log.warning("there is no copy %s that this user can read, so the rebuild goes without", copy)
        stores = [Remains(stack.enter_context(deleted.connection()), path)] if deleted else []
        present = None if is_unmade(path) else remains_of(path, "mode=rw")
        draft = stack.enter_context(draft_for(path, 0o700, is_folder=True)) / path.name
        with Database(draft) as new:
            new.select_all("PRAGMA journal_mode = OFF")
            filler = _Filler(new, config, copies, [*stores, *filter(None, [present])], advance)
            from_log = filler.add_log()
            from_copy = filler.add_stores(copies)
            if present:
                stack.enter_context(present.frozen())
            from_store = filler.add_stores(filler.stores)
            filler.finish()
            rebuilt = Rebuilt(filler.count("verdicts"), from_log, from_copy, from_store, *filler.decisions())
            ledger = ledger_of(new)
            new.select_all("PRAGMA journal_mode = WAL")
        _put_in_place(draft, path, keep_old=bool(present and present.is_damaged))
    if ledger != Ledger() or ledger_path(verdict_log).exists():
        write_ledger(ledger, verdict_log, path)
    return rebuilt


class _Filler:
    """What never changes is taken from the log and the ledger first, and the rest from the newest source."""

    def __init__(
        self,
        new: Database,
        config: Config,
        copies: Sequence[Remains],
        stores: Sequence[Remains],
        advance: Callable[[], None],
    ) -> None:
        self._new, self._config, self._advance = new, config, advance
        self._copies, self.stores, self._log = copies, stores, Path(config.verdicts.log)
        try:
            self._ledger = read_ledger(self._log)
        except InputError as error:
            log.warning("%s", str(error).rpartition("; ")[0] or error)
            self._ledger = Ledger()
        self._erasures = _erasures_in(copies) | self._ledger.erasures | _erasures_in(stores)
        with new.connection() as connection:
            self._merger = Merger(connection, self._erasures)

    def add_log(self) -> int:
        unreadable: list[str] = []
        if not log_files(self._log):
            log.warning("there is no log %s, so the rebuild goes without", self._log)
        added = self._add(read_log(self._log, unreadable), from_log=True)
        if unreadable:
            log.warning("some of the log is left out: %s", listing(unreadable, 3))
        return added

    def add_stores(self, sources: Sequence[Remains]) -> int:
        return sum(self._add(source.verdicts(), from_log=False) for source in sources)

    def finish(self) -> None:
        merger, sources = self._merger, [*self._copies, *self.stores]
        last_ids = [source.last_ids() for source in sources]
        rules = merged_rules(self._ledger.rules, *map(_rules_in, sources))
        whole = [one for one in self.stores if one.last_ids().get("verdicts", 0) >= merger.last_id]
        with self._new.transaction():
            for last in last_ids:
                for table in ("verdicts", "cases", "rules"):
                    merger.reserve_ids(table, last.get(table, 0))
            merger.file_cases(max((rule.case_id for rule in rules), default=0))
            merger.add_rules(rules)
            for source in sources:
                merger.add_evidence(source.evidence())
                for table in _FROM_ANY:
                    merger.add_rows(table, source.rows(table))
            for source in (*self._copies, *whole):
                for table in _FROM_COPY_OR_WHOLE:
                    merger.add_rows(table, source.rows(table))
            merger.add_rows("marks", ({"name": name, "at": at, "note": ""} for name, at in self._erasures.items()))
            for copy in self._copies:  # so that the next backup may replace it
                merger.add_rows("marks", (row for row in copy.rows("marks") if row["name"] == COPIED))
            merger.add_rows("alert_channels", self._fresh_channels())
            for source in whole:
                for table in _FROM_WHOLE:
                    merger.add_rows(table, source.rows(table))
        Journal(self._new).set_mark(_REBUILT)
        (clock := Clock(self._new)).restart()
        if (days := self._config.verdicts.retention_days) and not (reading := clock.advance()).has_jumped:
            expire_rows(self._new, kept_since(days, reading.safe), "the rebuilt store")

    def count(self, rows: str) -> int:
        return int(self._new.select_all(f"SELECT count(*) FROM {rows}")[0][0])

    def decisions(self) -> tuple[int, int, int]:
        return self.count("verdicts WHERE reason = 'reviewed' AND +current"), self.count("cases"), self.count("rules")

    def _fresh_channels(self) -> list[dict[str, object]]:
        """Better that the last hour's alerts come twice than never, and that a year's do not come again."""
        query = "SELECT ifnull((SELECT id FROM verdicts WHERE scored_at < ? ORDER BY id DESC LIMIT 1), 0)"
        ((told,),) = self._new.select_all(query, (time.time() - HOUR,))
        return [{"channel": channel, "newest_verdict": told} for channel in self._config.alerts.channels]

    def _add(self, entries: Iterable[Entry], *, from_log: bool) -> int:
        added = 0
        with self._new.transaction():
            for entry in entries:
                if is_stopping():
                    raise UnavailableError("the rebuild was stopped; the next start begins it again")
                added += self._merger.add_verdict(entry, from_log=from_log)
                self._advance()
        return added


def _erasures_in(sources: Iterable[Remains]) -> dict[str, float]:
    marks = (row for source in sources for row in source.rows("marks"))
    return {row["name"]: row["at"] for row in marks if row["name"].startswith("erased ")}


def _rules_in(source: Remains) -> list[StoredRule]:
    return [StoredRule(**row) for row in source.rows("rules")]


def _put_in_place(draft: Path, path: Path, *, keep_old: bool) -> None:
    """The old one goes first, so that nobody can open it and leave its side files to the new one."""
    with draft.open("rb") as file:
        give_to_owner_of(path if path.exists() else path.parent, file.fileno())
        os.fsync(file.fileno())
    if path.exists():
        draft.chmod(stat.S_IMODE(path.stat().st_mode))
    if keep_old:
        path.replace(aside := damaged_path(path))
        os.utime(aside)
        log.warning("the damaged store is kept for %d days as %s", DAMAGED_DAYS, aside)
    path.unlink(missing_ok=True)
    remove_side_files(path)
    draft.replace(path)
    sync(path.parent)
