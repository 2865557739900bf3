"""The page of usage categories: what `aad usage` finds by default, with the geometry of its plots."""

import itertools
from typing import Any, NamedTuple

import numpy as np

from aadhpc.core.history import History
from aadhpc.usage.categories import tables
from aadhpc.usage.categories.analysis import Usage, analyse, notices, summary
from aadhpc.usage.categories.display import Axis, axis_of, colours_of, text_of
from aadhpc.usage.categories.fields import Field
from aadhpc.usage.categories.hierarchical import Dendrogram
from aadhpc.usage.categories.settings import Settings

_FIELDS_SHOWN = 50
_TREE_WIDTH, _TREE_HEIGHT, _TREE_MARGIN = 1100, 220, 20
_LEAF_HEIGHT = 28


class Spread(NamedTuple):
    """A box plot's five places along its axis, in percent, and their values in words."""

    places: list[float]
    texts: list[str]


class Line(NamedTuple):
    category: int
    jobs: int
    spreads: list[Spread | None]


def usage_context(history: History) -> dict[str, Any]:
    return {"usage": _page(analyse(history, Settings()))}


def _page(usage: Usage) -> dict[str, Any]:
    fields = [usage.overall, *(itertools.islice(usage.fields, _FIELDS_SHOWN) if usage.field else ())]
    boxes = np.array([field.boxes for field in fields])
    axes = [axis_of(feature, boxes[:, :, column]) for column, feature in enumerate(usage.features.used)]
    return {
        "summary": summary(usage),
        "notices": list(notices(usage)),
        "names": usage.categories,
        "colours": colours_of(usage.categories),
        "features": [feature.title for feature in usage.features.used],
        "marks": [{_percent(place, axis): text for place, text in axis.marks.items()} for axis in axes],
        "categories": list(tables.category_rows(usage, readable=True)),
        "tree": _tree(usage.dendrogram) if usage.dendrogram else None,
        "field": usage.field,
        "field_count": len(usage.fields) if usage.field else 0,
        "fields": [(field, _lines(usage, field, axes)) for field in fields],
        "comparison": list(tables.comparison_rows(usage)),
        "filters": list(tables.filter_rows(usage, readable=True)),
    }


def _lines(usage: Usage, field: Field, axes: list[Axis]) -> list[Line]:
    lines = []
    for category in np.flatnonzero(field.counts).tolist():
        spreads = [
            None
            if np.isnan(box).any()
            else Spread([_percent(log, axis) for log in box], [text_of(feature, log) for log in box])
            for feature, axis, box in zip(usage.features.used, axes, field.boxes[category].tolist(), strict=True)
        ]
        lines.append(Line(category, int(field.counts[category]), spreads))
    return lines


def _percent(log: float, axis: Axis) -> float:
    return round(100 * (log - axis.low) / (axis.high - axis.low), 1)


def _tree(tree: Dendrogram) -> dict[str, Any]:
    def x(place: float) -> int:
        return round(_TREE_MARGIN + (_TREE_WIDTH - 2 * _TREE_MARGIN) * (place + 0.5) / len(tree.leaves))

    def y(height: float) -> int:
        return round(_TREE_HEIGHT * (1 - 0.97 * height / tree.height))

    return {
        "width": _TREE_WIDTH,
        "height": _TREE_HEIGHT,
        "leaf_height": _LEAF_HEIGHT,
        "joints": [
            f"M{x(one.left)} {y(one.left_height)}V{y(one.height)}H{x(one.right)}V{y(one.right_height)}"
            for one in tree.joints
        ],
        "leaves": [(leaf, x(place)) for place, leaf in enumerate(tree.leaves)],
        "categories": tree.categories,
    }
