from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

from aadhpc.core.errors import InputError
from aadhpc.learning.quality import detector_figures, detector_intervals, wilson
from aadhpc.training.threshold import budget_for, calibrate


def test_new_normal_jobs_keep_within_the_budget_on_average():
    random = np.random.default_rng(0)
    thresholds = [calibrate(random.random(399).tolist(), 0.01).threshold for _ in range(500)]
    assert 1 - np.mean(thresholds) == pytest.approx(0.01, rel=0.1)


def test_few_normal_jobs_support_only_a_larger_budget():
    calibration = calibrate([0.1] * 18 + [0.8], 0.01)
    assert (calibration.threshold, calibration.supported) == (0.800001, 0.05)


def test_the_threshold_stays_between_even_odds_and_certainty():
    assert [calibrate([score] * 200, 0.01).threshold for score in (0.01, 1)] == [0.5, 0.999999]


def test_alerts_a_day_become_a_share_of_the_sites_jobs():
    jobs = [SimpleNamespace(label="normal", end=number * 864) for number in range(1001)]
    assert budget_for(2, jobs) == pytest.approx(0.02, rel=0.01)
    with pytest.raises(InputError, match="a day or more"):
        budget_for(2, jobs[:50])


def test_wilsons_interval_agrees_with_scipy():
    assert wilson(7 / 20, 20) == pytest.approx(stats.binomtest(7, 20).proportion_ci(method="wilson"), abs=1e-4)


def test_a_few_jobs_that_are_all_right_leave_wide_intervals():
    truth = [True] * 8 + [False] * 20
    figures = detector_figures(truth, ["suspect" if one else "normal" for one in truth], list(map(float, truth)))
    intervals = detector_intervals(figures, truth, truth)
    assert all(intervals[name][0] < 0.9 < intervals[name][1] for name in ("accuracy", "recall", "f1", "auc"))
    assert intervals["false_alarm_rate"][1] > 0.15
