"""An administrator's daily commands, at a generated site of 3,000 jobs a day, after a month and after ten.

The store has a verdict for each job, and an archive is the source and gives the job records. Slurm is left out, so
the doctor's checks of it fail at once.

    python -m tools.bench.daily [FOLDER]

A FOLDER keeps the sites for the next run.
"""

import json
import random
import shutil
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import yaml

from aadhpc.core.archive import MARKER, day_folders
from aadhpc.core.times import DAY, iso
from aadhpc.core.verdict import Verdict
from aadhpc.store.verdicts import SEARCHED, Logged, VerdictStore
from aadhpc.testbed.generated.archive import GeneratedJobs, write_archive
from tools.bench.measure import AAD, cost_of, scratch_folder

A_DAY, MONTH, DAYS = 3000, 30, 300
# Roughly as at a site without the probe.
SHARES = {
    ("normal", None): 0.5,
    ("unsure", "indistinct"): 0.2,
    ("unsure", "unfamiliar"): 0.017,
    ("suspect", None): 0.003,
    ("unscored", "too-short"): 0.27,
    ("unscored", "no-data"): 0.01,
}


def verdicts_of(jobs: GeneratedJobs, day: int) -> Iterator[Verdict]:
    chance = random.Random(day)
    for job in jobs.of_day(day):
        ((verdict, reason),) = chance.choices(list(SHARES), list(SHARES.values()))
        score = None if verdict == "unscored" else chance.uniform(0, 0.4) + 0.5 * (verdict != "normal")
        yield Verdict(job, verdict, "0badc0de", score, reason)
    yield Verdict(jobs.with_telemetry(day), "suspect", "0badc0de", 0.99)


def write_store(path: Path, verdicts: Iterator[Verdict]) -> None:
    """Suspects are filed by the store, with their cases. The others go in directly, which is many times as fast."""
    suspects = []

    def rows() -> Iterator[tuple[object, ...]]:
        for verdict in verdicts:
            if verdict.verdict == "suspect":
                suspects.append(verdict)
            else:
                record, job = verdict.as_record(), verdict.job
                yield job.key, job.end, job.end, json.dumps(record), verdict.comment(), *map(record.get, SEARCHED)

    columns = "run", "scored_at", "ended", "record", "comment", *SEARCHED
    insert = f"""INSERT INTO verdicts ({", ".join(columns)}, comment_state, logged)
        VALUES ({", ".join("?" * len(columns))}, 'written', {Logged.YES})"""
    with VerdictStore(path) as store:
        with store.transaction() as connection:
            connection.executemany(insert, rows())
        for verdict in suspects:
            store.add(verdict)
        ids = [stored.id for stored in store.not_in_log()]
        store.set_comment_state(ids, "written")
        store.set_logged(ids, Logged.YES)


def write_site(folder: Path, jobs: GeneratedJobs, days: range) -> None:
    now, verdicts = time.time(), (verdict for day in (*days, DAYS) for verdict in verdicts_of(jobs, day))
    write_store(folder / "verdicts.db", (verdict for verdict in verdicts if verdict.job.end < now))
    for name in ("spool", "no-slurm"):
        (folder / name).mkdir()
    settings = {
        "source": str(folder / "archive"),
        "slurm": {"bin_dir": str(folder / "no-slurm")},
        "verdicts": {"store": str(folder / "verdicts.db"), "log": str(folder / "verdicts.jsonl")},
        "worker": {"spool": str(folder / "spool")},
        "backup": {"archive": str(folder / "archive")},
    }
    (folder / "aadhpc.yaml").write_text(yaml.safe_dump(settings))


def write_sites(short: Path, long: Path, jobs: GeneratedJobs) -> None:
    (short / "archive").mkdir(parents=True)
    long.mkdir()
    archive = write_archive(long / "archive", jobs, range(DAYS))
    shutil.copy(archive / MARKER, short / "archive")
    for day in day_folders(archive)[-MONTH:]:
        shutil.copytree(day, short / "archive" / day.name)
    write_site(short, jobs, range(DAYS - MONTH, DAYS))
    write_site(long, jobs, range(DAYS))


def commands(jobs: GeneratedJobs, out: Path) -> dict[str, tuple[object, ...]]:
    job, midnight = jobs.with_telemetry(DAYS - 1).job_id, jobs.began + DAYS * DAY
    yesterday = "--since", iso(midnight - DAY), "--until", iso(midnight)
    return {
        "status": ("status",),
        "doctor": ("doctor",),
        "verdicts JOB": ("verdicts", job),
        "verdicts, of a day": ("verdicts", *yesterday),
        "verdicts, a day's suspects": ("verdicts", *yesterday, "--verdict", "suspect", "--sort", "score"),
        "verdicts, a user's last 20": ("verdicts", "--user", "user399", "--sort", "newest", "--limit", 20),
        "verdicts, the top 20 suspects": ("verdicts", "--verdict", "suspect", "--sort", "score", "--limit", 20),
        "cases": ("cases",),
        "cases show": ("cases", "show", 1),
        "explain JOB": ("explain", job),
        "report, of a day": ("report", *yesterday, "--history-days", 0, "--out", out),
        "report, with 30 days' history": ("report", *yesterday, "--history-days", MONTH, "--out", out),
    }


def measure(folder: Path) -> None:
    sites, jobs = (folder / "month", folder / "ten"), GeneratedJobs((int(time.time()) // DAY - DAYS) * DAY, A_DAY)
    if not sites[0].exists():
        write_sites(*sites, jobs)
    print(f"{'':30}{MONTH * A_DAY:>16,} jobs{DAYS * A_DAY:>16,} jobs")
    for name, arguments in commands(jobs, folder / "report").items():
        exits = (0, 1) if name == "doctor" else (0,)
        costs = [cost_of(AAD, *arguments, "--config", site / "aadhpc.yaml", exits=exits) for site in sites]
        shown = "".join(f"{cost.cpu_seconds:7.1f} CPU s{cost.megabytes:5.0f} MB" for cost in costs)
        print(f"{name:30}{shown}", flush=True)


if __name__ == "__main__":
    with scratch_folder() as scratch:
        measure(Path(sys.argv[1]) if sys.argv[1:] else scratch)
