"""Telling a run that overlapping exports repeat from array tasks and requeued runs that share an id."""

import logging
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

from aadhpc.core.job import UNFINISHED_STATES

# By which a job's CPU time may differ from the sum of its steps'.
ROUNDING_SECONDS = 1

log = logging.getLogger(__name__)


class Sighting(NamedTuple):
    """One row. `details` is whatever else could tell two finished tasks apart."""

    cluster: str
    job_id: str
    raw_id: str
    submit: float | None
    start: float | None
    end: float | None
    state: str
    details: Hashable

    @classmethod
    def of(cls, run: Sequence[Any], details: Hashable) -> "Sighting":
        """The details of a run that has not ended still change."""
        row = cls._make((*run, None))
        return row if row.unfinished else row._replace(details=details)

    @property
    def unfinished(self) -> bool:
        return self.state in UNFINISHED_STATES or (not self.state and self.start is not None and self.end is None)


def note_repeats(origin: str, count: int) -> None:
    if count:
        log.info("%s: rows that repeat a run's id, times and nodes count once; %d are left out", origin, count)


def kept_rows(rows: Sequence[Sighting]) -> list[int]:
    """For each row, the position of the one that stands for its run: the last of those that know most."""
    # An id that is absent, or that sacct cut short, says nothing.
    named = {position: row for position, row in enumerate(rows) if row.job_id and not row.job_id.endswith("+")}
    latest = {row: position for position, row in named.items()}
    later: dict[Hashable, int] = {}  # than a row that was saved while its run waited or ran
    for row, position in sorted(latest.items(), key=lambda entry: not entry[0].unfinished):
        if row.start is not None or not row.unfinished:
            later[*row[:4], None] = position
        if not row.unfinished:
            later[row[:5]] = position
    kept = list(range(len(rows)))
    for position, row in named.items():
        kept[position] = later.get(row[:5], latest[row]) if row.unfinished else latest[row]
    return kept
