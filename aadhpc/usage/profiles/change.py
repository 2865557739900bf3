"""Whether a user's latest jobs are unlike that user's own past, as they may be when an account is stolen."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from aadhpc.core.series import Floats
from aadhpc.core.times import DAY
from aadhpc.usage.profiles.programs import Programs, Ran, Repertoire
from aadhpc.usage.profiles.series import FEWEST_JOBS, Rows, SiteSeries, UserSeries, evenly, squared_distances

RECENT_JOBS = 20
FALSE_ALARM_RATE = 0.01

# The past ends this long before the latest job, so that an intruder's many jobs do not become the user's habit at once.
_GAP_SECONDS = 7 * DAY
_MOST_PAST_JOBS, _PROBES = 1000, 60
_WINDOWS_A_USER = 20
_FEWEST_WINDOWS = 300
# For a site with too few windows of its own; `tools.bench.users` derives both.
DEFAULT_THRESHOLD, DEFAULT_WITH_PROGRAMS = 2.0, 2.6
# Where all users are steady, even the rarest change may be nothing.
LEAST_THRESHOLD = 1.0
_SHARE_WORTH_NAMING = 0.2


class Window(NamedTuple):
    recent: Rows
    past: Rows


@dataclass(frozen=True)
class Change:
    """Of the RECENT_JOBS that ended from `first` to `last`. `features` are those that moved most.

    `programs` is None unless the probe saw what both these jobs and earlier ones ran.
    """

    score: float
    threshold: float
    is_calibrated: bool
    features: list[str]
    first: float
    last: float
    programs: Programs | None = None

    @property
    def changed(self) -> bool:
        return self.score > self.threshold


class ChangeDetector:
    """A score that counts programs is compared only with others that do, since the probe may be new here."""

    def __init__(self, site: SiteSeries, ran: Ran | None = None) -> None:
        self._site = site
        self._repertoires = {one.user: Repertoire((ran or {}).get(one.user, ())) for one in site.with_enough_jobs()}
        plain, probed = {}, {}
        for one in site.with_enough_jobs():
            looks = [self._look(one, stop) for stop in window_stops(one)]
            plain[one.user] = np.array([moved for _, moved, _ in looks])
            probed[one.user] = np.array([moved + programs.surprise for _, moved, programs in looks if programs])
        self._plain, self._probed = Thresholds(plain), Thresholds(probed)

    def jobs_until(self, user: str, time: float = np.inf) -> int:
        if (series := self._site.users.get(user)) is None:
            return 0
        return len(series) if time == np.inf else int(np.searchsorted(series.ends, time, "right"))

    def check(self, user: str, time: float = np.inf) -> Change | None:
        """The user's jobs that had ended by `time`. None if they are too few."""
        if (stop := self.jobs_until(user, time)) < FEWEST_JOBS:
            return None
        series = self._site.users[user]
        window, moved, programs = self._look(series, stop)
        surprise, features = programs.surprise if programs else 0, _moved_most(window, self._site.habits)
        if surprise > _SHARE_WORTH_NAMING * moved:
            features.insert(0 if surprise > moved else len(features), "programs")
        first, last = series.ends[[stop - RECENT_JOBS, stop - 1]].tolist()
        return Change(moved + surprise, *self.threshold(user, probed=bool(programs)), features, first, last, programs)

    def threshold(self, user: str, *, probed: bool) -> tuple[float, bool]:
        """And whether it is from this site's own scores."""
        if (calibrated := (self._probed if probed else self._plain).of(user)) is None:
            return DEFAULT_WITH_PROGRAMS if probed else DEFAULT_THRESHOLD, False
        return max(calibrated, LEAST_THRESHOLD), True

    def _look(self, series: UserSeries, stop: int) -> tuple[Window, float, Programs | None]:
        window, repertoire = habits_at(series, stop), self._repertoires[series.user]
        recent = repertoire.between(series.ends[stop - RECENT_JOBS], series.ends[stop - 1])
        return window, novelty(window), repertoire.compare(recent, series.ends[len(window.past) - 1])


class Thresholds:
    """For each user, what 1% of the other users' scores pass, so that nobody's change hides itself."""

    def __init__(self, scores: Mapping[str, Floats]) -> None:
        self._scores = scores
        self._ranked = np.sort(np.concatenate([np.empty(0), *scores.values()]))[::-1]

    def of(self, user: str) -> float | None:
        """None if the others' scores are too few."""
        own = self._scores[user]
        if (others := len(self._ranked) - len(own)) < _FEWEST_WINDOWS:
            return None
        rank = int(FALSE_ALARM_RATE * (others + 1))
        highest = self._ranked[: rank + len(own)].tolist()
        for score in own.tolist():
            if score in highest:
                highest.remove(score)
        return float(highest[rank - 1])


def window_stops(series: UserSeries) -> list[int]:
    """The ends of windows that do not overlap. They are few, so that no user outweighs the rest."""
    stops = range(len(series), FEWEST_JOBS - 1, -RECENT_JOBS)[::-1]
    return [stops[at] for at in evenly(len(stops), _WINDOWS_A_USER)]


def window_at(rows: Rows, ends: Floats, stop: int) -> Window:
    """The last of the first `stop` jobs, and those before the gap; or the earlier half, if these are too few."""
    start, fewest = stop - RECENT_JOBS, FEWEST_JOBS - RECENT_JOBS
    past = min(start, int(np.searchsorted(ends, ends[stop - 1] - _GAP_SECONDS)))
    if past < fewest:
        past = max(fewest, start // 2)
    return Window(rows[start:stop], rows[:past])


def habits_at(series: UserSeries, stop: int) -> Window:
    """What a recent job lacks, or all past jobs do, is NaN: one odd value must not count again for each gap."""
    recent, past = window_at(series.habits, series.ends, stop)
    unknown = series.habit_gaps[stop - RECENT_JOBS : stop] | series.habit_gaps[: len(past)].all(axis=0)
    return Window(np.where(unknown, np.nan, recent), past)


def novelty(window: Window) -> float:
    """The mean distance from a recent job to the most similar past one, over one more than the user's usual."""
    return float(np.linalg.norm(_from_nearest(window), axis=1).mean()) / (1 + _usual_distance(_sampled_past(window)))


def _sampled_past(window: Window) -> Rows:
    return window.past[evenly(len(window.past), _MOST_PAST_JOBS)]


def _usual_distance(past: Rows) -> float:
    """From a past job to the most similar other. Those close by in the series do not count: they may be one array."""
    probes = evenly(len(past), _PROBES)
    squares = squared_distances(past[probes], past)
    squares[np.abs(probes[:, None] - np.arange(len(past))) < min(RECENT_JOBS, len(past) // 3)] = np.inf
    return float(np.sqrt(squares.min(axis=1)).mean())


def _from_nearest(window: Window) -> Rows:
    past = _sampled_past(window)
    return np.asarray(np.nan_to_num(window.recent - past[squared_distances(window.recent, past).argmin(axis=1)]))


def _moved_most(window: Window, features: list[str]) -> list[str]:
    moved = dict.fromkeys(features, 0.0)
    for name, square in zip(features, np.square(_from_nearest(window)).sum(axis=0).tolist(), strict=True):
        moved[name] += square
    least = _SHARE_WORTH_NAMING * max(moved.values())
    return [name for name in sorted(moved, key=lambda name: -moved[name])[:3] if moved[name] > least]
