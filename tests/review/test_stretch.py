import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aadhpc.scoring.stretch import find_stretch

LOG_ODDS = {".": -5, "o": -2, "#": 4, "!": 5}


@pytest.mark.parametrize(
    ("windows", "stretch"),
    [
        ("....#!##....", "    ^^^^    "),
        ("..!###.####..", "  ^^^^^^^^^  "),  # a dip does not end it
        ("..####.......#.", "  ^^^^         "),  # a stray window does not join it
        ("!.......######.", "        ^^^^^^ "),  # nor does it win by being the highest
        ("..###!        ###", "  ^^^^           "),  # nothing is claimed across missing telemetry
        ("....oo...", "    ^^   "),  # in a normal job, what came nearest
        ("#", "^"),
    ],
)
def test_the_stretch(windows, stretch):
    places = np.array([place for place, window in enumerate(windows) if window != " "])
    log_odds = np.array([LOG_ODDS[windows[place]] for place in places], float)
    found = places[find_stretch(15.0 * places, 15.0 * places + 30, log_odds)]
    assert (found[0], found[-1]) == (stretch.index("^"), stretch.rindex("^"))


@given(st.lists(st.floats(-1e4, 1e4), min_size=1, max_size=40))
def test_there_is_always_a_stretch_and_its_best_window_is_near_the_best_of_all(log_odds):
    starts, log_odds = 15.0 * np.arange(len(log_odds)), np.array(log_odds)
    found = find_stretch(starts, starts + 30, log_odds)
    assert log_odds[found].max() >= log_odds.max() - np.log(len(log_odds)) - 1e-9
