import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression
from sklearn.preprocessing import StandardScaler

from aadhpc.training.metrics.pca import Moments, principal_columns, principal_components


def mixed(rows=600, columns=7):
    rng = np.random.default_rng(0)
    return rng.normal(size=(rows, columns)) @ rng.normal(size=(columns, columns)) * 10.0 ** np.arange(columns)


def correlation_of(values, pieces=9):
    moments = Moments(values.shape[1])
    for piece in np.array_split(values, pieces):
        moments.add(piece)
    return moments.correlation(range(values.shape[1]))


@pytest.mark.parametrize("with_gaps", [False, True])
def test_components_are_scikit_learns(with_gaps):
    values = mixed()
    if with_gaps:
        values[:150, 2] = values[::3, 4] = np.nan
    found = principal_components(correlation_of(values))
    expected = PCA().fit(StandardScaler().fit_transform(SimpleImputer().fit_transform(values)))
    assert found.shares == pytest.approx(expected.explained_variance_ratio_)
    assert np.abs((found.loadings * expected.components_).sum(axis=1)) == pytest.approx(1)
    assert all(row[np.abs(row).argmax()] > 0 for row in found.loadings)


def test_a_large_level_does_not_swallow_a_small_spread():
    values = mixed(columns=3)
    assert correlation_of(values + 1e9) == pytest.approx(np.corrcoef(values.T), abs=1e-6)


def test_constant_and_absent_columns_are_told():
    moments = Moments(4)
    moments.add(np.array([[1, 0.3, 0, np.nan], [2, 0.1 + 0.2, 0, np.nan], [np.nan, 0.3, 0, np.nan], [np.nan] * 4]))
    assert moments.varying == [True, False, False, False]
    assert moments.presence == pytest.approx([2 / 3, 1, 1, 0])


def test_the_chosen_columns_explain_what_a_regression_on_them_does():
    values = StandardScaler().fit_transform(mixed())
    columns, shares = zip(*principal_columns(correlation_of(values), 3, np.ones(7)), strict=True)
    assert sum(shares) == pytest.approx(
        LinearRegression().fit(values[:, columns], values).score(values[:, columns], values)
    )


def test_of_copies_only_the_preferred_one_is_chosen():
    correlation = correlation_of(mixed(columns=2)[:, [0, 0, 0, 1]])
    assert [column for column, _ in principal_columns(correlation, 8, np.array([0.9, 1, 0.9, 1]))] == [1, 3]
    assert len(principal_components(correlation).shares) == 2
