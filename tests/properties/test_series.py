"""Series assembly, and cutting series into windows."""

from itertools import pairwise
from unittest.mock import patch

import numpy as np
from hypothesis import example, given, settings
from hypothesis import strategies as st

from aadhpc.core.metrics import Metric, SeriesSpec
from aadhpc.core.series import Series
from aadhpc.learning.windows import cut_windows
from aadhpc.scoring.coverage import Coverage
from aadhpc.telemetry import assembly
from aadhpc.telemetry.assembly import assemble
from aadhpc.testbed.samples import T0, MemorySource, make_job, stream
from tests.support import whole_series

SECONDS = 120
JOB = make_job(SECONDS)

steps = st.sampled_from([0.5, 1, 3, 7, 30])
kinds = st.sampled_from(["gauge", "counter", "delta"])
reduces = st.sampled_from(["mean", "sum", "max", "min"])
sizes = st.floats(0, 1e6).map(lambda value: round(value, 3))


@st.composite
def samples(draw, values=sizes):
    """Unevenly spaced, with repeated times and long gaps."""
    pairs = draw(st.lists(st.tuples(st.sampled_from([0, 0.25, 1, 1, 2, 5, 20]), values), min_size=1, max_size=30))
    return np.cumsum([gap for gap, _ in pairs]), np.array([value for _, value in pairs])


def series_of(streams, step, kind="gauge", reduce="mean", max_gap=None):
    source = MemorySource(("n1", stream("m", *points, task=str(task))) for task, points in enumerate(streams))
    return whole_series(source, JOB, "n1", SeriesSpec((Metric("m", kind, reduce=reduce),), step, max_gap))[:, 0]


@example([([0, 1], [1e308, 1e308])], 3, "gauge", "mean")
@given(st.lists(samples(st.floats()), max_size=3), steps, kinds, reduces)
def test_any_samples_give_a_value_or_a_gap_for_each_step(streams, step, kind, reduce):
    with np.errstate(over="raise"):
        series = series_of(streams, step, kind, reduce)
    assert len(series) == np.ceil(SECONDS / step)
    assert not np.isinf(series).any()
    assert kind == "gauge" or not (series < 0).any()


@given(st.lists(samples(), min_size=1, max_size=3), steps, st.sampled_from(["mean", "max", "min"]))
def test_a_gauge_stays_within_its_samples(streams, step, reduce):
    series, values = series_of(streams, step, reduce=reduce), np.concatenate([values for _, values in streams])
    assert not np.isnan(series).all()
    assert values.min() - 1e-6 <= np.nanmin(series) <= np.nanmax(series) <= values.max() + 1e-6


@given(
    st.lists(sizes, min_size=1, max_size=11).map(lambda some: np.resize(some, SECONDS)), st.sampled_from([1, 2, 7, 17])
)
def test_rates_add_up_to_the_amounts_whether_counted_or_given_as_deltas(amounts, step):
    times = np.arange(SECONDS)
    rates = series_of([(times, amounts)], step, "delta")
    seconds = np.diff(np.minimum(step * np.arange(len(rates) + 1), SECONDS - 1))
    np.testing.assert_allclose(rates @ seconds, sum(amounts[1:]), atol=1e-3)
    np.testing.assert_allclose(series_of([(times, np.cumsum(amounts))], step, "counter"), rates, atol=1e-3)


@given(st.lists(samples(), min_size=2, max_size=3), steps, kinds, reduces)
@settings(max_examples=25)
def test_the_order_of_streams_and_samples_outside_the_job_change_nothing(streams, step, kind, reduce):
    padded = [
        (np.r_[-1, times[times < SECONDS], SECONDS], np.r_[9e9, values[times < SECONDS], 9e9])
        for times, values in reversed(streams)
    ]
    np.testing.assert_allclose(series_of(padded, step, kind, reduce), series_of(streams, step, kind, reduce), 1e-9)


@given(st.lists(samples(), min_size=1, max_size=2), st.sampled_from([1, 3]), kinds, reduces, st.integers(5, 50))
@settings(max_examples=25)
def test_pieces_join_into_the_whole(streams, step, kind, reduce, piece):
    whole = series_of(streams, step, kind, reduce, max_gap=6)
    with patch.object(assembly, "_PIECE_SECONDS", piece):
        np.testing.assert_allclose(series_of(streams, step, kind, reduce, max_gap=6), whole, atol=1e-6)


@given(st.integers(1, 4), st.integers(20, 60), st.integers(1, 40))
def test_a_gap_is_filled_only_up_to_the_limit(period, first, missed):
    times = np.arange(0, SECONDS, period)
    after = first // period * period + (missed + 1) * period
    kept = times[(times <= first) | (times >= after)]
    if after < SECONDS:
        assert np.isnan(series_of([(kept, 1)], period)).sum() == (missed if missed > 3 else 0)


@given(samples(), steps, st.integers(5, 50))
def test_coverage_counts_every_sample_and_step_once(points, step, piece):
    spec = SeriesSpec((Metric("m"),), step)
    coverage = Coverage("n1", spec.channel_names, spec.step)
    with patch.object(assembly, "_PIECE_SECONDS", piece):
        pieces = list(coverage.watch(assemble(MemorySource([("n1", stream("m", *points))]), JOB, "n1", spec)))
    assert coverage.samples.tolist() == [len(set(points[0][points[0] < SECONDS]))]
    assert coverage.share == np.concatenate([piece.complete for piece in pieces]).mean()


@given(st.sets(st.integers(0, 79), max_size=6), st.integers(1, 80), st.integers(1, 20), st.integers(1, 20))
def test_windows_cover_every_run_that_is_long_enough_however_it_is_cut_up(gaps, piece, length, shortest):
    values, shortest = np.arange(80.0)[:, None], min(shortest, length)
    values[list(gaps)] = np.nan

    def windows(size):
        pieces = (Series("n1", T0 + first, 1, values[first : first + size], None, None) for first in range(0, 80, size))
        return [
            (start - T0, window[:, 0].tolist())
            for cut in cut_windows(pieces, length, shortest)
            for start, window in zip(cut.starts, cut.values, strict=True)
        ]

    assert (found := windows(piece)) == windows(80)
    assert all(window == list(range(int(start), int(start) + len(window))) for start, window in found)
    edges = sorted({-1, *gaps, 80})
    runs = [range(gap + 1, stop) for gap, stop in pairwise(edges)]
    assert {step for _, window in found for step in window} == {n for run in runs if len(run) >= shortest for n in run}
