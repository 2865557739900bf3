import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aadhpc.core.config import SeriesConfig
from aadhpc.core.errors import InputError
from aadhpc.core.metrics import Metric, SeriesSpec
from aadhpc.telemetry import assembly
from aadhpc.telemetry.choice import choose_spec
from aadhpc.testbed.samples import MemorySource, make_job, stream
from tests.support import whole_series

NAN = np.nan


def series(streams, seconds, step, max_gap=None, **metric):
    source, spec = MemorySource(("n1", one) for one in streams), SeriesSpec((Metric("m", **metric),), step, max_gap)
    return whole_series(source, make_job(seconds), "n1", spec)[:, 0]


def check(actual, expected):
    np.testing.assert_allclose(actual, expected, atol=1e-6)


def test_a_10_second_metric_is_interpolated_to_5():
    check(series([stream("m", [0, 10, 20], [0, 10, 30])], 30, 5), [0, 5, 10, 20, 30, 30])


def test_a_faster_metric_is_averaged():
    check(series([stream("m", range(10), range(10))], 10, 5), [2, 7])


def test_the_jobs_before_and_after_are_left_out():
    check(series([stream("m", [-1, 1, 2, 3], [99, 1, 2, 99])], 3, 1), [1, 1, 2])


def test_short_gaps_are_filled_and_long_ones_stay():
    seconds = [0, 1, 2, 6, 7, 8, 13, 14]
    check(series([stream("m", seconds, seconds)], 15, 1), [*range(9), *[NAN] * 4, 13, 14])
    check(series([stream("m", seconds, seconds)], 15, 1, max_gap=5), range(15))


def test_data_that_stops_early_is_not_held_to_the_end():
    check(series([stream("m", range(5), 1)], 12, 1), [1] * 5 + [NAN] * 7)


def test_nan_and_infinity_are_missing_samples():
    check(series([stream("m", range(4), [0, NAN, np.inf, 3])], 4, 1), [0, 1, 2, 3])


def test_a_counter_becomes_a_rate_and_a_reset_is_no_spike():
    counter = stream("m", range(0, 14, 2), [100, 120, 140, 5, 45, 85, 125])
    check(series([counter], 14, 2, kind="counter"), [10, 10, 15, 20, 20, 20, 20])


def test_a_counters_rise_over_a_long_gap_is_not_spread_over_it():
    seconds = np.array([0, 1, 2, 12, 13, 14])
    check(series([stream("m", seconds, seconds * 3)], 15, 1, kind="counter"), [3, 3, *[NAN] * 10, 3, 3, 3])


def test_deltas_at_uneven_times_keep_their_total():
    check(series([stream("m", [0, 1, 4, 6], [99, 1, 6, 1])], 7, 2, kind="delta")[:3], [1.5, 2, 0.5])


@pytest.mark.parametrize(("reduce", "value"), [("mean", 2), ("sum", 4), ("max", 3), ("min", 1)])
def test_reducing_streams(reduce, value):
    check(series([stream("m", range(4), 1, core="0"), stream("m", range(4), 3, core="1")], 4, 2, reduce=reduce), value)


@pytest.mark.parametrize("kind", ["gauge", "delta"])
def test_short_tasks_in_a_row_do_not_look_like_many_at_once(kind):
    rows = 6 if kind == "delta" else 5
    tasks = [stream("m", first + np.arange(rows), 1, task=str(first)) for first in range(0, 60, 5)]
    batch = stream("m", range(61), 0, task="batch")
    check(series([batch, *tasks], 61, 30, kind=kind, reduce="sum")[:2], [1, 1])


@given(
    missing=st.sets(st.integers(0, 299), max_size=100),
    kind=st.sampled_from(["gauge", "counter", "delta"]),
    step=st.sampled_from([1, 2, 3, 7]),
    piece=st.integers(25, 90),
)
def test_where_the_pieces_are_cut_changes_nothing(missing, kind, step, piece):
    seconds = np.array([2 * sample + 0.3 for sample in range(300) if sample not in missing])
    streams = [stream("m", seconds, np.cumsum(seconds % 11))]
    whole = series(streams, 600, step, max_gap=9, kind=kind)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(assembly, "PIECE_STEPS", piece)
        check(series(streams, 600, step, max_gap=9, kind=kind), whole)
    assert len(whole) == -(-600 // step)


def test_the_step_defaults_to_the_median_period_despite_jitter():
    jitter = np.random.default_rng(0).uniform(0, 0.05, 30)
    source = MemorySource(
        ("n1", stream(name, np.arange(30) * period + jitter, 1)) for name, period in zip("abc", (5, 5, 10), strict=True)
    )
    spec = choose_spec(source, SeriesConfig(metrics=("a", "b:counter", "c")), [make_job(300, ["n2"]), make_job(300)])
    assert (spec.step, [metric.kind for metric in spec.metrics]) == (5, ["gauge", "counter", "gauge"])


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        (SeriesConfig(preset="david"), "Did you mean 'davide'"),
        (SeriesConfig(metrics=("powr",)), "Did you mean 'power'"),
        (SeriesConfig(metrics=("power", "power")), "twice"),
        (SeriesConfig(metrics=("power",)), "give --step"),
        (SeriesConfig(), "--preset or --metrics"),
    ],
)
def test_a_bad_choice_of_metrics(choice, message):
    with pytest.raises(InputError, match=message):
        choose_spec(MemorySource([("n1", stream("power", [0], 1))]), choice, [make_job()])


def test_a_long_gap_in_one_term_of_a_sum_is_a_gap():
    task, batch = stream("m", [*range(5), *range(15, 20)], 5, task="0"), stream("m", range(20), 1, task="batch")
    check(series([task, batch], 20, 1, reduce="sum"), [6] * 5 + [NAN] * 10 + [6] * 5)


def test_two_stray_samples_do_not_set_a_channels_period():
    source = MemorySource([("n1", stream("m", range(60), 1)), ("n1", stream("m", [0, 9], 1, task="short"))])
    (piece,) = assembly.assemble(source, make_job(), "n1", SeriesSpec((Metric("m"),), 1))
    assert piece.periods.tolist() == [1]
