"""A stand-in for accounting, which makes the service's races happen on demand, and a clock to go with it."""

import contextlib
import json
import os
from dataclasses import replace

from msgspec import structs

from aadhpc import site
from aadhpc.core.config import Config, VerdictsConfig
from aadhpc.core.errors import UnavailableError
from aadhpc.scoring.pair import Pair
from aadhpc.service.assessor import Assessor
from aadhpc.service.publisher import Publisher
from aadhpc.service.spool import Spool
from aadhpc.service.sweep import Sweep
from aadhpc.service.worker import Worker
from aadhpc.slurm.accounting import is_chosen
from aadhpc.store.verdicts import VerdictStore
from aadhpc.testbed.samples import T0, MemorySource, make_job

TOO_SHORT = "aad:unscored reason=too-short"


def short_job(**fields):
    return make_job(3, **{"partition": "main"} | fields)


def fail(*_):
    raise UnavailableError("it is down")


class Site:
    """`at` schedules something for when the clock gets there."""

    def __init__(self, folder, model):
        self.folder, self.model, self.better_pairs = folder, model, []
        self.rows, self.source, self.now, self.events = [], MemorySource([]), T0, []
        self.before_write, self._shortest_rest = lambda: None, 0
        self.store = VerdictStore(folder / "verdicts.db")
        (folder / "spool").mkdir()

    def runs_of(self, job_ids, cluster=None):
        return [row for row in self.rows if row.raw_id in job_ids]

    def runs_beside(self, jobs):
        return self.rows

    def runs_ended(self, first, last):
        return [row for row in self.rows if first <= (row.end or 0) <= last]

    def write_comment(self, runs, field, text):
        self.before_write()
        for run in runs:
            newest = max(number for number, row in enumerate(self.rows) if row.raw_id == run.raw_id)
            self.rows[newest] = replace(self.rows[newest], comments={field: text} if text else {})

    def at(self, time, event):
        self.events.append((time, event))

    def sleep(self, seconds):
        self.now += max(seconds, self._shortest_rest)
        for time, event in [pair for pair in self.events if pair[0] <= self.now]:
            self.events.remove((time, event))
            event()

    def ends(self, job, known=True):
        self.now = job.end + 0.5
        self.notes(job, known)

    def notes(self, job, known=True):
        """As the hook does."""
        self.rows += [job] * known
        entry = self.folder / "spool" / f"v1.{job.raw_id}.{job.end:.0f}.lab"
        entry.touch()
        os.utime(entry, (self.now, self.now))

    def config(self, comment_field="AdminComment", comment_style="full", **sections):
        paths = {"log": str(self.folder / "log"), "store": str(self.store.path)}
        verdicts = VerdictsConfig(comment_field=comment_field, comment_style=comment_style, **paths)
        return structs.replace(Config(verdicts=verdicts), **sections)

    def publisher(self, **settings):
        return Publisher(self.store, self, self.config(**settings))

    def worker(self, **settings):
        config = self.config(**settings)
        spool = Spool(self.folder / "spool", lambda cluster: is_chosen(cluster, config.slurm))
        return Worker(spool, self._assessor(config), self.publisher(**settings))

    def sweep(self, **settings):
        return Sweep(self._assessor(self.config(**settings)), self.publisher(**settings))

    def serve_until(self, time, resting=2, restart_on=()):
        self._shortest_rest = resting
        while self.now < time:
            worker = self.worker()
            self.at(time, worker.stop)
            with contextlib.suppress(restart_on):
                worker.serve()

    def scorer(self, config):
        opened = site.Site(config)
        opened.source, opened.pair = self.source, Pair(self.source, self.model)
        opened.pairs = [*self.better_pairs, opened.pair]
        return opened.scorer()

    def _assessor(self, config):
        return Assessor(config, self, self.scorer(config), self.store)

    @property
    def comments(self):
        return [row.comments.get("AdminComment") for row in self.rows]

    @property
    def log(self):
        return [json.loads(line) for line in (self.folder / "log").read_text().splitlines()]

    @property
    def spooled(self):
        return len(list((self.folder / "spool").iterdir()))
