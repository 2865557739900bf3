"""Verdicts concern people, so a person's can be exported or erased. `expiry.py` deletes them in time."""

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

from aadhpc.core.archive import is_archive
from aadhpc.core.config import Config, VerdictsConfig
from aadhpc.core.drafts import remove_abandoned_drafts
from aadhpc.core.errors import AadError, UnavailableError
from aadhpc.core.files import is_unmade
from aadhpc.core.job import Job
from aadhpc.core.times import DAY
from aadhpc.core.verdict import COMMENT_PREFIX
from aadhpc.jobs.outside import is_outside
from aadhpc.probe.identities import erase_identities, identities_folder, identities_of
from aadhpc.probe.outsiders import erase_outsiders, outsiders_of
from aadhpc.slurm.accounting import COMMENT_FIELDS, Accounting
from aadhpc.slurm.comments import newest_run, write_comments
from aadhpc.store.cases import Cases, State
from aadhpc.store.database import Database, damaged_path
from aadhpc.store.journal import COPIED, Journal
from aadhpc.store.ledger import erasure_mark, update_ledger
from aadhpc.store.log_files import erase_lines
from aadhpc.store.programs import program_days, programs_of, rules
from aadhpc.store.records import SOUND_RECORD
from aadhpc.store.search import Search
from aadhpc.store.verdict_log import log_record, placing
from aadhpc.store.verdicts import VerdictStore
from aadhpc.store.waiting import holding

if TYPE_CHECKING:
    from aadhpc.core.history import History

OF_NO_CASE = {
    "cases": "DELETE FROM cases WHERE NOT EXISTS (SELECT 1 FROM leads WHERE case_id = cases.id)",
    "told": "DELETE FROM told WHERE case_id NOT IN (SELECT id FROM cases)",
}

_OTHER_TABLES_WITH_USERS = ("rules", "alerts", "watched", "leads", "evidence", "scripts", "programs", "program_days")
_READERS_SECONDS = 10

log = logging.getLogger(__name__)


def kept_since(days: float | None, now: float) -> float:
    """Nothing about a person is kept, or gathered for a report, from before this time."""
    return -math.inf if days is None else now - days * DAY


def export_user(store: VerdictStore, user: str) -> Iterator[dict[str, Any]]:
    """Superseded verdicts too, as the log has them."""
    cases = Cases(store)
    for stored in store.find(Search(users=(user,), with_superseded=True)):
        ran = msgspec.to_builtins(cases.evidence(stored.run))
        yield log_record(stored) | {"current": bool(stored.current), "ran": ran} | placing(store, stored)


def export_what_ran(store: VerdictStore, config: Config, user: str) -> Iterator[dict[str, Any]]:
    """All else that is kept about the user. `kind` says what each record is."""
    cases = Cases(store)
    for case in cases.find(get_args(State), [user]):
        yield {"kind": "case", **case._asdict(), "subject": msgspec.to_builtins(case.subject)}
        yield from ({"kind": "lead", "case": case.id, **lead._asdict()} for lead in cases.leads(case.id))
    yield from ({"kind": "rule", **rule._asdict()} for rule in rules(store) if rule.user == user)
    for key, first, last in programs_of(store, user):
        yield {"kind": "program", "key": key, "first_end": first, "last_end": last}
    yield from ({"kind": "program-day", **day._asdict()} for day in program_days(store, user=user)[user])
    if (folder := identities_folder(config)) and (uid := _uid_of(user)) is not None:
        yield from ({"kind": "identity", **identity} for identity in identities_of(folder, uid))
        yield from ({"kind": "outsider", **outsider} for outsider in outsiders_of(folder, uid))


def erase_what_ran(config: Config, user: str) -> int:
    """From the probes' folder."""
    folder = identities_folder(config)
    if not folder or (uid := _uid_of(user)) is None:
        return 0
    return erase_identities(folder, uid) + erase_outsiders(folder, uid)


def _uid_of(user: str) -> int | None:
    try:
        return int(user) if user.isdecimal() else pwd.getpwnam(user).pw_uid
    except KeyError:
        log.warning("the probes know %s by a uid, which this machine lacks; run this again with that number", user)
        return None


def erase_user(store: VerdictStore, accounting: Accounting | None, config: VerdictsConfig, user: str) -> dict[str, int]:
    """The store goes last: it says which comments to clear, so an erasure that fails can be run again.

    Some of the deleted bytes may remain until `scrub` has run.
    """
    with store.exclusive():
        comments = _clear_comments(store, accounting, user) if accounting else 0
        verdict_log = Path(config.log)
        # Quotes within a value are escaped, so only the key itself can match.
        lines = erase_lines(verdict_log, json.dumps({"user": user})[1:-1].encode())
        verdicts = _erase_rows(store, user)
        update_ledger(store, verdict_log, drop=lambda rule: rule.user == user)
    store.empty_wal(0)
    return {"verdicts": verdicts, "log_lines": lines, "comments": comments}


def scrub(store: VerdictStore, config: VerdictsConfig, copy: Path | None, user: str) -> None:
    """After `erase_user`. It returns only when no file of the store's, and no copy of it, has what was erased."""
    for place in (store.path.resolve(), Path(config.log)):
        remove_abandoned_drafts(place)
    if (damaged := damaged_path(store.path)).exists():
        damaged.unlink()
        log.info("removed %s, since no rows can be erased from a damaged store", damaged)
    try:
        _write_anew(store)
        if copy:
            if Journal(store).mark(COPIED) and not is_archive(archive := copy.parents[1]):
                raise UnavailableError(f"the archive {archive} with the store's copy is away; mount it")
            # A backup that began before the erasure holds this until its copy is in place.
            with holding(store.path, "copy.lock"):
                _erase_from_copy(copy, user)
    except AadError as error:
        cause, _, fix = str(error).partition("; ")
        raise UnavailableError(
            f"the records of {user} are deleted, but still in the files, because {cause}; "
            f"{fix or 'mend that'}, and run this again"
        ) from error


def _erase_from_copy(copy: Path, user: str) -> None:
    remove_abandoned_drafts(copy)
    if not is_unmade(copy):
        with Database(copy, "write") as opened:
            _erase_rows(opened, user)
            _write_anew(opened)


def _write_anew(store: Database) -> None:
    """SQLite wipes a row that it deletes, but not what it left behind when it once moved that row between pages."""
    # First too, so that a reader is found before the whole store is written to a file that cannot be emptied.
    if store.empty_wal(_READERS_SECONDS):
        store.select_all("VACUUM")
        if store.empty_wal(_READERS_SECONDS):
            return
    raise UnavailableError(f"another process is reading {store.path}; end it or wait for it (`fuser` names it)")


def _erase_rows(store: Database, user: str) -> int:
    with store.transaction() as connection:
        # Not by the journal, which drops a mark that it cannot write.
        connection.execute("REPLACE INTO marks VALUES (?, ?, '')", (erasure_mark(user), time.time()))
        verdicts = connection.execute("DELETE FROM verdicts WHERE user = ?", (user,)).rowcount
        for table in _OTHER_TABLES_WITH_USERS:
            connection.execute(f"DELETE FROM {table} WHERE user = ?", (user,))
        for statement in OF_NO_CASE.values():
            connection.execute(statement)
        whose = f"ifnull(json_extract({SOUND_RECORD}, '$.user'), :user)"
        connection.execute(f"DELETE FROM alerts WHERE kind = 'digest' AND {whose} = :user", {"user": user})
        # A node's alert is still due, without its culprit.
        connection.execute(
            "UPDATE alerts SET record = json_set(record, '$.culprit', NULL) WHERE kind = 'sick-node' AND :user IN "
            f"(json_extract({SOUND_RECORD}, '$.culprit.user'), '' || json_extract({SOUND_RECORD}, '$.culprit.uid'))",
            {"user": user},
        )
        # The path of a profile names its owner.
        connection.execute("DELETE FROM errors WHERE instr(message, ?)", (f"/{user}/",))
        connection.execute("DELETE FROM attempts WHERE instr(error, ?)", (f"/{user}/",))
    return verdicts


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
    mark = Journal(store).mark(erasure_mark(user))
    return mark.at if mark else -math.inf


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
