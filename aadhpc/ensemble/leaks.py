"""Finding a column that gives the label away, which makes a model look better than it will ever be in use."""

import numpy as np

from aadhpc.ensemble.columns import Column, Columns, Ints, Words

# A leak leaves no more than this share of the errors of always guessing the commonest label.
_ERRORS_LEFT = 0.05
# With fewer of those errors, a column can avoid them all by luck.
_FEWEST_ERRORS = 8


def find_leaks(columns: Columns, labels: Ints, groups: Ints) -> dict[str, float]:
    """Each such column, with its accuracy alone: learnt on half of the distinct rows, and tried on the others."""
    rows = np.random.default_rng(0).permutation(np.unique(groups, return_index=True)[1])
    learnt, tried = rows[::2], rows[1::2]
    guessing = np.sum(labels[tried] != np.bincount(labels[learnt]).argmax())
    if guessing < _FEWEST_ERRORS:
        return {}
    errors = {name: np.sum(_guess(column, labels, learnt, tried) != labels[tried]) for name, column in columns.items()}
    return {name: float(1 - wrong / len(tried)) for name, wrong in errors.items() if wrong <= _ERRORS_LEFT * guessing}


def _guess(column: Column, labels: Ints, learnt: Ints, tried: Ints) -> Ints:
    """The commonest label of the nearest value that was learnt."""
    values = column.codes if isinstance(column, Words) else np.nan_to_num(column, nan=-1e300)
    known, places = np.unique(values[learnt], return_inverse=True)
    classes = labels.max() + 1
    pairs, counts = np.unique(places * classes + labels[learnt], return_counts=True)
    pairs = pairs[np.argsort(-counts, kind="stable")]
    commonest = pairs[np.unique(pairs // classes, return_index=True)[1]] % classes
    return np.asarray(commonest[(known[:-1] / 2 + known[1:] / 2).searchsorted(values[tried])])
