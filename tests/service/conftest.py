from types import SimpleNamespace

import pytest

from aadhpc.service import assessor, lookup, publisher, sweep, worker
from aadhpc.store import attempts, journal, retention
from aadhpc.store import clock as store_clock
from aadhpc.store import verdicts as store
from aadhpc.telemetry.presets import PROFILE_METRICS
from aadhpc.testbed.checkout import NONCE_SEARCH
from aadhpc.testbed.samples import recording_of
from tests.service.stand_in import Site


@pytest.fixture
def site(tmp_path, detector, monkeypatch):
    site = Site(tmp_path, detector)
    clock = SimpleNamespace(time=lambda: site.now, monotonic=lambda: site.now, sleep=site.sleep)
    monkeypatch.setattr(store_clock, "_uptime", lambda: ("boot", site.now))
    for module in (assessor, attempts, journal, lookup, publisher, retention, store, store_clock, sweep, worker):
        monkeypatch.setattr(module, "time", clock)
    store_clock.Clock(site.store).accept()
    yield site
    site.store.close()


@pytest.fixture
def search(recorded_jobs, recorded_profiles):
    job = recorded_jobs[NONCE_SEARCH]
    return job, recording_of(recorded_profiles, job, PROFILE_METRICS)
