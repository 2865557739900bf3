"""Catching up after a week's outage at 60,000 jobs a day: the spool, `aad status` and the sweep.

The jobs are generated, and too short to have telemetry. Accounting is a stand-in that answers at once, so all the time
is aadhpc's own.
"""

import logging
import os
import sys
import time
from pathlib import Path

from aadhpc.core.config import Config, VerdictsConfig
from aadhpc.core.job import Job
from aadhpc.core.times import DAY
from aadhpc.scoring.pair import Pair
from aadhpc.service.assessor import Assessor
from aadhpc.service.publisher import Publisher
from aadhpc.service.spool import Spool
from aadhpc.service.sweep import Sweep
from aadhpc.service.worker import Worker
from aadhpc.site import Site
from aadhpc.store.journal import Journal
from aadhpc.store.verdicts import VerdictStore
from aadhpc.testbed.samples import MemorySource, make_job
from tools.bench.measure import AAD, cost_of, scratch_folder

A_DAY, SMALL, LARGE = 60_000, 6000, 420_000
# The worker is stopped after this many, so that they were all scored while the backlog was long.
MEASURED = 42_000
SWEEPS, SWEPT_A_DAY = 12, 6000


class Week:
    """Accounting, in which job N ended N steps after `began`."""

    def __init__(self, began: int, a_day: int) -> None:
        self.began, self.step, self.listed = began, DAY / a_day, 0
        self.on_reading = lambda raw_ids: None

    def run(self, number: int) -> Job:
        return make_job(3, start=self.began + int(number * self.step) - 3, job_id=str(number), partition="main")

    def runs_of(self, job_ids, cluster=None):
        self.on_reading(job_ids)
        return [self.run(int(job_id)) for job_id in job_ids]

    def runs_ended(self, first, last):
        numbers = range(max(int((first - self.began) / self.step), 0), int((last + 2 - self.began) / self.step))
        runs = [run for run in map(self.run, numbers) if first <= run.end <= min(last, self.began + 7 * DAY - 1)]
        self.listed += len(runs)
        return runs


def service(folder: Path, week: Week) -> tuple[Assessor, Publisher]:
    verdicts = VerdictsConfig(store=str(folder / "verdicts.db"), log=str(folder / "log"), comment_field="none")
    site, store = Site(config := Config(verdicts=verdicts)), VerdictStore.of(verdicts)
    site.pairs = [Pair(MemorySource([]), None)]
    return Assessor(config, week, site.scorer(), store), Publisher(store, week, config)


def work(folder: Path, began: int, jobs: int) -> None:
    """In a process of its own, whose memory is measured."""
    week = Week(began, A_DAY)
    worker = Worker(Spool(folder / "spool"), *service(folder, week))
    week.on_reading = lambda raw_ids: int(raw_ids[0]) >= jobs and worker.stop()
    started = time.process_time()
    worker.serve()
    (folder / "seconds").write_text(str(time.process_time() - started))


def measure_spool(folder: Path, entries: int) -> None:
    week, jobs = Week(int(time.time()) - 7 * DAY, A_DAY), min(entries - 600, MEASURED)
    (folder / "spool").mkdir(parents=True)
    for number in range(entries):
        (entry := folder / f"spool/v1.{number}.{number % 32_768}.lab").touch()
        os.utime(entry, (week.began + int(number * week.step) + 0.5,) * 2)
    flags = "--spool", folder / "spool", "--store", folder / "verdicts.db"
    status = min((cost_of(AAD, "status", *flags) for _ in range(5)), key=lambda cost: cost.cpu_seconds)
    worker = cost_of(sys.executable, "-m", "tools.bench.outage", folder, week.began, jobs)
    done = entries - sum(1 for _ in (folder / "spool").iterdir())
    print(
        f"{entries:,} entries: the worker takes {1000 * float((folder / 'seconds').read_text()) / done:.2f} CPU ms a "
        f"job and {worker.megabytes:.0f} MB; aad status {status.cpu_seconds:.2f} CPU s and {status.megabytes:.0f} MB",
        flush=True,
    )


def measure_sweep(folder: Path) -> None:
    week = Week(int(time.time()) - 7 * DAY, SWEPT_A_DAY)
    assessor, publisher = service(folder, week)
    Journal(assessor.store).set_mark("swept", at=week.began)
    listed, scored = [], 0
    for _ in range(SWEEPS):
        week.listed, sweep = 0, Sweep(assessor, publisher)
        sweep.catch_up()
        listed, scored = [*listed, week.listed], scored + sweep.tally.counts["scored"]
    print(
        f"{scored:,} runs were scored; the first sweep listed {listed[0]:,}, and the next at most {max(listed[1:]):,}"
    )


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    if sys.argv[1:]:
        work(Path(sys.argv[1]), *map(int, sys.argv[2:]))
    else:
        with scratch_folder() as scratch:
            for size in (SMALL, LARGE):
                measure_spool(scratch / str(size), size)
            measure_sweep(scratch)
