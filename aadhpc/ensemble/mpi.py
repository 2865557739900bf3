"""Workers as MPI ranks. Rank 0 is the paper's controller, and the others fit bags. Importing this starts MPI."""

import logging
import time
from typing import Any, Self

from mpi4py import MPI
from mpi4py.run import set_abort_status

from aadhpc.core.errors import AadError
from aadhpc.ensemble.tasks import SECONDS_TO_START, Outcome, Task, Work, from_bytes, overdue, to_bytes

# MPI's own waiting spins, which would cost the controller a whole core.
_POLL_SECONDS = 0.002
_CONTROLLER = 0

_world = MPI.COMM_WORLD
log = logging.getLogger(__name__)


def is_alone() -> bool:
    """So is each rank when the launcher belongs to another MPI library."""
    return bool(_world.size == 1)


def is_controller() -> bool:
    return bool(_world.rank == _CONTROLLER)


def serve_controller() -> None:
    def receive() -> bytearray:
        status = MPI.Status()
        while not _world.Iprobe(_CONTROLLER, status=status):
            time.sleep(_POLL_SECONDS)
        _world.Recv(content := bytearray(status.Get_count()), _CONTROLLER)
        return content

    try:
        from aadhpc.ensemble.worker import serve

        serve(receive, lambda content: _world.Send(content, _CONTROLLER))
    except BaseException:
        # Leaving in the usual way would wait for the other ranks, which would be waiting for this one.
        set_abort_status(1)
        raise


class MpiWorkers:
    """A rank that dies ends the whole run, by the launcher's hand. One that overruns is given no more work."""

    def __init__(self, bag_seconds: float) -> None:
        self._bag_seconds = bag_seconds
        self._idle = list(range(1, _world.size))
        self._running: dict[int, tuple[Task, float]] = {}
        # A message must outlive its sending, and the last one to each rank may still be on its way.
        self._sending: dict[int, tuple[Any, bytes]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, *error: object) -> None:
        for rank in self._idle:
            self._send(rank, b"")
        if len(self._idle) == _world.size - 1:
            MPI.Request.Waitall([request for request, _ in self._sending.values()])
            return
        if kind is None:
            log.warning("the results are complete, but a rank overran, and aborting MPI is the only way to stop it")
        set_abort_status(1)

    def share(self, work: Work) -> None:
        content, deadline = to_bytes(work), time.monotonic() + SECONDS_TO_START
        ranks, self._idle = self._idle, []
        for rank in ranks:
            self._send(rank, content)
        for rank in ranks:
            while self._answer(rank, deadline) is None:
                if time.monotonic() > deadline:
                    raise AadError(f"rank {rank} was not ready after {SECONDS_TO_START} s; check its node")
                time.sleep(_POLL_SECONDS)
        self._idle = ranks

    def has_room(self) -> bool:
        if not self._idle and not self._running:
            raise AadError(f"every rank has had a bag that took over {self._bag_seconds:g} s; raise --bag-timeout")
        return bool(self._idle)

    def submit(self, task: Task) -> None:
        rank = self._idle.pop(0)
        self._running[rank] = task, time.monotonic() + self._bag_seconds
        self._send(rank, to_bytes(task))

    def collect(self) -> tuple[Task, Outcome]:
        while True:
            for rank, (task, deadline) in self._running.items():
                if (content := self._answer(rank, deadline)) is not None:
                    del self._running[rank]
                    self._idle.append(rank)
                    return task, from_bytes(content)
                if time.monotonic() > deadline:
                    del self._running[rank]
                    return task, overdue(self._bag_seconds)
            time.sleep(_POLL_SECONDS)

    def _send(self, rank: int, content: bytes) -> None:
        self._sending[rank] = _world.Isend(content, rank), content

    def _answer(self, rank: int, deadline: float) -> bytearray | None:
        """None if it has not begun to answer."""
        status = MPI.Status()
        if not _world.Iprobe(rank, status=status):
            return None
        request = _world.Irecv(content := bytearray(status.Get_count()), rank)
        while not request.Test():
            if time.monotonic() > deadline + SECONDS_TO_START:
                raise AadError(f"rank {rank} fell silent in the middle of an answer; check its node")
        self._sending.pop(rank)[0].Wait()
        return content
