"""The spool's entries as a worker goes through them, and when each is due.

After a long outage there are hundreds of thousands. So they are kept as columns, and the folder is listed the more
seldom the fuller it is.
"""

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from aadhpc.service.spool import Entry, Spool

# Listing a backlog that cannot move then takes a few hundredths of a core, however long it is.
_NAMES_LISTED_A_SECOND = 10_000
_STATE = np.dtype(
    [("noted_at", float), ("cluster", "i4"), ("due", float), ("first_looked_up", float), ("failures", "i4")]
)
_GONE = math.inf


@dataclass
class Progress:
    """Kept in memory only: a restart just tries every entry at once. `error` is that of the try in hand."""

    due: float = 0
    first_looked_up: float | None = None
    failures: int = 0
    error: Exception | None = None

    def waited(self, now: float) -> float:
        return 0 if self.first_looked_up is None else now - self.first_looked_up


class Backlog:
    """The rows are in order of age. An entry that has left is never due, and the next listing drops its row."""

    def __init__(self, spool: Spool) -> None:
        self._spool = spool
        self._names, self._states = np.empty(0, "S1"), np.empty(0, _STATE)
        self._clusters: dict[str, int] = {}
        self._in_hand: dict[Entry, int] = {}
        self._listed_at, self._of_others = -math.inf, 0

    def __len__(self) -> int:
        return int(np.count_nonzero(self._states["due"] != _GONE))

    def take_in_new(self, now: float, enough: float = math.inf) -> None:
        """Not while `enough` are due, since those would go first anyway."""
        rest = (len(self) + self._of_others) / _NAMES_LISTED_A_SECOND
        is_busy = np.count_nonzero(self._states["due"] <= now) >= enough
        if is_busy or now < self._listed_at + rest or not self._spool.may_have_changed():
            return
        self._listed_at, self._of_others = now, 0
        staying = self._states["due"] != _GONE
        names, states = [self._names[staying]], [self._states[staying]]
        known = np.sort(names[0])
        for listed in self._spool.names():
            encoded = np.array([os.fsencode(name) for name in listed])
            is_new = known.searchsorted(encoded) == known.searchsorted(encoded, "right")
            entries = self._spool.entries(listed[place] for place in np.flatnonzero(is_new).tolist())
            self._of_others += int(is_new.sum()) - len(entries)
            names.append(np.array([os.fsencode(entry.name) for entry in entries], bytes))
            states.append(np.array([self._first_state(entry) for entry in entries], _STATE))
        self._names, self._states = np.concatenate(names), np.concatenate(states)
        del names, states, known
        order = np.lexsort((self._names, self._states["noted_at"]))
        self._names, self._states = self._names[order], self._states[order]

    def take_due(self, now: float, most: int) -> dict[Entry, Progress]:
        """The oldest that are due, all of one cluster. `put_back` must follow."""
        self._in_hand = {}
        while not self._in_hand and (due := self._states["due"] <= now).any():
            clusters = self._states["cluster"]
            rows = np.flatnonzero(due & (clusters == clusters[due.argmax()]))[:most]
            row_of = dict(zip(map(os.fsdecode, self._names[rows].tolist()), rows.tolist(), strict=True))
            self._states["due"][rows] = _GONE
            # Another worker may have finished some since the listing.
            self._in_hand = {entry: row_of[entry.name] for entry in self._spool.entries(row_of)}
        return {entry: self._progress(row) for entry, row in self._in_hand.items()}

    def put_back(self, staying: Mapping[Entry, Progress]) -> None:
        """Of those that were taken, the others have left."""
        for entry, progress in staying.items():
            looked_up = math.nan if progress.first_looked_up is None else progress.first_looked_up
            state = entry.noted_at, self._clusters[entry.cluster], progress.due, looked_up, progress.failures
            self._states[self._in_hand[entry]] = state

    def _first_state(self, entry: Entry) -> tuple[float, int, float, float, int]:
        return entry.noted_at, self._clusters.setdefault(entry.cluster, len(self._clusters)), 0, math.nan, 0

    def _progress(self, row: int) -> Progress:
        looked_up, failures = self._states[row][["first_looked_up", "failures"]].item()
        return Progress(0, None if math.isnan(looked_up) else looked_up, failures)
