import numpy as np
import pytest
from sklearn import metrics

from aadhpc.learning.quality import detector_figures


def test_the_figures_agree_with_scikit_learn():
    random = np.random.default_rng(0)
    truth = random.random(300) < 0.3
    scores = (truth * 0.3 + random.random(300) * 0.7).round(1)
    figures = detector_figures(truth, np.where(scores >= 0.5, "suspect", "normal"), scores)
    for name in ("accuracy", "precision", "recall", "f1"):
        assert figures[name] == pytest.approx(getattr(metrics, f"{name}_score")(truth, scores >= 0.5), abs=1e-4)
    assert figures["auc"] == pytest.approx(metrics.roc_auc_score(truth, scores), abs=1e-4)


def test_unsure_and_unscored_jobs_stay_in_the_denominators():
    verdicts = ["suspect", "unsure", "unscored", "suspect", "unscored"]
    figures = detector_figures([True, True, True, False, False], verdicts, [0.9, 0.9, None, 0.6, None])
    assert [figures[name] for name in ("recall", "false_alarm_rate", "coverage")] == [0.3333, 0.5, 0.6]


def test_what_the_data_cannot_give_is_none():
    figures = detector_figures([False], ["normal"], [0.1])
    assert [figures[name] for name in ("recall", "auc", "false_alarm_rate")] == [None, None, 0]
