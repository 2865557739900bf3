import json
import time

import pytest

from aadhpc.core.config import load_config
from aadhpc.core.verdict import Verdict
from aadhpc.store.verdicts import VerdictStore
from aadhpc.testbed.samples import make_job
from aadhpc.testbed.servers.launch import wait_for
from aadhpc.testbed.servers.receivers import start_webhook
from tests.support import aad


class Site:
    """A configuration file and a verdict store."""

    def __init__(self, folder):
        self.file, self.store = folder / "aadhpc.yaml", VerdictStore(folder / "verdicts.db")

    def configure(self, **alerts):
        before = time.time()

        def write():
            self.file.write_text(json.dumps({"verdicts": {"store": str(self.store.path)}, "alerts": alerts}))
            return self.file.stat().st_ctime > before  # a file's clock lags by a tick

        wait_for(write, "the file's clock")
        return load_config(self.file)

    def verdict(self, job_id, verdict="suspect", score=0.97, hours_ago=0, start=None, **job):
        start = start or int(time.time()) - 3600 * hours_ago - 60
        # Unless it is named, each job or array is a case of its own.
        name = job_id.partition("_")[0].translate(str.maketrans("0123456789", "abcdefghij")) + ".sh"
        run = make_job(start=start, job_id=job_id, **{"user": "ada", "name": name} | job)
        return Verdict(run, verdict, "1a2b3c4d", score, node="n1")

    def add(self, *job_ids, **fields):
        for job_id in job_ids:
            self.store.add(self.verdict(job_id, **fields))

    def alerts(self, *arguments):
        return aad("alerts", *arguments, "--config", self.file)

    def status(self):
        return {row["channel"]: row for row in self.alerts("status", "--format", "json").records}

    def let_pass(self, seconds):
        """As if everything had been stored this much earlier."""
        with self.store.transaction() as database:
            database.execute("UPDATE alerts SET at = at - ?", (seconds,))
            database.execute("UPDATE alert_channels SET due = due - ? WHERE due", (seconds,))


@pytest.fixture
def site(tmp_path):
    site = Site(tmp_path)
    yield site
    site.store.close()


@pytest.fixture
def webhook():
    with start_webhook() as server:
        yield server
