import pytest
from threadpoolctl import threadpool_limits

from tests.ensemble.rig import Inline


@pytest.fixture(autouse=True, scope="module")
def _one_thread():
    """As in a worker."""
    with threadpool_limits(1):
        yield


@pytest.fixture
def inline(monkeypatch):
    """A worker process takes seconds to start, and most tests are not about those."""
    monkeypatch.setattr("aadhpc.ensemble.local.LocalWorkers", lambda *_: Inline())
