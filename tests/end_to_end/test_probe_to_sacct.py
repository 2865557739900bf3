"""Real programs on a real Slurm, through the real probe, the starter models and a running worker, to sacct.

Only n1 has a probe. The starter is trained neither on searches with RIPEMD-160 nor on Lorenz's equations.
"""

import json
import pwd
from types import SimpleNamespace

import pytest

from aadhpc import load_model
from aadhpc.scoring.pair import probe_starter
from aadhpc.testbed.cgroups import start_in
from aadhpc.testbed.servers.launch import wait_for
from aadhpc.testbed.site import running_worker
from tests.end_to_end.probed import built, probed_site, records
from tests.support import aad

NOBODY = pwd.getpwnam("nobody").pw_uid
OUTSIDE = f"uid-{NOBODY}"


@pytest.fixture(scope="module")
def site(slurm, tmp_path_factory):
    with probed_site(slurm, tmp_path_factory.mktemp("site")) as site:
        yield site


@pytest.fixture(scope="module")
def ran(slurm, site):
    """The programs run until the watch has scored each, however busy the machine is."""
    out = slurm.folder / "out"
    search, loop, stop = built("ripemd_search", out), built("lorenz", out), out / "stop-probed-jobs"

    def watched():
        found = {one["job_id"]: one for one in records(site, "watch", "--once", "--checks", 1, "--period", 20)}
        return all(found.get(one, {}).get("score") is not None for one in (jobs.search, jobs.loop, OUTSIDE)) and found

    with running_worker(site.config):
        jobs = SimpleNamespace(
            search=slurm.submit(f"srun {search} {stop}", "--nodelist=n1"),
            loop=slurm.submit(f"{loop} {stop}", "--nodelist=n1"),
            idle=slurm.submit("sleep 13", "--nodelist=n1"),
            unprobed=slurm.submit("sleep 13", "--nodelist=n2"),
        )
        # Linux shares the cores out by session, and other tests may be crowding this one.
        with start_in(site.cgroup, [search, stop], NOBODY, start_new_session=True):
            try:
                wait_for(lambda: slurm.rows([jobs.idle], "State") == [["COMPLETED"]], "the idle job's end")
                while_running = wait_for(watched, "the watch's scores", 180)
            finally:
                stop.touch()
        slurm.wait_until_idle()
        wait_for(lambda: all(row[0] for row in slurm.rows(vars(jobs).values(), "AdminComment")), "the verdicts", 120)
    log = {line["job_id"]: line for line in map(json.loads, (site.folder / "verdicts.jsonl").read_text().splitlines())}
    return SimpleNamespace(jobs=jobs, watched=while_running, log=log)


def shown(slurm, job_id):
    ((state, comment),) = slurm.rows([job_id], "State,AdminComment")
    assert state == "COMPLETED"
    verdict, _, model = comment.split()
    return verdict, model.removeprefix("model=")


def test_sacct_shows_an_unseen_search_as_suspect_and_a_numeric_loop_on_the_same_node_as_normal(slurm, ran):
    model = load_model(probe_starter()).id
    assert shown(slurm, ran.jobs.search) == ("aad:suspect", model)
    assert shown(slurm, ran.jobs.loop) == ("aad:normal", model)
    assert shown(slurm, ran.jobs.idle) == ("aad:normal", model)


def test_a_job_on_a_node_without_a_probe_is_scored_from_its_profile_and_says_so(slurm, site, ran):
    assert shown(slurm, ran.jobs.unprobed)[1] == load_model().id
    line = ran.log[ran.jobs.unprobed]
    assert not line["probed"]
    assert f"{site.folder / 'counts'} had no data for it" in line["detail"]


def test_explain_reaches_the_stored_verdict_and_says_why(site, ran):
    (told,) = records(site, "explain", ran.jobs.search)
    assert (told["node"], told["score"]) == ("n1", told["stored"]["score"])
    assert "hash" in told["detail"]


def test_the_watch_saw_them_as_they_ran_and_the_search_outside_any_job_too(site, ran):
    verdicts = [ran.watched[job_id]["verdict"] for job_id in (ran.jobs.search, ran.jobs.loop, OUTSIDE)]
    assert verdicts == ["suspect", "normal", "suspect"]
    assert aad("alerts", "send", "--config", site.config).status == 0
    alerts = [(post.body["kind"], one["job_id"]) for post in site.webhook.taken for one in post.body["alerts"]]
    expected = [("finished-job", ran.jobs.search), ("outside-work", OUTSIDE), ("running-job", ran.jobs.search)]
    assert sorted(alerts) == expected


def test_the_archive_gives_the_same_verdicts(site, ran, tmp_path):
    records(site, "backup", "--preset", "probe", "--day", "yesterday..today", "--out", tmp_path)
    job_ids = ran.jobs.search, ran.jobs.loop
    archived = aad("score", *job_ids, "--source", tmp_path, "--format", "json").records
    assert [one["score"] for one in archived] == [ran.log[job_id]["score"] for job_id in job_ids]


def test_the_doctor_finds_the_probe_at_work_and_the_nodes_without_one(site, ran):
    outcome = aad("doctor", "--config", site.config, "--format", "json")
    found = {one["check"]: one for one in map(json.loads, outcome.out.splitlines()) if "probe" in one["check"]}
    assert {check for check, one in found.items() if one["status"] != "ok"} == {"probe-nodes"}, found
    assert "no probe has reported from n[2-3]" in found["probe-nodes"]["detail"]


@pytest.mark.full
def test_a_campaigns_jobs_make_a_dataset_of_counts(slurm, site, tmp_path):
    labels, plain = slurm.folder / "out/probed-labels.csv", ("--throttled=0", "--hidden=0", "--exclusive=0")
    flags = "--only=nonce,wave", "--runs=1", "--seconds=15", "--nodes=1", "--tasks=1", "--poll=1", *plain
    records(site, "campaign", *flags, "--sbatch=--nodelist=n1", "--out", labels)
    rows = records(site, "dataset", "--preset", "probe", "--labels", labels, "--out", tmp_path / "dataset")
    assert rows == [{"label": label, "jobs": 1, "usable": 1} for label in ("abuse", "normal")]
