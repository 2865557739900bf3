"""Advice from what the nightly run prepared. Accounting is a stand-in here; test_cli_filter.py has the real one."""

import json
import os
import re
import shutil
import time

import numpy as np
import pyarrow.parquet as pq
import pytest

from aadhpc.core.config import VerdictsConfig
from aadhpc.core.times import DAY
from aadhpc.jobs.history import reading
from aadhpc.slurm.queued import Queued
from aadhpc.store.verdicts import VerdictStore
from aadhpc.usage.advice import planned, prepared, runtime_model
from aadhpc.usage.advice.replay import replay
from tests.support import aad
from tests.usage.advice_support import as_history, generated_jobs, write_jobs

JOB = ("-u", "ada", "-J", "steady", "-N", 4, "-n", 32, "-t", "8:00:00")


@pytest.fixture(autouse=True)
def _learn_briefly(monkeypatch):
    monkeypatch.setattr(runtime_model, "PASSES", 2)
    for name in [name for name in os.environ if name.startswith("SBATCH_")]:
        monkeypatch.delenv(name)


class Site:
    def __init__(self, folder, **settings):
        self.folder, self.config = folder / "advice", folder / "aadhpc.yaml"
        self.verdicts = {"store": str(folder / "verdicts.db"), "log": str(folder / "verdicts.jsonl")}
        self.config.write_text(
            json.dumps({"advice": {"folder": str(self.folder)}, "verdicts": self.verdicts, **settings})
        )

    def advise(self, *arguments):
        return aad("advise", "--config", self.config, "--format", "json", *arguments)

    def prepare(self):
        (record,) = self.advise("--prepare").records
        return record


class Accounting:
    """Shows the jobs as they were at `now`, and notes what it was asked."""

    def __init__(self, monkeypatch, columns):
        self.columns, self.now, self.asked = columns, columns["submit"][-1], []
        monkeypatch.setattr(time, "time", lambda: float(self.now))
        monkeypatch.setattr(reading, "live_history", self)

    def __call__(self, config, since, until, users):
        self.asked.append((since, list(users)))
        columns = self.columns
        started, ended = columns["start"] < self.now, columns["end"] < self.now
        shown = columns | {name: np.where(ended, columns[name], np.nan) for name in ("end", "runtime", "memory")}
        shown["start"] = np.where(started, columns["start"], np.nan)
        shown["state"] = np.where(ended, columns["state"], np.where(started, "RUNNING", "PENDING"))
        return as_history(shown).take(columns["submit"] < self.now)


def live_site(folder, private="none", private_in_dbd="none"):
    answers = {
        "scontrol": f"as of 1\nSlurmUser = slurm\nPrivateData = {private}",
        "sacctmgr": f"SlurmDBD configuration\nSlurmUser = slurm\nPrivateData = {private_in_dbd}",
    }
    for program, answer in answers.items():
        (folder / program).write_text(f"#!/bin/sh\necho '{answer}'\nexit {int(not private)}\n")
        (folder / program).chmod(0o755)
    return Site(folder, slurm={"bin_dir": str(folder)})


@pytest.fixture
def saved(tmp_path):
    site = Site(tmp_path, jobs=str(write_jobs(tmp_path / "jobs.psv", generated_jobs(400))))
    site.prepare()
    return site


@pytest.mark.parametrize("jobs_are_readable", [True, False])
def test_a_planned_job_is_told_just_what_the_replay_tells_it(tmp_path, monkeypatch, jobs_are_readable):
    columns, first = generated_jobs(640), 600
    columns["gpus"] = np.where(columns["name"] == "erratic", np.arange(640) % 2, 0)
    columns["time_limit"] = np.select(
        [np.arange(640) % 9 == 0, np.arange(640) % 31 == 0], [np.nan, 20_040], columns["time_limit"]
    )
    if jobs_are_readable:
        columns["user"][[605, 620, 635]] = "zed"
    done = replay(as_history(columns), 1 - first / 640, 0.2)
    site, accounting = live_site(tmp_path), Accounting(monkeypatch, columns)
    accounting.now = columns["submit"][first]
    site.prepare()
    if not jobs_are_readable:
        monkeypatch.setattr(prepared, "read_jobs", refused)

    told = []
    for job in done.history.table.to_pylist():
        accounting.now = job["submit"]
        flags = ["-u", job["user"], "-A", job["account"], "-p", job["partition"], "-J", job["name"], "--risk", 0.2]
        flags += ["-N", int(job["node_count"]), "-n", int(job["cpus"]), "-G", int(job["gpus"])]
        flags += [] if np.isnan(job["time_limit"]) else ["-t", int(job["time_limit"] / 60)]
        told += site.advise(*flags).records
    assert [advice["walltime_s"] for advice in told] == done.walltime.tolist()
    # A newcomer is advised from other people's jobs, which are those of last night.
    risks, own = np.array([advice["risk"] for advice in told], float), ~done.history.is_one_of("user", ["zed"])
    assert risks[own] == pytest.approx(done.risk[own], abs=1e-4, nan_ok=True)
    assert all(advice["prepared_at"] for advice in told)
    assert {"weighed as learnt" in advice["basis"] for advice in told} >= {True, not jobs_are_readable}


def test_the_one_line_says_what_to_try_or_that_it_cannot_tell(saved, monkeypatch):
    def line(nodes, limit):
        tres = f"cpu={8 * nodes},mem={100 * nodes}G"
        job = Queued("ada", "physics", "main", "", limit, str(nodes), str(8 * nodes), tres, "steady")
        monkeypatch.setattr(planned, "queued_job", lambda *_: job)
        return aad("advise", "--config", saved.config, "--submitted", 999, "--risk", 0.2).out

    assert re.fullmatch(
        r"aad: job 999: next time try --time=\S+ \(risk .*\); try --mem=2600M \(.*\)\n", line(4, "8:00:00")
    )
    assert "its --time=00:20:00 has a risk of about 99%" in line(4, "20:00")
    assert line(64, "8:00:00") == "aad: job 999: too few like jobs to advise on --time\n"


def refused(folder):
    raise PermissionError(13, "Permission denied", folder)


def test_it_is_the_advice_that_the_records_give_and_needs_none_of_them(saved, tmp_path, monkeypatch):
    for flags in (JOB, ("-u", "bo")):
        (slow,) = aad("advise", "--jobs", tmp_path / "jobs.psv", "--format", "json", *flags).records
        with monkeypatch.context() as patch:
            patch.delattr(runtime_model, "_learn")
            patch.delattr(reading, "read_history")
            outcome = saved.advise(*flags)
        assert (outcome.records, outcome.err) == ([slow | {"prepared_at": outcome.records[0]["prepared_at"]}], "")


def test_slurmdbd_is_asked_only_for_what_is_new(tmp_path, monkeypatch):
    columns = generated_jobs(700)
    site, accounting = live_site(tmp_path), Accounting(monkeypatch, columns)
    accounting.now = night = columns["submit"][500]
    site.prepare()
    accounting.now += 600
    assert not site.advise(*JOB).records[0]["queue_known"]
    accounting.now = columns["end"].max() + 1
    assert site.prepare()["jobs"] == 700
    assert accounting.asked == [(night - 90 * DAY, []), (night - 3600, ["ada"]), (night - DAY, [])]


@pytest.mark.parametrize(
    ("private", "mode"),
    [(("none", "none"), 0o644), (("jobs", "none"), 0o600), (("none", "usage,jobs"), 0o600), (("", ""), 0o600)],
)
def test_jobs_are_readable_only_where_slurm_shows_them_to_all(tmp_path, monkeypatch, private, mode):
    site, umask = live_site(tmp_path, *private), os.umask(0o077)
    Accounting(monkeypatch, generated_jobs(20))
    try:
        site.prepare()
    finally:
        os.umask(umask)
    assert [(site.folder / name).stat().st_mode & 0o777 for name in (".", "model.json", "jobs.parquet")] == [
        0o755,
        0o644,
        mode,
    ]


def test_a_closed_file_stays_closed_and_the_model_names_nobody(saved, tmp_path):
    assert (saved.folder / "jobs.parquet").stat().st_mode & 0o777 == 0o600  # as pytest's folders are closed
    model = json.loads((saved.folder / "model.json").read_text())
    assert set(model) == {"version", "made_at", "source", "studied", "lacks", "networks"}
    # Other shapes need another version.
    shapes = {name: np.array(layer, float).shape for name, layer in model["networks"]["user"].items()}
    assert (model["version"], shapes["pair"], shapes["job"], shapes["background"]) == (1, (37, 32), (14, 32), (32, 21))


def test_an_erased_user_is_taken_out_and_stays_out(saved):
    def users():
        return set(pq.read_table(saved.folder / "jobs.parquet")["user"].to_pylist())

    with VerdictStore.of(VerdictsConfig(**saved.verdicts), "create"):
        assert "ada" in users()
    erase = "records", "erase", "ada", "--yes", "--keep-comments", "--format", "json"
    assert aad(*erase, "--config", saved.config).records[0]["advice_jobs"] > 50
    assert users() == {"bo", "cy", "di", "ed"}
    assert saved.prepare()["jobs"] < 350
    assert users() == {"bo", "cy", "di", "ed"}


def test_a_model_that_does_not_serve_is_said_and_advice_is_still_given(saved, tmp_path, monkeypatch):
    def said(*flags):
        outcome = saved.advise(*JOB, *flags)
        assert outcome.records[0]["walltime_s"] > 3000
        return outcome.err

    assert "the prepared model is of" in said("--jobs", shutil.copy(tmp_path / "jobs.psv", tmp_path / "other.psv"))
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda now=time.time(): now + 5.5 * DAY)  # noqa: B008
        assert "prepared 5 days ago" in said()
    (saved.folder / "jobs.parquet").write_bytes((saved.folder / "jobs.parquet").read_bytes()[:-9])
    assert "jobs.parquet is damaged" in said()
    (model := saved.folder / "model.json").write_text('{"version": 2}')
    assert "has version 2" in said()
    model.write_text('{"version": 1, "made_at"')
    assert "model.json is damaged" in said()
    model.unlink()
    assert "no model has been prepared" in said()
