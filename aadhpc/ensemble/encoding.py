"""From a table's columns to the features that the methods see: scaled numbers, blanks and categories."""

import hashlib
from collections.abc import Iterator, Sequence

import numpy as np
from msgspec import Struct

from aadhpc.core.series import Floats, Ints
from aadhpc.ensemble.columns import Column, Columns, Words, row_count

# The training values fit within this many deviations, and one far beyond them must not swamp the other features.
_CLIP = 12
_RAREST_CATEGORY = 0.001
_SKEWED = 1.0
_BINS = 16


class Number(Struct, frozen=True, tag="number"):
    """asinh((x - centre) / knee) is straight near the centre, and a logarithm far from it. A blank is `median`."""

    column: str
    median: float
    centre: float
    knee: float
    mean: float = 0
    deviation: float = 1

    def of(self, column: Column) -> Floats:
        assert not isinstance(column, Words)
        filled = np.where(np.isnan(column), self.median, column.astype(float))
        return np.asarray((np.arcsinh((filled - self.centre) / self.knee) - self.mean) / self.deviation)


class Blank(Struct, frozen=True, tag="blank"):
    """Whether a number is missing, which can itself be telling."""

    column: str

    def of(self, column: Column) -> Floats:
        assert not isinstance(column, Words)
        return np.asarray(np.isnan(column), float)


class Category(Struct, frozen=True, tag="category"):
    """A rare word has no feature, so one that is first seen at scoring counts as rare."""

    column: str
    value: str

    def of(self, column: Column) -> Floats:
        assert isinstance(column, Words)
        return np.asarray(column.codes == column.code_of(self.value), float)


Feature = Number | Blank | Category


def encode(features: Sequence[Feature], columns: Columns) -> Floats:
    """Rows × features."""
    encoded = np.empty((row_count(columns), len(features)), np.float32)
    for place, feature in enumerate(features):
        encoded[:, place] = np.clip(feature.of(columns[feature.column]), -_CLIP, _CLIP)
    return encoded


def choose_features(columns: Columns, labels: Ints, most: int) -> tuple[Feature, ...]:
    """Those that vary and copy no other; of more than `most`, those that tell most about the label.

    Below the limit none is dropped for telling little alone, since it may still matter beside another.
    """
    scores: dict[Feature, float] = {}
    seen: set[bytes] = set()
    for name, column in columns.items():
        for feature in _candidates(name, column):
            values = feature.of(column).astype(np.float32)
            if np.ptp(values) and (digest := hashlib.sha256(values.tobytes()).digest()) not in seen:
                seen.add(digest)
                scores[feature] = _information(values, labels)
    best = set(sorted(scores, key=scores.__getitem__, reverse=True)[:most])
    return tuple(feature for feature in scores if feature in best)


def common_words(column: Words) -> dict[str, int]:
    """Those that can have a feature, with their counts."""
    fewest = max(2, _RAREST_CATEGORY * len(column))
    return {value: count for value, count in column.counts().items() if count >= fewest}


def categories_of(features: Sequence[Feature]) -> dict[str, tuple[str, ...]]:
    """By column, the words that have a feature."""
    words: dict[str, list[str]] = {}
    for feature in features:
        if isinstance(feature, Category):
            words.setdefault(feature.column, []).append(feature.value)
    return {name: tuple(of_column) for name, of_column in words.items()}


def _candidates(name: str, column: Column) -> Iterator[Feature]:
    if isinstance(column, Words):
        yield from (Category(name, value) for value in common_words(column))
        return
    known = column[~np.isnan(column)].astype(float)
    if len(known) and np.ptp(known):
        yield _number(name, known)
    yield Blank(name)


def _number(name: str, known: Floats) -> Number:
    """Counts and sizes, which span orders of magnitude, go on a logarithmic scale. Others only have outliers tamed."""
    median = float(np.median(known))
    spread = np.percentile(np.abs(known[known != median] - median), 75)
    centre, knee = median, 3 * float(spread)
    scaled = np.arcsinh((known - centre) / knee)
    if known.min() >= 0 and np.mean(((scaled - scaled.mean()) / scaled.std()) ** 3) > _SKEWED:
        centre, knee = 0.0, float(np.percentile(known[known > 0], 5))
        scaled = np.arcsinh(known / knee)
    deviation = max(scaled.std(), np.ptp(scaled) / _CLIP) or 1
    return Number(name, median, centre, knee, float(scaled.mean()), float(deviation))


def _information(values: Floats, labels: Ints) -> float:
    """The mutual information of the binned values and the labels, less what chance alone would give."""
    edges = np.unique(np.quantile(values, np.linspace(0, 1, _BINS + 1)))
    bins = edges.searchsorted(values, "left") + edges.searchsorted(values, "right")
    classes = labels.max() + 1
    joint = np.bincount(bins * classes + labels, minlength=(bins.max() + 1) * classes).reshape(-1, classes) / len(bins)
    independent, occurs = np.outer(joint.sum(axis=1), joint.sum(axis=0)), joint > 0
    by_chance = (occurs.any(axis=1).sum() - 1) * (classes - 1) / (2 * len(bins))
    return float(np.sum(joint[occurs] * np.log(joint[occurs] / independent[occurs])) - by_chance)
