"""A table in memory: columns of numbers, with NaN for a blank, or of words."""

import bisect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aadhpc.core.series import Floats, Ints


@dataclass(frozen=True)
class Words:
    """`codes` has each row's place among the sorted, distinct `values`. A blank is the empty word."""

    values: tuple[str, ...]
    codes: Ints

    @staticmethod
    def of(words: Sequence[str], codes: Ints) -> "Words":
        """From `words` in any order, which may repeat."""
        values = tuple(sorted(set(words)))
        return Words(values, Words(tuple(words), codes).places_in(values))

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: NDArray[Any] | slice) -> "Words":
        return Words(self.values, self.codes[rows])

    def code_of(self, value: str) -> int:
        """-1 if it is not among the values."""
        code = bisect.bisect_left(self.values, value)
        return code if self.values[code : code + 1] == (value,) else -1

    def counts(self) -> dict[str, int]:
        """Of the words that occur."""
        counts = np.bincount(self.codes, minlength=len(self.values)).tolist()
        return {value: count for value, count in zip(self.values, counts, strict=True) if count}

    def places_in(self, known: tuple[str, ...]) -> Ints:
        """For each row, where its word is in `known`, or -1."""
        places = {value: place for place, value in enumerate(known)}
        return np.array([places.get(value, -1) for value in self.values], np.intp)[self.codes]


Column = Floats | Words
Columns = Mapping[str, Column]


def row_count(columns: Columns) -> int:
    return len(next(iter(columns.values())))


def blank_count(column: Column) -> int:
    return int(np.sum(column.codes == column.code_of("") if isinstance(column, Words) else np.isnan(column)))


def take(columns: Columns, rows: NDArray[Any] | slice) -> Columns:
    return {name: column[rows] for name, column in columns.items()}


def joined(first: Column, second: Column) -> Column:
    """Two columns of one kind, end to end."""
    if isinstance(first, Words) and isinstance(second, Words):
        values = tuple(sorted({*first.values, *second.values}))
        return Words(values, np.concatenate([first.places_in(values), second.places_in(values)]))
    assert not isinstance(first, Words)
    assert not isinstance(second, Words)
    return np.concatenate([first, second])


def repeat_groups(columns: Columns) -> Ints:
    """A number for each row, which it shares with the rows that equal it."""
    groups = np.zeros(row_count(columns), np.intp)
    for column in columns.values():
        codes = column.codes if isinstance(column, Words) else np.unique(column, return_inverse=True)[1]
        groups = np.unique(groups * (codes.max() + 1) + codes, return_inverse=True)[1]
        if groups.max() == len(groups) - 1:
            break
    return groups
