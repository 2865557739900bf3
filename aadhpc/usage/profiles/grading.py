"""The paper's method from end to end: each user's profile, the reference profile, the grades, and its table 2.

Harrington's desirability turns several distances into one number from 0 to 1, which has five grades.
"""

import math
from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from aadhpc.core.errors import listing
from aadhpc.core.series import Floats
from aadhpc.core.times import iso
from aadhpc.usage.profiles.change import Change
from aadhpc.usage.profiles.series import FEWEST_JOBS, SiteSeries, UserSeries
from aadhpc.usage.profiles.topology import CLOUD_POINTS, CRITERIA, Embedding, choose_embedding, cloud_curves, distances

_SUCCESSFUL = 0.95
_FEWEST_CANDIDATES, _MOST_IN_REFERENCE = 3, 10
_JOBS_FOR_EMBEDDING = 200
_FAR_PERCENTILE = 90
# By criterion, what it comes to if all jobs lie half a doubling further apart, or a loop lasts that much longer.
_LEAST_FAR = (0.5, 0.5, CLOUD_POINTS / 2, 0.5)

GRADES = ("very bad", "bad", "acceptable", "good", "very good")
BOUNDS = (0.2, 0.37, 0.63, 0.8)

_AT_NO_DISTANCE = 0.95
_LEAST_CODED = -50


@dataclass(frozen=True)
class Profile:
    """`curves` are the mean Betti curves, and `distances` theirs from the reference. None is what is not known.

    `note` says why there is no grade.
    """

    user: str
    jobs: int
    success_rate: float | None
    request_error: float | None
    embedding: Embedding | None = None
    curves: Floats | None = None
    distances: Floats | None = None
    desirability: float | None = None
    in_reference: bool = False
    note: str = ""

    @property
    def grade(self) -> str | None:
        return None if self.desirability is None else grade_of(self.desirability)


@dataclass(frozen=True)
class Grading:
    """The most desirable profiles come first. `notes` say where the history forced a departure from the paper."""

    profiles: list[Profile]
    reference: Floats | None
    notes: list[str]

    @property
    def reference_users(self) -> str:
        """Who they are, by the criteria that the history allowed."""
        chosen = [profile for profile in self.profiles if profile.in_reference]
        successful = any(profile.success_rate is not None for profile in chosen)
        close = any(profile.request_error is not None for profile in chosen)
        return f"the {'most successful ' * successful}users{' with the closest requests' * close}"


def grade_users(site: SiteSeries, advance: Callable[[], None] = lambda: None) -> Grading:
    profiles = {}
    for user, series in site.users.items():
        profiles[user] = _profile(series)
        advance()
    curves = {user: profile.curves for user, profile in profiles.items() if profile.curves is not None}
    notes = [f"the history lacks {listing(site.lacking, 9)}, so the profiles do without"] if site.lacking else []
    reference, why_not = None, ""
    if len(curves) < 2:
        why_not = "no other user has enough history to compare with"
        notes.append(f"too little history for grades, which need two users with {FEWEST_JOBS} finished jobs each")
    elif all(profiles[user].success_rate is None and profiles[user].request_error is None for user in curves):
        why_not = "no reference: success and request error are unknown"
        notes.append(
            "nobody is graded: with neither failures nor time limits on record (sacct's State and Timelimit), "
            "nothing says who belongs in the reference"
        )
    else:
        chosen, departures = choose_reference([profiles[user] for user in curves])
        notes += departures
        reference = np.mean([curves[user] for user in chosen], axis=0)
        apart = {user: distances(curve, reference) for user, curve in curves.items()}
        far = _far(np.array(list(apart.values())), [site.users[user] for user in chosen], reference)
        for user, own in apart.items():
            desirability = round(float(desirability_of(own, far)), 3)
            profiles[user] = replace(
                profiles[user], distances=own, desirability=desirability, in_reference=user in chosen
            )
    if why_not:
        profiles |= {user: replace(profiles[user], note=why_not) for user in curves}
    return Grading(sorted(profiles.values(), key=_place), reference, notes)


def choose_reference(profiles: list[Profile]) -> tuple[list[str], list[str]]:
    """Of the users with over 95% success, the half with the closest requests; and what had to be done otherwise."""
    notes = []
    rated = [profile for profile in profiles if profile.success_rate is not None]
    candidates = [profile for profile in rated if (profile.success_rate or 0) > _SUCCESSFUL]
    if not rated:
        candidates = profiles
        notes.append("the history records no failures, so success is unknown and has no part in choosing the reference")
    elif not candidates:
        rated.sort(key=lambda profile: (-(profile.success_rate or 0), profile.user))
        candidates = rated[: min(math.ceil(len(rated) / 2), max(_FEWEST_CANDIDATES, len(rated) // 10))]
        notes.append(
            f"no user with enough history has over {_SUCCESSFUL:.0%} success, so the reference is chosen from "
            f"the most successful, who have at least {candidates[-1].success_rate:.0%}"
        )
    if measured := [profile for profile in candidates if profile.request_error is not None]:
        measured.sort(key=lambda profile: (profile.request_error, profile.user))
        candidates = measured[: min(_MOST_IN_REFERENCE, max(_FEWEST_CANDIDATES, len(measured) // 2))]
    else:
        notes.append("there are no time limits and runtimes to compare, so requests have no part in the reference")
    if len(candidates) < _FEWEST_CANDIDATES:
        notes.append(f"the reference rests on only {('one user', 'two users')[len(candidates) - 1]}")
    return [profile.user for profile in candidates], notes


def embedding_of(series: UserSeries) -> Embedding:
    return choose_embedding(series.values[-_JOBS_FOR_EMBEDDING:])


def _profile(series: UserSeries) -> Profile:
    profile = Profile(series.user, len(series), _mean(series.succeeded), _mean(series.request_errors))
    if len(series) < FEWEST_JOBS:
        return replace(profile, note=f"too little history: {len(series)} of {FEWEST_JOBS} jobs")
    embedding = embedding_of(series)
    return replace(profile, embedding=embedding, curves=cloud_curves(series.values, embedding).mean(axis=0))


def _far(apart: Floats, reference_users: list[UserSeries], reference: Floats) -> Floats:
    """For each criterion, the distance that is very bad: one that few users reach.

    It must also be one that the reference users' own clouds seldom reach, or a site of alike users would have
    some called very bad for nothing.
    """
    scatter = [distances(cloud_curves(series.values, embedding_of(series)), reference) for series in reference_users]
    of_users, of_clouds = (np.percentile(rows, _FAR_PERCENTILE, axis=0) for rows in (apart, np.vstack(scatter)))
    return np.asarray(np.maximum(np.maximum(of_users, of_clouds), _LEAST_FAR))


def _mean(values: Floats) -> float | None:
    known = values[~np.isnan(values)]
    return float(known.mean()) if len(known) else None


def _place(profile: Profile) -> tuple[bool, float, int, str]:
    return profile.desirability is None, -(profile.desirability or 0), -profile.jobs, profile.user


def grade_of(desirability: float) -> str:
    return GRADES[bisect_right(BOUNDS, desirability)]


def harrington(coded: Floats) -> Floats:
    """d = exp(-exp(-y))"""
    return np.asarray(np.exp(-np.exp(-np.maximum(coded, _LEAST_CODED))))


def generalised(partial: Floats) -> Floats:
    """The geometric mean along the last axis."""
    return np.asarray(np.prod(partial ** (1 / partial.shape[-1]), axis=-1))


def desirability_of(distances: Floats, far: Floats) -> Floats:
    """Each distance is coded on the line that gives 0.95 at none, and at `far` the bound of the lowest grade."""
    near_coded, far_coded = -np.log(-np.log([_AT_NO_DISTANCE, BOUNDS[0]]))
    return generalised(harrington(near_coded + (far_coded - near_coded) * distances / far))


def user_record(profile: Profile, change: Change | None) -> dict[str, Any]:
    """A row of table 2, with the change flag beside it. Every record has every key, with None for what is not known."""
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
        "programs": change and change.programs and change.programs.ran,
        "new_programs": change and change.programs and change.programs.new,
        "change_score": change and _rounded(change.score),
        "change_threshold": change and _rounded(change.threshold),
        "recent_from": change and iso(change.first),
        "recent_to": change and iso(change.last),
        "note": profile.note,
    }


def _rounded(value: float | None) -> float | None:
    return None if value is None else round(value, 4)
