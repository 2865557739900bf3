"""Verdicts concern people, so they expire, and a person's can be exported or erased."""

import gzip
import hashlib
import json
import logging
import math
import pwd
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import msgspec

from aadhpc.core.config import Config, VerdictsConfig
from aadhpc.core.errors import UnavailableError
from aadhpc.core.files import rewritten
from aadhpc.core.job import Job
from aadhpc.core.times import DAY
from aadhpc.core.verdict import COMMENT_PREFIX
from aadhpc.jobs.outside import is_outside
from aadhpc.probe.identities import erase_identities, expire_identities, identities_folder, identities_of
from aadhpc.slurm.accounting import COMMENT_FIELDS, Accounting
from aadhpc.slurm.comments import newest_run, write_comments
from aadhpc.store.cases import Cases, State
from aadhpc.store.journal import Journal
from aadhpc.store.programs import programs_of, rules
from aadhpc.store.search import Search
from aadhpc.store.verdict_log import log_record
from aadhpc.store.verdicts import VerdictStore

if TYPE_CHECKING:
    from aadhpc.core.history import History

# In one transaction, so that a first expiry of years of verdicts does not lock others out.
_ROWS_AT_ONCE = 10_000
_OTHER_TABLES_WITH_USERS = ("alerts", "watched", "leads", "evidence", "scripts", "programs")
_OF_NO_CASE = (
    "DELETE FROM cases WHERE NOT EXISTS (SELECT 1 FROM leads WHERE case_id = cases.id)",
    "DELETE FROM told WHERE case_id NOT IN (SELECT id FROM cases)",
)

log = logging.getLogger(__name__)


def kept_since(days: float | None, now: float) -> float:
    """Nothing about a person is kept, or gathered for a report, from before this time."""
    return -math.inf if days is None else now - days * DAY


def expire(store: VerdictStore, days: float | None) -> None:
    """A verdict goes when both it and its job are older than this."""
    if days is None:
        return
    values = {"before": kept_since(days, time.time()), "most": _ROWS_AT_ONCE}
    removed = _ROWS_AT_ONCE
    while removed == _ROWS_AT_ONCE:
        with store.quick_transaction() as connection:
            old = "SELECT id FROM verdicts WHERE ended < :before AND scored_at < :before LIMIT :most"
            removed = connection.execute(f"DELETE FROM verdicts WHERE id IN ({old})", values).rowcount
    with store.quick_transaction() as connection:
        connection.execute("DELETE FROM attempts WHERE first_at < :before", values)
        connection.execute("DELETE FROM rules WHERE ifnull(withdrawn_at, expires) < :before", values)
        for table in ("errors", *_OTHER_TABLES_WITH_USERS):
            connection.execute(f"DELETE FROM {table} WHERE at < :before", values)
        for statement in _OF_NO_CASE:
            connection.execute(statement)


def expire_what_ran(config: Config) -> None:
    """The probes' identities are kept as long as their counts are, and never longer than verdicts."""
    limits = [days for days in (config.probe.keep_days, config.verdicts.retention_days) if days]
    if limits and (folder := identities_folder(config)):
        expire_identities(folder, kept_since(min(limits), time.time()))


def export_user(store: VerdictStore, user: str) -> Iterator[dict[str, Any]]:
    """Superseded verdicts too, as the log has them."""
    cases = Cases(store)
    for stored in store.find(Search(users=(user,), with_superseded=True)):
        ran = msgspec.to_builtins(cases.evidence(stored.run))
        yield log_record(stored) | {"current": bool(stored.current), "ran": ran}


def export_what_ran(store: VerdictStore, config: Config, user: str) -> Iterator[dict[str, Any]]:
    """All else that is kept about the user. `kind` says what each record is."""
    cases = Cases(store)
    for case in cases.find(get_args(State), [user]):
        yield {"kind": "case", **case._asdict(), "subject": msgspec.to_builtins(case.subject)}
        yield from ({"kind": "lead", "case": case.id, **lead._asdict()} for lead in cases.leads(case.id))
    yield from ({"kind": "rule", **rule._asdict()} for rule in rules(store) if rule.user == user)
    for key, first, last in programs_of(store, user):
        yield {"kind": "program", "key": key, "first_end": first, "last_end": last}
    if (folder := identities_folder(config)) and (uid := _uid_of(user)) is not None:
        yield from ({"kind": "identity", **identity} for identity in identities_of(folder, uid))


def erase_what_ran(config: Config, user: str) -> int:
    """From the probes' folder."""
    folder = identities_folder(config)
    return erase_identities(folder, uid) if folder and (uid := _uid_of(user)) is not None else 0


def _uid_of(user: str) -> int | None:
    try:
        return int(user) if user.isdecimal() else pwd.getpwnam(user).pw_uid
    except KeyError:
        log.warning("the probes know %s by a uid, which this machine lacks; run this again with that number", user)
        return None


def erase_user(store: VerdictStore, accounting: Accounting | None, config: VerdictsConfig, user: str) -> dict[str, int]:
    """The store goes last: it says which comments to clear, so an erasure that fails can be run again."""
    with store.exclusive():
        comments = _clear_comments(store, accounting, user) if accounting else 0
        log = Path(config.log)
        rotated = [path for path in log.parent.glob(f"{log.name}[.-]*") if path.is_file()]
        lines = sum(_erase_lines(path, user) for path in [log, *rotated] if path.exists())
        with store.transaction() as connection:
            # Not by the journal, which drops a mark that it cannot write.
            connection.execute("REPLACE INTO marks VALUES (?, ?, '')", (_erasure_mark(user), time.time()))
            verdicts = connection.execute("DELETE FROM verdicts WHERE user = ?", (user,)).rowcount
            for table in ("rules", *_OTHER_TABLES_WITH_USERS):
                connection.execute(f"DELETE FROM {table} WHERE user = ?", (user,))
            for statement in _OF_NO_CASE:
                connection.execute(statement)
            connection.execute(
                "DELETE FROM alerts WHERE kind = 'digest' AND json_extract(record, '$.user') = ?", (user,)
            )
            # The path of a profile names its owner.
            connection.execute("DELETE FROM errors WHERE instr(message, ?)", (f"/{user}/",))
            connection.execute("DELETE FROM attempts WHERE instr(error, ?)", (f"/{user}/",))
        store.select_all("PRAGMA wal_checkpoint(TRUNCATE)")
    return {"verdicts": verdicts, "log_lines": lines, "comments": comments}


def is_erased(store: VerdictStore, run: Job) -> bool:
    """Whether it had ended when its user's verdicts were erased. The worker and the sweep then leave it alone."""
    return (run.end or 0) <= _erased_at(store, run.user)


def without_erased(history: "History", store: VerdictStore) -> "History":
    """Accounting still has the jobs whose verdicts were erased. They must not be profiled."""
    import numpy as np

    users = history.coded("user")
    erased_at = np.array([_erased_at(store, user) for user in users.names])
    kept = np.nan_to_num(history.numbers("end")) > erased_at[users.codes]
    return history if kept.all() else history.take(kept)


def _erased_at(store: VerdictStore, user: str) -> float:
    mark = Journal(store).mark(_erasure_mark(user))
    return mark.at if mark else -math.inf


def _erasure_mark(user: str) -> str:
    return f"erased {hashlib.sha256(user.encode()).hexdigest()}"


def _clear_comments(store: VerdictStore, accounting: Accounting, user: str) -> int:
    raw_ids = defaultdict(set)
    for stored in store.find(Search(users=(user,), with_superseded=True)):
        if not is_outside(stored.record["job_id"]):
            raw_ids[stored.record["cluster"]].add(stored.record["raw_id"])
    cleared = 0
    for cluster, ids in raw_ids.items():
        rows = defaultdict(list)
        for row in accounting.runs_of(sorted(ids), cluster):
            rows[row.raw_id].append(row)
        newest = [run for same_id in rows.values() if (run := newest_run(same_id[0], same_id)) and run.user == user]
        for field in COMMENT_FIELDS:
            ours: list[Job] = [run for run in newest if run.comments.get(field, "").startswith(COMMENT_PREFIX)]
            if failures := write_comments(accounting, field, {"": ours}, writers=1):
                raise UnavailableError(f"nothing else was erased, because {failures[0]}")
            cleared += len(ours)
    return cleared


def _erase_lines(path: Path, user: str) -> int:
    opener = gzip.open if path.suffix == ".gz" else open
    # Quotes within a value are escaped, so only the key itself can match.
    theirs, erased = json.dumps({"user": user})[1:-1].encode(), 0
    with rewritten(path) as draft, opener(path, "rb") as old, opener(draft, "wb") as new:
        for line in old:
            if theirs in line:
                erased += 1
            else:
                new.write(line)
    return erased
