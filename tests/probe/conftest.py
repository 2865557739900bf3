import tempfile
from pathlib import Path

import pytest

from aadhpc.testbed.cgroups import own_cgroup
from aadhpc.testbed.replay import frozen
from tests.probe.support import floats, search


@pytest.fixture
def cgroup():
    with own_cgroup() as made:
        yield made


@pytest.fixture
def open_folder():
    """Unlike tmp_path, one that other users can enter."""
    with tempfile.TemporaryDirectory(prefix="aad-test-") as folder:
        Path(folder).chmod(0o755)
        yield Path(folder)


@pytest.fixture(scope="package")
def searching():
    with frozen(search()) as program:
        yield program


@pytest.fixture(scope="package")
def computing():
    with frozen(floats()) as program:
        yield program
