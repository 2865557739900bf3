"""Finding damage in a store. Only the log can show a changed byte that leaves a record plausible."""

import math
import sqlite3
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from aadhpc.core.config import VerdictsConfig
from aadhpc.core.errors import InputError
from aadhpc.store.cases import decoded_evidence
from aadhpc.store.database import DamagedStoreError, Database
from aadhpc.store.ledger import ledger_of, read_ledger
from aadhpc.store.migrations import COLUMNS, columns_at
from aadhpc.store.records import DAMAGED, checked, parsed
from aadhpc.store.retention import kept_since
from aadhpc.store.verdict_log import SAME_MOMENT, Entry, read_log
from aadhpc.store.verdicts import SEARCHED

_STEPS_A_LOOK = 10_000


class Part(NamedTuple):
    """One part of a check. `problems` is how many it found, and `first` describes one."""

    part: str
    problems: int
    first: str | None


def check_store(config: VerdictsConfig, unreadable: list[str], advance: Callable[[], None]) -> Iterator[Part]:
    """It changes nothing. `unreadable` gets the log's own faults, which no rebuild can mend."""
    try:
        store = Database(Path(config.store), "read")
    except DamagedStoreError as error:
        yield Part("pages", 1, _cause(error))
        return
    with store:
        yield _part("pages", damaged_pages(store, thorough=True))
        yield _part("records", damaged_records(store, advance))
        yield _part("cases", _damaged_cases(store))
        yield _part("log", _unlike_log(store, config, unreadable, advance))
        yield _part("rules", _unlike_ledger(store, config, unreadable))


def damaged_pages(store: Database, *, thorough: bool = False, seconds: float = math.inf) -> Iterator[str]:
    """Only if `thorough` are the indexes compared with their tables. Raises TimeoutError after `seconds`."""
    deadline = time.monotonic() + seconds
    with store.connection() as connection:
        # This also lets Python heed signals.
        connection.set_progress_handler(lambda: time.monotonic() > deadline, _STEPS_A_LOOK)
        try:
            found = connection.execute(f"PRAGMA {'integrity' if thorough else 'quick'}_check").fetchall()
        except sqlite3.OperationalError:
            if time.monotonic() > deadline:
                raise TimeoutError from None
            raise
        finally:
            connection.set_progress_handler(None, 0)
    lines = (line for (text,) in found for line in text.splitlines())
    yield from (line for line in lines if line != "ok" and not line.startswith("***"))
    for table, columns in columns_at(store.select_all("PRAGMA user_version")[0][0]).items():
        if store.select_all(COLUMNS, (table,)) != columns:
            yield f"the table {table} lacks its columns"


def damaged_records(store: Database, advance: Callable[[], None] = lambda: None) -> Iterator[str]:
    for verdict_id, text, *searched in store.select_lazily(f"id, record, {', '.join(SEARCHED)}", "verdicts", "1"):
        advance()
        if not (record := checked(parsed(text))) or searched != [record[key] for key in SEARCHED]:
            yield f"verdict {verdict_id}, of job {searched[0]}, is damaged"


def _damaged_cases(store: Database) -> Iterator[str]:
    if not store.has_table("cases"):
        return
    for run, encoded in store.select_lazily("run, evidence", "evidence", "1"):
        if not decoded_evidence(encoded):
            yield f"what the run {run} ran is damaged"
    unfiled = (
        "SELECT job_id FROM verdicts WHERE +current AND verdict = 'suspect' AND reason IS NOT 'reviewed' "
        "AND NOT EXISTS (SELECT 1 FROM leads JOIN cases ON cases.id = case_id WHERE leads.run = verdicts.run)"
    )
    yield from (f"job {job_id} is suspect, but in no case" for (job_id,) in store.select_all(unfiled))


def _unlike_log(
    store: Database, config: VerdictsConfig, unreadable: list[str], advance: Callable[[], None]
) -> Iterator[str]:
    for entry in read_log(Path(config.log), unreadable):
        advance()
        if (fault := _fault(store, entry)) and entry.scored_at >= kept_since(config.retention_days, time.time()):
            yield f"the verdict of job {entry.record['job_id']}, number {entry.id} in the log, {fault}"


def _fault(store: Database, entry: Entry) -> str | None:
    same = "SELECT record FROM verdicts WHERE {} = ? AND abs(scored_at - ?) < ?"
    # A rebuild may have given it another id.
    for column, value in (("id", entry.id), ("job_id", entry.record["job_id"])):
        records = [
            checked(parsed(text))
            for (text,) in store.select_all(same.format(column), (value, entry.scored_at, SAME_MOMENT))
        ]
        if entry.record in records or (records and entry.record["detail"] == DAMAGED):
            return None
    return "is different in the store" if records else "is not in the store"


def _unlike_ledger(store: Database, config: VerdictsConfig, unreadable: list[str]) -> Iterator[str]:
    try:
        kept = read_ledger(Path(config.log))
    except InputError as error:
        unreadable.append(str(error))
        return
    own, oldest = ledger_of(store), kept_since(config.retention_days, time.time())
    rules = {(rule.id, rule.at): rule for rule in own.rules}
    for rule in kept.rules:
        its = rules.get((rule.id, rule.at))
        is_same = its and rule in (its, its._replace(withdrawn_at=None, withdrawn_by=None))
        if not is_same and (rule.withdrawn_at or rule.expires) >= oldest:
            yield f"rule {rule.id} is {'different' if its else 'not'} in the store"
    yield from ("an erasure is not marked in the store" for _ in kept.erasures.keys() - own.erasures.keys())


def _part(name: str, problems: Iterator[str]) -> Part:
    count, first = 0, None
    try:
        for problem in problems:
            count, first = count + 1, first or problem
    except DamagedStoreError as error:
        count, first = count + 1, first or _cause(error)
    return Part(name, count, first)


def _cause(error: DamagedStoreError) -> str:
    return str(error).rpartition("; ")[0]
