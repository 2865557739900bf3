from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from aadhpc import open_source
from aadhpc.diagnosis.model import load_diagnosis_model
from aadhpc.diagnosis.monitor import NodeMonitor, confirmed
from aadhpc.diagnosis.training import classifier, export, ks_p_values
from aadhpc.learning.forest import Forest
from aadhpc.telemetry.assembly import assemble
from aadhpc.testbed.samples import make_job


def test_ks_matches_scipy_with_ties():
    one, other = np.random.default_rng(0).poisson([3, 3, 0], (2, 50, 3)).astype(float)
    other[:, 0] += 2
    expected = stats.kstwobign.sf(stats.ks_2samp(one, other, method="asymp").statistic * 5)
    np.testing.assert_allclose(ks_p_values(one, other), expected)


@pytest.mark.parametrize("method", ["stumps", "tree", "forest", "adaboost"])
@pytest.mark.parametrize("edges", [[0], [-0.5, 0.5]])
def test_exported_trees_predict_as_their_library_does(method, edges):
    features = np.random.default_rng(0).normal(size=(500, 5)).astype(np.float32)
    features[:, 1] = 0
    labels = np.digitize(features[:, 0] + features[:, 2] * features[:, 3], edges)
    fitted = classifier(method, 0).fit(features[:300], labels[:300])
    splits, content = export(fitted)
    assert 1 not in splits
    assert (Forest(content).probabilities(features[:, splits]).argmax(axis=1) == fitted.predict(features)).all()


def test_an_anomaly_must_persist():
    assert confirmed(np.array([1, 1, 1, 2, 2, -1, 2, 2, 2, 2]), 3).tolist() == [0, 0, 1, 1, 1, -1, 0, 0, 2, 2]


def test_a_sick_node_stays_sick_while_the_model_wavers_between_anomalies():
    predicted = np.array([1, 1, 2, 1, 2, 2, 1, 0, 1, 2, 2, -1, 2])
    assert confirmed(predicted, 2).tolist() == [0, 1, 1, 1, 1, 2, 2, 0, 0, 0, 2, -1, 0]
    assert confirmed(np.array([2, 1, 0, 2]), 2, standing=1).tolist() == [1, 1, 0, 0]


def test_overlapping_pieces_give_what_the_whole_does(lab):
    model = load_diagnosis_model(lab.model)
    (whole,) = assemble(open_source(lab.source), make_job(300), "n1", model.settings.series)
    monitor = NodeMonitor(model)
    pieces = [replace(whole, start=whole.start + at, values=whole.values[at : at + 10]) for at in range(0, 300, 7)]
    assert [found for piece in pieces for found in monitor.feed(piece)] == NodeMonitor(model).feed(whole)
    assert monitor.feed(replace(whole, start=whole.start + 400))[0].time == whole.start + 450
