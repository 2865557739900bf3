"""What the store knows about programs: who has run each, and the rules by which people have allowed some."""

import json
import logging
import sqlite3
import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from aadhpc.core.config import VerdictsConfig
from aadhpc.core.errors import InputError
from aadhpc.core.evidence import Sightings, Subject
from aadhpc.core.job import Job
from aadhpc.core.times import DAY
from aadhpc.core.verdict import Rule, Verdict
from aadhpc.jobs.outside import is_outside
from aadhpc.scoring.subjects import workers_of
from aadhpc.store.database import Database

log = logging.getLogger(__name__)


class StoredRule(NamedTuple):
    """It is for the runs of `account` if that is set, and otherwise for those of `user`, whose case it closed."""

    id: int
    case_id: int
    user: str
    account: str | None
    known_by: str
    subject: str
    name: str
    at: float
    reviewer: str
    why: str
    expires: float
    despite_signature: bool
    withdrawn_at: float | None = None
    withdrawn_by: str | None = None

    @property
    def state(self) -> str:
        return "withdrawn" if self.withdrawn_at else "expired" if self.expires <= time.time() else "active"


class ProgramDay(NamedTuple):
    """A program that a user's jobs ran on one day, and when the first and the last of those ended."""

    key: str
    name: str
    first_end: float
    last_end: float


def rules(database: Database, case_id: int | None = None) -> list[StoredRule]:
    query = f"SELECT {', '.join(StoredRule._fields)} FROM rules WHERE case_id = ifnull(?, case_id) ORDER BY id"
    return list(map(StoredRule._make, database.select_all(query, (case_id,)))) if database.has_table("rules") else []


def add_rule(database: Database, rule: StoredRule) -> StoredRule:
    """Its `id` is given here."""
    names = StoredRule._fields[1:]
    with database.transaction() as connection:
        insert = f"INSERT INTO rules ({', '.join(names)}) VALUES (:{', :'.join(names)})"
        added = connection.execute(insert, rule._asdict())
    return rule._replace(id=added.lastrowid or 0)


def withdraw_rules(database: Database, ids: list[int], reviewer: str) -> None:
    with database.transaction() as connection:
        connection.execute(
            "UPDATE rules SET withdrawn_at = ?, withdrawn_by = ? "
            "WHERE withdrawn_at IS NULL AND id IN (SELECT value FROM json_each(?))",
            (time.time(), reviewer, json.dumps(ids)),
        )


def note_programs(connection: sqlite3.Connection, verdict: Verdict) -> None:
    job = verdict.job
    ended, subjects = job.end or time.time(), workers_of(verdict.evidence)
    widen = "DO UPDATE SET first_end = min(first_end, excluded.first_end), at = max(at, excluded.at)"
    connection.executemany(
        f"INSERT INTO programs VALUES (?, ?, ?, ?) ON CONFLICT (subject, user) {widen}",
        [(subject.key, job.user, ended, ended) for subject in subjects],
    )
    if not is_outside(job.job_id):
        connection.executemany(
            f"INSERT INTO program_days VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (day, user, subject) {widen}",
            [(int(ended // DAY), job.user, subject.key, subject.name, ended, ended) for subject in subjects],
        )


def program_days(database: Database, user: str | None = None) -> dict[str, list[ProgramDay]]:
    """By user."""
    found = defaultdict(list)
    if database.has_table("program_days"):
        query = "SELECT user, subject, name, first_end, at FROM program_days WHERE user = ifnull(?, user)"
        for whose, *day in database.select_all(query, (user,)):
            found[whose].append(ProgramDay(*day))
    return found


def programs_of(database: Database, user: str) -> list[tuple[str, float, float]]:
    """Each one's key, and when its first and its last run ended."""
    query = "SELECT subject, first_end, at FROM programs WHERE user = ? ORDER BY first_end"
    return database.select_all(query, (user,)) if database.has_table("programs") else []


@dataclass
class StoredKnowledge:
    """For the Scorer. A store that is missing, or is not this user's to read, knows nothing."""

    config: VerdictsConfig

    def rule_for(self, job: Job, subject: Subject) -> Rule | None:
        """It goes by the job's end, so that scoring the job again gives the same."""
        rows = self._rows(
            "SELECT id, reviewer, despite_signature FROM rules "
            "WHERE subject = :subject AND withdrawn_at IS NULL AND expires > :end "
            "AND CASE WHEN account IS NULL THEN user = :user ELSE account = :account END "
            "ORDER BY despite_signature DESC, id DESC LIMIT 1",
            subject=subject.key,
            end=job.end or time.time(),
            user=job.user,
            account=job.account,
        )
        return Rule(*rows[0]) if rows else None

    def sightings(self, job: Job, subject: Subject) -> Sightings | None:
        earlier = "SELECT 1 FROM programs WHERE subject = :subject AND first_end <= :start"
        rows = self._rows(
            f"SELECT EXISTS ({earlier} AND user = :user), EXISTS ({earlier}), (SELECT min(first_end) FROM programs)",
            subject=subject.key,
            user=job.user,
            start=job.start,
        )
        return Sightings(*rows[0]) if rows else None

    def _rows(self, query: str, **values: object) -> list[Any]:
        try:
            database = Database(Path(self.config.store), "read")
        except InputError as error:
            log.debug("allow rules and earlier programs are not known: %s", error)
            return []
        with database:
            return database.select_all(query, values) if database.has_table("rules") else []
