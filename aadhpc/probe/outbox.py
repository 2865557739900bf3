"""Readings on their way to a store, in a thread of their own, so that a store which hangs holds nothing up."""

import logging
import threading
from collections.abc import Sequence
from typing import Generic, Protocol, TypeVar

from aadhpc.core.errors import first_line, if_unexpected

# About 5 MB, and ten minutes of a node that is full of short jobs.
_MOST_WAITING = 2500
_BATCH = 200
_FIRST_RETRY, _LAST_RETRY = 1, 60

log = logging.getLogger(__name__)

Item_contra = TypeVar("Item_contra", contravariant=True)


class Sink(Protocol[Item_contra]):
    def write(self, readings: Sequence[Item_contra], /) -> None:
        """After a failure it is given the same readings again, and may store some of them twice."""


class Outbox(Generic[Item_contra]):
    def __init__(self, sink: Sink[Item_contra], room: int = _MOST_WAITING, what: str = "the counts") -> None:
        self._sink, self._room, self._what = sink, room, what
        self._waiting: list[Item_contra] = []
        self._changed, self._closed = threading.Condition(), threading.Event()
        self._thread = threading.Thread(target=self._serve, name="outbox", daemon=True)
        self._thread.start()

    @property
    def is_full(self) -> bool:
        return len(self._waiting) >= self._room

    def put(self, readings: Sequence[Item_contra]) -> None:
        if readings:
            with self._changed:
                self._waiting += readings
                self._changed.notify()

    def close(self, patience: float) -> int:
        """Returns how many readings could not be written in that many seconds."""
        with self._changed:
            self._closed.set()
            self._changed.notify()
        self._thread.join(patience)
        return len(self._waiting)

    def _serve(self) -> None:
        retry = 0
        while batch := self._next_batch():
            try:
                self._sink.write(batch)
            except Exception as error:
                if not retry:
                    message = "cannot write %s, which wait in memory: %s"
                    log.error(message, self._what, first_line(error), exc_info=if_unexpected(error))
                retry = min(2 * retry or _FIRST_RETRY, _LAST_RETRY)
                if self._closed.is_set():
                    return
                self._closed.wait(retry)
                continue
            if retry:
                log.info("%s are being written again", self._what)
            retry = 0
            with self._changed:
                del self._waiting[: len(batch)]

    def _next_batch(self) -> list[Item_contra]:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._closed.is_set())
            return self._waiting[:_BATCH]
