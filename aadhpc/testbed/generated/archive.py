"""A generated archive of many days. It is for measuring cost: no figure of quality comes from it."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from aadhpc import open_source, read_jobs
from aadhpc.backup.run import Backup, prepare_archive
from aadhpc.backup.selection import select
from aadhpc.core.job import Job, Step
from aadhpc.core.times import DAY, HOUR
from aadhpc.testbed.checkout import NONCE_SEARCH, RECORDINGS
from aadhpc.testbed.samples import write_long_csv
from aadhpc.testbed.site import replayed

FIRST_ID = 1_000_000


@dataclass
class GeneratedJobs:
    """`a_day` runs end on each day from the midnight `began`. Half are tasks of arrays, and a few last for days."""

    began: int
    a_day: int

    def of_day(self, day: int) -> Iterator[Job]:
        chance = random.Random(day)
        for place in range(self.a_day):
            number, user = FIRST_ID + day * self.a_day + place, int(chance.paretovariate(0.5)) % 400
            end = self.began + day * DAY + place * DAY // self.a_day
            start = end - min(int(chance.lognormvariate(6, 2)) + 1, 3 * DAY)
            nodes, task = (f"c{chance.randrange(2000)}",), number % 10
            asked = {"Timelimit": f"{(end - start) // DAY + 1}-00:00:00", "ReqMem": f"{1 + user % 8}G", "NNodes": "1"}
            yield Job(
                job_id=f"{number - task}_{task}" if task < 5 else str(number),
                raw_id=str(number),
                nodes=nodes,
                start=start,
                end=end,
                submit=start - chance.randrange(HOUR),
                state="COMPLETED",
                cluster="lab",
                user=f"user{user}",
                account=f"a{user % 20}",
                partition="main",
                qos="normal",
                name=f"run{user % 7}",
                cpus=1 + user % 16,
                cpu_seconds=end - start,
                steps=tuple(Step(name, nodes, start, end, 1) for name in ("batch", "extern")),
                extra=asked,
            )

    def with_telemetry(self, day: int) -> Job:
        """One more run of that day, on a node of its own, whose telemetry is a recorded search's."""
        start, job_id = self.began + day * DAY + 12 * HOUR, str(FIRST_ID - 1000 + day)
        return Job(job_id, job_id, ("n1",), start, start + 18, start, "COMPLETED", "lab", "user1", "a1", "main", cpus=1)

    def runs_of(self, job_ids: Sequence[str]) -> list[Job]:
        raise NotImplementedError("a backup asks by time")

    def runs_beside(self, jobs: Sequence[Job]) -> list[Job]:
        raise NotImplementedError("a backup asks by time")

    def runs_between(self, since: float | None, until: float | None) -> list[Job]:
        day = int((since or 0) - self.began) // DAY
        return [*self.of_day(day), self.with_telemetry(day)]


def write_archive(archive: Path, jobs: GeneratedJobs, days: range) -> Path:
    """As aad-backup does, so it may be called again to add days."""
    search = next(job for job in read_jobs(RECORDINGS / "sacct.txt", "UTC") if job.job_id == NONCE_SEARCH)
    profiles = open_source(RECORDINGS / "profile")
    recording = [pair for day in days for pair in replayed(profiles, search, jobs.with_telemetry(day))]
    source = open_source(write_long_csv(archive.with_suffix(".csv"), recording))
    prepare_archive(archive)
    backup = Backup(source, jobs, archive, UTC, select((), None))
    for day in days:
        outcome = backup.back_up(datetime.fromtimestamp(jobs.began + day * DAY, UTC).date(), revisit=False)
        assert outcome.state == "complete"
    return archive
