"""How much each method counts in the vote."""

from collections.abc import Mapping

import numpy as np
from scipy.optimize import nnls

from aadhpc.core.series import Floats, Ints

# In rows' worth of squared error. It keeps the weights near equal until there are enough rows to tell methods apart.
_RIDGE = 2.0
_SUM_TO_ONE = 1e4
# A method with less is not worth storing and running.
_LEAST_WEIGHT = 0.02


def squared_error(probabilities: Floats, labels: Ints, row_weights: Floats) -> float:
    """The Brier score. It tells two fits apart on fewer rows than accuracy can."""
    errors = np.square(probabilities - np.eye(probabilities.shape[1])[labels]).sum(axis=1)
    return float(np.average(errors, weights=row_weights))


def vote_weights(probabilities: Mapping[str, Floats], labels: Ints, row_weights: Floats) -> dict[str, float]:
    """Those that give the vote its lowest squared error.

    Weights in proportion to accuracy would let five middling methods outvote the one good one.
    """
    scale, count = np.sqrt(row_weights / row_weights.mean())[:, None], len(probabilities)
    errors = [(scale * (given - np.eye(given.shape[1])[labels])).ravel() for given in probabilities.values()]
    system = np.vstack([np.column_stack(errors), np.sqrt(_RIDGE) * np.eye(count), np.full(count, _SUM_TO_ONE)])
    weights = nnls(system, np.append(np.zeros(len(system) - 1), _SUM_TO_ONE))[0]
    weights[weights < _LEAST_WEIGHT] = 0
    return dict(zip(probabilities, (weights / weights.sum()).round(6).tolist(), strict=True))


def combined(probabilities: Mapping[str, Floats], weights: Mapping[str, float]) -> Floats:
    return np.asarray(sum(weight * probabilities[method] for method, weight in weights.items()))
