"""The paper's table 2, with the change flag beside it."""

from typing import Any

from aadhpc.core.times import iso
from aadhpc.usage.profiles.change import Change
from aadhpc.usage.profiles.grading import Profile
from aadhpc.usage.profiles.topology import CRITERIA


def user_record(profile: Profile, change: Change | None) -> dict[str, Any]:
    """Every record has every key, with None for what is not known."""
    distances = [None] * len(CRITERIA) if profile.distances is None else profile.distances.tolist()
    return {
        "user": profile.user,
        "desirability": profile.desirability,
        "grade": profile.grade,
        "success_rate": _rounded(profile.success_rate),
        "request_error": _rounded(profile.request_error),
        "jobs": profile.jobs,
        "in_reference": profile.in_reference,
        "delay": profile.embedding and profile.embedding.delay,
        "dimension": profile.embedding and profile.embedding.dimension,
        **{name: _rounded(distance) for name, distance in zip(CRITERIA, distances, strict=True)},
        "changed": change and change.changed,
        "changed_in": change.features if change and change.changed else [],
        "change_score": change and _rounded(change.score),
        "change_threshold": change and _rounded(change.threshold),
        "recent_from": change and iso(change.first),
        "recent_to": change and iso(change.last),
        "note": profile.note,
    }


def _rounded(value: float | None) -> float | None:
    return None if value is None else round(value, 4)
