"""A generated month at a site of 900 users and 60,000 jobs a day, whose administrator closes each morning's cases.

Its programs are the recorded ones, with the verdicts that they got from models which had not seen their families.
Those are kept in build/, as they take minutes to make. No signature or peer helps the ranking.
"""

import json
import sqlite3
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from statistics import mean

import numpy as np

from aadhpc.core.config import Config, EvidenceConfig, VerdictsConfig
from aadhpc.core.evidence import Executable
from aadhpc.core.job import Job
from aadhpc.core.times import DAY, HOUR
from aadhpc.core.verdict import Verdict
from aadhpc.review.cases import ranked
from aadhpc.scoring.neighbours import NO_NEIGHBOURS
from aadhpc.scoring.scorer import Decision, Scorer
from aadhpc.scoring.what_ran import AsProbed
from aadhpc.service.closing import Desk
from aadhpc.site import Site
from aadhpc.store.cases import Cases
from aadhpc.store.verdicts import VerdictStore
from aadhpc.testbed.checkout import CHECKOUT
from tools.bench.measure import AAD, cost_of, scratch_folder
from tools.programs import programs

USERS, JOBS_A_DAY, DAYS, FIRST_WEEK = 900, 60_000, 30, 7
# The chance that a user works on a day, and that a program is the user's own build and not the site's.
AT_WORK, OWN_BUILD = 0.6, 0.5
# The chances, on a day at work, that a user takes up another program or rebuilds one.
CHANGES = (0.1, 0.3)
SEEDS = (1, 2, 3)
HELD_OUT = CHECKOUT / "build/held-out-verdicts.json"

LABELS = {program.name: program.label for program in programs()}
Outcomes = dict[str, list[tuple[str, float | None]]]


def held_out_verdicts() -> dict[str, Outcomes]:
    """By seed and program, for its plain and its disguised recording."""
    if not HELD_OUT.exists():
        from tools.bench.probe_quality import RUNS, judged_by
        from tools.starter import probe_dataset

        found: dict[int, Outcomes] = {seed: defaultdict(list) for seed in SEEDS}
        with scratch_folder() as folder:
            dataset = probe_dataset(folder)
            for seed, held_back in ((seed, held_back) for seed in SEEDS for held_back in (False, True)):
                judged = judged_by(dataset, "default", seed, held_back, joined={})
                for example, verdict in (*judged["plain"], *judged["disguised"]):
                    found[seed][RUNS[example.job_id]["name"]].append((verdict.verdict, verdict.score))
        HELD_OUT.parent.mkdir(exist_ok=True)
        HELD_OUT.write_text(json.dumps(found))
    return json.loads(HELD_OUT.read_text())


@dataclass(frozen=True)
class Build:
    name: str
    sha256: str
    cpus: int
    seconds: int


class Month:
    def __init__(self, store: VerdictStore, config: Config, outcomes: Outcomes, seed: int, change: float) -> None:
        self._store, self._outcomes, self._change, self._random = store, outcomes, change, np.random.default_rng(seed)
        self._names = {label: [name for name in outcomes if LABELS[name] == label] for label in ("normal", "abuse")}
        self._builds = [[self._build("normal") for _ in range(1 + self._random.poisson(3))] for _ in range(USERS)]
        self._appetites, self._ran, self._next_id = self._random.lognormal(0, 1.5, USERS), (), 1
        site = Site(config)
        examiner = AsProbed(EvidenceConfig(), lambda *_: self._ran, site.knowledge.sightings)
        self._scorer, self._desk = Scorer([], [examiner], rule_for=site.knowledge.rule_for), Desk(site, store, "admin")
        self._first_day = int(time.time()) - DAYS * DAY

    def days(self, *, whole: bool) -> Iterator[tuple[int, int | None]]:
        """Each day's new cases of ordinary work, and the place in the list of the abuse that was planted that day."""
        for day in range(DAYS):
            quiet = []
            for user, build, count in self._work():
                quiet += self._submit(day, user, build, count, whole=whole)
            self._add_in_bulk(quiet)
            planted, count = self._build("abuse"), int(1 + self._random.lognormal(2, 1.5))
            self._submit(day, int(self._random.integers(USERS)), planted, count, whole=False)
            cases = ranked(Cases(self._store).find())
            place = next((at for at, case in enumerate(cases, 1) if case.subject.key == planted.sha256), None)
            yield len(cases) - bool(place), place
            for at, case in enumerate(cases, 1) if day < DAYS - 1 else ():
                if at == place:
                    self._desk.confirm(case, "planted")
                else:
                    self._desk.allow(case, "ordinary", time.time() + 180 * DAY, for_account=False)

    def _build(self, label: str, name: str | None = None) -> Build:
        is_own = bool(name) or label == "abuse" or self._random.random() < OWN_BUILD
        name = name or str(self._random.choice(self._names[label]))
        sha256 = self._random.bytes(32).hex() if is_own else name
        seconds = int(min(60 + self._random.lognormal(np.log(1800), 1.2), 12 * HOUR))
        return Build(name, sha256, int(2 ** self._random.integers(8)), seconds)

    def _work(self) -> Iterator[tuple[int, Build, int]]:
        """Each user at work runs two of their programs, and one of those is the newest."""
        users = np.flatnonzero(self._random.random(USERS) < AT_WORK)
        shares = np.repeat(self._appetites[users], 2)
        counts = 1 + self._random.multinomial(JOBS_A_DAY - len(shares), shares / shares.sum())
        for user, (first, second) in zip(users.tolist(), counts.reshape(-1, 2).tolist(), strict=True):
            its = self._builds[user]
            if self._random.random() < self._change:
                rebuilt = its.pop(self._random.integers(len(its))).name if self._random.random() < 0.5 else None
                its.append(self._build("normal", rebuilt))
            yield from ((user, its[-1], first), (user, its[self._random.integers(len(its))], second))

    def _submit(self, day: int, user: int, build: Build, count: int, *, whole: bool) -> list[Verdict]:
        """The first job and the suspect ones are examined and stored as the worker would. The others are returned."""
        quiet, outcomes = [], self._outcomes[build.name]
        self._ran = (Executable(f"/home/user{user}/{build.name}", build.sha256, cpu_seconds=build.seconds),)
        start = self._first_day + day * DAY + int(self._random.integers(DAY - build.seconds))
        for number, drawn in enumerate(self._random.integers(len(outcomes), size=count).tolist()):
            (outcome, score), job_id, self._next_id = outcomes[drawn], str(self._next_id), self._next_id + 1
            if (is_examined := outcome == "suspect" or not number) or whole:
                who = {"cluster": "lab", "user": f"user{user}", "account": f"a{user % 60}", "cpus": build.cpus}
                job = Job(job_id, job_id, ("n1",), start, start + build.seconds, **who)
                verdict = Verdict(job, outcome, "0badc0de", score, probed=True)
                if is_examined:
                    self._store.add(self._scorer.examine(Decision(verdict, None), NO_NEIGHBOURS))
                else:
                    quiet.append(verdict)
        return quiet

    def _add_in_bulk(self, verdicts: list[Verdict]) -> None:
        def row(verdict: Verdict) -> tuple[object, ...]:
            job = verdict.job
            searched = job.job_id, job.cluster, job.user, job.account, job.end, verdict.verdict, verdict.score
            return job.key, job.end, json.dumps(verdict.as_record()), verdict.comment(), *searched

        columns = "run, scored_at, record, comment, job_id, cluster, user, account, ended, verdict, score"
        insert = f"INSERT INTO verdicts ({columns}, comment_state, logged) VALUES ({'?, ' * 11}'written', 2)"
        with closing(sqlite3.connect(self._store.path)) as connection, connection:
            connection.executemany(insert, map(row, verdicts))


def month(folder: Path, outcomes: Outcomes, seed: int, change: float, *, whole: bool) -> list[tuple[int, int | None]]:
    """Unless it is to be `whole`, the store lacks the verdicts that have no bearing on any case."""
    config = Config(verdicts=VerdictsConfig("none", store=str(folder / "verdicts.db"), log=str(folder / "log")))
    with VerdictStore.of(config.verdicts) as store:
        days = list(Month(store, config, outcomes, seed, change).days(whole=whole))
        stored = sum(count for *_, count in store.counts(0))
    if whole:
        runs = [[cost_of(AAD, name, "--store", store.path).seconds for name in ("cases", "status")] for _ in range(9)]
        cases, status = np.median(runs, axis=0)
        print(f"{stored:,} verdicts: aad cases {cases:.2f} s, aad status {status:.2f} s, {cases / status:.2f}×")
    return days


def main() -> None:
    by_seed = held_out_verdicts()
    for change in CHANGES:
        first_week, later = [], []
        for seed in SEEDS:
            with scratch_folder() as folder:
                days = month(folder, by_seed[str(seed)], seed, change, whole=(change, seed) == (CHANGES[0], SEEDS[0]))
            first_week.append(sum(count for count, _ in days[:FIRST_WEEK]))
            later += days[FIRST_WEEK:]
        counts, places = [count for count, _ in later], [place for _, place in later if place]
        print(
            f"a change on {change:.0%} of days: {mean(first_week):.0f} cases of ordinary work in the first week, "
            f"then {mean(counts):.1f} a day, at most {max(counts)}, and over 5 on {sum(n > 5 for n in counts)} of "
            f"{len(later)} days; {len(places)} of {len(later)} planted searches made a case, and "
            f"{sum(place <= 5 for place in places)} of those were among the first 5",
            flush=True,
        )


if __name__ == "__main__":
    main()
