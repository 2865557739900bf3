"""The time by which things are deleted. It follows the clock only as far as time can really have passed.

The store has a mark of the last time that was believed, with the machine's uptime then. Setting the clock does not
change the uptime.
"""

import contextlib
import time
from pathlib import Path
from typing import NamedTuple

from aadhpc.core.times import DAY, iso
from aadhpc.store.database import Database
from aadhpc.store.journal import Journal

# A machine that was off for longer cannot be told from one whose clock is wrong.
LONGEST_JUMP = 7 * DAY
ACCEPT = "set the clock, or if it is right, run `aad store expire --accept-clock`"

# After a shorter jump, the believed time runs this much faster until it has caught up.
_CATCHING_UP = 2
_MARK, _WAS_BEHIND = "clock", "clock was behind"


class Reading(NamedTuple):
    """`now` is the clock's time, and `believed` is the latest that it can be by the store's mark."""

    now: float
    believed: float

    @property
    def has_jumped(self) -> bool:
        return self.now - self.believed > LONGEST_JUMP

    @property
    def safe(self) -> float:
        """Whatever is old by this time really is."""
        return min(self.now, self.believed)

    @property
    def doubt(self) -> str:
        days = (self.now - self.believed) / DAY
        return f"the clock is {days:.0f} days ahead of the last time that aadhpc believed, {iso(round(self.believed))}"


class Clock:
    def __init__(self, database: Database) -> None:
        self._database, self._journal = database, Journal(database)

    def start(self) -> None:
        """Before a store gets a verdict that might be dated wrongly."""
        if not self._journal.mark(_MARK):
            self.advance()

    def read(self) -> Reading:
        """Changes nothing."""
        now, (boot, uptime) = time.time(), _uptime()
        if not (mark := self._journal.mark(_MARK)):
            return Reading(now, self._last_activity() or now)
        passed, (its_boot, _, rest) = 0.0, mark.note.partition(" ")
        if its_boot == boot:
            with contextlib.suppress(ValueError):
                passed = max(uptime - float(rest.partition(" ")[0]), 0)
        if (steady := Reading(now, mark.at + passed)).has_jumped:
            return steady
        # It waits for a clock that was set back, which may be put right again.
        return Reading(now, max(mark.at, min(now, mark.at + _CATCHING_UP * passed)))

    def advance(self) -> Reading:
        reading = self.read()
        if reading.believed - reading.now > DAY and (mark := self._journal.mark(_MARK)):
            earlier = self._journal.mark(_WAS_BEHIND)
            self._journal.set_mark(_WAS_BEHIND, earlier.note if earlier else mark.note.rpartition(" ")[2], mark.at)
        self._believe(reading.believed)
        return reading

    def accept(self) -> None:
        self._believe(time.time())

    def restart(self) -> None:
        """For a store that is rebuilt without its mark. Its last verdicts may have come after a jump."""
        ((newest, earlier),) = self._database.select_all(
            "SELECT newest, (SELECT max(scored_at) FROM verdicts WHERE scored_at < newest - ?) "
            "FROM (SELECT max(scored_at) AS newest FROM verdicts)",
            (LONGEST_JUMP,),
        )
        if newest and not self._journal.mark(_MARK):
            self._believe(earlier + LONGEST_JUMP if earlier and earlier < newest - 2 * LONGEST_JUMP else newest)

    def last_well_dated(self, before: float) -> float:
        """The id of a verdict. Later ones may have been dated by a slow clock, and be younger than `before`."""
        mark = self._journal.mark(_WAS_BEHIND)
        if mark and mark.at >= before and mark.note.isdecimal():
            return int(mark.note)
        if mark:
            with self._database.quick_transaction() as connection:
                connection.execute("DELETE FROM marks WHERE name = ?", (_WAS_BEHIND,))
        return float("inf")

    def _believe(self, moment: float) -> None:
        ((newest,),) = self._database.select_all("SELECT ifnull(max(id), 0) FROM verdicts")
        boot, uptime = _uptime()
        self._journal.set_mark(_MARK, f"{boot} {uptime} {newest}", moment)

    def _last_activity(self) -> float | None:
        """Of a store that an earlier release wrote."""
        ((latest,),) = self._database.select_all(
            "SELECT max(at) FROM (SELECT at FROM marks WHERE name IN ('worker', 'sweep') "
            "UNION ALL SELECT scored_at FROM verdicts WHERE id = (SELECT max(id) FROM verdicts))"
        )
        return None if latest is None else float(latest)


def _uptime() -> tuple[str, float]:
    """The id of this boot, and the seconds since it."""
    try:
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        return boot, float(Path("/proc/uptime").read_text().partition(" ")[0])
    except OSError:  # a unit with ProcSubset=pid
        return "unknown", time.monotonic()
