from types import SimpleNamespace

import pytest

from aadhpc.core import pace


@pytest.mark.parametrize(("rate", "turns"), [(4, [0, 0.25, 0.5, 10.5, 10.75]), (None, [0, 0, 0, 10, 10])])
def test_calls_are_spaced_and_a_pause_saves_none_up(monkeypatch, rate, turns):
    clock = SimpleNamespace(now=0)
    clock.monotonic, clock.sleep = lambda: clock.now, lambda seconds: setattr(clock, "now", clock.now + seconds)
    monkeypatch.setattr(pace, "time", clock)
    paced, found = pace.Pace(rate), []
    for pause in (0, 0, 0, 10, 0):
        clock.sleep(pause)
        paced.wait()
        found.append(clock.now)
    assert found == turns
