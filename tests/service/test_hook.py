import shutil
import subprocess

import pytest

from aadhpc.core.files import bundled
from aadhpc.service.spool import Spool

JOB = {"SLURM_JOB_ID": "42", "SLURM_CLUSTER_NAME": "lab.2"}


@pytest.fixture(params=[shell for shell in ("dash", "bash") if shutil.which(shell)])
def hook(request, tmp_path):
    """Runs the hook as slurmctld does, with no PATH, and gives the spool's entries."""
    shutil.copy(bundled("slurm") / "epilog", tmp_path / "epilog")
    (tmp_path / "spool").mkdir()
    (tmp_path / "sh").symlink_to(shutil.which(request.param))

    def run(environment=JOB, settings=""):
        (tmp_path / "epilog.conf").write_text(f"PATH=\nAADHPC_SPOOL={tmp_path}/spool\n{settings}\n")
        subprocess.run([tmp_path / "sh", tmp_path / "epilog"], env=environment, cwd=tmp_path, check=True, timeout=10)
        return [(entry.raw_id, entry.cluster) for entry in Spool(tmp_path / "spool").entries()]

    return run


def test_each_run_gets_an_entry(hook):
    hook()
    assert hook() == [("42", "lab.2")] * 2


def test_a_users_text_is_never_used(hook, tmp_path):
    nasty = "$(: >made); ../x"
    assert hook(JOB | {"SLURM_JOB_NAME": nasty, "SLURM_JOB_COMMENT": nasty, "SLURM_CLUSTER_NAME": nasty}) == [
        ("42", "")
    ]
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize("environment", [{}, {"SLURM_JOB_ID": "../1"}])
def test_without_a_job_id_nothing_is_noted(hook, environment):
    assert hook(environment) == []


@pytest.mark.parametrize(
    ("settings", "noted"), [("", 1), ("AADHPC_SPOOL=$PWD/absent", 0), ("if then fi (", 1), ("false", 1)]
)
def test_it_exits_0_and_calls_the_sites_epilog_whatever_happens(hook, tmp_path, settings, noted):
    (tmp_path / "site").write_text('#!/bin/sh\necho "$SLURM_JOB_ID" >called\nexit 3\n')
    (tmp_path / "site").chmod(0o755)
    assert len(hook(settings=f"AADHPC_SITE_EPILOG={tmp_path}/site\n{settings}")) == noted
    assert (tmp_path / "called").read_text() == "42\n"


def test_a_site_epilog_that_is_missing(hook):
    assert hook(settings="AADHPC_SITE_EPILOG=/no/such/file") == [("42", "lab.2")]
