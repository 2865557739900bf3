import itertools

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from aadhpc.core.series import Series, true_runs
from aadhpc.learning.windows import cut_windows


def windows_of(values, cuts, length, shortest):
    bounds = [0, *sorted(cut for cut in cuts if cut < len(values)), len(values)]
    pieces = [
        Series("n1", 100 + 2 * first, 2, values[first:stop, None], np.array([1]), np.array([2.0]))
        for first, stop in itertools.pairwise(bounds)
    ]
    return [
        (start, window[:, 0].tolist())
        for batch in cut_windows(pieces, length, shortest)
        for start, window in zip(batch.starts, batch.values, strict=True)
    ]


def test_windows_overlap_by_half_and_the_last_ends_with_the_series():
    assert windows_of(np.arange(7.0), [], 4, 2) == [(100, [0, 1, 2, 3]), (104, [2, 3, 4, 5]), (106, [3, 4, 5, 6])]


@given(
    steps=st.integers(1, 120),
    gaps=st.sets(st.integers(0, 119), max_size=5),
    cuts=st.sets(st.integers(1, 119), max_size=12),
    length=st.integers(3, 20),
)
def test_every_usable_step_is_in_a_window_however_the_pieces_fall(steps, gaps, cuts, length):
    values = np.array([np.nan if step in gaps else step for step in range(steps)])
    windows = windows_of(values, cuts, length, 3)
    assert windows == windows_of(values, [], length, 3)
    usable = {step for first, stop in true_runs(~np.isnan(values)) if stop - first >= 3 for step in range(first, stop)}
    assert {step for _, window in windows for step in window} == usable
    assert all(start == 100 + 2 * window[0] and len(window) <= length for start, window in windows)
