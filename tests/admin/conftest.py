import os
import shutil
import tempfile
from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def _no_destdir(monkeypatch):
    monkeypatch.delenv("DESTDIR", raising=False)


@pytest.fixture
def open_folder():
    """One that other users can enter, which pytest's own are not."""
    folder = Path(tempfile.mkdtemp(prefix="aad-site", dir="/tmp"))
    folder.chmod(0o755)
    yield folder
    shutil.rmtree(folder)


@pytest.fixture
def as_root():
    if os.geteuid():
        pytest.skip("only root can act as another user")


@pytest.fixture(scope="package")
def finished_job(slurm):
    """A job that jobstats has not touched, and that ran long enough to be scored."""
    job_id = slurm.submit("sleep 13")
    slurm.wait_for_accounting([job_id])
    return job_id
