"""Backups from the real KairosDB while things go wrong. The telemetry is generated."""

import json
import os
import random
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest

from aadhpc.testbed.checkout import CHECKOUT
from aadhpc.testbed.samples import T0, stream, write_long_csv
from aadhpc.testbed.servers.gateway import serving
from aadhpc.testbed.servers.launch import free_port, unavailable
from tests.backup.archive import DAY, archived, back_up, recorded, snapshot
from tests.support import aad

NAMES = [f"fault_{number}" for number in range(6)]
# From one midnight to the next, so that a point lies on the edge of every request.
_SECONDS = np.arange(-43_200, 43_200, 240)
_RANDOM = np.random.default_rng(0)
RECORDING = [
    (node, stream(name, _SECONDS, _RANDOM.random(len(_SECONDS)), plugin="ipmi"))
    for name in NAMES
    for node in ("f1", "f2")
]
CHOSEN = ("--metrics", ",".join(NAMES))


@pytest.fixture(scope="module")
def store(kairosdb):
    kairosdb.load([*RECORDING, ("f1", stream(NAMES[0], [-43_200.001, 43_200], 9, plugin="ipmi"))])
    return kairosdb


def assert_complete(out):
    assert aad("backup", "--verify", "--out", out) == (0, "", "")
    for name in NAMES:
        assert archived(out / DAY, name) == recorded(RECORDING, name)
    assert len([path for path in out.rglob("*.parquet") if path.is_file()]) == len(NAMES)


def command(location, out):
    flags = ["--source", location, "--out", out, "--day", DAY, "--timezone", "UTC", "--no-jobs", *CHOSEN]
    return [sys.executable, "-m", "aadhpc", "backup", *map(str, flags)]


def copying(request, name):
    """Whether the request is for the afternoon of this metric, which only the copy itself asks about."""
    query = json.loads(request.body or b"{}")
    return name.encode() in request.body and query["start_absolute"] > T0 * 1000


def test_text_large_integers_and_streams_without_a_node(kairosdb, tmp_path):
    at, large = T0 * 1000, 2**60 + 1
    kairosdb.put(
        [
            {
                "name": "odd",
                "tags": {"node": "f1", "name": "a"},
                "datapoints": [[at, large], [at + 1, "off"], [at + 2, 0.5]],
            },
            {"name": "odd", "tags": {"rack": "1.0"}, "datapoints": [[at + step, step] for step in range(20)]},
        ]
    )
    assert back_up(kairosdb.location, tmp_path / "first", "--metrics", "odd").status == 0
    expected = [("", [("rack", "1.0")], (at + step) / 1000, step) for step in range(20)]
    expected += [
        ("f1", [("tag:name", "a")], (at + step) / 1000, value) for step, value in enumerate([large, "off", 0.5])
    ]
    assert archived(tmp_path / "first" / DAY, "odd") == expected
    back_up(tmp_path / "first", tmp_path / "second")
    assert archived(tmp_path / "second" / DAY, "odd") == expected


def _drop(request):
    request.reply(200, b'{"queries": [{"results": [', **{"Content-Length": 10_000})
    request.close_connection = True


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (_drop, "broke off its answer"),
        (lambda request: time.sleep(4), "did not answer in 3 s"),
        (lambda request: request.reply(500, b'{"errors": ["Cassandra is away"]}'), "Cassandra is away"),
    ],
    ids=["drops", "slow", "fails"],
)
@pytest.mark.full
def test_one_metric_fails_and_the_next_run_completes_the_day(store, tmp_path, fault, words):
    out, faults = tmp_path / "archive", []
    (tmp_path / "aadhpc.yaml").write_text("source: {timeout: 3}")

    def answer(request):
        if copying(request, NAMES[2]):
            faults.append(1)
            fault(request)
        else:
            request.forward(store.port)

    with serving(answer) as port:
        outcome = back_up(f"kairosdb://127.0.0.1:{port}", out, *CHOSEN, "--config", tmp_path / "aadhpc.yaml")
    outcome.fails_with(1, NAMES[2], words)
    assert 3 <= len(faults) <= 6
    assert not (out / DAY / "manifest.json").exists()
    kept = snapshot(out)
    assert back_up(store.location, out, *CHOSEN).status == 0
    assert (len(kept), kept.items() <= snapshot(out).items()) == (5, True)
    assert_complete(out)


def test_a_passing_fault_is_retried(store, tmp_path):
    faults = [500, 503]
    with serving(
        lambda request: (
            request.reply(faults.pop()) if faults and copying(request, NAMES[1]) else request.forward(store.port)
        )
    ) as port:
        assert back_up(f"kairosdb://127.0.0.1:{port}", tmp_path, *CHOSEN) == (0, "", "")
    assert not faults
    assert_complete(tmp_path)


def test_a_store_that_goes_down_is_not_asked_for_every_metric(store, tmp_path):
    def answer(request):
        request.reply(503) if copying(request, "fault_") else request.forward(store.port)

    with serving(answer) as port:
        outcome = back_up(f"kairosdb://127.0.0.1:{port}", tmp_path, *CHOSEN)
    assert (outcome.status, len(outcome.err.splitlines())) == (1, 3)
    back_up(f"kairosdb://127.0.0.1:{free_port()}", tmp_path).fails_with(1, "cannot reach")


def test_a_refused_password_is_not_retried_or_shown(old_kairosdb, tmp_path, monkeypatch):
    monkeypatch.setenv("AADHPC_SOURCE_PASSWORD", "wr0ng")
    outcome = back_up(f"kairosdb://examon@127.0.0.1:{old_kairosdb.port}", tmp_path)
    outcome.fails_with(2, "refused the credentials")
    assert "wr0ng" not in outcome.err


def test_job_records_that_cannot_be_had_leave_the_day_open_but_its_metrics_are_copied(store, tmp_path):
    (tmp_path / "aadhpc.yaml").write_text(f"slurm: {{bin_dir: {tmp_path}}}")
    flags = ("--source", store.location, "--out", tmp_path / "archive", "--day", DAY, "--timezone", "UTC", *CHOSEN)
    aad("backup", *flags, "--config", tmp_path / "aadhpc.yaml").fails_with(1, "sacct", "--no-jobs")
    assert (len(snapshot(tmp_path)), list(tmp_path.rglob("manifest.json"))) == (6, [])


def test_two_runs_at_once_copy_each_metric_once(store, tmp_path):
    """The first to reach a metric is held there until the other has started on another."""
    both, asked = threading.Barrier(2, timeout=100), []

    def answer(request):
        if request.body and json.loads(request.body)["end_absolute"] == (T0 + 43_200) * 1000 - 1:
            asked.append(json.loads(request.body)["metrics"][0]["name"])
            if len(asked) <= 2:
                both.wait()
        request.forward(store.port)

    with serving(answer) as port:
        runs = [subprocess.Popen(command(f"kairosdb://127.0.0.1:{port}", tmp_path)) for _ in range(2)]
        assert [run.wait(200) for run in runs] == [0, 0]
    assert sorted(asked) == NAMES
    assert_complete(tmp_path)


def test_a_kill_in_the_middle_of_a_metric(store, tmp_path):
    def answer(request):
        run.kill() if copying(request, NAMES[3]) else request.forward(store.port)

    with serving(answer) as port:
        run = subprocess.Popen(command(f"kairosdb://127.0.0.1:{port}", tmp_path))
        assert run.wait(200) == -9
    kept = snapshot(tmp_path)
    aad("backup", "--verify", "--out", tmp_path).fails_with(1, "incomplete")
    back_up(store.location, tmp_path, *CHOSEN)
    assert (len(kept), kept.items() <= snapshot(tmp_path).items()) == (3, True)
    assert_complete(tmp_path)


@pytest.mark.full
def test_kills_at_random_moments(store, tmp_path):
    began = time.monotonic()
    subprocess.run(command(store.location, tmp_path / "undisturbed"), check=True)
    duration, chance, kills = time.monotonic() - began, random.Random(0), 0
    for round_number in range(15):
        out = tmp_path / str(round_number)
        for _ in range(3):
            run = subprocess.Popen(command(store.location, out))
            time.sleep(duration * chance.uniform(0.2, 1))
            run.kill()
            kills += run.wait() == -9
            if (out / DAY / "manifest.json").exists():
                assert aad("backup", "--verify", "--out", out).status == 0
        assert back_up(store.location, out, *CHOSEN).status == 0
        assert_complete(out)
    assert kills


def test_a_full_disk(store, tmp_path):
    """A real one: a small tmpfs in a mount namespace of its own, which is then made larger."""
    unshare = ["unshare", "--mount", *(["--map-root-user"] if os.geteuid() else [])]
    (tmp_path / "disk").mkdir()
    if subprocess.run([*unshare, "mount", "-t", "tmpfs", "none", tmp_path / "disk"], capture_output=True).returncode:
        unavailable("this user may not mount a tmpfs in a namespace")
    script = """
        mount -t tmpfs -o size=48k none disk
        "$@" 2>first.err; echo $? >first.status; cp -a disk first
        mount --options-source disable -o remount,size=1m disk
        "$@" && cp -a disk second
    """
    subprocess.run([*unshare, "sh", "-c", script, "sh", *command(store.location, "disk")], cwd=tmp_path, check=True)
    (message,) = (tmp_path / "first.err").read_text().splitlines()
    assert ((tmp_path / "first.status").read_text(), "No space left on device" in message) == ("1\n", True)
    kept = list((tmp_path / "first" / DAY).glob("metrics/*"))
    assert 0 < len(kept) < len(NAMES)
    assert not (tmp_path / "first" / DAY / "manifest.json").exists()
    assert_complete(tmp_path / "second")


def test_shards_as_a_job_array_on_the_real_slurm(slurm, tmp_path, monkeypatch):
    """The cluster's namespace cannot reach a store, so the source is a file. The job records are sacct's own."""
    table, out = write_long_csv(tmp_path / "metrics.csv", RECORDING), tmp_path / "archive"
    monkeypatch.setenv("AAD_BACKUP", str(Path(sys.executable).with_name("aad-backup")))
    flags = ["--source", table, "--out", out, "--day", DAY, "--timezone", "UTC"]
    job_id = slurm.run("sbatch", "--parsable", CHECKOUT / "slurm/backup.sbatch", *flags).strip()
    slurm.wait_for_accounting([f"{job_id}_{task}" for task in range(1, 5)])
    assert slurm.rows([job_id], "State") == [["COMPLETED"]] * 4
    assert (out / DAY / "jobs.parquet").is_file()
    assert aad("backup", "--verify", "--out", out) == (0, "", "")
    assert all(archived(out / DAY, name) == recorded(RECORDING, name) for name in NAMES)


def test_a_metric_that_the_store_always_refuses_holds_up_no_other(store, tmp_path):
    with serving(
        lambda request: request.reply(500) if b"fault_0" in request.body else request.forward(store.port)
    ) as port:
        back_up(f"kairosdb://127.0.0.1:{port}", tmp_path, *CHOSEN).fails_with(1, "fault_0", "HTTP 500")
    assert len(snapshot(tmp_path)) == 5
