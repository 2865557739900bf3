"""The worker against a stand-in for accounting. tests/end_to_end has the real Slurm."""

from dataclasses import replace

import pytest

from aadhpc.core.config import ExemptConfig, SlurmConfig
from aadhpc.scoring.judging import verdict_without_telemetry
from aadhpc.scoring.pair import Pair
from aadhpc.store.attempts import Attempts
from aadhpc.store.journal import Journal
from aadhpc.testbed.samples import T0, MemorySource, make_job
from tests.service.stand_in import TOO_SHORT, fail, short_job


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


def test_it_falls_back_only_once_the_better_source_has_answered_and_had_its_time(site, search):
    job, site.source.recording = search
    better = MemorySource([("elsewhere", one) for _, one in search[1]])
    better.read, site.better_pairs = fail, [Pair(better, site.model)]
    site.ends(job)
    assert [str(error) for error in site.worker().drain()] == ["it is down"]
    assert (site.spooled, site.store.current(job.key)) == (1, None)
    del better.read
    assert site.worker().drain() == []
    assert (site.log[0]["verdict"], site.log[0]["detail"]) == ("suspect", "memory had no data for it")
    assert site.now >= job.end + site.config().worker.telemetry_wait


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
    site.worker(comment_field="none").drain()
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
    site.ends(short_job(start=job.end - 3, nodes=["n2"]))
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
    site.worker(comment_field="none").drain()
    site.store.supersede(verdict_without_telemetry(site.rows[0], site.model))
    site.publisher().publish(site.rows)
    assert (site.comments, len(site.log)) == ([TOO_SHORT], 1)


def test_a_job_whose_telemetry_always_fails_to_be_read_holds_up_no_other(site, search):
    job, site.source.recording = search
    read, worker = site.source.read, site.worker()
    site.source.read = lambda asked, *rest: fail() if asked.raw_id == "1" else read(asked, *rest)
    site.ends(make_job(60, ["n2"], start=job.end - 61))
    site.ends(job)
    site.at(job.end + 60, worker.stop)
    worker.serve()
    assert (site.comments[0], site.comments[1].split()[0], site.spooled) == (None, "aad:suspect", 1)


def busy_site(site, search, minutes):
    """A copy of the recorded search ends on a node of its own every half minute."""
    job, recording = search
    for number in range(2 * minutes):
        later = replace(job, job_id=f"9{number}", raw_id=f"9{number}", nodes=(f"m{number}",), steps=())
        site.source.recording += [(later.nodes[0], one) for _, one in recording]
        site.at(job.end + 30 * (number + 1), lambda later=later: site.notes(later))


class Killed(BaseException):
    pass


def kill():
    raise Killed


@pytest.mark.parametrize(
    ("fault", "reason"), [(fail, "it is down"), (lambda: 1 / 0, "division by zero"), (kill, "the process ended")]
)
def test_a_job_that_always_fails_is_set_aside_with_its_reason(site, search, fault, reason):
    busy_site(site, search, minutes=20)
    read = site.source.read
    site.source.read = lambda asked, *rest: fault() if asked.raw_id == "1" else read(asked, *rest)
    site.ends(make_job(60, start=search[0].end - 61))
    site.serve_until(search[0].end + 2000, resting=10, restart_on=Killed)
    assert (site.comments[0], site.spooled) == ("aad:unscored reason=failed", 0)
    assert reason in site.store.current(site.rows[0].key).record["detail"]
    assert {comment.split()[0] for comment in site.comments[1:]} == {"aad:suspect"}
    assert Attempts(site.store).failing() == []


def test_an_outage_of_days_sets_nothing_aside(site, search):
    job, site.source.recording = search
    site.source.read = fail
    site.ends(job)
    site.at(job.end + 3 * 86_400, lambda: delattr(site.source, "read"))
    site.serve_until(job.end + 3 * 86_400 + 3000, resting=1000)
    assert site.comments[0].startswith("aad:suspect")
    assert "it is down" in Journal(site.store).errors(0)[0].message


def test_an_entry_that_accounting_never_shows_is_set_aside_after_a_day(site):
    site.ends(short_job(), known=False)
    site.serve_until(T0 + 90_000, resting=500)
    (aside,) = Attempts(site.store).never_in_accounting()
    assert (aside.job_id, aside.error, site.spooled) == ("1", "it is not in accounting", 0)


def test_a_comment_that_is_always_refused_is_given_up_after_a_day(site):
    site.ends(short_job())
    write = site.write_comment
    site.write_comment = lambda runs, *rest: fail() if runs[0].job_id == "1" else write(runs, *rest)
    site.at(T0 + 87_000, lambda: site.notes(short_job(job_id="2", start=T0 + 86_996)))
    site.serve_until(T0 + 90_000, resting=500)
    stored = site.store.current(site.rows[0].key)
    assert (stored.comment_state, stored.comment_note, site.spooled) == ("skipped", "it is down", 0)


def test_a_backlog_is_written_in_few_calls_after_an_outage(site):
    for job_id in range(1, 301):
        site.ends(short_job(job_id=str(job_id)))
    write, calls = site.write_comment, []
    site.write_comment = fail
    site.at(T0 + 500, lambda: setattr(site, "write_comment", lambda *call: calls.append(call) or write(*call)))
    site.serve_until(T0 + 1500)
    assert (site.comments, len(calls)) == ([TOO_SHORT] * 300, 3)


@pytest.mark.parametrize(
    "exempt", [{"users": ("ada",)}, {"accounts": ("Crypto",)}, {"partitions": ("debug",)}, {"qos": (7,)}], ids=str
)
def test_an_exempt_jobs_telemetry_is_not_read(site, exempt):
    site.source.read = fail
    site.ends(make_job(user="ada", account="crypto", partition="debug", qos="7"))
    site.ends(short_job(job_id="2", user="adam", account="cryptography", qos="77"))
    assert site.worker(exempt=ExemptConfig(**exempt)).drain() == []
    assert site.comments == ["aad:unscored reason=exempt", TOO_SHORT]


def test_a_neighbour_on_the_node_is_not_accused(site, search):
    job, site.source.recording = search
    site.ends(job)
    site.ends(replace(job, job_id="2", raw_id="2", user="someone-else"))
    site.worker().drain()
    assert [(line["verdict"], line["reason"]) for line in site.log] == [("unsure", "shared-node")] * 2


@pytest.mark.parametrize(("style", "comment"), [("no-score", "aad:suspect model={}"), ("checked", "aad:checked")])
def test_a_comment_can_say_less(site, search, style, comment):
    job, site.source.recording = search
    site.ends(job)
    site.store.comment_style = style
    site.worker().drain()
    assert (site.comments, site.log[0]["verdict"]) == ([comment.format(site.model.id)], "suspect")


def test_another_clusters_entry_is_left_for_its_own_worker(site):
    site.ends(short_job())
    assert (site.worker(slurm=SlurmConfig(cluster="other")).drain(), site.spooled) == ([], 1)
    assert (site.worker(slurm=SlurmConfig(cluster="other,LAB")).drain(), site.spooled) == ([], 0)


def test_a_running_worker_shows_signs_of_life_and_expires_old_verdicts(site):
    site.ends(short_job())
    site.serve_until(T0 + 364 * 86_400, resting=86_400)
    assert site.store.current(site.rows[0].key)
    site.serve_until(T0 + 368 * 86_400, resting=86_400)
    assert not site.store.current(site.rows[0].key)
    assert Journal(site.store).mark("worker").at > T0 + 365 * 86_400


def test_a_long_jobs_neighbours_are_asked_for_apart_from_short_jobs(site, search):
    job, site.source.recording = search
    asked = []
    site.runs_beside = lambda jobs: asked.append([one.job_id for one in jobs]) or []
    site.ends(make_job(86_400, ["n2"], start=job.end - 86_400))
    site.ends(job)
    site.now += 200
    site.worker().drain()
    assert asked == [[job.job_id], ["1"]]
