"""Reading a verdict's stored JSON. SQLite has no checksums, so a changed byte must cost that one record at most."""

import functools
import json
import logging
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from aadhpc.core.errors import UnavailableError
from aadhpc.core.job import Job
from aadhpc.core.verdict import FindingKind, Outcome, Reason, Verdict, whole_record
from aadhpc.jobs.outside import is_outside
from aadhpc.store.database import REBUILD, DamagedStoreError, Database

DAMAGED = "the rest of this record was damaged in the store"
# For a query, which SQLite would fail as a whole at the first record that is no JSON.
SOUND_RECORD = "CASE WHEN json_valid(record) THEN record END"

log = logging.getLogger(__name__)


class Columns(NamedTuple):
    """What a verdict's row says beside its record."""

    run: str
    job_id: str
    cluster: str
    user: str
    account: str
    ended: float
    verdict: Outcome
    score: float | None
    reason: Reason | None


class _Finding(Struct, forbid_unknown_fields=True):
    kind: FindingKind
    text: str
    hours: float | None = None


class _Program(Struct):
    path: str
    sha256: str


class _Opinion(Struct):
    model: str
    verdict: Outcome
    score: float | None
    reason: Reason | None


class _Sickness(Struct):
    node: str
    label: str
    start: datetime
    end: datetime
    seconds: float
    metrics: list[str]


class _Record(Struct):
    """What those who read a record rely on."""

    job_id: str
    verdict: Outcome
    model: str
    score: float | None
    reason: Reason | None
    detail: str
    coverage: float | None
    node: str | None
    window_start: datetime | None
    window_end: datetime | None
    label: str | None
    reviewer: str | None
    confidences: dict[str, float] | None
    second_opinion: _Opinion | None
    nodes_diagnosed: int | None
    sick_nodes: list[_Sickness]
    cluster: str
    raw_id: str
    user: str
    account: str
    start: datetime | None
    end: datetime | None
    findings: list[_Finding]
    program: _Program | None


_KEYS = frozenset(Verdict(Job("", ""), "unscored", "").as_record())


def read_record(database: Database, verdict_id: int, text: object) -> dict[str, Any]:
    if record := checked(parsed(text)):
        return record
    for row in database.select_all(f"SELECT {', '.join(Columns._fields)} FROM verdicts WHERE id = ?", (verdict_id,)):
        if not (record := what_is_left(Columns(*row))):
            raise DamagedStoreError(f"verdict {verdict_id} in {database.path} is damaged; {REBUILD}")
        _warn_once(database.path, row[1])
        return record
    raise UnavailableError(f"the verdict store {database.path} changed while it was being read; try again")


@functools.lru_cache(1000)
def _warn_once(store: Path, job_id: str) -> None:
    log.warning("the record of job %s in %s is damaged, so only its outcome is known; %s", job_id, store, REBUILD)


def checked(stored: object) -> dict[str, Any] | None:
    """The record in today's form, or None if it is damaged. A change that leaves it plausible is not noticed."""
    # A key that is missing beside one that is unknown has been misspelt.
    if not isinstance(stored, dict) or (_KEYS - stored.keys() and stored.keys() - _KEYS):
        return None
    record = whole_record(stored)
    try:
        msgspec.convert(record, _Record)
    except (msgspec.ValidationError, UnicodeError):
        return None
    return record


def parsed(text: object) -> Any:
    """None if it is no JSON, or has bytes that were no text."""
    try:
        return json.loads(text) if isinstance(text, str) and "\N{REPLACEMENT CHARACTER}" not in text else None
    except ValueError:
        return None


def what_is_left(row: Columns) -> dict[str, Any] | None:
    """In place of a damaged record. None if the rest of its row is damaged too."""
    try:
        return checked(_record_from(msgspec.convert(row, Columns)))
    except (ValueError, OverflowError, OSError, msgspec.ValidationError):
        return None


def _record_from(row: Columns) -> dict[str, Any]:
    """A person's judgement stays one, so that no model's verdict replaces it."""
    place, _, began = row.run.removeprefix(f"{row.cluster}/").rpartition("/")
    raw_id, _, node = place.partition("@")
    start = float(began) if began.isdecimal() else None
    job = Job(row.job_id, raw_id, start=start, end=row.ended, cluster=row.cluster, user=row.user, account=row.account)
    record = Verdict(job, row.verdict, "", row.score, row.reason, DAMAGED).as_record()
    if row.reason == "reviewed":
        record |= {"reviewer": "somebody", "label": "abuse" if row.verdict == "suspect" else "normal"}
    return record | {"node": node} if is_outside(row.job_id) else record
