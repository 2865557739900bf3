"""How many of `tools.bench.users`' splices are caught when the programs that jobs ran are known too.

CTC-SP2's executable numbers stand in for the probe. The score was designed on that trace's first half of users alone.
"""

import sqlite3
from collections import defaultdict
from contextlib import closing

import numpy as np
import pyarrow as pa

from aadhpc.core.evidence import Evidence, Submission
from aadhpc.core.history import History
from aadhpc.core.job import Job
from aadhpc.core.times import DAY
from aadhpc.core.verdict import Verdict
from aadhpc.jobs.history import read_history
from aadhpc.store.programs import ProgramDay, note_programs, program_days
from aadhpc.store.verdicts import VerdictStore
from aadhpc.testbed.samples import T0
from aadhpc.usage.profiles.change import RECENT_JOBS, ChangeDetector, window_stops
from aadhpc.usage.profiles.programs import Ran, Repertoire
from aadhpc.usage.profiles.series import site_series
from tools.bench.generated_site import CHANGES, DAYS, LABELS, Workload
from tools.bench.measure import public_data, scratch_folder
from tools.bench.users import Place, donors_for, is_counted, nearest_earlier_job, scores_of, share_flagged

KINDS = ("unspliced", "all 20 spliced", "10 of 20", "all 20, sized like the owner's", "all 20, named like the owner's")
MOST_WINDOWS = 2000
# Programs whose names differ only in their numbers count as one.
AS_LETTERS = str.maketrans("0123456789", "abcdefghij")


def ctc() -> tuple[History, Ran]:
    history, ran = read_history(next(public_data("swf").glob("CTC-*")), "UTC"), defaultdict(list)
    jobs = history.table.append_column("day", [history.numbers("end") // DAY])
    for day in jobs.group_by(["user", "name", "day"]).aggregate([("end", "min"), ("end", "max")]).to_pylist():
        name = day["name"].translate(AS_LETTERS)
        ran[day["user"]].append(ProgramDay(name, name, day["end_min"], day["end_max"]))
    return history, ran


def generated(change: float) -> tuple[History, Ran]:
    """A month, whose programs go through a real store."""
    random, tables = np.random.default_rng(1), []
    workload = Workload(LABELS, random, change)
    with scratch_folder() as folder, VerdictStore(folder / "verdicts.db") as store:
        with closing(sqlite3.connect(store.path)) as connection, connection:
            for day, (user, build, count) in ((day, work) for day in range(DAYS) for work in workload.next_day()):
                ends = (T0 // DAY + day) * DAY + random.integers(DAY, size=count).astype(float)
                runtimes = build.seconds * random.lognormal(0, 0.3, count)
                columns = {"user": [f"user{user}"] * count, "cpus": [float(build.cpus)] * count}
                tables.append(pa.table(columns | {"state": ["COMPLETED"] * count, "end": ends, "runtime": runtimes}))
                evidence = Evidence(Submission(), (build.as_run_by(user),))
                for end in (ends.min(), ends.max()):
                    job = Job("1", "1", ("n1",), end - build.seconds, end, user=f"user{user}")
                    note_programs(connection, Verdict(job, "normal", "0badc0de", 0, evidence=evidence))
        return History(pa.concat_tables(tables).combine_chunks(), "the generated site"), program_days(store)


def measure(name: str, history: History, ran: Ran) -> list[float]:
    """Returns the scores of the first half's unspliced windows."""
    site = site_series(history)
    detector, repertoires = ChangeDetector(site, ran), {user: Repertoire(days) for user, days in ran.items()}

    def programs_in(place: Place, jobs: int = RECENT_JOBS) -> list[ProgramDay]:
        ends = place.series.ends[place.stop - RECENT_JOBS :]
        return repertoires[place.series.user].between(ends[0], ends[jobs - 1])

    def scores(own: Place, donor: Place) -> list[list[float]]:
        """Of each of the KINDS, without programs and with them."""
        window, mine, theirs = own.window("habits"), programs_in(own), programs_in(donor)
        moved = np.array(scores_of(nearest_earlier_job, window, donor.window("habits")))[[0, 1, 2, 0, 1]]
        recents = mine, theirs, mine + programs_in(donor, RECENT_JOBS // 2), theirs, mine
        past_end = own.series.ends[len(window.past) - 1]
        compared = [repertoires[own.series.user].compare(recent, past_end) for recent in recents]
        return [moved, moved + [programs.surprise for programs in compared]]

    places = [Place(series, stop) for series in site.with_enough_jobs() for stop in window_stops(series)]
    counted, others = ([one for one in places if is_counted(one.series.user) == half] for half in (True, False))
    counted, others = (these[:: len(these) // MOST_WINDOWS + 1] for these in (counted, others))
    found, users = np.array(list(map(scores, counted, donors_for(counted)))), [one.series.user for one in counted]
    print(f"{name}: % flagged of {len(counted)} windows of {len(set(users))} users")
    for probed, title in enumerate(("accounting alone", "with programs")):
        flags = [detector.threshold(user, probed=bool(probed))[0] for user in users] < found[:, probed].T
        shares = (f"{kind} {share_flagged(of, np.array(users))}" for kind, of in zip(KINDS, flags, strict=True))
        print(f"  {title}: {'; '.join(shares)}", flush=True)
    return [scores(one, one)[1][0] for one in others]


if __name__ == "__main__":
    first_half = measure("CTC-SP2", *ctc())
    print(f"  what 1% of the first half's windows pass, for the default threshold: {np.quantile(first_half, 0.99):.1f}")
    for chance in CHANGES:
        measure(f"generated, with a change on {chance:.0%} of days", *generated(chance))
