"""Jobs keep ending while the worker, the sweep, the probe, slurmdbd and Prometheus are killed and started again.

All are real. n1 has the probe, which Prometheus scrapes, and the other nodes' jobs are scored from their profiles. The
sweep has a store of its own, so that it cannot make up for a job that the worker loses. The seed fixes the jobs and
how long each daemon is up and down; set AADHPC_SOAK_SEED to try another.
"""

import contextlib
import json
import os
import random
import signal
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from types import SimpleNamespace

import pytest

from aadhpc.store.attempts import Attempts
from aadhpc.store.search import Search
from aadhpc.store.verdicts import VerdictStore
from aadhpc.testbed.cgroups import own_cgroup
from aadhpc.testbed.servers.launch import free_port, wait_for
from aadhpc.testbed.servers.prometheus import start_prometheus
from aadhpc.testbed.site import write_config
from tests.end_to_end.probed import built, slurmd_in

pytestmark = pytest.mark.full

SEED = os.environ.get("AADHPC_SOAK_SEED", "0")
SECONDS = 100
UP, DOWN = (4, 30), (0, 10)
REQUEUE_ONCE = '[ -n "$SLURM_RESTART_COUNT" ] || { sleep 2; scontrol requeue $SLURM_JOB_ID; sleep 60; }'
JOBS = [
    ("true",),
    ("sleep 1; exit 3",),
    ("sleep $SLURM_ARRAY_TASK_ID", "--array=0-2"),
    *[("sleep 13", "--nodelist=n1")] * 2,
    ("sleep 13", "--nodelist=n2"),
    ("srun sleep 13", "--nodes=2"),
    (REQUEUE_ONCE, "--requeue"),
]


class Daemon:
    """`start` gives a context in which it runs, and at whose end it is killed."""

    def __init__(self, start):
        self._start, self._running = start, contextlib.ExitStack()

    def start(self):
        self._running.enter_context(self._start())

    def kill(self):
        self._running.close()

    @contextlib.contextmanager
    def down(self):
        self.kill()
        yield
        self.start()


@contextlib.contextmanager
def process(log, *command):
    with log.open("ab") as output, subprocess.Popen(command, stdout=output, stderr=output, process_group=0) as running:
        try:
            yield
        finally:
            os.killpg(running.pid, signal.SIGKILL)  # with its calls to Slurm, as systemd would
    assert running.returncode == -signal.SIGKILL, log.read_text()[-3000:]


def keep_killing(name, down, until):
    chance, kills = random.Random(f"{SEED} {name}"), 0
    while time.monotonic() + (up := chance.uniform(*UP)) < until:
        time.sleep(up)
        with down():
            kills += 1
            time.sleep(chance.uniform(*DOWN))
    return kills


def keep_submitting(slurm, search, until):
    chance, job_ids = random.Random(SEED), []
    while time.monotonic() < until:
        is_search = len(job_ids) % 12 == 0
        job = (f"timeout 14 {search} never", "--nodelist=n1", "--job-name=search") if is_search else chance.choice(JOBS)
        job_ids.append(slurm.submit(*job, "--output=/dev/null"))
        time.sleep(chance.uniform(0, 3))
        hurry_requeued(slurm)
    return job_ids


def hurry_requeued(slurm):
    """They would wait for two minutes. Returns whether the queue is empty."""
    queue = [line.split("|") for line in slurm.run("squeue", "--noheader", "--format=%i|%r|%S").splitlines()]
    for job_id, reason, start in queue:
        if reason == "BeginTime" and start.isdigit() and int(start) > time.time() + 10:
            slurm.run("scontrol", "update", f"job={job_id}", "StartTime=now+3")
    return not queue


def stored_in(path):
    with VerdictStore(path) as store:
        return list(store.find(Search(with_superseded=True)))


@pytest.fixture(scope="module")
def soaked(slurm, tmp_path_factory):
    folder, prometheus, exporter = tmp_path_factory.mktemp("soak"), free_port(), free_port()
    probe = {"source": f"prometheus://127.0.0.1:{prometheus}", "listen": f"127.0.0.1:{exporter}", "node": "n1"}
    config = write_config(folder, slurm, slurm.profiles, wait=15, probe=probe, sweep={"look_back_hours": 0.01})
    aad, own_files = (sys.executable, "-m", "aadhpc"), ("--store", folder / "swept.db", "--log", folder / "swept.jsonl")
    sweep = (*aad, "sweep", "--config", config, "--field", "none", *own_files)
    search = built("ripemd_search", slurm.folder / "out")
    with own_cgroup() as cgroup, slurmd_in(cgroup, slurm), contextlib.ExitStack() as stack:
        starts = {
            "Prometheus": partial(start_prometheus, folder, scrape={"n1": exporter}, port=prometheus),
            "probe": partial(process, folder / "probe.out", *aad, "probe", "--config", config, "--cgroup", cgroup),
            "worker": partial(process, folder / "worker.out", *aad, "worker", "--config", config),
            "sweep": partial(process, folder / "sweep.out", "sh", "-c", 'while :; do "$@"; sleep 5; done', "-", *sweep),
        }
        downs = {"slurmdbd": slurm.without_slurmdbd}
        for name, start in starts.items():
            stack.callback((daemon := Daemon(start)).kill)
            daemon.start()
            downs[name] = daemon.down
        wait_for((folder / "swept.db").exists, "the first sweep")
        with ThreadPoolExecutor(len(downs)) as pool:
            until = time.monotonic() + SECONDS
            kills = {name: pool.submit(keep_killing, name, down, until) for name, down in downs.items()}
            job_ids = keep_submitting(slurm, search, until)
        kills = {name: future.result() for name, future in kills.items()}
        wait_for(partial(hurry_requeued, slurm), "the queue to empty", 240)
        wait_for(lambda: not any((folder / "spool").iterdir()), "the worker to empty the spool", 300)
        slurm.wait_for_accounting(job_ids)
        runs = {run.key: run for run in slurm.accounting.runs_of(job_ids)}
        wait_for(lambda: {one.run for one in stored_in(folder / "swept.db")} >= set(runs), "the sweep's verdicts", 120)
    return SimpleNamespace(folder=folder, runs=runs, kills=kills, stored=stored_in(folder / "verdicts.db"))


def test_everything_was_killed_and_the_jobs_were_of_every_kind(soaked):
    assert min(soaked.kills.values()) >= 2
    assert {run.state for run in soaked.runs.values()} == {"COMPLETED", "FAILED", "REQUEUED"}
    assert {one.record["probed"] for one in soaked.stored if one.record["score"] is not None} == {True, False}


@pytest.mark.parametrize(("store", "log"), [("verdicts.db", "verdicts.jsonl"), ("swept.db", "swept.jsonl")])
def test_every_run_has_one_verdict_and_none_was_given_up(soaked, store, log):
    stored = [one for one in stored_in(soaked.folder / store) if one.run in soaked.runs]
    assert Counter((one.run, one.current) for one in stored) == {(key, True): 1 for key in soaked.runs}
    assert [one.record for one in stored if one.record["reason"] == "failed"] == []
    logged = Counter(json.loads(line)["id"] for line in (soaked.folder / log).read_text().splitlines())
    # The last sweep may have been killed before it had logged all that it stored.
    assert set(logged.values()) == {1}
    assert {one.id for one in stored if one.is_published or store == "verdicts.db"} <= set(logged)
    with VerdictStore(soaked.folder / store) as opened:
        assert Attempts(opened).never_in_accounting() == []


def test_sacct_shows_the_verdict_of_each_jobs_newest_run(soaked):
    newest = {run.job_id: run for run in sorted(soaked.runs.values(), key=lambda run: run.end)}
    comments = {one.run: one.comment for one in soaked.stored}
    shown = {job_id: run.comments.get("AdminComment") for job_id, run in newest.items()}
    assert shown == {job_id: comments[run.key] for job_id, run in newest.items()}


def test_no_gap_in_the_counts_cleared_a_search(soaked):
    searches = [one.record for one in soaked.stored if soaked.runs[one.run].name == "search"]
    assert searches
    assert [record for record in searches if record["probed"] and record["verdict"] == "normal"] == []


def test_no_node_was_drained_and_nothing_crashed(slurm, soaked):
    wait_for(lambda: slurm.run("sinfo", "-h", "-p", "main", "-o", "%D %t").strip() == "3 idle", "idle nodes")
    assert "DRAIN" not in slurm.run("sacctmgr", "-nP", "show", "event", "format=State")
    assert [path.name for path in soaked.folder.glob("*.out") if "Traceback" in path.read_text()] == []
