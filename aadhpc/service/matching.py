"""Which runs a spool entry stands for, given what accounting knows so far.

The hook knows only a job's id, which a requeue reuses, and accounting can be seconds behind it.
"""

from collections.abc import Sequence
from typing import NamedTuple

from aadhpc.core.job import Job
from aadhpc.core.times import DAY
from aadhpc.service.spool import Entry
from aadhpc.slurm.comments import REQUEUE_STATES, is_placeholder
from aadhpc.store.verdicts import VerdictStore

# The hook runs within this long of the end that accounting records.
_HOOK_DELAY = 2
# A row this much older is another job's, from before the ids wrapped.
_ID_REUSED_AFTER = 30 * DAY


class Match(NamedTuple):
    """`runs` can be scored now. The entry stays while `awaited` says what accounting still lacks."""

    runs: list[Job]
    awaited: str | None


def match_entry(entry: Entry, rows: Sequence[Job], store: VerdictStore, *, patient: bool) -> Match:
    """`rows` have the entry's raw id. Once patience has run out, only what is certainly missing is awaited."""
    begun = [row for row in rows if _began(row) <= entry.noted_at + _HOOK_DELAY]
    if not begun:
        return Match([], "it is not in accounting")
    if patient and any(map(is_placeholder, begun)):
        return Match([], "accounting has only a placeholder for it")
    latest = max(begun, key=_began)
    ended = [row for row in begun if row.finished and (row.end or 0) > _began(latest) - _ID_REUSED_AFTER]
    if any((row.end or 0) >= entry.noted_at - _HOOK_DELAY for row in ended):
        return Match(ended, None)
    if not latest.finished:
        return Match(ended, "accounting does not show its end")
    # Either the hook ran late, or the entry is for a run that accounting has not heard of yet.
    later = [row for row in rows if row not in begun]
    if any(row.start or row.end for row in later):
        return Match(ended, None)  # accounting is past the hook's time
    unheard_of = "accounting does not show its latest run"
    if later or latest.state == "REQUEUED":
        return Match(ended, unheard_of)
    if patient and (latest.end or 0) < entry.noted_at - _ID_REUSED_AFTER:
        return Match([], unheard_of)
    stored = store.current(latest.key)
    may_run_again = latest.state in REQUEUE_STATES or (stored and stored.scored_at < entry.noted_at)
    return Match(ended, unheard_of if patient and may_run_again else None)


def _began(row: Job) -> float:
    """A job that was cancelled before it started has only an end."""
    return row.start or row.end or float("inf")
