"""What a job's page says of its user's behaviour. It has no access to grades, which would prejudice a reviewer."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from aadhpc.report.wording import moment
from aadhpc.usage.profiles.change import RECENT_JOBS, Change, ChangeDetector
from aadhpc.usage.profiles.series import FEWEST_JOBS, SiteSeries

_UNKNOWN = "Whether this user's behaviour changed is not known, because"


class Behaviour:
    """Without a `site`, `no_history` says why there is none."""

    def __init__(self, site: SiteSeries | None, no_history: str = "") -> None:
        self._site, self._no_history = site, no_history
        self.detector = ChangeDetector(site) if site else None

    def sentence(self, record: Mapping[str, Any]) -> str:
        """As of the end of the job that this verdict is about, so that later jobs have no part in it."""
        if not self._site or not self.detector:
            return f"{_UNKNOWN} {self._no_history}."
        user = record["user"]
        if not user or not record["end"]:
            return f"{_UNKNOWN} the job's record lacks its user or its end."
        end = datetime.fromisoformat(record["end"]).timestamp()
        if user not in self._site.users or not self._site.users[user].ends[0] <= end <= self._site.last_end:
            return f"{_UNKNOWN} the history that was read does not cover this job."
        if change := self.detector.check(user, end):
            return _finding(change)
        jobs = self.detector.jobs_until(user, end)
        return f"{_UNKNOWN} there is too little history: {jobs} of the {FEWEST_JOBS} jobs needed, up to this one."


def _finding(change: Change) -> str:
    jobs = f"their {RECENT_JOBS} jobs that ended from {moment(change.first)} to {moment(change.last)}"
    if not change.changed:
        return (
            f"No recent change was found in this user's behaviour: {jobs} do not stand out from their earlier ones. "
            "That clears nobody, since the check misses most changes of hands."
        )
    rarity = (
        "About 1 in 100 such checks of other users here finds as much"
        if change.is_calibrated
        else "The history is too small to say how rare that is here"
    )
    return (
        f"This user's behaviour changed recently: {jobs} are unlike their earlier ones, most of all in "
        f"{', '.join(change.features)}. {rarity}, and new work looks the same as a stolen account."
    )
