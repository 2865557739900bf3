import time
from datetime import datetime

import pytest

from aadhpc.backup import run


@pytest.fixture(autouse=True)
def _retry_at_once(monkeypatch):
    monkeypatch.setattr(run, "RETRY_DELAYS", (0, 0))


@pytest.fixture
def today_is(monkeypatch):
    """Sets the clock to 08:30 UTC on a day."""

    def set_clock(day):
        now = datetime.fromisoformat(f"{day}T08:30Z").timestamp()
        monkeypatch.setattr(time, "time", lambda: now)

    return set_clock
