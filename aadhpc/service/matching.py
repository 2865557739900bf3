"""Which runs a spool entry stands for, given what accounting knows so far.

The hook knows only a job's id, which a requeue reuses, and accounting can be seconds behind it.
"""

from collections.abc import Sequence
from typing import NamedTuple

from aadhpc.core.job import Job
from aadhpc.scoring.store import VerdictStore
from aadhpc.service.spool import Entry
from aadhpc.slurm.comments import REQUEUE_STATES, is_placeholder

# The hook runs within this long of the end that accounting records.
_HOOK_DELAY = 2


class Match(NamedTuple):
    """`runs` can be scored now. The entry stays while `awaited` says what accounting still lacks."""

    runs: list[Job]
    awaited: str | None


def match_entry(entry: Entry, rows: Sequence[Job], store: VerdictStore, *, patient: bool) -> Match:
    """`rows` have the entry's raw id. Once patience has run out, only what is certainly missing is awaited."""
    begun = [row for row in rows if (row.start or row.end or float("inf")) <= entry.noted_at + _HOOK_DELAY]
    if not begun:
        return Match([], "it is not in accounting")
    if patient and any(map(is_placeholder, begun)):
        return Match([], "accounting has only a placeholder for it")
    ended = [row for row in begun if row.finished]
    if any((row.end or 0) >= entry.noted_at - _HOOK_DELAY for row in ended):
        return Match(ended, None)
    latest = max(begun, key=lambda row: row.start or row.end or 0)
    if not latest.finished:
        return Match(ended, "accounting does not show its end")
    # Either the hook ran late, or the entry is for a run that accounting has not heard of yet.
    stored = store.current(latest.key)
    if patient and (latest.state in REQUEUE_STATES or (stored and stored.scored_at < entry.noted_at)):
        return Match(ended, "accounting does not show its latest run")
    return Match(ended, None)
