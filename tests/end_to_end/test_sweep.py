"""The sweep on the real Slurm, with no hook and no worker."""

import os
import time

import pytest
from msgspec.structs import replace

from aadhpc.core.times import iso
from aadhpc.jobs.accounting import open_accounting
from aadhpc.scoring.neighbours import Neighbours
from aadhpc.testbed.servers.launch import wait_for
from aadhpc.testbed.site import write_config
from tests.support import aad

TOO_SHORT = "aad:unscored reason=too-short"
JSON = ("--format", "json")


@pytest.fixture(scope="module")
def history(slurm):
    time.sleep(1)  # so that no job of another test ends in the same second
    since, array, held = iso(time.time()), slurm.submit("true", "--array=1-2"), slurm.submit("true", "--hold")
    slurm.run("scancel", held)
    slurm.wait_for_accounting([f"{array}_1", f"{array}_2", held])
    return since, array, held


@pytest.fixture
def sweep(slurm, history, tmp_path):
    config = write_config(tmp_path, slurm, slurm.profiles, wait=0)
    yield lambda *flags: aad("sweep", "--config", config, "--since", history[0], *flags, *JSON)
    aad("records", "erase", slurm.rows([history[1]], "User")[0][0], "--yes", "--config", config)
    assert slurm.rows(history[1:], "AdminComment") == [[""]] * 3


def test_it_finds_every_run_and_mends_a_comment(slurm, history, sweep):
    _, array, held = history
    assert sweep().records[0]["scored"] == 3
    assert slurm.rows([array], "AdminComment") == [[TOO_SHORT]] * 2
    assert slurm.rows([held], "AdminComment") == [["aad:unscored reason=never-ran"]]
    slurm.run("sacctmgr", "-i", "modify", "job", "where", f"jobid={array}_1", "set", "AdminComment=")
    assert sweep().records == [{"runs": 3, "scored": 0, "comments_mended": 1, "waiting": 0, "failed": 0}]
    assert slurm.rows([array], "AdminComment") == [[TOO_SHORT]] * 2


def test_two_clusters_with_the_same_job_ids_keep_their_own_verdicts(slurm, history, sweep):
    _, array, _ = history
    slurm.run("sacctmgr", "-i", "add", "cluster", "other")
    slurm.sql(f"""
        INSERT INTO other_job_table SELECT * FROM lab_job_table WHERE id_array_job = {array};
        UPDATE other_job_table SET time_start = time_start - 100""")

    def others():
        return slurm.run("sacct", "-XnP", "--clusters=other", f"--jobs={array}", "--format=AdminComment").splitlines()

    assert sweep("--cluster", "other").records[0]["scored"] == 2
    assert (others(), slurm.rows([array], "AdminComment")) == (["aad:unscored reason=no-data"] * 2, [[""]] * 2)
    assert sweep("--cluster", "all").records[0]["scored"] == 3
    assert (others(), slurm.rows([array], "AdminComment")) == (["aad:unscored reason=no-data"] * 2, [[TOO_SHORT]] * 2)


@pytest.mark.skipif(os.geteuid() != 0, reason="acting as another user takes root")
def test_an_ordinary_user_needs_only_operator_level(slurm, history, tmp_path):
    since, array, _ = history
    (tmp_path / "bin").mkdir()
    for program in ("sacct", "sacctmgr"):
        as_nobody = f"{slurm.folder}/in setpriv --reuid=65534 --regid=65534 --clear-groups"
        (tmp_path / "bin" / program).write_text(f'#!/bin/sh\ncd /\nexec {as_nobody} {program} "$@"\n')
        (tmp_path / "bin" / program).chmod(0o755)
    config = write_config(tmp_path, slurm, slurm.profiles, wait=0, bin_dir=tmp_path / "bin")
    flags = ("sweep", "--config", config, "--field", "SystemComment")
    refused = aad(*flags, "--since", since)
    assert (refused.status, "AdminLevel=Operator" in refused.err) == (1, True)
    slurm.run("sacctmgr", "-i", "add", "account", "operations", "cluster=lab")
    slurm.run("sacctmgr", "-i", "add", "user", "nobody", "account=operations", "cluster=lab", "AdminLevel=Operator")
    try:
        wait_for(lambda: aad(*flags, "--since", since).status == 0, "slurmdbd to learn of the new level")
        assert slurm.rows([array], "SystemComment") == [[TOO_SHORT]] * 2
    finally:
        slurm.run("sacctmgr", "-i", "modify", "user", "nobody", "set", "AdminLevel=None")


def test_accounting_says_who_else_was_on_a_node(slurm):
    ids = [slurm.submit("sleep 8", f"--nodelist={node}") for node in ("n1", "n1", "n2")]
    slurm.wait_for_accounting(ids)
    (own,) = slurm.accounting.runs_of(ids[:1])
    assert [run.job_id for run in Neighbours(slurm.accounting.runs_beside([own])).of(own, "n1").runs] == ids[1:2]
    assert open_accounting(replace(slurm.config, shared_nodes=False)).runs_beside([own]) == []
