"""Which case is the most urgent, and the records of cases, rules and labels."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import msgspec

from aadhpc.core.evidence import Evidence
from aadhpc.core.times import iso
from aadhpc.core.use import CORES_A_GPU
from aadhpc.store.cases import Case, Cases, Lead
from aadhpc.store.judgements import before_judgement
from aadhpc.store.programs import StoredRule, rules
from aadhpc.store.verdicts import VerdictStore

# In log odds. A signature outranks any score and any size. The others only tell alike cases apart, except that
# a search on a GPU stands in for the score, which is then only the host's.
_POINTS = {"signature": 20, "confirmed-before": 8, "gpu-integer": 3, "remote-peer": 3, "new-program": 1}
_POINTS_FOR_TENFOLD_HOURS = 1.5
_SUREST = 0.99


class CaseFile(NamedTuple):
    """`verdict` is the model's, and like `ran` it is that of the first of the `leads`."""

    case: Case
    leads: list[Lead]
    verdict: dict[str, Any] | None
    ran: Evidence | None
    rules: list[StoredRule]

    def as_record(self) -> dict[str, Any]:
        return as_record(self.case) | {
            "job_ids": [lead.job_id for lead in self.leads],
            "findings": self.verdict["findings"] if self.verdict else [],
            "verdict": self.verdict,
            "ran": msgspec.to_builtins(self.ran),
            "rules": list(map(rule_record, self.rules)),
        }


def file_of(store: VerdictStore, case: Case) -> CaseFile:
    cases = Cases(store)
    leads, its_rules = cases.leads(case.id), rules(store, case.id)
    stored = store.current(leads[0].run)
    stored = stored and before_judgement(store, stored)
    return CaseFile(case, leads, stored.record if stored else None, cases.evidence(leads[0].run), its_rules)


def ranked(cases: Iterable[Case]) -> list[Case]:
    """The most urgent first."""
    return sorted(cases, key=lambda case: (case.state != "open", -urgency(case), case.id))


def urgency(case: Case) -> float:
    score = min(max(case.score or 0, 0.5), _SUREST)
    hours = case.core_hours + CORES_A_GPU * case.gpu_hours
    points = sum(_POINTS[kind] * int(count) for kind, count in _against(case).items())
    return points + math.log(score / (1 - score)) + _POINTS_FOR_TENFOLD_HOURS * math.log10(1 + hours)


def kinds_of_evidence(case: Case) -> list[str]:
    return [kind for kind, count in _against(case).items() if count]


def _against(case: Case) -> dict[str, int]:
    return {
        "signature": case.signature,
        "confirmed-before": case.confirmed_before,
        "gpu-integer": case.gpu_integer,
        "remote-peer": case.remote_peer,
        "new-program": case.novelty,
    }


def as_record(case: Case) -> dict[str, Any]:
    subject = case.subject
    return {
        "case": case.id,
        "user": case.user,
        "program": {"path": subject.path, "sha256": subject.sha256, "name": subject.name, "known_by": subject.known_by},
        "jobs": case.jobs,
        "core_hours": round(case.core_hours, 6),
        "gpu_hours": round(case.gpu_hours, 6),
        "score": case.score,
        "state": case.state,
        "evidence": kinds_of_evidence(case),
        "first_end": _moment(case.first_end),
        "last_end": _moment(case.last_end),
        "opened_at": _moment(case.opened_at),
        "closed_at": _moment(case.closed_at),
        "closed_by": case.closed_by,
        "closed_why": case.closed_why,
    }


def rule_record(rule: StoredRule) -> dict[str, Any]:
    return {
        "rule": rule.id,
        "state": rule.state,
        "user": None if rule.account else rule.user,
        "account": rule.account,
        "program": rule.name,
        "known_by": rule.known_by,
        "despite_signature": bool(rule.despite_signature),
        "case": rule.case_id,
        "made_at": _moment(rule.at),
        "reviewer": rule.reviewer,
        "why": rule.why,
        "expires": _moment(rule.expires),
        "withdrawn_at": _moment(rule.withdrawn_at),
        "withdrawn_by": rule.withdrawn_by,
    }


def label_records(store: VerdictStore) -> list[dict[str, Any]]:
    judged = list(store.judged())
    cases = Cases(store).of_runs(stored.run for stored in judged)
    return [
        {key: stored.record[key] for key in ("job_id", "cluster", "user", "account", "end", "label", "reviewer")}
        | {"why": stored.record["detail"], "judged_at": _moment(stored.scored_at), "case": cases.get(stored.run)}
        for stored in judged
    ]


def _moment(at: float | None) -> str | None:
    return iso(None if at is None else int(at))
