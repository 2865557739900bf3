"""Telling a run that overlapping exports repeat from array tasks and requeued runs that share an id."""

import logging
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from aadhpc.core.job import UNFINISHED_STATES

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

    @property
    def unfinished(self) -> bool:
        return self.state in UNFINISHED_STATES or (not self.state and self.start is not None and self.end is None)


def note_repeats(origin: str, count: int) -> None:
    if count:
        log.info("%s: rows that repeat a run's id, times and nodes count once; %d are left out", origin, count)


def without_repeats(rows: Sequence[Sighting]) -> list[int]:
    """The positions of the rows to keep: of each run, the last that knows most."""
    latest: dict[Hashable, int] = {}
    started, finished = set(), set()
    for position, row in enumerate(rows):
        # An id that is absent, or that sacct cut short, says nothing.
        named = row.job_id and not row.job_id.endswith("+")
        latest[row if named else position] = position
        if row.start is not None:
            started.add(row[:4])
        if not row.unfinished:
            finished |= {row[:5], (*row[:4], None)}

    def is_outdated(row: Sighting) -> bool:
        return row.unfinished and (row[:5] in finished or (row.start is None and row[:4] in started))

    return sorted(position for key, position in latest.items() if not (isinstance(key, Sighting) and is_outdated(key)))
