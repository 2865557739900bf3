"""Standardised principal components of more rows than fit in memory, and the columns that stand for them best."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from aadhpc.core.series import Floats

# Relative to a column's size, a smaller spread is the rounding noise of resampling.
_NOISE = 1e-9
# A column with less of its variance left unexplained is a copy of others.
_COPY = 1e-6


class Moments:
    """Running sums over rows. NaN is a missing value, and counts as the mean of its column."""

    def __init__(self, columns: int) -> None:
        self.rows = 0
        # Sums are taken from a value near each column's own, or a large level would swallow a small spread.
        self._origin = np.full(columns, np.nan)
        # At [i, j], over the rows that have both columns: their number, the sum of i, and the sum of i × j.
        self._counts, self._sums, self._products = np.zeros((3, columns, columns))

    def add(self, values: Floats) -> None:
        values = values[np.isfinite(values).any(axis=1)]
        if not len(values):
            return
        known = np.isfinite(values)
        firsts = values[known.argmax(axis=0), np.arange(values.shape[1])]
        self._origin = np.where(np.isfinite(self._origin), self._origin, firsts)
        shifted, weights = np.where(known, values - self._origin, 0), known.astype(float)
        self.rows += len(values)
        self._counts += weights.T @ weights
        self._sums += shifted.T @ weights
        self._products += shifted.T @ shifted

    @property
    def presence(self) -> Floats:
        """The share of rows that have each column."""
        return np.asarray(self._counts.diagonal() / max(self.rows, 1))

    @property
    def varying(self) -> list[bool]:
        variance = self._scatter().diagonal() / np.maximum(self._counts.diagonal(), 1)
        return [bool(varies) for varies in variance > (_NOISE * self._origin) ** 2]

    def correlation(self, columns: Sequence[int]) -> Floats:
        """The covariance of these columns once standardised. They must vary."""
        scatter = self._scatter()[np.ix_(columns, columns)]
        spread = np.sqrt(scatter.diagonal())
        return np.asarray(scatter / np.outer(spread, spread))

    def _scatter(self) -> Floats:
        means = self._sums.diagonal() / np.maximum(self._counts.diagonal(), 1)
        cross = self._sums * means
        return np.asarray(self._products - cross - cross.T + self._counts * np.outer(means, means))


class Components(NamedTuple):
    """Largest first: each component's share of the variance, and its unit vector as a row of `loadings`."""

    shares: Floats
    loadings: Floats

    def strongest(self, component: int) -> list[int]:
        """The columns, by the size of their loading. Rounding keeps equal ones in order on every machine."""
        return [int(column) for column in np.argsort(-np.abs(self.loadings[component]).round(9), kind="stable")]

    def home_of(self, column: int) -> int:
        """The component that holds most of a column's variance."""
        return int(np.argmax(self.shares * self.loadings[:, column] ** 2))


def principal_components(correlation: Floats) -> Components:
    """Those without variance are left out. A component's sign is arbitrary, so its largest loading is made positive."""
    variances, vectors = np.linalg.eigh(correlation)
    real = np.flatnonzero(variances > _COPY)[::-1]
    found = Components(variances[real] / len(correlation), vectors.T[real])
    for number, loadings in enumerate(found.loadings):
        loadings *= np.sign(loadings[found.strongest(number)[0]])
    return found


def principal_columns(correlation: Floats, count: int, preference: Floats) -> list[tuple[int, float]]:
    """Up to `count` columns, each with the share of all variance that it explains and the earlier ones do not.

    The largest loadings of one component are near copies of each other, so taking those would waste places.
    `preference` weighs each column's gain when they are compared.
    """
    left, chosen = correlation.copy(), list[tuple[int, float]]()
    while len(chosen) < count and (fresh := left.diagonal() > _COPY).any():
        gains = (left**2).sum(axis=0) / np.where(fresh, left.diagonal(), np.inf) / len(left)
        best = int(np.argmax(np.where(fresh, (gains * preference).round(12), -1)))
        chosen.append((best, float(gains[best])))
        left = left - np.outer(left[best], left[best]) / left[best, best]
    return chosen
