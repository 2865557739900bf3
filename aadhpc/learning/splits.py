"""Dealing jobs into folds, so that nothing related lies on both sides of a split."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray


def assign_folds(units: Sequence[str], labels: Sequence[str], kinds: Sequence[str], folds: int, seed: int) -> list[int]:
    """A fold for each item. Items of one unit share a fold; each label, and each kind in it, is spread evenly."""
    members: dict[str, list[int]] = defaultdict(list)
    for item, unit in enumerate(units):
        members[unit].append(item)
    shuffled = list(members.values())
    np.random.default_rng(seed).shuffle(shuffled)
    by_label: Counter[tuple[int, str]] = Counter()
    by_kind: Counter[tuple[int, str]] = Counter()
    fold_of_item = [0] * len(units)
    # The largest units go first, while there is still room to even things out.
    for items in sorted(shuffled, key=lambda items: (-len(items), labels[items[0]], kinds[items[0]])):
        fold = min(
            range(folds),
            key=lambda fold: (
                sum(by_label[fold, labels[item]] for item in items),
                sum(by_kind[fold, kinds[item]] for item in items),
            ),
        )
        for item in items:
            fold_of_item[item] = fold
            by_label[fold, labels[item]] += 1
            by_kind[fold, kinds[item]] += 1
    return fold_of_item


def hold_out(
    groups: NDArray[np.intp], labels: NDArray[np.intp], share: float, random: np.random.Generator
) -> NDArray[np.bool_]:
    """Which rows of a table to set aside: `share` of each label's groups, but never all the rows of a label."""
    _, firsts, group_of_row = np.unique(groups, return_index=True, return_inverse=True)
    held = np.zeros(len(firsts), bool)
    for label in np.unique(labels):
        own = random.permutation(np.flatnonzero(labels[firsts] == label))
        held[own[: round(share * len(own))]] = True
    for label in np.unique(labels):
        if held[own := group_of_row[labels == label]].all():
            held[own[0]] = False
    return np.asarray(held[group_of_row])


def folds_by_time(units: Sequence[str], labels: Sequence[str], times: Sequence[float], folds: int) -> list[int]:
    """Fold 0 has the latest units of each label. One cut for all would put a day's decoys wholly on one side."""
    latest: dict[str, dict[str, float]] = defaultdict(dict)
    for unit, label, time in zip(units, labels, times, strict=True):
        latest[label][unit] = max(time, latest[label].get(unit, time))
    fold_of_unit = {
        unit: rank * folds // len(of_label)
        for of_label in latest.values()
        for rank, unit in enumerate(sorted(of_label, key=of_label.__getitem__, reverse=True))
    }
    return [fold_of_unit[unit] for unit in units]
