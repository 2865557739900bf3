import numpy as np
import pytest
from scipy import stats

from aadhpc.learning.features import OF_JOBS, OF_NODES, statistic_names, summary_statistics

WINDOWS = np.random.default_rng(0).gamma(2, size=(3, 4, 45)).astype(np.float32)


@pytest.mark.parametrize(("variant", "spread"), [(OF_JOBS, np.std), (OF_NODES, np.var)])
def test_features_match_scipy(variant, spread):
    moments = [of(WINDOWS.astype(float), axis=2) for of in (np.mean, spread, stats.skew, stats.kurtosis)]
    percentiles = np.percentile(WINDOWS, [0, 5, 25, 50, 75, 95, 100], axis=2)
    expected = np.stack([*percentiles, *moments], axis=2).reshape(3, -1)
    for wanted in (np.arange(44), np.array([1, 23]), np.array([9, 43])):
        np.testing.assert_allclose(variant.features(WINDOWS, wanted), expected[:, wanted], rtol=1e-5)


def test_a_model_of_jobs_takes_each_statistic_of_all_channels_in_turn():
    names, columns = statistic_names("abcd"), summary_statistics(WINDOWS.transpose(0, 2, 1)).T
    assert names[:5] == ["min a", "min b", "min c", "min d", "p5 a"]
    np.testing.assert_array_equal(columns[names.index("max b")], WINDOWS[:, 1].max(axis=1))
    np.testing.assert_allclose(columns[names.index("deviation c")], WINDOWS[:, 2].std(axis=1), rtol=1e-5)


def test_each_variant_keeps_its_own_idea_of_a_flat_window():
    barely_moving, spread = np.array([[[2e6, 2e6 + 1]]], np.float32), np.array([8])
    assert (OF_JOBS.features(barely_moving, spread).item(), OF_NODES.features(barely_moving, spread).item()) == (
        0,
        0.25,
    )
