"""`aad users` on the public traces. Name the parts to run: grades or splices.

grades   how desirability correlates with success and request error, over the users outside the reference
splices  how often another user's jobs in a history are caught, at 1% false alarms, by three detectors

For splices, a digest of the name puts each user in one of two halves. The detectors were designed on the first half.
Only the second is counted, and lends the spliced jobs. As in the command, a user's threshold is what 1% of the other
users' unspliced windows pass.
"""

import hashlib
import sys
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.stats import spearmanr

from aadhpc.core.series import Floats
from aadhpc.jobs.history import read_history
from aadhpc.usage.profiles import change
from aadhpc.usage.profiles.change import RECENT_JOBS, Thresholds, Window, habits_at, window_at, window_stops
from aadhpc.usage.profiles.grading import grade_users
from aadhpc.usage.profiles.series import Rows, SiteSeries, UserSeries, evenly, site_series
from aadhpc.usage.profiles.topology import Embedding, betti_curves, distances, embed, persistence
from tools.bench.measure import public_data

RESAMPLES = 1000
NEAR_SECONDS = 30 * 86_400


Scorer = Callable[[Rows], float]


class Place(NamedTuple):
    """The window of a user's jobs that ends before the job `stop`."""

    series: UserSeries
    stop: int

    def window(self, columns: str) -> Window:
        if columns == "habits":
            return habits_at(self.series, self.stop)
        return window_at(self.series.values, self.series.ends, self.stop)


def traces() -> Iterator[tuple[str, SiteSeries]]:
    for path in sorted(public_data("swf").glob("*.swf*")):
        yield path.name.split("-")[0], site_series(read_history(path, "UTC"))


def with_interval(statistic: Callable[[Floats], float], users: Floats, pattern: str) -> str:
    """And its 95% interval, from resampling the users, who are the rows."""
    draws = np.random.default_rng(0).integers(len(users), size=(RESAMPLES, len(users)))
    low, high = np.percentile([statistic(users[draw]) for draw in draws], [2.5, 97.5])
    return f"{statistic(users):{pattern}} ({low:{pattern}} to {high:{pattern}})"


def grades() -> None:
    for name, site in traces():
        grading = grade_users(site)
        graded = [profile for profile in grading.profiles if profile.grade and not profile.in_reference]
        in_reference = sum(profile.in_reference for profile in grading.profiles)
        print(f"{name}: {len(graded)} graded of {len(site.users)} users, and {in_reference} in the reference")
        for note in grading.notes:
            print(f"  note: {note}")
        for measure in ("success_rate", "request_error"):
            pairs = np.array([(one.desirability, getattr(one, measure)) for one in graded], dtype=float)
            if len(pairs := pairs[~np.isnan(pairs[:, 1])]):
                print(f"  Spearman with {measure}: {with_interval(lambda rows: spearmanr(rows)[0], pairs, '+.2f')}")


def nearest_earlier_job(past: Rows) -> Scorer:
    return lambda recent: change.novelty(Window(recent, past))


def z_score(past: Rows) -> Scorer:
    """The plain baseline: the largest z-score of a feature's recent mean, by the user's past jobs."""
    return lambda recent: float((np.abs(recent.mean(axis=0) - past.mean(axis=0)) / (past.std(axis=0) + 1)).max())


def betti_shift(past: Rows) -> Scorer:
    """The paper's distances from the user's own mean Betti curves, as shares of the past windows' distances."""

    def curves_of(rows: Rows) -> Floats:
        return betti_curves(persistence(embed(rows, Embedding(1, 2))))

    starts = evenly(len(past) - RECENT_JOBS + 1, min(10, 1 + 2 * len(past) // RECENT_JOBS))
    curves = np.array([curves_of(past[start : start + RECENT_JOBS]) for start in starts])
    profile = curves.mean(axis=0)
    usual = distances(curves, profile).mean(axis=0) + 1
    return lambda recent: float((distances(curves_of(recent), profile) / usual).mean())


# Each with the columns that it reads, and its least threshold.
DETECTORS = {
    "aad users": (nearest_earlier_job, "habits", change.LEAST_THRESHOLD),
    "z-score": (z_score, "values", 0),
    "Betti curves": (betti_shift, "values", 0),
}


def is_counted(user: str) -> bool:
    return bool(hashlib.sha256(user.encode()).digest()[0] % 2)


def donors_for(places: list[Place]) -> list[Place]:
    """For each window, one of another user who was at work at about that time."""
    users, ends = (
        np.array([one.series.user for one in places]),
        np.array([one.series.ends[one.stop - 1] for one in places]),
    )
    chance, donors = np.random.default_rng(0), []
    for user, end in zip(users, ends, strict=True):
        gaps = np.where(users == user, np.inf, np.abs(ends - end))
        near = gaps <= max(NEAR_SECONDS, gaps.min())
        donors.append(places[chance.choice(np.flatnonzero(near & (users == chance.choice(np.unique(users[near])))))])
    return donors


def scores_of(detector: Callable[[Rows], Scorer], own: Window, donor: Window | None = None) -> list[float]:
    """Of the window as it is; with a donor, also with all its jobs replaced, and with every second one."""
    score, recents = detector(own.past), [own.recent]
    if donor:
        mixed = own.recent.copy()
        mixed[::2] = donor.recent[: RECENT_JOBS // 2]
        recents += [donor.recent, mixed]
    return [score(recent) for recent in recents]


def share_flagged(flags: Floats, users: Floats) -> str:
    _, codes = np.unique(users, return_inverse=True)
    counts = np.column_stack([np.bincount(codes, flags), np.bincount(codes)])
    return with_interval(lambda rows: 100 * rows[:, 0].sum() / rows[:, 1].sum(), counts, ".1f")


def splices() -> None:
    for_default = []
    for name, site in traces():
        places = [Place(series, stop) for series in site.with_enough_jobs() for stop in window_stops(series)]
        counted, others = ([one for one in places if is_counted(one.series.user) == half] for half in (True, False))
        pairs = list(zip(counted, donors_for(counted), strict=True))
        users, everyone = (np.array([one.series.user for one in these]) for these in (counted, counted + others))
        print(f"{name}: % flagged of {len(counted)} windows of {len(set(users))} users")
        for title, (detector, columns, least) in DETECTORS.items():
            scores = np.array([scores_of(detector, own.window(columns), donor.window(columns)) for own, donor in pairs])
            of_others = [scores_of(detector, one.window(columns))[0] for one in others]
            unspliced = np.concatenate([scores[:, 0], of_others])
            thresholds = Thresholds({user: unspliced[everyone == user] for user in set(everyone)})
            flags = [max(least, thresholds.of(user)) for user in users] < scores.T
            kinds = zip(("unspliced", "all 20 spliced", "10 of 20"), flags, strict=True)
            print(f"  {title}: {'; '.join(f'{kind} {share_flagged(of, users)}' for kind, of in kinds)}", flush=True)
            if detector is nearest_earlier_job:
                for_default += of_others
                by_default = share_flagged(scores[:, 0] > change.DEFAULT_THRESHOLD, users)
                print(f"    unspliced, over the default threshold of {change.DEFAULT_THRESHOLD}: {by_default}")
    print(f"what 1% of the first halves' windows pass, for the default threshold: {np.quantile(for_default, 0.99):.1f}")


if __name__ == "__main__":
    for part in sys.argv[1:] or ("grades", "splices"):
        {"grades": grades, "splices": splices}[part]()
