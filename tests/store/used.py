"""A site whose store has been in use: verdicts, cases in each state, rules, an erasure and rotated logs."""

import gzip
import sqlite3
import time
from contextlib import closing
from pathlib import Path

from aadhpc.core.config import load_config
from aadhpc.core.evidence import Evidence, Executable, Submission
from aadhpc.core.times import DAY, HOUR
from aadhpc.core.verdict import Finding, Program, Sickness, Verdict
from aadhpc.jobs.outside import OutsideWork
from aadhpc.service.publisher import record_verdicts
from aadhpc.testbed.samples import make_job
from tests.probed_site import ProbedSite

WHY = "--why", "its owner showed the input"


def verdict(number, user="ada", program=None, age=DAY):
    """It is suspect if it has a `program`."""
    start = int(time.time() - age - HOUR)
    job = make_job(HOUR, start=start, job_id=str(number), user=user, name="fit", cpus=4)
    if not program:
        return Verdict(job, "normal", "1a2b3c4d", 0.1)
    ran = Executable(f"/home/{user}/{program}", program, "file", 60, 54, "a.out --key s3cret")
    return Verdict(
        job,
        "suspect",
        "1a2b3c4d",
        0.9,
        node="n1",
        window_start=start,
        window_end=start + 30,
        sick_nodes=(Sickness("n1", "leak", start, start + 60, 60, ("rss",)),),
        findings=(Finding("remote-peer", "it was connected to 203.0.113.5"),),
        program=Program(ran.path, program),
        evidence=Evidence(Submission("fit", script=f"#!/bin/sh\n./{program}"), (ran,)),
    )


class UsedSite(ProbedSite):
    def __init__(self, folder):
        super().__init__(folder)
        self.store, self.log, self.copy = folder / "db", folder / "log", folder / "archive-probe/store/db"
        # Where it is noon, because just after midnight a backup warns that yesterday is not over.
        zone = f"Etc/GMT{time.gmtime().tm_hour - 12:+d}"
        self.configure(timezone=zone, backup={"archive": str(folder / "archive"), "catch_up_days": 0})
        self.probe("n0", time.time() - DAY - 60, time.time() - DAY)

    @property
    def loaded(self):
        return load_config(self.config)

    def add(self, *verdicts):
        record_verdicts(self.loaded, verdicts)

    def use(self):
        self.add(*(verdict(number, user="ada" if number % 2 else "erasable") for number in range(100, 110)))
        self.add(verdict(1, program="open"), verdict(2, program="open"), verdict(3, program="allowed"))
        self.add(verdict(4, "bob", "confirmed"), verdict(5, "bob", "reopened"), verdict(6, "erasable", "theirs"))
        self.add(
            Verdict(
                OutsideWork.of("uid-0", "login1", int(time.time()) - 99, time.time() // 1),
                "suspect",
                "m",
                1.0,
                node="login1",
            )
        )
        self.rotate()
        for command, case in (("allow", 2), ("confirm", 3), ("allow", 4), ("allow", 5)):
            self.records("cases", command, case, *WHY)
        self.rotate()
        assert self.aad("cases", "reopen", 4).status == 0
        return self

    def rotate(self):
        """As logrotate does, with delaycompress."""
        if (first := Path(f"{self.log}.1")).exists():
            Path(f"{self.log}.2.gz").write_bytes(gzip.compress(first.read_bytes()))
        self.log.replace(first)

    def erase(self, user="erasable"):
        return self.aad("records", "erase", user, "--yes", "--keep-comments")

    def back_up(self):
        outcome = self.aad("backup")
        assert outcome.status == 0, outcome.err

    def sql(self, statement, *values, store=None):
        with closing(sqlite3.connect(store or self.store)) as connection, connection:
            return connection.execute(statement, values).fetchall()

    def delete_store(self):
        for path in self.folder.glob("db*"):
            path.unlink()

    def seen(self):
        """All that a reviewer sees of it, but for what the jobs ran. Times of closing are to the second."""
        asked = ["verdicts", "--superseded"], ["cases", "--state", "all"], ["cases", "rules"], ["cases", "labels"]
        return [[without_times(one) for one in self.records(*words)] for words in asked]

    def files_with(self, text):
        files = [path for path in self.folder.rglob("*") if path.is_file()]
        unpacked = {
            path: (gzip.decompress if path.suffix == ".gz" else bytes)(path.read_bytes())
            for path in files
            if path.suffix != ".gz" or path.parent == self.folder
        }
        return [path.name for path, content in unpacked.items() if text.encode() in content]


def without_times(record):
    return {
        key: bool(value) if key.startswith(("closed_at", "closed")) and key != "closed_by" else value
        for key, value in record.items()
    }
