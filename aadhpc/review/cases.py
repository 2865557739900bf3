"""Which case is the most urgent, and how a case and a rule are shown."""

import math
from collections.abc import Iterable
from typing import Any

from aadhpc.core.times import iso
from aadhpc.store.cases import Case
from aadhpc.store.programs import StoredRule

# In log odds. A signature outranks any score and any size. The others only tell alike cases apart.
_POINTS = {"signature": 20, "confirmed-before": 8, "remote-peer": 3, "new-program": 1}
_POINTS_FOR_TENFOLD_HOURS = 1.5
# Roughly what a centre bills.
_CORES_A_GPU = 16
_SUREST = 0.99


def ranked(cases: Iterable[Case]) -> list[Case]:
    """The most urgent first."""
    return sorted(cases, key=lambda case: (case.state != "open", -urgency(case), case.id))


def urgency(case: Case) -> float:
    score = min(max(case.score or 0, 0.5), _SUREST)
    hours = case.core_hours + _CORES_A_GPU * case.gpu_hours
    points = sum(_POINTS[kind] * int(count) for kind, count in _against(case).items())
    return points + math.log(score / (1 - score)) + _POINTS_FOR_TENFOLD_HOURS * math.log10(1 + hours)


def kinds_of_evidence(case: Case) -> list[str]:
    return [kind for kind, count in _against(case).items() if count]


def _against(case: Case) -> dict[str, int]:
    return {
        "signature": case.signature,
        "confirmed-before": case.confirmed_before,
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
        "case": rule.case_id,
        "made_at": _moment(rule.at),
        "reviewer": rule.reviewer,
        "why": rule.why,
        "expires": _moment(rule.expires),
        "withdrawn_at": _moment(rule.withdrawn_at),
        "withdrawn_by": rule.withdrawn_by,
    }


def _moment(at: float | None) -> str | None:
    return iso(None if at is None else int(at))
