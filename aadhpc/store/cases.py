"""Cases: the suspect runs of one person and one program. Such a run is a lead, and is filed with its verdict."""

import json
import logging
import math
import sqlite3
import time
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from aadhpc.core.evidence import Evidence, Subject
from aadhpc.core.times import HOUR
from aadhpc.core.verdict import Verdict
from aadhpc.scoring.subjects import subjects_of
from aadhpc.store.database import REBUILD, Database
from aadhpc.store.migrations import CASES
from aadhpc.store.search import has_finding

State = Literal["open", "allowed", "confirmed"]

_GPU_INTEGER = f"SELECT {has_finding(repr('gpu-integer'))} > 0 FROM verdicts WHERE verdicts.run = leads.run AND current"
_TOTALS = f"""
SELECT cases.id, cases.user, known_by, subject, name, path, sha256, state, opened_at, closed_at, closed_by, closed_why,
    count(*), total(core_hours), total(gpu_hours), max(score), min(ended), max(ended),
    max(signature), max(remote_peer), max(novelty),
    EXISTS (SELECT 1 FROM cases AS other WHERE other.subject = cases.subject AND other.state = 'confirmed'
        AND other.id != cases.id AND known_by IN ('executable', 'script')),
    max(CASE WHEN gpu_hours THEN ({_GPU_INTEGER}) END)
FROM cases CROSS JOIN leads ON case_id = cases.id WHERE {{}} GROUP BY cases.id
"""
FILING = """
SELECT case_id, opened_at, known_by, subject, name, path, sha256,
    score, core_hours, gpu_hours, signature, remote_peer, novelty
FROM leads JOIN cases ON id = case_id WHERE run = ?
"""
_ANY_OF = "IN (SELECT value FROM json_each(?))"

log = logging.getLogger(__name__)


class Case(NamedTuple):
    """`score` is its runs' highest. `novelty` is 1 if the program was new for the user, and 2 if new for the site.

    `confirmed_before` says that another case of the same program, whoever's it was, has been confirmed.
    """

    id: int
    user: str
    subject: Subject
    state: State
    opened_at: float
    closed_at: float | None
    closed_by: str | None
    closed_why: str | None
    jobs: int
    core_hours: float
    gpu_hours: float
    score: float | None
    first_end: float
    last_end: float
    signature: bool
    remote_peer: bool
    novelty: int
    confirmed_before: bool
    gpu_integer: bool


class Lead(NamedTuple):
    """`label` is a person's judgement of the run. `score` stays the model's, which that verdict lacks."""

    run: str
    job_id: str
    account: str
    ended: float
    core_hours: float
    gpu_hours: float
    score: float | None
    label: str | None


class Filing(Struct, frozen=True):
    """How a run is filed in its case. The log has this with each verdict, so that cases can be rebuilt from it."""

    case: int
    opened_at: float
    subject: Subject
    score: float | None
    core_hours: float = 0
    gpu_hours: float = 0
    signature: bool = False
    remote_peer: bool = False
    novelty: int = 0


def filing_from(row: Sequence[object]) -> Filing | None:
    """From a row of FILING. None if it is damaged."""
    subject = dict(zip(Subject.__struct_fields__, row[2:7], strict=True))
    try:
        return msgspec.convert(
            dict(zip(Filing.__struct_fields__, (*row[:2], subject, *row[7:]), strict=True)), Filing, strict=False
        )
    except msgspec.ValidationError:
        return None


class Cases:
    """A store from before cases, if it is only read, shows those that its migration would give."""

    def __init__(self, database: Database) -> None:
        self._database = database
        if not database.has_table("cases"):
            with database.transaction() as connection:
                for statement in CASES:
                    connection.execute(statement.replace("CREATE TABLE", "CREATE TEMP TABLE"))

    def find(
        self,
        states: Sequence[str] = ("open",),
        users: Sequence[str] = (),
        since: float | None = None,
        until: float | None = None,
    ) -> list[Case]:
        """With `since` or `until`, only those that have a job which ended in that time."""
        tests: dict[str, tuple[object, ...]] = {f"state {_ANY_OF}": (json.dumps(states),)}
        if users:
            tests[f"cases.user {_ANY_OF}"] = (json.dumps(users),)
        if since or until:
            in_time = "cases.id IN (SELECT case_id FROM leads WHERE ended >= ? AND ended < ?)"
            tests[in_time] = since or 0, until or math.inf
        return self._select(" AND ".join(tests), *(value for values in tests.values() for value in values))

    def get(self, case_id: int) -> Case | None:
        return next(iter(self._select("cases.id = ?", case_id)), None)

    def open_subjects(self) -> set[tuple[str, str]]:
        """The user and the subject's key of each open case."""
        return set(self._database.select_all("SELECT user, subject FROM cases WHERE state = 'open'"))

    def leads(self, case_id: int) -> list[Lead]:
        """The one with most against it is first."""
        order = "signature DESC, remote_peer DESC, score DESC, ended DESC"
        query = f"SELECT {', '.join(Lead._fields)} FROM leads WHERE case_id = ? ORDER BY {order}"
        return list(map(Lead._make, self._database.select_all(query, (case_id,))))

    def of_runs(self, runs: Iterable[str]) -> dict[str, int]:
        """The ids of the cases of those runs that have one."""
        query = f"SELECT run, case_id FROM leads WHERE run {_ANY_OF}"
        return dict(self._database.select_all(query, (json.dumps(list(runs)),)))

    def evidence(self, run: str) -> Evidence | None:
        query = "SELECT evidence, ifnull(text, '') FROM evidence LEFT JOIN scripts ON script = id WHERE run = ?"
        for encoded, script in self._database.select_all(query, (run,)):
            if evidence := decoded_evidence(encoded):
                return replace(evidence, submission=replace(evidence.submission, script=script))
            log.warning("what the run %s ran is damaged in %s; %s", run, self._database.path, REBUILD)
        return None

    def _select(self, condition: str, *values: object) -> list[Case]:
        rows = self._database.select_all(_TOTALS.format(condition), values)
        return [Case._make((*row[:2], Subject(*row[2:7]), *row[7:-5], *_flags(*row[-5:]))) for row in rows]


def decoded_evidence(encoded: str) -> Evidence | None:
    """None if it is damaged."""
    try:
        return msgspec.json.decode(encoded, type=Evidence)
    except msgspec.DecodeError:
        return None


def _flags(signature: int, remote_peer: int, novelty: int, *others: int | None) -> tuple[int, ...]:
    return bool(signature), bool(remote_peer), novelty, *map(bool, others)


def file_verdict(connection: sqlite3.Connection, verdict: Verdict) -> None:
    """In the transaction that makes this its run's verdict, so that cases and verdicts always agree."""
    run = verdict.job.key
    earlier = connection.execute("SELECT case_id FROM leads WHERE run = ?", (run,)).fetchone()
    if verdict.reviewer:
        connection.execute("UPDATE leads SET label = ? WHERE run = ?", (verdict.label, run))
    elif verdict.verdict == "suspect":
        _file_lead(connection, verdict)
    elif earlier:
        for table in ("leads", "evidence"):
            connection.execute(f"DELETE FROM {table} WHERE run = ?", (run,))
    if earlier:
        _settle(connection, earlier[0], verdict.reviewer, verdict.detail if verdict.reviewer else None)


def unjudge(connection: sqlite3.Connection, run: str) -> bool:
    """The run waits for a person again: in its own case, unless a newer one about the same thing is open.

    False if it is in no case.
    """
    query = "SELECT id, cases.user, subject FROM leads JOIN cases ON id = case_id WHERE run = ?"
    for case_id, user, subject in connection.execute(query, (run,)).fetchall():
        home = _open_case(connection, user, subject) or case_id
        connection.execute("UPDATE leads SET label = NULL, case_id = ? WHERE run = ?", (home, run))
        connection.execute(
            "UPDATE cases SET state = 'open', closed_at = NULL, closed_by = NULL, closed_why = NULL WHERE id = ?",
            (home,),
        )
        _settle(connection, case_id, None, None)
        return True
    return False


def _open_case(connection: sqlite3.Connection, user: str, subject: str) -> int | None:
    query = "SELECT id FROM cases WHERE subject = ? AND user = ? AND state = 'open'"
    return next((case_id for (case_id,) in connection.execute(query, (subject, user)).fetchall()), None)


def _file_lead(connection: sqlite3.Connection, verdict: Verdict) -> None:
    job, now, subject = verdict.job, time.time(), verdict.subject or next(iter(subjects_of(verdict)))
    case_id = _open_case(connection, job.user, subject.key) or (
        connection.execute(
            "INSERT INTO cases (user, known_by, subject, name, path, sha256, opened_at) VALUES (?, ?, ?, ?, ?, ?, ?)",
            (job.user, *msgspec.structs.astuple(subject), now),
        ).lastrowid
    )
    hours, kinds = (job.span[1] - job.span[0]) / HOUR if job.span else 0, {one.kind for one in verdict.findings}
    # Outside any job, nothing was allocated.
    used = sum(one.cpu_seconds for one in verdict.evidence.executables) / HOUR if verdict.evidence else 0
    row = {
        "run": job.key,
        "case_id": case_id,
        "user": job.user,
        "at": max(now, job.end or 0),
        "job_id": job.job_id,
        "account": job.account,
        "ended": job.end or now,
        "core_hours": hours * job.cpus if job.cpus else used or hours * len(job.nodes),
        "gpu_hours": hours * job.gpus,
        "score": verdict.score,
        "signature": "signature" in kinds,
        "remote_peer": "remote-peer" in kinds,
        "novelty": verdict.novelty,
    }
    connection.execute(f"REPLACE INTO leads ({', '.join(row)}) VALUES (:{', :'.join(row)})", row)
    if verdict.evidence:
        evidence = verdict.evidence
        keep_evidence(connection, job.key, job.user, max(now, job.end or 0), evidence, evidence.submission.script)


def keep_evidence(
    connection: sqlite3.Connection, run: str, user: str, at: float, evidence: Evidence, text: str
) -> None:
    """An array's tasks share one copy of the `text` of their batch script."""
    script = None
    if text:
        upsert = "INSERT INTO scripts (user, at, text) VALUES (?, ?, ?) ON CONFLICT (user, text) DO UPDATE SET at = ?"
        connection.execute(upsert, (user, at, text, at))
        (script,) = connection.execute("SELECT id FROM scripts WHERE user = ? AND text = ?", (user, text)).fetchone()
    encoded = msgspec.json.encode(replace(evidence, submission=replace(evidence.submission, script=""))).decode()
    connection.execute("REPLACE INTO evidence VALUES (?, ?, ?, ?, ?)", (run, user, at, script, encoded))


def _settle(connection: sqlite3.Connection, case_id: int, reviewer: str | None, why: str | None) -> None:
    """A case with no lead goes. One whose leads have all been judged is closed, and confirmed if any was abuse."""

    def has_lead(condition: str) -> bool:
        query = f"SELECT 1 FROM leads WHERE case_id = ? AND {condition} LIMIT 1"
        return bool(connection.execute(query, (case_id,)).fetchall())

    if not has_lead("1"):
        connection.execute("DELETE FROM cases WHERE id = ?", (case_id,))
    elif not has_lead("label IS NULL"):
        state = "confirmed" if has_lead("label = 'abuse'") else "allowed"
        connection.execute(
            "UPDATE cases SET state = ?, closed_at = ?, closed_by = ?, closed_why = ? WHERE id = ? AND state != ?",
            (state, time.time(), reviewer, why, case_id, state),
        )
