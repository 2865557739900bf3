"""The sweep, and erasure, against a stand-in for accounting. tests/end_to_end has the real Slurm."""

import gzip
import stat
from collections import Counter
from dataclasses import replace

import pytest

from aadhpc.core.errors import UnavailableError
from aadhpc.core.verdict import judgement
from aadhpc.store.journal import Journal
from aadhpc.store.retention import erase_user
from aadhpc.store.search import Search
from aadhpc.testbed.samples import T0
from tests.service.stand_in import TOO_SHORT, fail, short_job
from tests.support import aad

HOUR = 3600


def swept(site, after=300, **settings):
    site.now += after
    sweep = site.sweep(**settings)
    sweep.catch_up()
    return +sweep.tally.counts


def test_the_first_sweep_looks_back_only_so_far_and_the_second_repeats_nothing(site):
    site.rows = [short_job(start=T0 - 3 * HOUR), short_job(job_id="2")]
    assert swept(site) == {"runs": 1, "scored": 1}
    assert swept(site) == {"runs": 1}
    assert (site.comments, len(site.log)) == ([None, TOO_SHORT], 1)


def test_it_catches_up_after_days_without_a_sweep(site):
    swept(site)
    site.rows = [short_job(job_id=str(hour), start=T0 + hour * HOUR - 3) for hour in range(1, 100)]
    assert swept(site, after=100 * HOUR)["scored"] == 99


def test_records_that_reach_accounting_late_after_its_outage_are_found(site):
    site.runs_ended = fail
    assert swept(site) == swept(site, after=10 * HOUR) == {}
    del site.runs_ended
    swept(site)
    site.rows = [short_job(start=T0 + HOUR)]
    swept(site)
    assert site.comments == [TOO_SHORT]


def test_records_that_slurmctld_held_back_for_hours_are_found(site):
    assert [swept(site, after=HOUR) for _ in range(10)] == [{}] * 10
    site.rows = [short_job(start=T0 + 2 * HOUR)]
    assert swept(site)["scored"] == 1


def a_week_of_jobs(site):
    """One ends each hour. Returns how often each is listed from now on."""
    site.rows += [short_job(job_id=str(hour), start=T0 + hour * HOUR) for hour in range(1, 169)]
    site.now, listed, list_them = T0 + 168 * HOUR, Counter(), site.runs_ended
    site.runs_ended = lambda *ends: listed.update(run.job_id for run in list_them(*ends)) or list_them(*ends)
    return listed


def relisted(listed):
    """Every sweep looks at the last two hours."""
    return {job_id for job_id, times in listed.items() if times > 1 and int(job_id) < 166}


def test_after_a_weeks_outage_each_run_is_listed_once(site):
    swept(site)
    listed = a_week_of_jobs(site)
    assert [swept(site)["scored"] for _ in range(5)] == [168, 0, 0, 0, 0]
    assert relisted(listed) == set()


def test_a_sweep_that_is_cut_short_keeps_its_place(site):
    swept(site)
    listed = a_week_of_jobs(site)
    list_them = site.runs_ended
    site.runs_ended = lambda first, last: fail() if last > T0 + 100 * HOUR else list_them(first, last)
    assert 50 < swept(site)["scored"] < 100
    site.runs_ended = list_them
    swept(site)
    assert (site.comments, len(relisted(listed))) == ([TOO_SHORT] * 168, 3)


def test_a_run_that_keeps_failing_is_the_only_one_to_be_listed_again(site):
    swept(site)
    listed, read = a_week_of_jobs(site), site.runs_of
    site.runs_of = lambda job_ids, cluster: fail() if "2" in job_ids else read(job_ids)
    assert [swept(site)["failed"] for _ in range(3)] == [1] * 3
    del site.runs_of
    assert [swept(site)["scored"] for _ in range(2)] == [1, 0]
    assert (relisted(listed), listed["2"]) == ({"2"}, 4)


def test_while_everything_fails_the_older_failures_wait(site, monkeypatch):
    monkeypatch.setattr("aadhpc.service.sweep._FAILURES_OF_AN_OUTAGE", 2)
    swept(site)
    listed = a_week_of_jobs(site)
    site.runs_of = fail
    assert [swept(site)["failed"] for _ in range(3)] == [168, 3, 3]
    del site.runs_of
    assert [swept(site)["scored"] for _ in range(2)] == [168, 0]
    assert listed["1"] == listed["165"] == 2


@pytest.mark.parametrize("newest_first", [False, True])
def test_a_week_of_records_that_arrive_bit_by_bit_is_found(site, newest_first):
    swept(site)
    listed = a_week_of_jobs(site)
    held, site.rows = site.rows, [short_job(job_id="999", start=site.now)] * newest_first
    for first in range(0, 168, 24):
        swept(site)
        site.rows += held[first : first + 24]
    swept(site)
    assert set(site.comments) == {TOO_SHORT}
    assert sum(listed[run.job_id] for run in held) < 1.2 * 168


def test_a_cluster_whose_records_come_later_than_anothers_is_waited_for(site):
    swept(site)
    a_week_of_jobs(site)
    held = [replace(run, cluster="slow", job_id=f"100{run.job_id}", raw_id=f"100{run.job_id}") for run in site.rows]
    for first in range(0, 168, 56):
        site.rows += held[first : first + 56]
        swept(site)
    assert site.comments == [TOO_SHORT] * 2 * 168


@pytest.mark.parametrize("by_worker", [False, True])
def test_a_job_that_sacct_cannot_read_holds_up_no_other(site, by_worker):
    for job_id in "12345":
        site.ends(short_job(job_id=job_id))
    read = site.runs_of
    site.runs_of = lambda job_ids, cluster: fail() if "2" in job_ids else read(job_ids)
    assert (len(site.worker().drain()) if by_worker else swept(site)["failed"]) == 1
    assert site.comments == [TOO_SHORT, None, TOO_SHORT, TOO_SHORT, TOO_SHORT]


def test_an_old_comment_that_is_refused_once_is_not_given_up(site):
    site.rows = [short_job(), replace(short_job(job_id="3"), start=None, submit=T0 - 5, nodes=())]
    swept(site)
    site.rows.append(short_job(job_id="2", start=T0 + 100 * HOUR))
    swept(site, after=100 * HOUR)
    site.write_comment, site.store.comment_style = fail, "checked"
    site.sweep(comment_style="checked").between(T0, site.now)
    del site.write_comment
    Journal(site.store).set_mark("swept")  # so that the old jobs are out of range
    swept(site, comment_style="checked")
    assert site.comments == ["aad:checked"] * 3


def test_a_job_is_kept_in_range_for_as_long_as_the_source_is_down(site, search):
    job, site.source.recording = search
    site.rows, site.now, site.source.read = [job], job.end, fail
    assert [swept(site, after=HOUR)["failed"] for _ in range(12)] == [1] * 12
    del site.source.read
    swept(site)
    assert site.comments[0].startswith("aad:suspect")


def test_telemetry_is_waited_for_only_until_the_limit(site, search):
    job, recording = search
    site.rows, site.now, site.source.recording = [job], job.end, [("elsewhere", one) for _, one in recording]
    assert swept(site, after=60)["waiting"] == 1
    assert (swept(site, after=61)["scored"], site.comments) == (1, ["aad:unscored reason=no-data"])


@pytest.mark.parametrize(("now_there", "after"), [({}, TOO_SHORT), ({"AdminComment": "JS1:a"}, "JS1:a")])
def test_a_lost_comment_is_written_again_but_never_over_another_tools(site, now_there, after):
    site.rows = [short_job()]
    swept(site)
    site.rows = [short_job(comments=now_there)]
    assert [swept(site)["comments_mended"] for _ in range(2)] == [1, 0]
    assert (site.comments, len(site.log)) == ([after], 1)


def test_a_new_comment_style_reaches_old_comments(site):
    site.rows = [short_job()]
    swept(site)
    swept(site, comment_style="checked")
    assert site.comments == ["aad:checked"]


def test_a_trials_verdicts_stay_out_of_the_comments_until_they_are_rescored(site):
    site.rows = [short_job(), short_job(job_id="2")]
    site.store.add(judgement(site.rows[1], "normal", "root", "a test"))
    site.publisher(comment_field="none").publish(site.rows[1:])
    swept(site, comment_field="none")
    swept(site)
    assert site.comments == [None, None]
    site.sweep().between(T0, site.now, rescore=True)
    assert (site.comments, len(site.log)) == ([TOO_SHORT, "aad:normal reason=reviewed"], 2)


def test_rescoring_keeps_the_old_verdict_and_a_persons_judgement(site, search):
    job, recording = search
    judged = replace(job, job_id="2", raw_id="2", nodes=("n9",))
    site.rows, site.now, site.source.recording = [job, judged], job.end, [("n9", one) for _, one in recording]
    site.store.add(judgement(judged, "normal", "root", "a lattice code"))
    swept(site)
    assert site.comments == ["aad:unscored reason=no-data", "aad:normal reason=reviewed"]
    site.source.recording += recording
    site.sweep().between(job.start, site.now, rescore=True)
    assert [comment.split()[0] for comment in site.comments] == ["aad:suspect", "aad:normal"]
    history = site.store.find(Search(job_ids=(job.job_id,), with_superseded=True))
    kept = [(stored.record["verdict"], stored.current) for stored in history]
    assert kept == [("unscored", False), ("suspect", True)]


def test_history_is_read_in_slices_that_miss_and_repeat_nothing(site):
    site.rows = [short_job(job_id=str(number), start=T0 + number * 1200 - 3) for number in range(200)]
    site.now, sweep = T0 + 400 * 86_400, site.sweep()
    sweep.between(T0, site.now)
    assert +sweep.tally.counts == {"runs": 200, "scored": 200}


@pytest.mark.parametrize(
    ("flags", "words"),
    [(["--rescore"], "needs --since"), (["--since", "2026-02-01", "--until", "2026-01-01"], "later than")],
)
def test_a_range_that_makes_no_sense(flags, words):
    aad("sweep", *flags).fails_with(2, words)


@pytest.fixture
def two_users(site):
    site.rows = [short_job(user="erasable"), short_job(job_id="2", user="bo", account='"user": "erasable"')]
    swept(site)
    (site.folder / "log.2.gz").write_bytes(gzip.compress((site.folder / "log").read_bytes()))
    return site


def test_a_users_verdicts_are_exported(two_users):
    (record,) = aad("records", "export", "erasable", "--store", two_users.store.path).records
    assert record == two_users.log[0] | {"current": True, "ran": None}


def test_a_users_verdicts_are_erased_everywhere_and_stay_so(two_users):
    site = two_users
    erased = erase_user(site.store, site, site.config().verdicts, "erasable")
    assert erased == {"verdicts": 1, "log_lines": 2, "comments": 1}
    swept(site)
    site.sweep().between(T0, site.now, rescore=True)
    site.notes(site.rows[0], known=False)
    site.serve_until(site.now + 100)
    assert (site.comments, [line["user"] for line in site.log]) == ([None, TOO_SHORT], ["bo"])
    assert gzip.decompress((site.folder / "log.2.gz").read_bytes()) == (site.folder / "log").read_bytes()
    assert not (site.folder / "log").stat().st_mode & stat.S_IROTH
    assert not any(b'"erasable", "account"' in path.read_bytes() for path in site.folder.glob("verdicts.db*"))


def test_an_erasure_that_cannot_reach_slurm_can_be_run_again(two_users):
    site = two_users
    site.write_comment = fail
    with pytest.raises(UnavailableError, match="nothing else was erased"):
        erase_user(site.store, site, site.config().verdicts, "erasable")
    del site.write_comment
    assert erase_user(site.store, site, site.config().verdicts, "erasable")["comments"] == 1
