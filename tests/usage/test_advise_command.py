import json
import os
import subprocess
import sys
import time

import numpy as np
import pytest

from aadhpc.core.config import Config
from aadhpc.core.history import History
from aadhpc.jobs.history import recent
from aadhpc.testbed.samples import T0
from tests.support import aad
from tests.usage.advice_support import GIB, HABITS, HOUR, as_history, generated_jobs, write_jobs


@pytest.fixture(autouse=True)
def _no_sbatch_settings(monkeypatch):
    for name in [name for name in os.environ if name.startswith("SBATCH_")]:
        monkeypatch.delenv(name)


@pytest.fixture(scope="module")
def jobs(tmp_path_factory):
    return write_jobs(tmp_path_factory.mktemp("advise") / "jobs.psv", generated_jobs(1200))


def advised(jobs, *arguments):
    (record,) = aad("advise", "--jobs", jobs, "--format", "json", *arguments).records
    return record


def test_a_script_gets_its_own_habits_time_size_and_wait(jobs, tmp_path):
    script = tmp_path / "job.sh"
    script.write_text("#!/bin/sh\n#SBATCH -J steady -N 4 --ntasks-per-node=8\n#SBATCH --time=8:00:00\nsrun model\n")
    advice = advised(jobs, script, "--user", "ada")
    assert 3060 <= advice["walltime_s"] <= 3600
    assert advice["walltime_s"] % 60 == 0
    assert advice["risk"] <= 0.05
    assert advice["runtime_s"] == pytest.approx(3000, rel=0.03)
    assert advice["wait_s"] == pytest.approx(2400, rel=0.15)
    assert (advice["typical_nodes"], advice["typical_cpus"], advice["typical_memory_bytes"]) == (4, 32, 8 * GIB)
    names = generated_jobs(1200)["name"]
    assert [names[int(job_id) - 1] for job_id in advice["similar_jobs"]] == ["steady"] * 5

    text = aad("advise", script, "--jobs", jobs, "--user", "ada").out
    assert f"--time={advice['time']}\n" in text
    assert all(words in text for words in ("4 nodes", "8.0G", "similar jobs", "not from today's queue"))
    assert "may include page cache" in text
    assert advice["memory_includes_page_cache"] is None


@pytest.mark.parametrize(("release", "is_included"), [("23.02.7", False), ("24.11.5", True), (None, None)])
def test_advice_from_accounting_says_whether_its_memory_has_page_cache(tmp_path, monkeypatch, release, is_included):
    settings = f"as of 1\nSlurmUser = slurm\nJobAcctGatherType = jobacct_gather/cgroup\nSLURM_VERSION = {release}"
    (tmp_path / "scontrol").write_text(f"#!/bin/sh\necho '{settings}'\nexit {int(not release)}\n")
    (tmp_path / "scontrol").chmod(0o755)
    (config := tmp_path / "aadhpc.yaml").write_text(json.dumps({"slurm": {"bin_dir": str(tmp_path)}}))
    monkeypatch.setattr(recent, "recent_history", lambda *_: as_history(generated_jobs(200)))
    flags = "advise", "--config", config, "--user", "ada"
    assert aad(*flags, "--format", "json").records[0]["memory_includes_page_cache"] is is_included
    text = aad(*flags).out
    assert ("memory includes page cache" in text, "page cache" in text) == (bool(is_included), is_included is not False)


def test_less_risk_takes_more_time(jobs):
    times = [advised(jobs, "-u", "ada", "-J", "erratic", "--risk", risk)["walltime_s"] for risk in ("50%", 0.1, "1%")]
    assert 400 < times[0] < 900 < times[1] < times[2] <= 8 * HOUR


def test_a_request_that_is_too_short_is_kept_and_its_real_risk_is_told(jobs):
    outcome = aad("advise", "--jobs", jobs, "-u", "ed", "-J", "tight", "-t", "60", "--format", "json")
    (advice,) = outcome.records
    assert advice["walltime_s"] == HOUR
    assert advice["risk"] == pytest.approx(0.386, abs=0.15)
    assert "above the 5% asked for" in outcome.err


def test_asking_for_less_does_not_make_a_job_shorter(jobs):
    assert advised(jobs, "-u", "ada", "-J", "steady", "-t", "20")["risk"] > 0.9
    assert advised(jobs, "-u", "bo", "-t", "20")["risk"] > 0.9
    assert 3060 <= advised(jobs, "-u", "ada", "-J", "steady", "-t", "120")["walltime_s"] < 7200


def test_a_newcomer_gets_their_fields(jobs):
    physics, biology = (advised(jobs, "-u", "zed", "-A", account) for account in ("physics", "biology"))
    assert biology["walltime_s"] < 600 < 4000 < physics["walltime_s"] < 7000
    assert (physics["typical_nodes"], biology["typical_nodes"]) == (4, 1)
    assert "account biology" in biology["basis"]
    outcome = aad("advise", "--jobs", jobs, "-u", "zed")
    assert "all users" in outcome.out
    assert "give --account" in outcome.err


def test_a_few_jobs_claim_no_risk(tmp_path):
    jobs = write_jobs(tmp_path / "few.psv", generated_jobs(8, habits=HABITS[:1]))
    outcome = aad("advise", "--jobs", jobs, "-u", "ada", "-t", "4:00:00", "--format", "json")
    assert [(advice["walltime_s"], advice["risk"]) for advice in outcome.records] == [(4 * HOUR, None)]
    assert "takes 19 like jobs" in outcome.err
    assert advised(jobs, "-u", "ada", "--risk", 0.2)["walltime_s"] < 3300
    fewer = write_jobs(tmp_path / "fewer.psv", generated_jobs(3))
    aad("advise", "--jobs", fewer).fails_with(2, "too little history")
    aad("advise", "--jobs", fewer, "--replay", 0.3).fails_with(2, "too little history")


def with_own(path, *batches, others=100, without=()):
    """Others' short jobs, then al's. A batch is a count, a runtime, a limit, a state and a number of nodes."""
    columns = generated_jobs(others, habits=HABITS[3:5])
    own = [batch[1:] for batch in batches for _ in range(batch[0])]
    runtime, limit, state, nodes = map(np.array, zip(*own, strict=True))
    submit = columns["submit"][-1] + 600 * np.arange(len(own))
    added = {"user": "al", "account": "biology", "name": "md", "partition": "main", "memory": GIB, "state": state}
    added |= {"job_id": (others + 1 + np.arange(len(own))).astype(str), "submit": submit, "start": submit}
    added |= {"end": submit + runtime, "runtime": runtime, "time_limit": limit, "node_count": nodes, "cpus": 8 * nodes}
    joined = {name: np.append(values, np.broadcast_to(added[name], len(own))) for name, values in columns.items()}
    return write_jobs(path / "own.psv", joined, without)


SHORT = (25, 300, 24 * HOUR, "COMPLETED", 1)


@pytest.mark.parametrize("count", [1, 4])
def test_a_users_own_few_jobs_are_not_overruled(tmp_path, count):
    advice = advised(with_own(tmp_path, (count, 10 * HOUR, 24 * HOUR, "COMPLETED", 1)), "-u", "al", "-J", "md")
    assert (advice["walltime_s"], advice["runtime_s"], advice["risk"]) == (20 * HOUR, 10 * HOUR, None)


@pytest.mark.parametrize("state", ["CANCELLED", "RUNNING"])
def test_unfinished_jobs_would_have_run_on(tmp_path, state):
    advice = advised(with_own(tmp_path, SHORT, (20, 9 * HOUR, 24 * HOUR, state, 1)), "-u", "al", "-t", "24:00:00")
    assert (advice["walltime_s"], advice["risk_at_most"]) == (24 * HOUR, True)


def test_a_job_whose_end_was_never_recorded_says_nothing(tmp_path):
    jobs = with_own(tmp_path, (3, 300, HOUR, "RUNNING", 1), SHORT)
    assert advised(jobs, "-u", "al")["walltime_s"] == 300


def test_size_is_used_or_warned_of(tmp_path):
    jobs = with_own(tmp_path, SHORT, SHORT, SHORT, (2, 9 * HOUR, 24 * HOUR, "COMPLETED", 64))
    assert advised(jobs, "-u", "al", "-N", 1)["walltime_s"] == 300
    assert advised(jobs, "-u", "al", "-N", 64)["walltime_s"] >= 9 * HOUR
    assert "near this one's size" in aad("advise", "--jobs", jobs, "-u", "al", "-N", 16).err


@pytest.mark.parametrize("others", [100, 400])
def test_no_risk_is_invented_beyond_the_jobs_that_were_killed(tmp_path, others):
    def told(*batches):
        return aad("advise", "--jobs", with_own(tmp_path, *batches, others=others), "-u", "al", "-t", "7-0").out

    assert "7-00:00:00\nrisk     unknown\nruntime  at least 01:00:00" in told((6, HOUR, HOUR, "TIMEOUT", 1))
    assert "at most 11%" in told(SHORT, (2, HOUR, HOUR, "TIMEOUT", 1))


@pytest.mark.parametrize("others", [100, 400])
def test_the_runtime_may_exceed_the_request(tmp_path, others):
    jobs = with_own(tmp_path, (8, 20 * HOUR, 24 * HOUR, "COMPLETED", 1), others=others)
    advice = advised(jobs, "-u", "al", "-t", 60)
    assert (advice["walltime_s"], advice["runtime_s"], advice["runtime_at_least"]) == (HOUR, 20 * HOUR, False)


def test_a_history_that_hides_kills_is_warned_of(tmp_path):
    outcome = aad("advise", "--jobs", with_own(tmp_path, SHORT, without=("state", "time_limit")), "-u", "al")
    assert outcome.status == 0
    assert all(words in outcome.err for words in ("count as completed", "State, Timelimit", "sacct"))


def table_of(path, rows):
    """A job an hour of user al's, among others' short ones. A row has the columns in which it is not the usual one."""
    usual = {"name": "md", "nodes_req": 1, "runtime": HOUR, "time_limit_s": 48 * HOUR, "state": "COMPLETED", "gpus": 0}
    usual |= {"user": "al", "mem_req_gb": 200, "max_mem_gb": 2.9}
    others = [{"user": f"user{number % 4}", "runtime": 60 + 37 * number % 900} for number in range(400)]
    jobs = [
        {"job_id": number, "submit": T0 + HOUR * number} | usual | row for number, row in enumerate(others + rows, 1)
    ]
    lines = [["start", *jobs[0]], *([job["submit"], *job.values()] for job in jobs)]
    (path := path / "jobs.csv").write_text("".join(",".join(map(str, line)) + "\n" for line in lines))
    return path


def test_jobs_with_gpus_and_without_are_told_apart(tmp_path):
    habits = [{"gpus": 1, "runtime": 1800}, {"runtime": 8 * HOUR}] * 25
    jobs = table_of(tmp_path, [row | {"runtime": row["runtime"] + number} for number, row in enumerate(habits)])
    (script := tmp_path / "md").write_text("#!/bin/sh\n#SBATCH --gres=gpu:1 -t 2-0\n")
    for with_gpus in (["--gpus", 1], [script]):
        advice = advised(jobs, "-u", "al", *with_gpus)
        assert 1800 < advice["walltime_s"] < 2 * HOUR
        assert (advice["runtime_s"], advice["typical_gpus"]) == (pytest.approx(1830, rel=0.1), 1)
    advice = advised(jobs, "-u", "al")
    assert advice["walltime_s"] > 8 * HOUR
    assert (advice["runtime_s"], advice["typical_gpus"]) == (pytest.approx(8 * HOUR, rel=0.1), None)
    assert "of all users with a like size and GPUs" in advised(jobs, "-u", "user1", "--gres", "gpu")["basis"]


def test_gpus_that_the_history_does_not_show_are_warned_of(tmp_path):
    outcome = aad("advise", "--jobs", with_own(tmp_path, SHORT), "-u", "al", "-G", 2)
    assert "--time=00:05:00" in outcome.out
    assert "takes no account of GPUs" in outcome.err


def test_the_timeouts_of_large_jobs_are_not_held_against_small_ones(tmp_path):
    small = [{"nodes_req": 10, "runtime": 27 * HOUR + 3000 * number} for number in range(9)]
    large = [{"nodes_req": 30, "runtime": 48 * HOUR, "state": "TIMEOUT"}] * 40
    jobs = table_of(tmp_path, small + large)
    advice = advised(jobs, "-u", "al", "-N", 10, "-t", "2-0")
    assert advice["risk"] < 0.15
    assert advice["runtime_s"] == pytest.approx(30 * HOUR, rel=0.15)
    assert advised(jobs, "-u", "al", "-N", 30, "-t", "2-0")["risk"] > 0.5


def memory_told(tmp_path, rows, *flags):
    arguments = "advise", "--jobs", table_of(tmp_path, rows), "-u", "al", "--method", "baseline", *flags
    (advice,) = aad(*arguments, "--format", "json").records
    return advice["mem"], advice["mem_risk"], aad(*arguments).out


def test_memory_that_is_asked_for_in_vain(tmp_path):
    mem, risk, text = memory_told(tmp_path, [{}] * 39, "--mem", "200G")
    assert (mem, risk) == ("3800M", 1 / 40)
    assert "--mem=3800M, with a risk of about" in text
    assert "it asks for 200.0G, and like jobs typically used 2.9G a node" in text


def test_memory_is_for_each_node_or_for_each_cpu(tmp_path):
    jobs = write_jobs(tmp_path / "jobs.psv", generated_jobs(60, habits=HABITS[:1]))
    by_node, by_cpu = (advised(jobs, "-u", "ada", "-N4", "-n32", flag, "8G") for flag in ("--mem", "--mem-per-cpu"))
    assert (by_node["mem"], by_node["mem_per"], by_cpu["mem"], by_cpu["mem_per"]) == ("2600M", "node", "320M", "cpu")


def test_the_node_with_the_largest_task_decides_the_memory(tmp_path):
    lines = ["JobID|User|State|Submit|Start|End|NNodes|NTasks|MaxRSS|TRESUsageInTot"]
    for job in range(1, 31):
        times = f"COMPLETED|{T0 + HOUR * job}|{T0 + HOUR * job}|{T0 + HOUR * job + 600}"
        lines += [f"{job}|al|{times}|8|||", f"{job}.0||{times}|8|8|16G|mem=24G"]
    (jobs := tmp_path / "jobs.psv").write_text("\n".join(lines) + "\n")
    assert advised(jobs, "-u", "al", "-N", 8)["mem"] == "20G"


def test_a_job_that_ran_out_of_memory_needed_more_than_it_asked_for(tmp_path):
    killed = [{"state": "OUT_OF_MEMORY", "mem_req_gb": 8, "max_mem_gb": 1, "runtime": 5}] * 5
    fitted = [{"mem_req_gb": 8}] * 25
    mem, risk, text = memory_told(tmp_path, fitted + killed, "--mem", "8G")
    assert (mem, risk) == (None, None)
    assert "5 ran out of memory; none has finished with more" in text
    mem, risk, _ = memory_told(tmp_path, fitted + killed + [{"mem_req_gb": 14, "max_mem_gb": 12}] * 10, "--mem", "8G")
    assert mem == "15G"
    assert risk <= 0.05


def test_what_the_history_cannot_tell_of_memory_is_said(tmp_path):
    mem, risk, text = memory_told(tmp_path, [{}] * 6, "--mem", "200G")
    assert (mem, risk) == ("6000M", None)
    assert "a risk of 5% takes 19" in text
    assert memory_told(tmp_path, [{}] * 39, "-J", "md2")[1] == 1 / 40
    mem, risk, text = memory_told(tmp_path, [{}] * 39, "-J", "assemble")
    assert (mem, risk, "none had this name" in text) == ("6000M", None, True)
    assert memory_told(tmp_path, [{}] * 39, "-N", 8)[1] is None
    mem, _, text = memory_told(tmp_path, [{}] * 2 + [{"runtime": 40}] * 30, "--mem", "200G")
    assert mem is None
    assert "fewer than 5 jobs of user al show" in text


def test_an_account_in_any_case_and_an_unknown_one(jobs):
    assert "account biology" in advised(jobs, "-u", "zed", "-A", "BIOLOGY")["basis"]
    assert "has the account geology" in aad("advise", "--jobs", jobs, "-u", "zed", "-A", "geology").err


def test_the_other_methods(jobs):
    columns = generated_jobs(1200)
    latest = columns["runtime"][columns["user"] == "cy"][-5:]
    baseline = advised(jobs, "-u", "cy", "--method", "baseline")
    assert (baseline["walltime_s"], baseline["risk"]) == (60 * np.ceil(1.2 * latest.max() / 60), None)
    paper = advised(jobs, "-u", "cy", "-N", 1, "--mem", "2G", "--method", "paper")
    assert paper["runtime_s"] == pytest.approx(245**1.05, rel=0.2)
    assert paper["walltime_s"] == pytest.approx(10**0.3 * paper["runtime_s"], abs=61)
    aad("advise", "--jobs", jobs, "-u", "zed", "--method", "baseline").fails_with(2, "a job of zed's own")


def test_a_replay_prints_only_jobs_and_tells_its_figures_beside_them(jobs):
    outcome = aad("advise", "--jobs", jobs, "--replay", 0.3, "--risk", 0.1, "--format", "json")
    records = outcome.records
    assert [record["job_id"] for record in records] == [str(number) for number in range(841, 1201)]
    assert all(0 < record["walltime_s"] <= record["request_s"] for record in records)
    scored = [record for record in records if 30 < record["actual_runtime_s"] < record["request_s"]]
    ratios = np.array([record["actual_runtime_s"] / record["walltime_s"] for record in scored])
    accuracy, rate = ratios[ratios <= 1].mean(), (ratios > 1).mean()
    assert f"accuracy {accuracy:.1%} at an under-estimate rate of {rate:.1%}" in outcome.err
    assert "error of the wait" in outcome.err
    summary = advised(jobs, "--replay", "30%", "--risk", 0.1, "--summary", "--per-job")
    assert (summary["accuracy"], summary["under_estimate_rate"]) == pytest.approx((accuracy, rate))


@pytest.mark.parametrize("without", [("time_limit",), ("account", "partition", "name", "state", "node_count", "cpus")])
def test_columns_that_advice_can_do_without(tmp_path, without):
    jobs = write_jobs(tmp_path / "jobs.psv", generated_jobs(600), without)
    assert 3000 < advised(jobs, "-u", "bo", "-N", 4, "-J", "sweep", "-p", "main", "--risk", 0.2)["walltime_s"] < 8000
    assert advised(jobs, "--replay", 0.3, "--risk", 0.2, "--summary")["under_estimate_rate"] <= 0.2


def test_a_missing_column_is_named(tmp_path):
    jobs = write_jobs(tmp_path / "jobs.psv", generated_jobs(20), ["submit"])
    aad("advise", "--jobs", jobs).fails_with(2, "Submit", "sacct")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--risk", "5"], "0.1 or 10%"),
        (["--risk", "nan"], "not a share"),
        (["--replay", "0"], "not a share"),
        (["--time", "2h"], "not a time limit"),
        (["--summary"], "goes with --replay"),
        (["--replay", "0.3", "--nodes", "2"], "leave out --nodes"),
        (["--prepare"], "set advice.folder"),
        (["--prepare", "--replay", "0.3"], "does not go with --replay"),
        (["--submitted", "7", "-t", "5"], "does not go with --time"),
        (["--submitted", "7"], "needs a prepared model"),
        (["--field", "qos"], "QOS"),
        (["absent.sh"], "cannot read the script"),
    ],
)
def test_bad_input(jobs, arguments, words):
    aad("advise", "--jobs", jobs, *arguments).fails_with(2, words)


def test_names_stay_text(jobs):
    outcome = aad("advise", "--jobs", jobs, "-u", "=%s\x1b[2J", "--format", "csv")
    assert outcome.status == 0
    assert "\x1b" not in outcome.out + outcome.err
    assert outcome.out.splitlines()[1].startswith("'=%s")


def test_only_the_papers_method_needs_an_extra(jobs):
    def without_extras(*arguments):
        hide = "import sys; sys.modules.update(dict.fromkeys(['scipy', 'sklearn', 'matplotlib']))"
        command = [sys.executable, "-c", f"{hide}; from aadhpc.cli.main import aad; aad()", "advise", "--jobs", jobs]
        return subprocess.run([*command, "-u", "ada", *arguments], capture_output=True, text=True, timeout=120)

    assert "--time=" in without_extras().stdout
    assert "the `usage` extra" in without_extras("--method", "paper").stderr


def test_a_busy_sites_accounting_is_asked_for_little_but_the_users_own(monkeypatch):
    whole = as_history(generated_jobs(3000))
    start, end = whole.numbers("start"), whole.numbers("end")
    now, read = end.max() + 1, []

    def accounting(config, since, until, users):
        mine = whole.is_one_of("user", users) if users else True
        read.append(part := whole.take((end >= since) & (start < until) & mine))
        return part if len(part) else History(part.table.select([]).slice(0, 0), "nothing")

    monkeypatch.setattr(recent, "accounting_history", accounting)
    found = recent.recent_history(Config(), "cy", now, 90, enough=200)
    wanted = whole.take((end >= now - 2 * 86_400) | whole.is_one_of("user", ["cy"]))
    assert sorted(found.table["job_id"].to_pylist()) == sorted(wanted.table["job_id"].to_pylist())
    assert sum(map(len, read)) < 800


def test_a_user_without_privileges_or_history_gets_their_default_accounts(slurm, tmp_path, monkeypatch):
    if os.geteuid():
        pytest.skip("only root can run commands as another user")
    for program in ("sacct", "sacctmgr"):
        as_daemon = f"{slurm.folder}/in setpriv --reuid=1 --regid=1 --clear-groups"
        (tmp_path / program).write_text(f'#!/bin/sh\ncd /\nexec {as_daemon} {program} "$@"\n')
        (tmp_path / program).chmod(0o755)
    (config := tmp_path / "aadhpc.yaml").write_text(json.dumps({"slurm": {"bin_dir": str(tmp_path)}}))
    slurm.run("sacctmgr", "-i", "add", "account", "geology")
    slurm.run("sacctmgr", "-i", "add", "user", "daemon,root", "account=geology")
    try:
        with monkeypatch.context() as patch:
            patch.setenv("SBATCH_ACCOUNT", "geology")
            slurm.finished_array(6, 500, int(time.time()) - 5 * 86_400)
        (advice,) = aad("advise", "--config", config, "-u", "daemon", "--risk", 0.2, "--format", "json").records
    finally:
        slurm.run("sacctmgr", "-i", "remove", "user", "daemon")
        slurm.run("sacctmgr", "-i", "remove", "account", "geology")
    assert (advice["basis"], advice["time"]) == ("6 recent jobs of account geology", "00:09:00")
    assert advice["queue_known"]
