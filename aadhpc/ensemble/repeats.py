"""Which rows the methods cannot tell apart, though an id makes each look new."""

from collections.abc import Mapping

import numpy as np

from aadhpc.ensemble.columns import Column, Columns, Ints, Words, repeat_groups
from aadhpc.ensemble.encoding import common_words

# A column whose rare words fill more of the rows than this holds names, as opposed to a few unusual categories.
_NAMES_SHARE = 0.1
# Fewer repeats than this share of the rows hardly move a figure.
_HIDDEN_SHARE = 0.05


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
