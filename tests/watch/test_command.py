import csv
import io
import json
import os
import re
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

from aadhpc.core.files import locked
from aadhpc.core.metrics import SeriesSpec
from aadhpc.experiments.node import decoys, ordinary
from aadhpc.telemetry.presets import PROFILE_METRICS
from aadhpc.telemetry.source import Stream
from aadhpc.testbed.checkout import CHECKOUT, GROMACS, NONCE_SEARCH, OWN_MODEL, RECORDINGS
from aadhpc.testbed.samples import write_long_csv
from aadhpc.testbed.servers.launch import require_programs, wait_for
from aadhpc.testbed.servers.receivers import start_webhook
from tests.support import aad, whole_series

NAME = "=cmd|<script>\n\x1b[2J@all"


@pytest.fixture
def site(tmp_path, recorded_jobs, recorded_profiles):
    """Flags for two running jobs, whose telemetry repeats that of a recorded hash search and of GROMACS."""
    times, recording = int(time.time()) + np.arange(-100.0, 600), []
    for node, job in (("n1", recorded_jobs[NONCE_SEARCH]), ("n2", recorded_jobs[GROMACS])):
        values = whole_series(recorded_profiles, job, job.nodes[0], SeriesSpec(PROFILE_METRICS, 1))[4:-3]
        for metric, column in zip(PROFILE_METRICS, values.T, strict=True):
            recording.append((node, Stream(metric.name, {}, times, np.resize(column, len(times)))))
    with (tmp_path / "jobs.csv").open("w", newline="") as file:
        rows = [[1, "ada", "n1", int(times[0]), "", NAME], [2, "bob", "n2", int(times[0]), "", "md"]]
        csv.writer(file).writerows([["job_id", "user", "nodes", "start", "end", "name"], *rows])
    source = write_long_csv(tmp_path / "metrics.csv", recording)
    return [
        "--model",
        OWN_MODEL,
        "--source",
        source,
        "--jobs",
        tmp_path / "jobs.csv",
        "--store",
        tmp_path / "verdicts.db",
    ]


def start_watch(*flags):
    command = [sys.executable, "-m", "aadhpc", "watch", *map(str, flags)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)


def test_single_rounds_add_up_to_one_alert(site, tmp_path):
    with start_webhook() as webhook:
        (tmp_path / "aadhpc.yaml").write_text(f"alerts: {{webhook: {{url: '{webhook.url}'}}}}")
        for checks in (1, 2, 3):
            flags = "--once", "--checks", 2, "--config", tmp_path / "aadhpc.yaml", "--format", "json"
            records = aad("watch", *site, *flags).records
            assert [(one["verdict"], one["checks"]) for one in records] == [("suspect", checks), ("normal", 0)]
            assert webhook.job_ids == [["1"]] * (checks >= 2)
    body = webhook.taken[0].body
    assert (body["kind"], body["alerts"][0]["name"]) == ("running-job", NAME)
    assert not {"<", "@", "\x1b"} & set(body["text"])


def test_it_goes_on_until_stopped_under_one_csv_header(site):
    with start_watch(*site, "--period", 1, "--format", "csv") as watch:
        try:
            lines = [watch.stdout.readline() for _ in range(5)]
            watch.send_signal(signal.SIGTERM)
            assert watch.wait(60) == 0
        finally:
            watch.kill()
    rows = list(csv.DictReader(io.StringIO("".join(lines))))
    assert [(row["job_id"], row["checks"]) for row in rows] == [("1", "1"), ("2", "0"), ("1", "2"), ("2", "0")]
    assert rows[0]["name"] == r"'=cmd|<script>\n\x1b[2J@all"


def test_beside_another_watch_it_only_looks(site, tmp_path):
    with locked(tmp_path / "verdicts.db.watch.lock"):
        aad("watch", *site).fails_with(2, "another `aad watch`")
        assert "suspect" in aad("watch", *site, "--once").out
    assert aad("watch", *site, "--once", "--format", "json").records[0]["checks"] == 1


def test_mistakes_are_named(site, tmp_path):
    (tmp_path / "aadhpc.yaml").write_text(f"slurm: {{bin_dir: {tmp_path}}}")
    without_sstat = "--source", RECORDINGS / "profile", "--config", tmp_path / "aadhpc.yaml"
    assert "slurm.bin_dir" in aad("watch", *site, *without_sstat, "--once").err
    aad("watch", *site, "--period", "nan").fails_with(2, "--period")
    (tmp_path / "jobs.csv").write_text("job_id,user\n1,ada\n")
    assert aad("watch", *site).status == 2
    (tmp_path / "metrics.csv").write_text("timestamp,node,power\n1797768000,n1,5\n")
    aad("watch", *site).fails_with(2, "no metric 'CPUTime'")


@pytest.mark.full
def test_on_slurm_a_hash_search_is_flagged_while_it_runs_and_an_ordinary_job_is_not(slurm, tmp_path):
    """The alert goes to the script in the manual, which suspends the job."""
    require_programs(["jq"], "jq")
    script = re.search(r"```sh\n(#!/bin/sh.*?)```", (CHECKOUT / "docs/alerts.md").read_text(), re.DOTALL)[1]
    path = f"PATH={slurm.bin_dir}:{os.environ['PATH']}"
    settings = {
        "source": str(slurm.profiles),
        "model": str(OWN_MODEL),
        "slurm": {"bin_dir": str(slurm.bin_dir)},
        "verdicts": {"store": str(tmp_path / "verdicts.db")},
        "alerts": {"command": ["env", path, "sh", "-c", script], "quiet": 0, "timeout": 60},
    }
    (tmp_path / "aadhpc.yaml").write_text(json.dumps(settings))
    python = f"{sys.executable} -S"
    search = slurm.submit(f"AAD_SECONDS=400 AAD_SEED=1 {python} {decoys.__file__} nonce", "--mem=1000")
    honest = slurm.submit(f"AAD_SECONDS=400 AAD_SEED=1 srun {python} {ordinary.__file__} kmer-count", "--mem=1000")
    seen, deadline = {search: [], honest: []}, time.monotonic() + 180

    def is_settled():
        called_normal = sum(one["verdict"] == "normal" for one in seen[honest])
        return called_normal >= 10 and any(one["flagged"] for one in seen[search])

    with start_watch("--config", tmp_path / "aadhpc.yaml", "--period", 2, "--format", "json") as watch:
        try:
            while not is_settled():
                record = json.loads(watch.stdout.readline())
                seen.get(record["job_id"], []).append(record)
                if time.monotonic() > deadline:
                    if os.getloadavg()[0] > 2 * os.cpu_count():
                        pytest.skip("the machine is so busy that the jobs get too little CPU to be recognised")
                    pytest.fail(str([records[-1:] for records in seen.values()]))
            wanted = {f"{search} SUSPENDED", f"{honest} RUNNING"}
            wait_for(lambda: wanted <= set(slurm.run("squeue", "-h", "-o", "%i %T").splitlines()), "the alert's effect")
            assert slurm.rows([search], "AdminComment") == [[""]]
        finally:
            watch.kill()
            slurm.run("scancel", search, honest)
    assert not any(one["flagged"] for one in seen[honest])
