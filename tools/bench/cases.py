"""A month at the generated site, whose administrator closes each morning's cases.

Its programs have the verdicts that they got from models which had not seen their families.
Those are kept in build/, as they take minutes to make. No signature or peer helps the ranking.
"""

import json
import sqlite3
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from statistics import mean

import numpy as np

from aadhpc.core.config import Config, EvidenceConfig, VerdictsConfig
from aadhpc.core.job import Job
from aadhpc.core.times import DAY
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
from tools.bench.generated_site import CHANGES, DAYS, USERS, Build, Workload
from tools.bench.measure import AAD, cost_of, scratch_folder

FIRST_WEEK = 7
SEEDS = (1, 2, 3)
HELD_OUT = CHECKOUT / "build/held-out-verdicts.json"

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


class Month:
    def __init__(self, store: VerdictStore, config: Config, outcomes: Outcomes, seed: int, change: float) -> None:
        self._store, self._outcomes, self._random = store, outcomes, np.random.default_rng(seed)
        self._workload, self._ran, self._next_id = Workload(outcomes, self._random, change), (), 1
        site = Site(config)
        examiner = AsProbed(EvidenceConfig(), lambda *_: self._ran, site.knowledge.sightings)
        self._scorer, self._desk = Scorer([], [examiner], rule_for=site.knowledge.rule_for), Desk(site, store, "admin")
        self._first_day = int(time.time()) - DAYS * DAY

    def days(self, *, whole: bool) -> Iterator[tuple[int, int | None]]:
        """Each day's new cases of ordinary work, and the place in the list of the abuse that was planted that day."""
        for day in range(DAYS):
            quiet = []
            for user, build, count in self._workload.next_day():
                quiet += self._submit(day, user, build, count, whole=whole)
            self._add_in_bulk(quiet)
            planted, count = self._workload.build("abuse"), int(1 + self._random.lognormal(2, 1.5))
            self._submit(day, int(self._random.integers(USERS)), planted, count, whole=False)
            cases = ranked(Cases(self._store).find())
            place = next((at for at, case in enumerate(cases, 1) if case.subject.key == planted.sha256), None)
            yield len(cases) - bool(place), place
            for at, case in enumerate(cases, 1) if day < DAYS - 1 else ():
                if at == place:
                    self._desk.confirm(case, "planted")
                else:
                    self._desk.allow(case, "ordinary", time.time() + 180 * DAY, for_account=False)

    def _submit(self, day: int, user: int, build: Build, count: int, *, whole: bool) -> list[Verdict]:
        """The first job and the suspect ones are examined and stored as the worker would. The others are returned."""
        quiet, outcomes = [], self._outcomes[build.name]
        self._ran = (build.as_run_by(user),)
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
