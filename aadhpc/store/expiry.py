"""Deleting what has passed its time, and saying so. Nothing goes by a clock that has jumped, and no open case goes."""

import logging
from collections import Counter
from pathlib import Path

from aadhpc.core.config import Config
from aadhpc.core.times import DAY, HOUR, iso
from aadhpc.probe.identities import expire_identities, identities_folder
from aadhpc.store.clock import ACCEPT, Clock
from aadhpc.store.database import Database, damaged_path
from aadhpc.store.journal import Journal
from aadhpc.store.ledger import update_ledger
from aadhpc.store.log_files import expire_logs
from aadhpc.store.retention import OF_NO_CASE, kept_since
from aadhpc.store.waiting import is_stopping

# How long a damaged store is kept after its rebuild.
DAMAGED_DAYS = 7

# In one transaction, so that a first expiry of years of verdicts does not lock others out.
_ROWS_AT_ONCE = 10_000
_OLD_VERDICTS = """
SELECT id, reason IS 'reviewed' FROM verdicts WHERE ended < :before AND scored_at < :before AND +id <= :well_dated
AND NOT EXISTS (SELECT 1 FROM leads JOIN cases ON cases.id = case_id WHERE leads.run = verdicts.run AND state = 'open')
LIMIT :most
"""
# A lead and its evidence last as long as its run has a verdict, which may be a later judgement.
_OLD = {
    "leads": "at < :before AND NOT EXISTS (SELECT 1 FROM verdicts WHERE run = leads.run AND current)",
    "evidence": "at < :before AND run NOT IN (SELECT run FROM leads)",
    "scripts": "at < :before AND id NOT IN (SELECT script FROM evidence WHERE script NOT NULL)",
    "rules": "ifnull(withdrawn_at, expires) < :before",
    "attempts": "first_at < :before",
    **dict.fromkeys(("errors", "alerts", "watched", "programs", "program_days"), "at < :before"),
}

log = logging.getLogger(__name__)


def believed_time(store: Database) -> float | None:
    """The time to delete by. None if the clock has jumped, which is then logged and noted once an hour."""
    reading, journal = Clock(store).advance(), Journal(store)
    if not reading.has_jumped:
        return reading.safe
    if not any(error.origin == "retention" and error.at <= reading.now for error in journal.errors(reading.now - HOUR)):
        message = f"nothing old is deleted, because {reading.doubt}; {ACCEPT}"
        log.error("%s", message)
        journal.note_error("retention", message)
    return None


def expire(store: Database, config: Config) -> Counter[str]:
    """In the store and around its log. Returns how many rows went, by what they were."""
    if (now := believed_time(store)) is None:
        return Counter()
    days, verdict_log = config.verdicts.retention_days, Path(config.verdicts.log)
    before = kept_since(days, now)
    deleted = expire_rows(store, before, str(store.path)) if days else Counter()
    with store.exclusive():
        _redate_erasures(store)
        damaged = damaged_path(store.path)
        if damaged.exists() and damaged.stat().st_mtime < now - DAY * min(days or DAMAGED_DAYS, DAMAGED_DAYS):
            damaged.unlink()
            log.info("removed %s, which was set aside by a rebuild", damaged)
        expire_logs(verdict_log, before)
        update_ledger(store, verdict_log, drop=lambda rule: (rule.withdrawn_at or rule.expires) < before)
    return deleted


def expire_rows(store: Database, before: float, name: str) -> Counter[str]:
    """A verdict goes when both it and its job are older than this. `name` is the store's, for the message."""
    values = {"before": before, "most": _ROWS_AT_ONCE, "well_dated": Clock(store).last_well_dated(before)}
    deleted = Counter[str]()
    try:
        while not is_stopping():
            with store.quick_transaction() as connection:
                connection.execute("BEGIN IMMEDIATE")
                gone = connection.execute(_OLD_VERDICTS, values).fetchall()
                connection.executemany("DELETE FROM verdicts WHERE id = ?", [row[:1] for row in gone])
            deleted.update("judgements" if is_judged else "verdicts" for _, is_judged in gone)
            if len(gone) < _ROWS_AT_ONCE:
                break
        with store.quick_transaction() as connection:
            rest = {
                table: connection.execute(f"DELETE FROM {table} WHERE {old}", values) for table, old in _OLD.items()
            }
            rest |= {table: connection.execute(statement) for table, statement in OF_NO_CASE.items()}
        deleted.update({table: cursor.rowcount for table, cursor in rest.items()})
    finally:
        if deleted := +deleted:
            what = ", ".join(f"{kind} {count}" for kind, count in deleted.items())
            log.info("deleted from %s what was older than %s: %s", name, iso(round(before)), what)
    return deleted


def expire_what_ran(config: Config, now: float) -> None:
    """The probes' identities are kept as long as their counts are, and never longer than verdicts."""
    limits = [days for days in (config.probe.keep_days, config.verdicts.retention_days) if days]
    if limits and (folder := identities_folder(config)):
        before = kept_since(min(limits), now)
        if days := expire_identities(folder, before):
            log.info("removed from %s the days that had ended by %s: %d", folder, iso(round(before)), days)


def _redate_erasures(store: Database) -> None:
    """One that a fast clock dated would keep its user's jobs from being scored until that date."""
    later = "name GLOB 'erased *' AND at > ?"
    reading = Clock(store).read()
    if reading.now >= reading.believed and store.select_all(f"SELECT 1 FROM marks WHERE {later}", (reading.now,)):
        with store.transaction() as connection:
            connection.execute(f"UPDATE marks SET at = ? WHERE {later}", (reading.now, reading.now))
