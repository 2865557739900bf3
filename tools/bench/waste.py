"""The findings of waste: how often real jobs get them, what measuring costs, and the totals of a large store.

Set AADHPC_DATA to the folder that holds `lisa`, `workflow-tasks` and `gpu-runs`.
"""

import json
import os
import sqlite3
import sys
from collections import Counter
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from aadhpc import open_source, read_jobs
from aadhpc.core.times import DAY, HOUR, iso
from aadhpc.core.verdict import Finding
from aadhpc.scoring.cards import use_of_cards
from aadhpc.scoring.judging import model_for_job, series_of
from aadhpc.scoring.meter import Meter
from aadhpc.scoring.pair import Pair
from aadhpc.scoring.scorer import Scorer
from aadhpc.scoring.waste import Waste
from aadhpc.store.verdicts import SEARCHED, VerdictStore
from aadhpc.store.waste import waste_columns
from aadhpc.telemetry.cards import read_cards
from aadhpc.testbed.checkout import CHECKOUT
from aadhpc.testbed.generated.verdicts import generated_verdicts
from aadhpc.testbed.samples import T0
from aadhpc.training.labels import read_labels
from tools.bench.measure import AAD, cost_of, cpu_seconds_of, scratch_folder

DATA = Path(os.environ.get("AADHPC_DATA", CHECKOUT.parent / "shared/data"))
VERDICTS, COPIES = 1_800_000, 100


def idle_jobs(name: str) -> None:
    jobs, pair = read_jobs(DATA / name / "jobs.csv"), Pair(open_source(DATA / name / "metrics.parquet"))
    scorer, verdicts = Scorer([pair], [Waste()]), []
    scorer.check()
    scoring = cpu_seconds_of(lambda: verdicts.extend(map(scorer.score, jobs)))
    measuring = 0.0
    for job in jobs:
        model = model_for_job(pair.model, pair.source, job)
        series = {node: list(pieces) for node, pieces in series_of(job, pair.source, model).items()}
        measuring += cpu_seconds_of(
            lambda job=job, model=model, series=series: [
                *map(list, Meter(job, model.settings.series).watching(series).values())
            ]
        )
    idle = [verdict for verdict in verdicts if verdict.has("idle")]
    held = sum(job.cpus * (job.end - job.start) / HOUR for job in jobs)
    wasted = sum(finding.hours for verdict in idle for finding in verdict.findings if finding.kind == "idle")
    print(f"{name}: {len(idle)} of {len(jobs)} jobs are idle, for {wasted / held:.1%} of the core-hours")
    print(f"  their verdicts: {dict(Counter(verdict.reason or verdict.verdict for verdict in idle))}")
    print(f"  measuring takes {measuring / scoring:.1%} of the CPU time of scoring", flush=True)


def real_cards() -> None:
    folder = DATA / "gpu-runs"
    source, jobs = open_source(folder / "metrics.parquet"), read_jobs(folder / "jobs.csv")
    labels = {job_id: one.name for job_id, one in read_labels(folder / "labels.csv").items()}
    uses = {job.job_id: use_of_cards(job, read_cards(source, source.metric_names(), job)) for job in jobs}
    print(f"gpu-runs: {dict(Counter((labels[job_id], use and use.work) for job_id, use in uses.items()))}", flush=True)


def totals(path: Path) -> None:
    """A third of the jobs have wasted something. SQLite copies each generated verdict, which is far quicker."""

    def rows():
        for number, verdict in enumerate(generated_verdicts(VERDICTS // COPIES, 0.02)):
            found = (Finding("memory-unused", "it asked for far more than it used", 100),) * (number % 3 == 0)
            record, job = replace(verdict, findings=found).as_record(), verdict.job
            own = {"run": job.key, "scored_at": job.end, "ended": job.end, "record": json.dumps(record), "comment": ""}
            yield own | {key: record[key] for key in SEARCHED} | {"unused_gib_hours": None} | waste_columns(record)

    VerdictStore(path).close()
    with closing(sqlite3.connect(path)) as connection, connection:
        names = list(next(rows()))
        connection.execute(f"CREATE TEMP TABLE some ({', '.join(names)})")
        connection.executemany(f"INSERT INTO some VALUES (:{', :'.join(names)})", rows())
        copied = ", ".join(f"{name} || value" if name in ("run", "job_id") else name for name in names)
        connection.execute(
            f"INSERT INTO verdicts ({', '.join(names)}, comment_state, logged) "
            f"SELECT {copied}, 'written', 2 FROM some CROSS JOIN json_each(?)",
            (json.dumps([f"{copy:02}" for copy in range(COPIES)]),),
        )
    commands = {
        "one job": ["100907000"],
        "the totals of a week": ["--waste", "--since", iso(T0 - 7 * DAY)],
        "those of all 90 days": ["--waste"],
    }
    for what, flags in commands.items():
        cost = cost_of(AAD, "verdicts", *flags, "--store", path)
        print(f"{VERDICTS:,} verdicts, {what}: {cost.cpu_seconds:.2f} CPU s, {cost.megabytes:.0f} MB", flush=True)


if __name__ == "__main__":
    if not (DATA / "lisa").exists():
        sys.exit(f"{DATA} has no lisa; set AADHPC_DATA")
    idle_jobs("lisa")
    idle_jobs("workflow-tasks")
    real_cards()
    with scratch_folder() as scratch:
        totals(scratch / "verdicts.db")
