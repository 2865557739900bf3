"""Samples from files of any size, indexed once so that each job's can be had without reading them again."""

import operator
import tempfile
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from aadhpc.core.series import Floats
from aadhpc.telemetry.nodes import other_names

KEPT_IN_MEMORY = 16 << 20
_POINT_BYTES = 16


class StreamKey(NamedTuple):
    node: str
    metric: str
    tags: tuple[tuple[str, str], ...]


def tag_pairs(names: Iterable[str], values: Iterable[str]) -> tuple[tuple[str, str], ...]:
    """Sorted, and without the tags that are blank."""
    return tuple(sorted((name, value) for name, value in zip(names, values, strict=True) if value))


class _Shelf(NamedTuple):
    """One metric on one node: for each block of points, its stream, and its first and last time."""

    keys: list[StreamKey]
    spans: "array[float]"


class PointStore:
    """Points go to an unnamed temporary file once they outgrow memory; only their index stays."""

    def __init__(self) -> None:
        self._points = tempfile.SpooledTemporaryFile(KEPT_IN_MEMORY)  # noqa: SIM115 - lives as long as the store
        self._size = 0
        # Four numbers for each block of a stream's points: offset, count, first time, last time.
        self._blocks: dict[StreamKey, tuple[StreamKey, array[float]]] = {}
        self._shelves: dict[str, dict[str, _Shelf]] = defaultdict(dict)

    def __del__(self) -> None:
        self._points.close()

    def metric_names(self) -> list[str]:
        return list(self._shelves)

    def nodes(self, metric: str) -> list[str]:
        return list(self._shelves.get(metric, {}))

    def all_keys(self) -> Iterable[StreamKey]:
        return self._blocks.keys()

    def keys(self, node: str, metric: str, start: float, end: float) -> list[StreamKey]:
        """Under the node's own name, or else under those with a domain or a port."""
        return self.own_keys(node, metric, start, end) or [
            key
            for name in other_names(node, self._shelves.get(metric, ()))
            for key in self.own_keys(name, metric, start, end)
        ]

    def own_keys(self, node: str, metric: str, start: float, end: float) -> list[StreamKey]:
        """Those with a block in [start, end). Per-job metrics give a node a stream for every job that it ever ran."""
        keys, spans = self._shelves.get(metric, {}).get(node, _Shelf([], array("d")))
        firsts, lasts = np.frombuffer(spans).reshape(-1, 2).T
        return list(dict.fromkeys(keys[block] for block in np.flatnonzero((lasts >= start) & (firsts < end)).tolist()))

    def first_time(self, key: StreamKey) -> float:
        return min(self._blocks[key][1][2::4])

    def is_in_order(self, key: StreamKey) -> bool:
        """Whether each block begins after the one before has ended."""
        blocks = self._blocks[key][1]
        return all(map(operator.lt, blocks[3::4], blocks[6::4]))

    def time_span(self) -> tuple[float, float] | None:
        spans = [shelf.spans for shelves in self._shelves.values() for shelf in shelves.values() if shelf.spans]
        return (min(map(min, spans)), max(map(max, spans))) if spans else None

    def add(self, keys: list[StreamKey], key_of_point: NDArray[np.int64], times: Floats, values: Floats) -> None:
        """Point `i` belongs to `keys[key_of_point[i]]`."""
        for key in keys:
            # A metric is known even if all its cells are blank.
            self._shelves[key.metric].setdefault(key.node, _Shelf([], array("d")))
        order = np.argsort(key_of_point, kind="stable")
        if ((np.diff(times[order]) < 0) & (np.diff(key_of_point[order]) == 0)).any():
            order = np.lexsort((times, key_of_point))
        times, counts = times[order], np.bincount(key_of_point, minlength=len(keys))
        self._points.seek(self._size)
        self._points.write(np.column_stack([times, values[order]]).tobytes())
        first = 0
        for key, count in zip(keys, counts.tolist(), strict=True):
            if count:
                span, shelf = (times[first], times[first + count - 1]), self._shelves[key.metric][key.node]
                key, blocks = self._blocks.setdefault(key, (key, array("d")))  # equal keys share one object
                blocks.extend((self._size, count, *span))
                shelf.keys.append(key)
                shelf.spans.extend(span)
                self._size += count * _POINT_BYTES
                first += count

    def read(self, key: StreamKey, start: float, end: float) -> tuple[Floats, Floats]:
        """The times and values in [start, end), in time order."""
        parts = list(self.parts(key, start, end)) or [np.empty((0, 2))]
        times, values = (np.concatenate([part[:, column] for part in parts]) for column in (0, 1))
        order = np.argsort(times, kind="stable") if (times[1:] < times[:-1]).any() else slice(None)
        return times[order], values[order]

    def parts(self, key: StreamKey, start: float, end: float) -> Iterator[Floats]:
        """Rows of time and value in [start, end), a block at a time."""
        blocks = np.array(self._blocks[key][1]).reshape(-1, 4)
        for offset, count, _, _ in blocks[(blocks[:, 3] >= start) & (blocks[:, 2] < end)].tolist():
            self._points.seek(int(offset))
            points = np.frombuffer(self._points.read(int(count) * _POINT_BYTES)).reshape(-1, 2)
            first, stop = points[:, 0].searchsorted([start, end])
            if stop > first:
                yield points[first:stop]
