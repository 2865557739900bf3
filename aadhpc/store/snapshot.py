"""The verdicts that a report is about, counted and listed by SQLite so that they are never all in memory."""

import math
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from aadhpc.core.times import DAY, HOUR
from aadhpc.store.database import Database
from aadhpc.store.records import SOUND_RECORD, read_record
from aadhpc.store.search import Search
from aadhpc.store.waste import waste_by_user

# What a user can bring about by switching profiling off, thinning it out or altering it. So can an outage.
MISSING_TELEMETRY = ("no-data", "partial-data", "too-coarse", "mismatch")

_MOST_BARS = 100
_BAR_SECONDS = (60, 300, 900, HOUR, 6 * HOUR, DAY, 7 * DAY)
_USER_TROUBLE = {"suspects": "verdict = 'suspect'", "missing": f"reason IN {MISSING_TELEMETRY}"}
_HAS_SICK_NODES = f"json_array_length({SOUND_RECORD}, '$.sick_nodes')"
# Without the probe, most of a site's jobs can be indistinct, and there is nothing to review in one.
_IS_FLAGGED = "(verdict = 'suspect' OR verdict = 'unsure' AND reason IS NOT 'indistinct')"

_COPY = f"""
CREATE TEMP TABLE chosen AS SELECT
    id, run, scored_at, user, ended, verdict, score, reason,
    json_extract({SOUND_RECORD}, '$.model') AS model,
    CASE
        WHEN verdict = 'suspect' AND reason = 'reviewed' THEN 'judged'
        WHEN reason = 'reviewed' THEN 'cleared'
        WHEN {_IS_FLAGGED} THEN verdict
        WHEN {_HAS_SICK_NODES} THEN 'sick'
    END AS list,
    CASE
        WHEN {_IS_FLAGGED} OR reason = 'reviewed' OR {_HAS_SICK_NODES} THEN record
    END AS record
FROM verdicts WHERE """


class Flagged(NamedTuple):
    run: str
    scored_at: float
    record: dict[str, Any]


class UserRow(NamedTuple):
    """`troubled` of the user's `jobs`, the latest of which ended at `latest`."""

    user: str
    troubled: int
    jobs: int
    latest: float


class Timeline(NamedTuple):
    """Verdicts by when their jobs ended, in bars of `seconds` from `start`."""

    start: float
    seconds: float
    bars: list[Counter[str]]


class Snapshot:
    """A copy made in one step: its totals and lists agree while the worker goes on, and it holds no lock."""

    def __init__(self, store: Database, search: Search) -> None:
        self._store, self.taken_at = store, time.time()
        condition, values = search.as_sql()
        with store.transaction() as connection:
            connection.execute(_COPY + condition, values)
        self.waste = waste_by_user(store, search)
        self.verdicts, self.lists = self._count("verdict"), self._count("list")
        self.allowed = self._count("reason", "reason = 'allowed'").total()
        self.models = self._count("model", "model != ''")
        ((self.first, self.last),) = self._store.select_all("SELECT min(ended), max(ended) FROM chosen")

    def reasons(self) -> list[tuple[str, str, int]]:
        """Each verdict and reason that left a job without a firm verdict, with the number of jobs."""
        doubtful = "verdict IN ('unsure', 'unscored')"
        query = f"SELECT verdict, reason, count(*) FROM chosen WHERE {doubtful} GROUP BY 1, 2 ORDER BY 3 DESC"
        return self._store.select_all(query)

    def timeline(self) -> Timeline | None:
        if self.first is None:
            return None
        least = (self.last - self.first) / _MOST_BARS
        week = _BAR_SECONDS[-1]
        seconds = next((size for size in _BAR_SECONDS if size >= least), week * math.ceil(least / week))
        start = self.first - self.first % min(seconds, DAY)
        bars = [Counter[str]() for _ in range(int((self.last - start) / seconds) + 1)]
        query = "SELECT CAST((ended - ?) / ? AS INTEGER), verdict, count(*) FROM chosen GROUP BY 1, 2"
        for bar, verdict, count in self._store.select_all(query, (start, seconds)):
            bars[bar][verdict] = count
        return Timeline(start, seconds, bars)

    def flagged(self, which: str) -> Iterator[Flagged]:
        """`suspect`, `unsure`, `judged` to be abuse, `cleared`, or others on `sick` nodes; the highest score first."""
        condition = "list = ? ORDER BY score DESC, ended DESC, id"
        rows = self._store.select_lazily("id, run, scored_at, record", "chosen", condition, (which,))
        return (Flagged(run, at, read_record(self._store, row_id, record)) for row_id, run, at, record in rows)

    def repeat_users(self, trouble: str) -> list[UserRow]:
        """Those with two or more jobs that are `suspects`, or are `missing` their telemetry."""
        test = _USER_TROUBLE[trouble]
        query = f"""
            SELECT user, sum({test}) AS troubled, count(*), max(CASE WHEN {test} THEN ended END) FROM chosen
            WHERE user != '' GROUP BY user HAVING troubled > 1 ORDER BY troubled DESC, user
        """
        return list(map(UserRow._make, self._store.select_all(query)))

    def verdicts_by_user(self) -> dict[str, Counter[str]]:
        counts = defaultdict[str, Counter[str]](Counter)
        for user, verdict, count in self._store.select_all("SELECT user, verdict, count(*) FROM chosen GROUP BY 1, 2"):
            counts[user][verdict] = count
        return counts

    def _count(self, column: str, condition: str = "1") -> Counter[str]:
        query = f"SELECT {column}, count(*) FROM chosen WHERE {condition} GROUP BY 1"
        return Counter(dict(self._store.select_all(query)))
