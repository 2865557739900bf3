"""Filling a new store from the log and from what is left of other stores. Cases follow from the verdicts."""

import functools
import itertools
import json
import sqlite3
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any, get_args

import msgspec

from aadhpc.core.evidence import Subject
from aadhpc.store.cases import Filing, decoded_evidence, keep_evidence
from aadhpc.store.ledger import erasure_mark
from aadhpc.store.programs import StoredRule
from aadhpc.store.salvage import Row
from aadhpc.store.verdict_log import SAME_MOMENT, Entry
from aadhpc.store.verdicts import SEARCHED, CommentState
from aadhpc.store.waste import waste_columns

# As the migration to cases files a suspect verdict that does not say what ran.
_EARLIER = Subject("nothing", "earlier", "jobs from before the upgrade")
_WITH_ID = "SELECT 1 FROM verdicts WHERE id = ?"


class Merger:
    """What was stored of a user before their erasure is left out, whichever source still has it."""

    def __init__(self, connection: sqlite3.Connection, erasures: Mapping[str, float]) -> None:
        self._connection, self.last_id = connection, 0
        self._erased_at = functools.cache(lambda user: erasures.get(erasure_mark(user), -float("inf")))
        # The judgements whose comments a later verdict has replaced in Slurm.
        self._overwritten: set[int] = set()
        connection.execute("CREATE TEMP TABLE filings (verdict_id INTEGER PRIMARY KEY, filing TEXT)")

    def add_verdict(self, entry: Entry, *, from_log: bool) -> bool:
        """False if it is not new. The log goes first, and a store then knows better only what came of the comment."""
        record = entry.record
        if entry.scored_at <= self._erased_at(record["user"]):
            return False
        verdict_id = known = self._same(entry)
        if verdict_id is None:
            verdict_id = self._insert(entry, from_log=from_log)
        elif not from_log:
            self._update(verdict_id, entry)
        if entry.lead:
            filing = json.dumps(msgspec.to_builtins(entry.lead))
            self._connection.execute("INSERT OR IGNORE INTO filings VALUES (?, ?)", (verdict_id, filing))
        return known is None

    def file_cases(self, last_case: int) -> None:
        """After the last verdict. A case keeps its number, unless two stores gave that to different cases."""
        leads = self._connection.execute(
            "SELECT filing, run, user, job_id, account, scored_at, ended, score, record FROM verdicts "
            "LEFT JOIN filings ON verdict_id = id WHERE +current AND CASE WHEN reason IS 'reviewed' "
            "THEN filing NOT NULL ELSE verdict = 'suspect' END "
            "ORDER BY ifnull(json_extract(filing, '$.case'), 1e18), user, id"
        )
        highest = "SELECT ifnull(max(json_extract(filing, '$.case')), 0) FROM filings"
        self.reserve_ids("cases", max(last_case, *self._connection.execute(highest).fetchone()))
        filed = (_lead(*row) for row in leads)
        for _, its in itertools.groupby(filed, lambda one: (one[0].case, one[1]["user"], one[0].subject.key)):
            self._file_case(list(its))

    def add_evidence(self, rows: Iterable[Row]) -> None:
        for row in rows:
            is_lead = self._connection.execute("SELECT 1 FROM leads WHERE run = ?", (row["run"],)).fetchall()
            if is_lead and (evidence := decoded_evidence(row["evidence"])):
                keep_evidence(self._connection, row["run"], row["user"], row["at"], evidence, row["script"] or "")

    def add_rules(self, rules: Iterable[StoredRule]) -> None:
        """One whose number is taken gets another."""
        kept = [rule for rule in rules if rule.at > self._erased_at(rule.user)]
        first = {rule.id: rule for rule in reversed(kept)}
        self.add_rows("rules", (rule._asdict() for rule in first.values()))
        self.add_rows("rules", (rule._asdict() | {"id": None} for rule in kept if rule is not first[rule.id]))

    def add_rows(self, table: str, rows: Iterable[Row]) -> None:
        for row in rows:
            if "user" not in row or row["at"] > self._erased_at(row["user"]):
                self._add(table, row, "REPLACE")

    def reserve_ids(self, table: str, last: int) -> None:
        """People quote these numbers, so none is given out twice."""
        query = "UPDATE sqlite_sequence SET seq = max(seq, ?) WHERE name = ?"
        if last and not self._connection.execute(query, (last, table)).rowcount:
            self._connection.execute("INSERT INTO sqlite_sequence VALUES (?, ?)", (table, last))

    def _same(self, entry: Entry) -> int | None:
        """Under its own id first. Damage may have changed its time or its record there, but hardly both."""
        values = {
            "id": entry.id,
            "run": entry.run,
            "job_id": entry.record["job_id"],
            "at": entry.scored_at,
            "near": SAME_MOMENT,
            "record": json.dumps(entry.record),
        }
        found = self._connection.execute(
            "SELECT id FROM verdicts WHERE id = :id "
            "AND (abs(scored_at - :at) < :near AND (run = :run OR job_id = :job_id) OR record = :record) UNION ALL "
            "SELECT id FROM verdicts WHERE job_id = :job_id AND abs(scored_at - :at) < :near AND record = :record "
            "LIMIT 1",
            values,
        ).fetchone()
        return found[0] if found else None

    def _update(self, verdict_id: int, entry: Entry) -> None:
        if entry.comment_state in get_args(CommentState) and verdict_id not in self._overwritten:
            self._connection.execute(
                "UPDATE verdicts SET comment = ?, comment_state = ?, comment_note = ? WHERE id = ?",
                (entry.comment, entry.comment_state, entry.comment_note, verdict_id),
            )
        if entry.record["start"] is None:  # an earlier release's log does not say which run that is
            self._connection.execute("UPDATE OR IGNORE verdicts SET run = ? WHERE id = ?", (entry.run, verdict_id))

    def _insert(self, entry: Entry, *, from_log: bool) -> int:
        """A verdict whose id was given out before comes from a store that began anew, or from an old copy of one.

        That store did not know of a person's judgement, so its verdict does not replace one.
        """
        execute, record = self._connection.execute, entry.record
        is_taken = entry.id <= self.last_id and (from_log or execute(_WITH_ID, (entry.id,)).fetchall())
        verdict_id, is_current = self.last_id + 1 if is_taken else entry.id, True
        self.last_id = max(self.last_id, verdict_id)
        for other, reason in execute(
            "SELECT id, reason FROM verdicts WHERE run = ? AND current", (entry.run,)
        ).fetchall():
            if is_taken and reason == "reviewed" and not record["reviewer"]:
                is_current = False
                self._overwritten.add(other)
                execute("UPDATE verdicts SET comment_state = 'pending' WHERE id = ?", (other,))
            elif is_current := other < verdict_id:
                execute("UPDATE verdicts SET current = 0 WHERE id = ?", (other,))
        row = {
            "id": verdict_id,
            "run": entry.run,
            "current": is_current,
            "scored_at": entry.scored_at,
            "record": json.dumps(record),
            "comment": entry.comment,
            "comment_state": entry.comment_state if entry.comment_state in get_args(CommentState) else "pending",
            "comment_note": entry.comment_note,
            "logged": entry.logged,
            "ended": datetime.fromisoformat(record["end"]).timestamp() if record["end"] else entry.scored_at,
        }
        return self._add("verdicts", row | {key: record[key] for key in SEARCHED} | waste_columns(record))

    def _file_case(self, leads: list[tuple[Filing, Row, dict[str, Any]]]) -> None:
        filing, user = leads[0][0], leads[0][1]["user"]
        case: Row = {"user": user, "opened_at": filing.opened_at, "state": "open"}
        case |= zip(
            ("known_by", "subject", "name", "path", "sha256"), msgspec.structs.astuple(filing.subject), strict=True
        )
        if all(labels := [lead["label"] for _, lead, _ in leads]):
            case |= max((closing for _, _, closing in leads), key=lambda closing: closing["closed_at"])
            case["state"] = "confirmed" if "abuse" in labels else "allowed"
        query = "SELECT id FROM cases WHERE subject = :subject AND user = :user AND state = 'open' AND state = :state"
        if found := self._connection.execute(query, case).fetchone():
            case_id = found[0]
        else:
            is_free = not self._connection.execute("SELECT 1 FROM cases WHERE id = ?", (filing.case,)).fetchall()
            case_id = self._add("cases", case | {"id": filing.case if filing.case and is_free else None})
        for _, lead, _ in leads:
            self._add("leads", lead | {"case_id": case_id})

    def _add(self, table: str, row: Row, verb: str = "INSERT") -> int:
        statement = f"{verb} INTO {table} ({', '.join(row)}) VALUES (:{', :'.join(row)})"
        return self._connection.execute(statement, row).lastrowid or 0


def _lead(
    encoded: str | None,
    run: str,
    user: str,
    job_id: str,
    account: str,
    at: float,
    ended: float,
    score: float,
    text: str,
) -> tuple[Filing, Row, Row]:
    """How it was filed, its row, and how its case would be closed if it were the last to be judged."""
    filing = msgspec.json.decode(encoded, type=Filing) if encoded else Filing(0, at, _EARLIER, score)
    record = json.loads(text)
    figures = {name: getattr(filing, name) for name in Filing.__struct_fields__[3:]}
    row = {"run": run, "user": user, "at": max(at, ended), "job_id": job_id, "account": account, "ended": ended}
    closing = {"closed_at": at, "closed_by": record["reviewer"], "closed_why": record["detail"]}
    return filing, row | figures | {"label": record["label"] if record["reviewer"] else None}, closing
