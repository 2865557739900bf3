"""`aad verdicts JOB` on generated stores of 18,000 and 1.8 million verdicts, before and after their migration."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

from aadhpc.store.database import Database
from aadhpc.store.migrations import STEPS
from aadhpc.testbed.generated.verdicts import generated_verdicts
from tools.bench.measure import AAD, cost_of, scratch_folder, seconds_of

# Of each 100 jobs, the first 50 are the tasks of an array.
JOB_IDS = {"a job": 1_009_070, "an array": 1_009_000, "a task's raw id": 1_009_007}


def write_first_version(path: Path, count: int) -> None:
    def rows():
        for verdict in generated_verdicts(count, 0.02):
            job, task = verdict.job, int(verdict.job.raw_id) % 100
            job_id = f"{int(job.raw_id) - task}_{task}" if task < 50 else job.job_id
            record = json.dumps(verdict.as_record() | {"job_id": job_id})
            searched = job_id, job.cluster, job.user, job.account, job.end, verdict.verdict, verdict.score
            yield job.key, job.end, record, verdict.comment(), *searched, verdict.reason

    with closing(sqlite3.connect(path)) as connection:
        with connection:
            for statement in (*STEPS[0], "PRAGMA user_version = 1"):
                connection.execute(statement)
            insert = "INSERT INTO verdicts VALUES (NULL, ?, 1, ?, ?, ?, 'written', '', 2, NULL, ?, ?, ?, ?, ?, ?, ?, ?)"
            connection.executemany(insert, rows())
        connection.execute("PRAGMA journal_mode = WAL")


def lookups(store: Path) -> str:
    def best(job_id: int) -> float:
        return min(cost_of(AAD, "verdicts", job_id, "--store", store).seconds for _ in range(3))

    times = ", ".join(f"{what} {best(job_id):.2f} s" for what, job_id in JOB_IDS.items())
    return f"{store.stat().st_size / 1e6:,.0f} MB; {times}"


def measure(store: Path, count: int) -> None:
    write_first_version(store, count)
    print(f"{count:,} verdicts, version 1: {lookups(store)}", flush=True)
    seconds = seconds_of(lambda: Database(store).close())
    print(f"{count:,} verdicts, migrated in {seconds:.1f} s: {lookups(store)}", flush=True)


if __name__ == "__main__":
    with scratch_folder() as folder:
        for verdicts in (18_000, 1_800_000):
            measure(folder / f"{verdicts}.db", verdicts)
