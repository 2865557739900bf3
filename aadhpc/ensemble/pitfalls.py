"""What makes a model test better than it will ever work: a column that gives the label away, and hidden repeats."""

from collections.abc import Mapping

import numpy as np

from aadhpc.core.series import Ints
from aadhpc.ensemble.columns import Column, Columns, Words, repeat_groups
from aadhpc.ensemble.encoding import common_words

# A leak leaves no more than this share of the errors of always guessing the commonest label.
_ERRORS_LEFT = 0.05
# With fewer of those errors, a column can avoid them all by luck.
_FEWEST_ERRORS = 8

# A column whose rare words fill more of the rows than this holds names, as opposed to a few unusual categories.
_NAMES_SHARE = 0.1
# Fewer repeats than this share of the rows hardly move a figure.
_HIDDEN_SHARE = 0.05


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


def known_names(columns: Columns) -> dict[str, tuple[str, ...]]:
    """For each column of ids, times or other names, those of its words that are common enough for a feature."""
    common = {name: (column, common_words(column)) for name, column in columns.items() if isinstance(column, Words)}
    return {
        name: tuple(counts)
        for name, (column, counts) in common.items()
        if sum(counts.values()) < (1 - _NAMES_SHARE) * len(column)
    }


def as_seen(columns: Columns, known: Mapping[str, tuple[str, ...]]) -> Columns:
    """In the columns that `known` has, all other words become one value."""
    return {
        name: column.places_in(known[name]) + 1.0 if name in known and isinstance(column, Words) else column
        for name, column in columns.items()
    }


def hidden_repeats(columns: Columns, groups: Ints) -> tuple[list[str], int]:
    """The columns of numbers that look like ids or times, and how many rows repeat another without them, if many do."""
    if groups.max() + 1 < len(groups):
        return [], 0
    others = {name: column for name, column in columns.items() if not _is_numbering(column)}
    if len(others) in (0, len(columns)):
        return [], 0
    repeats = len(groups) - int(repeat_groups(others).max()) - 1
    if repeats <= _HIDDEN_SHARE * len(groups):
        return [], 0
    return [name for name in columns if name not in others], repeats


def _is_numbering(column: Column) -> bool:
    """A measurement can differ in every row too, but is seldom whole or in order as well."""
    if isinstance(column, Words):
        return False
    steps = np.diff(column)
    return bool((steps > 0).all() or (steps < 0).all() or ((column % 1 == 0).all() and np.diff(np.sort(column)).all()))
