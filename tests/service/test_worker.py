"""The worker against a stand-in for accounting, which makes its races happen on demand, and with a clock of its own.

tests/end_to_end has the real Slurm.
"""

import json
import os
from dataclasses import replace
from types import SimpleNamespace

import pytest

from aadhpc.core.config import VerdictsConfig
from aadhpc.core.errors import UnavailableError
from aadhpc.scoring.scorer import verdict_without_telemetry
from aadhpc.scoring.store import VerdictStore
from aadhpc.service import worker as worker_module
from aadhpc.service.publisher import Publisher
from aadhpc.service.spool import Spool
from aadhpc.service.worker import Worker
from aadhpc.telemetry.presets import PROFILE_METRICS
from tests.support import NONCE_SEARCH, T0, MemorySource, make_job, recording_of

TOO_SHORT = "aad:unscored reason=too-short"


class Site:
    """Accounting, the clock and a worker. `at` schedules something for when the clock gets there."""

    def __init__(self, folder, model):
        self.folder, self.model = folder, model
        self.rows, self.source, self.now, self.events = [], MemorySource([]), T0, []
        self.before_write = lambda: None
        self.store = VerdictStore(folder / "verdicts.db")
        (folder / "spool").mkdir()

    def runs_of(self, job_ids, cluster=None):
        return [row for row in self.rows if row.raw_id in job_ids]

    def write_comment(self, runs, field, text):
        self.before_write()
        for run in runs:
            newest = max(number for number, row in enumerate(self.rows) if row.raw_id == run.raw_id)
            self.rows[newest] = replace(self.rows[newest], comments={field: text} if text else {})

    def at(self, time, event):
        self.events.append((time, event))

    def sleep(self, seconds):
        self.now += seconds
        for time, event in [pair for pair in self.events if pair[0] <= self.now]:
            self.events.remove((time, event))
            event()

    def ends(self, job, known=True):
        self.rows += [job] * known
        self.now = job.end + 0.5
        entry = self.folder / "spool" / f"v1.{job.raw_id}.{job.end:.0f}.lab"
        entry.touch()
        os.utime(entry, (self.now, self.now))

    def worker(self, field="AdminComment"):
        publisher = Publisher(self.store, self, VerdictsConfig(comment_field=field, log=str(self.folder / "log")))
        return Worker(Spool(self.folder / "spool"), self, self.source, lambda: self.model, self.store, publisher, 120)

    @property
    def comments(self):
        return [row.comments.get("AdminComment") for row in self.rows]

    @property
    def log(self):
        return [json.loads(line) for line in (self.folder / "log").read_text().splitlines()]

    @property
    def spooled(self):
        return len(list((self.folder / "spool").iterdir()))


@pytest.fixture
def site(tmp_path, starter, monkeypatch):
    site = Site(tmp_path, starter)
    clock = SimpleNamespace(time=lambda: site.now, monotonic=lambda: site.now, sleep=site.sleep)
    monkeypatch.setattr(worker_module, "time", clock)
    yield site
    site.store.close()


@pytest.fixture
def search(recorded_jobs, recorded_profiles):
    job = recorded_jobs[NONCE_SEARCH]
    return job, recording_of(recorded_profiles, job, PROFILE_METRICS)


def short_job(**fields):
    return make_job(3, partition="main", **fields)


def fail(*_):
    raise UnavailableError("it is down")


def test_it_waits_for_telemetry(site, search):
    job, recording = search
    site.ends(job)
    site.source.recording = [
        (node, replace(one, times=one.times[:12], values=one.values[:12])) for node, one in recording
    ]
    site.at(job.end + 45, lambda: setattr(site.source, "recording", recording))
    assert site.worker().drain() == []
    assert site.comments[0].startswith("aad:suspect")
    assert site.log[0]["coverage"] == 1
    assert site.now < job.end + 60


def test_it_stops_waiting_at_the_limit(site, search):
    site.source.recording = search[1]
    site.ends(make_job(60))
    site.worker().drain()
    assert (site.comments, site.spooled) == (["aad:unscored reason=no-data"], 0)
    assert 120 <= site.now - (T0 + 60) < 135


@pytest.mark.parametrize(
    "early_row",
    [None, replace(short_job(), end=None, state="RUNNING"), make_job(3, name="allocation", user="root")],
    ids=["absent", "running", "placeholder"],
)
def test_it_waits_for_accounting(site, early_row):
    site.rows = [early_row] * bool(early_row)
    site.ends(short_job(), known=False)
    site.at(T0 + 10, lambda: setattr(site, "rows", [short_job(user="ada")]))
    assert site.worker().drain() == []
    assert (site.comments, site.log[0]["user"]) == ([TOO_SHORT], "ada")


def test_a_job_that_accounting_never_shows_stays_in_the_spool(site):
    site.ends(short_job(), known=False)
    (error,) = site.worker().drain()
    assert ("not in accounting" in str(error), site.spooled) == (True, 1)


def test_an_entry_is_not_taken_for_the_run_before_it(site):
    first, second = short_job(state="REQUEUED", submit=T0), short_job(start=T0 + 20, submit=T0 + 3)
    site.ends(first)
    site.ends(second, known=False)
    site.at(T0 + 40, lambda: site.rows.append(second))
    site.worker().drain()
    assert site.comments == [None, TOO_SHORT]
    assert [line["comment_state"] for line in site.log] == ["skipped", "written"]


def test_a_requeue_just_before_the_write_does_not_leave_the_comment_on_the_new_run(site):
    pending = replace(short_job(submit=T0 + 4), start=None, end=None, nodes=(), state="PENDING")
    site.ends(short_job(submit=T0))
    site.before_write = lambda: len(site.rows) == 1 and site.rows.append(pending)
    site.worker().drain()
    assert (site.comments, site.spooled) == ([None, None], 0)
    assert site.log[0]["comment_note"] == "a later run has taken the row"


def test_another_tools_text_stays_and_our_own_is_replaced(site):
    site.ends(short_job(comments={"AdminComment": "JS1:abc"}))
    site.ends(short_job(job_id="2", comments={"AdminComment": "aad:normal"}))
    site.worker().drain()
    assert (site.comments, site.spooled) == (["JS1:abc", TOO_SHORT], 0)
    assert site.log[0]["comment_note"] == "AdminComment holds another tool's text"


def test_a_trial_writes_no_comment(site):
    site.ends(short_job())
    site.worker("none").drain()
    assert (site.comments, site.spooled, site.log[0]["comment"]) == ([None], 0, TOO_SHORT)


@pytest.mark.parametrize("write", [fail, lambda *_: None], ids=["refused", "ignored"])
def test_a_job_stays_until_its_comment_is_written_and_is_logged_once(site, write):
    site.ends(short_job())
    site.write_comment = write
    assert (len(site.worker().drain()), site.spooled, len(site.log)) == (1, 1, 1)
    del site.write_comment
    assert (site.worker().drain(), site.spooled, len(site.log), site.comments) == ([], 0, 1, [TOO_SHORT])


def test_a_store_that_is_down_is_retried_with_backoff_and_holds_up_no_other_job(site, search):
    job, site.source.recording = search
    attempts, worker = [], site.worker()
    site.source.read = lambda *_: attempts.append(site.now) or fail()
    site.ends(short_job(start=job.end - 3))
    site.ends(job)
    site.at(job.end + 5, lambda: attempts.insert(0, site.comments))
    site.at(job.end + 300, lambda: delattr(site.source, "read"))
    site.at(job.end + 1000, worker.stop)
    worker.serve()
    assert attempts[0] == [TOO_SHORT, None]
    assert len(attempts) < 12
    assert (site.comments[1].split()[0], site.spooled) == ("aad:suspect", 0)


def test_a_stray_file_in_the_spool_is_left_alone(site, caplog):
    (site.folder / "spool/v2.something").touch()
    assert (site.worker().drain(), site.spooled) == ([], 1)
    assert "left alone" in caplog.text


def test_a_requeued_run_is_waited_for_however_late_accounting_is(site):
    first, second = short_job(state="REQUEUED", submit=T0), short_job(start=T0 + 20, submit=T0 + 3)
    site.ends(first)
    site.ends(second, known=False)
    worker = site.worker()
    site.at(T0 + 900, lambda: site.rows.append(second))
    site.at(T0 + 2000, worker.stop)
    worker.serve()
    assert (site.comments, site.spooled) == ([None, TOO_SHORT], 0)


def test_an_old_job_with_the_same_id_is_not_taken_for_the_new_one(site):
    site.rows = [short_job(start=T0 - 400 * 86_400)]
    site.ends(short_job(), known=False)
    site.at(T0 + 8, lambda: site.rows.append(short_job()))
    site.worker().drain()
    assert (site.comments, len(site.log)) == ([None, TOO_SHORT], 1)


def test_a_job_whose_comment_is_refused_holds_up_no_other(site):
    for job_id in "12345":
        site.ends(short_job(job_id=job_id))
    write, worker = site.write_comment, site.worker()
    site.write_comment = lambda runs, *rest: fail() if "2" in [run.job_id for run in runs] else write(runs, *rest)
    site.at(T0 + 60, worker.stop)
    worker.serve()
    assert (site.comments, site.spooled) == ([TOO_SHORT, None, TOO_SHORT, TOO_SHORT, TOO_SHORT], 1)


def test_a_trials_verdict_can_be_written_later(site):
    site.ends(short_job())
    site.worker("none").drain()
    site.store.supersede(verdict_without_telemetry(site.rows[0], site.model))
    site.worker().publisher.publish(site.rows)
    assert (site.comments, len(site.log)) == ([TOO_SHORT], 1)


def test_a_job_whose_telemetry_always_fails_to_be_read_holds_up_no_other(site, search):
    job, site.source.recording = search
    read, worker = site.source.read, site.worker()
    site.source.read = lambda asked, *rest: fail() if asked.raw_id == "1" else read(asked, *rest)
    site.ends(make_job(60, start=job.end - 61))
    site.ends(job)
    site.at(job.end + 60, worker.stop)
    worker.serve()
    assert (site.comments[0], site.comments[1].split()[0], site.spooled) == (None, "aad:suspect", 1)
