"""Each export against its library."""

import numpy as np
import pytest
from sklearn.neighbors import KNeighborsClassifier

from aadhpc.ensemble.plan import METHODS
from aadhpc.ensemble.vote import open_predictor
from aadhpc.ensemble.worker import FITTERS, Bag
from tests.ensemble.rig import blobs

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def rows_of(examples):
    return np.column_stack(list(examples.columns.values())).astype(np.float32)


def bag_of(examples):
    return Bag(rows_of(examples), examples.labels, np.random.default_rng(0).integers(1, 4, len(examples.labels)), 7)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("method", METHODS)
def test_an_export_predicts_as_its_library_does(method, classes):
    fitted, new = FITTERS[method](bag_of(blobs(150, classes, spread=3))), blobs(1500, classes, spread=3, seed=1)
    exported = open_predictor(method, fitted.export())(rows_of(new))
    np.testing.assert_allclose(exported, fitted.predict(rows_of(new)), atol=1e-5)
    assert (exported.argmax(axis=1) == new.labels).mean() > 0.85


def test_the_neighbours_are_scikit_learns():
    bag, new = bag_of(blobs(400, 3)), rows_of(blobs(900, seed=1))
    theirs = KNeighborsClassifier(5).fit(bag.rows, bag.labels).predict_proba(new)
    np.testing.assert_allclose(FITTERS["knn"](bag).predict(new), theirs)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("width", [1, 30])
def test_a_class_of_one_row_and_features_that_outnumber_the_rows(method, width):
    rows, labels = np.random.default_rng(0).normal(size=(9, width)).astype(np.float32), np.array([0, 1] * 4 + [2])
    fitted = FITTERS[method](Bag(rows, labels, np.full(9, 2), 0))
    exported = open_predictor(method, fitted.export())(rows)
    assert exported.shape == (9, 3)
    np.testing.assert_allclose(exported, fitted.predict(rows), atol=1e-5)


def test_boosted_trees_that_found_no_split():
    rows = np.zeros((8, 2), np.float32)
    rows[0] = 1
    fitted = FITTERS["lightgbm"](Bag(rows, np.array([0, 0, 1, 1, 1, 1, 1, 1]), np.ones(8, int), 0))
    np.testing.assert_allclose(open_predictor("lightgbm", fitted.export())(rows), [[0.25, 0.75]] * 8, atol=1e-5)
