"""Workers as processes on this machine. One that dies is replaced, and one that overruns is killed."""

import contextlib
import logging
import os
import selectors
import socket
import subprocess
import sys
import time
from typing import NamedTuple, Self

from aadhpc.core.errors import AadError
from aadhpc.ensemble.tasks import SECONDS_TO_START, Outcome, Task, Work, failure, from_bytes, overdue, to_bytes

_MOST_BY_DEFAULT = 8
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
_LENGTH_BYTES = 8

log = logging.getLogger(__name__)


def default_count() -> int:
    """The cores that this process may use, but not a whole login node."""
    return min(len(os.sched_getaffinity(0)), _MOST_BY_DEFAULT)


class _Child:
    def __init__(self) -> None:
        self.link, theirs = socket.socketpair()
        self.link.settimeout(SECONDS_TO_START)
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                env=os.environ | _ONE_THREAD | {"PYTHONPATH": os.pathsep.join(sys.path)},
                process_group=0,  # Ctrl-C is for the controller, which then ends its workers
            )

    def end(self) -> None:
        self.process.kill()
        self.process.wait()
        self.link.close()


class _Running(NamedTuple):
    task: Task
    deadline: float
    is_retry: bool


class LocalWorkers:
    """The processes start when there is work to share."""

    def __init__(self, count: int, bag_seconds: float) -> None:
        self._count, self._bag_seconds = count, bag_seconds
        self._children: list[_Child] = []
        self._running: dict[_Child, _Running] = {}
        self._work: Work | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        for child in self._children:
            child.end()

    @property
    def pids(self) -> list[int]:
        return [child.process.pid for child in self._children]

    def share(self, work: Work) -> None:
        self._work = work
        while len(self._children) < self._count:
            self._children.append(_Child())
        for child in list(self._children):
            if not self._brief(child):
                self._replace(child)

    def has_room(self) -> bool:
        return len(self._running) < len(self._children)

    def submit(self, task: Task) -> None:
        self._start(next(child for child in self._children if child not in self._running), task, is_retry=False)

    def collect(self) -> tuple[Task, Outcome]:
        while True:
            child, answered = self._next_to_end()
            task, _, is_retry = self._running.pop(child)
            if not answered:
                self._replace(child)
                return task, overdue(self._bag_seconds)
            with contextlib.suppress(OSError, EOFError):
                return task, from_bytes(_receive(child.link))
            successor = self._replace(child)
            if is_retry:
                return task, failure(f"two workers died on one bag, the last with status {child.process.returncode}")
            log.warning("a worker died while fitting %s; another takes over", task.method)
            self._start(successor, task, is_retry=True)

    def _next_to_end(self) -> tuple[_Child, bool]:
        first_due = min(self._running, key=lambda child: self._running[child].deadline)
        with selectors.DefaultSelector() as selector:
            for child in self._running:
                selector.register(child.link, selectors.EVENT_READ, child)
            ready = selector.select(self._running[first_due].deadline - time.monotonic())
        return (ready[0][0].data, True) if ready else (first_due, False)

    def _start(self, child: _Child, task: Task, *, is_retry: bool) -> None:
        self._running[child] = _Running(task, time.monotonic() + self._bag_seconds, is_retry)
        with contextlib.suppress(OSError):  # `collect` finds it dead or overdue
            _send(child.link, to_bytes(task))

    def _brief(self, child: _Child) -> bool:
        assert self._work
        try:
            _send(child.link, to_bytes(self._work))
            _receive(child.link)
        except (OSError, EOFError):
            return False
        child.link.settimeout(self._bag_seconds)
        return True

    def _replace(self, child: _Child) -> _Child:
        child.end()
        successor = self._children[self._children.index(child)] = _Child()
        if not self._brief(successor):
            raise AadError("a worker could not start; if it said nothing, memory may be short, so try fewer --workers")
        return successor


def _send(link: socket.socket, content: bytes) -> None:
    link.sendall(len(content).to_bytes(_LENGTH_BYTES))
    if content:
        link.sendall(content)


def _receive(link: socket.socket) -> bytearray:
    return _exactly(link, int.from_bytes(_exactly(link, _LENGTH_BYTES)))


def _exactly(link: socket.socket, size: int) -> bytearray:
    left = memoryview(content := bytearray(size))
    while left:
        if not (count := link.recv_into(left)):
            raise EOFError
        left = left[count:]
    return content


def _serve_parent() -> None:
    from aadhpc.ensemble.worker import serve

    # With the controller gone, there is nobody to work for.
    with socket.socket(fileno=sys.stdin.fileno()) as link, contextlib.suppress(ConnectionError, EOFError):
        serve(lambda: _receive(link), lambda content: _send(link, content))


if __name__ == "__main__":
    _serve_parent()
