from types import SimpleNamespace

import pytest

from aadhpc.scoring import store
from aadhpc.service import assessor, attempts, journal, lookup, publisher, retention, sweep, worker
from aadhpc.telemetry.presets import PROFILE_METRICS
from tests.service.stand_in import Site
from tests.support import NONCE_SEARCH, recording_of


@pytest.fixture
def site(tmp_path, starter, monkeypatch):
    site = Site(tmp_path, starter)
    clock = SimpleNamespace(time=lambda: site.now, monotonic=lambda: site.now, sleep=site.sleep)
    for module in (assessor, attempts, journal, lookup, publisher, retention, store, sweep, worker):
        monkeypatch.setattr(module, "time", clock)
    yield site
    site.store.close()


@pytest.fixture
def search(recorded_jobs, recorded_profiles):
    job = recorded_jobs[NONCE_SEARCH]
    return job, recording_of(recorded_profiles, job, PROFILE_METRICS)
