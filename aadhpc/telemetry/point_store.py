"""Samples from a file of any size, indexed once so that each job's can be had without reading it again."""

import tempfile
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from aadhpc.core.series import Floats

_KEPT_IN_MEMORY = 16 << 20
_BLOCK = np.dtype([("stream", "i8"), ("offset", "i8"), ("count", "i8"), ("first", "f8"), ("last", "f8")])
_POINT_BYTES = 16


class StreamKey(NamedTuple):
    node: str
    metric: str
    tags: tuple[tuple[str, str], ...]


class PointStore:
    """Points go to an unnamed temporary file once they outgrow memory; only their index stays."""

    def __init__(self) -> None:
        self._points = tempfile.SpooledTemporaryFile(_KEPT_IN_MEMORY)  # noqa: SIM115 - lives as long as the store
        self._size = 0
        self._ids: dict[StreamKey, int] = {}
        self._keys: dict[tuple[str, str], list[StreamKey]] = defaultdict(list)
        self._new_blocks: list[NDArray[np.void]] = []
        self._blocks = np.empty(0, _BLOCK)
        self._block_streams = np.empty(0, np.int64)

    def __del__(self) -> None:
        self._points.close()

    def metric_names(self) -> list[str]:
        return list(dict.fromkeys(metric for _, metric in self._keys))

    def keys(self, node: str, metric: str) -> list[StreamKey]:
        return self._keys.get((node, metric), [])

    def add(self, keys: list[StreamKey], key_of_point: NDArray[np.int64], times: Floats, values: Floats) -> None:
        """Point `i` belongs to `keys[key_of_point[i]]`."""
        streams = np.array([self._id(key) for key in keys], np.int64)[key_of_point]
        order = np.lexsort((times, streams))
        streams, times = streams[order], times[order]
        ids, firsts, counts = np.unique(streams, return_index=True, return_counts=True)
        blocks = np.empty(len(ids), _BLOCK)
        blocks["stream"], blocks["count"], blocks["offset"] = ids, counts, self._size + firsts * _POINT_BYTES
        blocks["first"], blocks["last"] = times[firsts], times[firsts + counts - 1]
        self._new_blocks.append(blocks)
        self._points.seek(self._size)
        self._size += self._points.write(np.column_stack([times, values[order]]).tobytes())

    def read(self, key: StreamKey, start: float, end: float) -> tuple[Floats, Floats]:
        """The times and values in [start, end), in time order."""
        points = np.concatenate([np.empty((0, 2)), *self._parts(key, start, end)])
        times, values = points[np.argsort(points[:, 0], kind="stable")].T
        return times, values

    def _parts(self, key: StreamKey, start: float, end: float) -> Iterator[Floats]:
        if self._new_blocks:
            blocks = np.concatenate([self._blocks, *self._new_blocks])
            self._blocks, self._new_blocks = blocks[np.argsort(blocks["stream"], kind="stable")], []
            self._block_streams = self._blocks["stream"].copy()
        blocks = self._blocks[slice(*self._block_streams.searchsorted([self._ids[key], self._ids[key] + 1]))]
        for block in blocks[(blocks["last"] >= start) & (blocks["first"] < end)]:
            self._points.seek(block["offset"])
            points = np.frombuffer(self._points.read(block["count"] * _POINT_BYTES)).reshape(-1, 2)
            yield points[slice(*points[:, 0].searchsorted([start, end]))].copy()

    def _id(self, key: StreamKey) -> int:
        if key not in self._ids:
            self._ids[key] = len(self._ids)
            self._keys[key.node, key.metric].append(key)
        return self._ids[key]
