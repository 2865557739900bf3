from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

from aadhpc.core.errors import InputError
from aadhpc.learning.quality import detector_figures, detector_intervals, wilson
from aadhpc.training.threshold import budget_for, calibrate, calibrate_cases


def test_new_normal_jobs_keep_within_the_budget_on_average():
    random = np.random.default_rng(0)
    thresholds = [calibrate(random.random(399).tolist(), 0.01).threshold for _ in range(500)]
    assert 1 - np.mean(thresholds) == pytest.approx(0.01, rel=0.1)


def test_few_normal_jobs_support_only_a_larger_budget():
    calibration = calibrate([0.1] * 18 + [0.8], 0.01)
    assert (calibration.threshold, calibration.supported) == (0.800001, 0.05)


def test_the_threshold_stays_between_even_odds_and_certainty():
    assert [calibrate([score] * 200, 0.01).threshold for score in (0.01, 1)] == [0.5, 0.999999]


def test_one_odd_job_among_few_does_not_blind_the_model_and_the_cost_is_told():
    calibration = calibrate([0.1] * 23 + [0.99], 0.01, [0.9] * 10)
    assert (calibration.threshold, calibration.supported) == (0.7, 2 / 25)


def test_an_odd_job_among_many_is_passed_over_only_if_it_costs_most_of_the_abuse():
    normal = [0.1] * 149 + [0.8]
    assert [calibrate(normal, 0.01, [score] * 10).threshold for score in (0.7, 0.9)] == [0.5, 0.800001]


def test_more_odd_jobs_than_chance_explains_keep_the_budget():
    calibration = calibrate([0.1] * 180 + [0.99] * 20, 0.01, [0.9] * 10)
    assert (calibration.threshold, calibration.for_half) == (0.990001, 0.1)


def test_only_a_budget_that_is_not_supported_gets_a_margin():
    assert [calibrate([0.6] * count, 0.01, [0.9] * 10).threshold for count in (20, 200)] == [0.7, 0.600001]


@pytest.mark.parametrize(("budget", "threshold", "expected"), [(1, 0.800001, 1), (2, 0.600001, 2), (9, 0.5, 2.5)])
def test_a_budget_of_cases_is_spent_on_the_highest_scores(budget, threshold, expected):
    leads = [(score, 0.5) for score in (0.1, 0.6, 0.7, 0.8, 0.9, 0.95)]
    calibration = calibrate_cases(leads, budget, [0.1] * 100, [0.75] * 4)
    assert (calibration.threshold, calibration.expected, calibration.for_half) == (threshold, expected, 1.5)


def test_a_few_cases_may_not_hold_a_large_share_of_the_jobs():
    assert calibrate_cases([(0.8, 1)], 5, [0.8] * 30 + [0.1] * 70, [0.9] * 4).threshold == 0.800001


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
