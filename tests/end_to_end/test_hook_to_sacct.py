"""Real jobs on a real Slurm, through the hook and a running worker, to sacct.

Live jobs vary with the machine's load, so their classes are not asserted: only that sacct shows what `aad score` says.
"""

import json
import sys
from types import SimpleNamespace

import pytest

from aadhpc.core.verdict import Verdict
from aadhpc.telemetry.presets import PROFILE_METRICS
from aadhpc.telemetry.source import Stream
from aadhpc.testbed.checkout import NONCE_SEARCH
from aadhpc.testbed.samples import recording_of
from aadhpc.testbed.servers.launch import wait_for
from aadhpc.testbed.site import running_worker, write_config
from tests.support import aad


def busy(seconds):
    return f"timeout {seconds} sh -c 'while :; do :; done'; true"


def holding(megabytes, seconds=13):
    """Tells jobs apart by their memory, and so by their scores."""
    return f"{sys.executable} -c \"import sys, time; held = b'x' * ({megabytes} << 20); time.sleep({seconds})\""


def state_is(slurm, job_id, state):
    return lambda: slurm.run("squeue", "-h", "-j", job_id, "-o", "%T").strip() == state


@pytest.fixture(scope="module")
def site(slurm, tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    config = write_config(folder, slurm, slurm.profiles, wait=6)
    with running_worker(config):
        jobs = {
            "requeued": slurm.submit(busy(13)),
            "cancelled": slurm.submit("sleep 300"),
            "plain": slurm.submit(busy(13), "--job-name=a|b\n'c\""),
            "array": slurm.submit(holding("$((SLURM_ARRAY_TASK_ID * 20))"), "--array=1-3"),
            "instant array": slurm.submit("true", "--array=1-2"),
            "heterogeneous": slurm.submit(f"srun {holding(1)} : {holding(60)}", "-n1", ":", "-n1"),
            "two nodes": slurm.submit(f"srun {holding(5)}", "--nodes=2"),
            "unprofiled": slurm.submit("sleep 13", "--profile=none"),
            "unprofiled step": slurm.submit("srun --profile=none sleep 13"),
            "jobstats": slurm.submit("true", "--hold"),
            "never ran": slurm.submit("true", "--hold"),
        }
        slurm.run("scancel", jobs["never ran"])
        slurm.run("scontrol", "update", f"job={jobs['jobstats']}", "AdminComment=JS1:H4sI")
        slurm.run("scontrol", "release", jobs["jobstats"])
        for name, command in (("requeued", ["scontrol", "requeue"]), ("cancelled", ["scancel"])):
            wait_for(lambda name=name: any(slurm.profiles.glob(f"*/{jobs[name]}_batch_*")), f"the {name} job to start")
            slurm.run(*command, jobs[name])
        wait_for(state_is(slurm, jobs["requeued"], "PENDING"), "the requeue")
        slurm.run("scontrol", "update", f"job={jobs['requeued']}", "StartTime=now+2")
        slurm.wait_until_idle()
        wait_for(lambda: not any((folder / "spool").iterdir()), "the worker to empty the spool", 120)
    log = [json.loads(line) for line in (folder / "verdicts.jsonl").read_text().splitlines()]
    return SimpleNamespace(config=config, jobs=jobs, log=log)


def scored(site, name):
    """For each run, its id and the comment that `aad score` implies."""
    records = aad("score", site.jobs[name], "--config", site.config, "--format", "json").records
    return [
        [
            record["job_id"],
            Verdict(None, record["verdict"], record["model"], record["score"], record["reason"]).comment(),
        ]
        for record in records
    ]


def shown(slurm, site, name, field="AdminComment"):
    return slurm.rows([site.jobs[name]], f"JobID,{field}")


@pytest.mark.parametrize(("name", "runs"), [("plain", 1), ("array", 3), ("heterogeneous", 2), ("two nodes", 1)])
def test_sacct_shows_the_score_of_each_run(slurm, site, name, runs):
    rows = shown(slurm, site, name)
    assert sorted(rows) == sorted(scored(site, name))
    assert [" score=" in comment for _, comment in rows] == [True] * runs


@pytest.mark.parametrize("name", ["array", "heterogeneous"])
def test_each_part_is_scored_on_its_own_telemetry(site, name):
    parts = [line for line in site.log if line["job_id"].startswith((f"{site.jobs[name]}_", f"{site.jobs[name]}+"))]
    assert len({line["score"] for line in parts}) == len(parts) > 1


@pytest.mark.parametrize(
    ("name", "reasons"),
    [("instant array", ["too-short"] * 2), ("unprofiled", ["no-data"]), ("unprofiled step", ["partial-data"])],
)
def test_jobs_that_cannot_be_scored_say_why(slurm, site, name, reasons):
    assert [comment for _, comment in shown(slurm, site, name)] == [f"aad:unscored reason={why}" for why in reasons]
    assert sorted(shown(slurm, site, name)) == sorted(scored(site, name))


def test_a_cancelled_job(slurm, site):
    assert shown(slurm, site, "cancelled") == scored(site, "cancelled")


def test_a_requeued_jobs_first_run_is_in_the_log_alone(slurm, site):
    first, second = scored(site, "requeued")
    assert shown(slurm, site, "requeued") == [[first[0], ""], second]
    assert " score=" in second[1]
    lines = [line for line in site.log if line["job_id"] == site.jobs["requeued"]]
    assert [line["comment_state"] for line in lines] == ["skipped", "written"]


def test_another_tools_text_is_kept_and_another_field_can_be_chosen(slurm, site, tmp_path):
    flags = ("--write", "--field", "SystemComment", "--store", tmp_path / "db", "--log", tmp_path / "log")
    assert aad("score", site.jobs["jobstats"], "--config", site.config, *flags).status == 0
    assert shown(slurm, site, "jobstats", "AdminComment,SystemComment") == [
        [site.jobs["jobstats"], "JS1:H4sI", "aad:unscored reason=too-short"]
    ]


def test_a_job_cancelled_before_it_started_fires_no_hook_but_can_be_scored(slurm, site):
    assert scored(site, "never ran") == [[site.jobs["never ran"], "aad:unscored reason=never-ran"]]


def test_every_run_is_logged_once_and_no_node_was_harmed(slurm, site):
    assert len({(line["raw_id"], line["start"]) for line in site.log}) == len(site.log) == 15
    assert slurm.run("sinfo", "-h", "-p", "main", "-o", "%D %t").strip() == "3 idle"


def test_an_unknown_job(site):
    aad("score", "999999", "--config", site.config).fails_with(2, "job 999999 is not in accounting")


def test_from_hook_to_sacct_with_the_metrics_in_kairosdb(slurm, kairosdb, recorded_jobs, recorded_profiles, tmp_path):
    """A recorded hash search is replayed over a real job's time, and only once the worker is waiting for it."""
    config = write_config(tmp_path, slurm, kairosdb.location, wait=300)
    with running_worker(config):
        job_id = slurm.submit("sleep 14", "--profile=none")
        slurm.wait_for_accounting([job_id])
        ((start, node, comment),) = slurm.rows([job_id], "Start,NodeList,AdminComment")
        assert (comment, len(list((tmp_path / "spool").iterdir()))) == ("", 1)
        recorded = recorded_jobs[NONCE_SEARCH]
        kairosdb.load(
            (node, Stream(one.metric, one.tags, one.times - recorded.start + int(start) - 2, one.values))
            for _, one in recording_of(recorded_profiles, recorded, PROFILE_METRICS)
        )
        comment = wait_for(lambda: slurm.rows([job_id], "AdminComment")[0][0], "the verdict")
    assert comment.startswith("aad:suspect score=")


def test_a_judgement_corrects_the_comments_of_a_whole_array(slurm, tmp_path):
    config = write_config(tmp_path, slurm, slurm.profiles, wait=0)
    array = slurm.submit("true", "--array=1-3")
    slurm.wait_for_accounting([f"{array}_{task}" for task in (1, 2, 3)])
    assert aad("worker", "--once", "--config", config).status == 0
    assert slurm.rows([array], "AdminComment") == [["aad:unscored reason=too-short"]] * 3
    assert aad("label", array, "normal", "--why", "it's `true`; nothing else", "--config", config).status == 0
    assert slurm.rows([array], "AdminComment") == [["aad:normal reason=reviewed"]] * 3
