"""The watch and the sweep on the probe's counts, which are generated: running jobs, and work outside any job."""

import pwd
import re
import time

import numpy as np
import pytest

from aadhpc import load_model
from aadhpc.core.config import load_config
from aadhpc.core.evidence import Executable, Match
from aadhpc.core.times import HOUR
from aadhpc.probe.identities import identities_folder, write_executables
from aadhpc.service.watch.setup import watching
from aadhpc.telemetry.presets import PROFILE_METRICS
from aadhpc.telemetry.source import Stream
from aadhpc.testbed.generated.counts import FLOAT_LOOP, SEARCH, Work, readings, write_folder
from aadhpc.testbed.samples import write_long_csv
from aadhpc.testbed.servers.receivers import start_webhook

DAEMON = f"uid-{pwd.getpwnam('daemon').pw_uid}"


@pytest.fixture
def webhook(probed):
    with start_webhook() as webhook:
        probed.configure(alerts={"webhook": {"url": webhook.url}})
        probed.records("sweep")  # the channel is older than any verdict
        yield webhook


def alerts(site, webhook):
    assert site.aad("alerts", "send").status == 0
    return [(post.body["kind"], one["job_id"], one["node"]) for post in webhook.taken for one in post.body["alerts"]]


def watch(site, nodes, moments):
    """Each round's records by job. `nodes` are the readings of each, which are written as their time comes."""
    rounds, written = [], 0
    with watching(load_config(site.config), once=False) as its:
        for now in moments:
            write_folder(site.counts, *([r for r in one if written < r.milliseconds / 1000 <= now] for one in nodes))
            rounds.append({record["job_id"]: record for record in its.round(now)})
            written = now
    return rounds


def test_a_job_that_turns_to_a_search_is_flagged_once_and_its_neighbour_is_not(probed, webhook):
    start = int(time.time()) - 1000
    for job_id, node in (("7", "n1"), ("8", "n1"), ("9", "n2")):
        probed.job(job_id, node, start)
    turning = Work("7", start, start + 300, FLOAT_LOOP), Work("7", start + 300, start + HOUR, SEARCH)
    node = readings("n1", start - 60, start + HOUR, [*turning, Work("8", start, start + HOUR, FLOAT_LOOP)])
    rounds = watch(probed, [node], range(start + 10, start + 700, 60))
    assert [one["7"]["verdict"] for one in rounds] == ["unscored"] + ["normal"] * 5 + ["suspect"] * 6
    assert [one["7"]["flagged"] for one in rounds] == [False] * 8 + [True] * 4
    assert {one["8"]["verdict"] for one in rounds[1:]} == {"normal"}
    assert (rounds[0]["7"]["reason"], rounds[-1]["9"]["reason"]) == ("too-short", "no-data")
    assert alerts(probed, webhook) == [("running-job", "7", "n1")]


def run_program(site, job_id, start, mix, content, **more):
    """A job on a node of its own, whose readings are returned."""
    site.job(job_id, f"n{job_id}", start)
    ran = Executable("/home/ada/a.out", content, cpu_seconds=10, **more)
    write_executables(identities_folder(load_config(site.config)), job_id, f"n{job_id}", start, start + 10, [ran])
    return readings(f"n{job_id}", start - 60, start + HOUR, [Work(job_id, start, start + HOUR, mix)])


def test_running_jobs_of_one_program_are_told_once_but_the_command_gets_each(probed, webhook, tmp_path):
    probed.configure(alerts={"command": ["tee", "-a", str(tmp_path / "got")]})
    start = int(time.time()) - 1000
    jobs = ("7", start, "search"), ("8", start + 300, "search"), ("9", start + 300, "another")
    nodes = [run_program(probed, job_id, began, SEARCH, content) for job_id, began, content in jobs]
    watch(probed, nodes, range(start + 10, start + 700, 60))
    assert [job_id for _, job_id, _ in alerts(probed, webhook)] == ["7", "9"]
    assert sorted(re.findall(r'"job_id": "(\d)"', (tmp_path / "got").read_text())) == ["7", "8", "9"]


def test_the_watch_heeds_signatures_and_rules(probed):
    start = int(time.time()) - 1000
    probed.ran("6", "n6", start - 500, 60, SEARCH)
    lattice = Executable("/home/ada/a.out", "lattice", cpu_seconds=60)
    write_executables(identities_folder(load_config(probed.config)), "6", "n6", start - 500, start - 440, [lattice])
    probed.records("score", "6", "--write")
    probed.records("cases", "allow", 1, "--why", "a lattice code")
    allowed = run_program(probed, "7", start, SEARCH, "lattice")
    waiting = run_program(probed, "8", start, FLOAT_LOOP, "miner", matches=(Match("miner", "a miner"),))
    last = watch(probed, [allowed, waiting], range(start + 10, start + 400, 60))[-1]
    found = [(last[job_id]["reason"], last[job_id]["flagged"]) for job_id in "78"]
    assert found == [("allowed", False), ("signature", True)]


def test_only_a_job_without_counts_is_watched_through_the_other_source(probed, tmp_path):
    start = int(time.time()) - 600
    probed.job("7", "n1", start)
    probed.job("8", "n2", start)
    probed.probe("n1", start - 60, start + 600, Work("7", start, start + HOUR, SEARCH))
    times = start + np.arange(900.0)
    load = [(node, Stream(one.name, {}, times, np.ones(900))) for node in ("n1", "n2") for one in PROFILE_METRICS]
    probed.configure(source=str(write_long_csv(tmp_path / "metrics.csv", load)))
    counted, fallen = probed.records("watch", "--once")
    assert (counted["probed"], fallen["probed"], fallen["model"]) == (True, False, load_model().id)
    assert fallen["score"] is not None
    assert f"{probed.counts} had no data for it" in fallen["detail"]


def test_a_probe_that_falls_silent_adds_no_checks(probed):
    start = int(time.time()) - 1000
    probed.job("7", "n1", start)
    node = readings("n1", start - 60, start + 120, [Work("7", start, start + HOUR, SEARCH)])
    rounds = watch(probed, [node], range(start + 125, start + 500, 60))
    assert [one["7"]["checks"] for one in rounds] == [1] * 5 + [0] * 2
    assert rounds[-1]["7"]["reason"] == "no-data"


def test_a_search_on_a_login_node_raises_one_alert_however_many_rounds_and_sweeps_see_it(probed, webhook):
    start = int(time.time()) - 1000
    works = Work(DAEMON, start, start + HOUR, SEARCH), Work("uid-54321", start, start + HOUR, FLOAT_LOOP)
    rounds = watch(probed, [readings("login1", start - 60, start + HOUR, works)], range(start + 65, start + 900, 60))
    assert {one["user"]: one["verdict"] for one in rounds[-1].values()} == {"daemon": "suspect", "54321": "normal"}
    assert alerts(probed, webhook) == [("outside-work", DAEMON, "login1")]
    probed.records("sweep")
    assert len(alerts(probed, webhook)) == len(probed.records("verdicts")) == 1
    assert "suspect work of `daemon` outside any job, on `login1`" in webhook.taken[0].body["text"]


def test_the_sweep_alone_finds_it_on_each_node_and_passes_over_what_is_brief_or_exempt(probed, webhook):
    start = int(time.time()) - 800
    for node in ("login1", "login2"):
        probed.probe(node, start - 60, start + 700, Work(DAEMON, start, start + 600, SEARCH))
    others = Work("uid-0", start, start + 600, SEARCH), Work("uid-54321", start, start + 20, SEARCH)
    probed.probe("login3", start - 60, start + 700, *others)
    probed.configure(exempt={"users": ["root"]})
    for _ in range(2):
        probed.records("sweep")
    assert sorted(alerts(probed, webhook)) == [("outside-work", DAEMON, node) for node in ("login1", "login2")]
    assert len((probed.folder / "log").read_text().splitlines()) == 2


@pytest.fixture
def twice(probed):
    """A user has searched twice on a login node, hours apart, and the first time has been judged."""
    probed.configure(sweep={"look_back_hours": 12})
    long_ago, lately = int(time.time() - 6 * HOUR), int(time.time() - 600)
    probed.probe("login1", long_ago - 60, long_ago + 400, Work(DAEMON, long_ago, long_ago + 300, SEARCH))
    probed.records("sweep")
    probed.records("label", DAEMON, "normal", "--why", "a forgotten password of their own")
    probed.probe("login1", lately - 60, lately + 400, Work(DAEMON, lately, lately + 300, SEARCH))
    probed.records("sweep")
    return probed


def test_each_stretch_is_explained_judged_and_learnt_from_apart(twice, tmp_path):
    assert [one["verdict"] for one in twice.records("explain", DAEMON)] == ["suspect"] * 2
    twice.records("label", DAEMON, "abuse", "--why", "a miner")
    stored = twice.records("verdicts", "--user", "daemon")
    assert sorted((one["label"], one["node"]) for one in stored) == [("abuse", "login1"), ("normal", "login1")]
    assert [row["usable"] for row in twice.records("dataset", "--out", tmp_path / "dataset")] == [1, 1]
    twice.aad("explain", "uid-54321").fails_with(2, "no work of uid-54321 is stored")


def test_it_is_in_the_report(twice, tmp_path):
    (written,) = twice.records("report", "--out", tmp_path / "report", "--history-days", 0)
    assert (written["verdicts"], written["plotted"]) == (2, 2)


def test_an_erased_users_work_is_not_found_again(twice):
    assert twice.aad("records", "erase", "daemon", "--yes").status == 0
    twice.records("sweep")
    assert twice.records("verdicts") == []
