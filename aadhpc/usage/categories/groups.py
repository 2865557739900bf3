"""Statistics of many groups of jobs at once. Groups are numbered from zero, and NaN is passed over."""

import numpy as np
from numpy.typing import NDArray

from aadhpc.usage.categories.features import Floats

PERCENTILES = (5, 25, 50, 75, 95)


def group_means(values: Floats, groups: NDArray[np.integer], count: int) -> Floats:
    """By group and column."""
    with np.errstate(invalid="ignore"):
        return np.column_stack(
            [
                np.bincount(groups, np.nan_to_num(column), count) / np.bincount(groups, ~np.isnan(column), count)
                for column in values.T
            ]
        )


def group_boxes(values: Floats, groups: NDArray[np.integer], count: int) -> Floats:
    """By group, column and percentile. Each is some job's own value: the nearest rank's."""
    boxes = np.full((count, values.shape[1], len(PERCENTILES)), np.nan)
    for number, column in enumerate(values.T):
        known = ~np.isnan(column)
        ordered = column[known][np.lexsort((column[known], groups[known]))]
        sizes = np.bincount(groups[known], minlength=count)
        ranks = (sizes[:, None] * PERCENTILES - 1) // 100
        boxes[sizes > 0, number] = ordered[((sizes.cumsum() - sizes)[:, None] + ranks)[sizes > 0]]
    return boxes
