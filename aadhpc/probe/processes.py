"""A process of this node, held so that another which inherits its id is never taken for it."""

import os
import re
import weakref
from typing import NamedTuple

_MOST_BYTES = 8192
_STATUS = re.compile(rb"Name:\t(.*?)\n.*?\nPPid:\t(\d+)\n.*?\nUid:\t(\d+)", re.DOTALL)


class Status(NamedTuple):
    """`uid` is the real one, as this node knows it, whatever a container calls it."""

    name: bytes
    parent: int
    uid: int


class Process:
    """Everything raises OSError once the process has gone.

    Its owner can make a read of `mem`, `cmdline`, `io` or `exe` block for ever. `status` and `cgroup` never do.
    """

    def __init__(self, pid: int) -> None:
        self.pid = pid
        self.folder = os.open(f"/proc/{pid}", os.O_PATH | os.O_DIRECTORY)
        weakref.finalize(self, os.close, self.folder)

    def open(self, name: str) -> int:
        return os.open(name, os.O_RDONLY, dir_fd=self.folder)

    def read(self, name: str) -> bytes:
        descriptor = self.open(name)
        try:
            return os.read(descriptor, _MOST_BYTES)
        finally:
            os.close(descriptor)

    def threads(self) -> list[str]:
        descriptor = self.open("task")
        try:
            return os.listdir(descriptor)  # noqa: PTH208 - a path could name another process by now
        finally:
            os.close(descriptor)

    def status(self) -> Status:
        if not (found := _STATUS.match(self.read("status"))):
            raise ProcessLookupError(self.pid)
        return Status(found[1], int(found[2]), int(found[3]))

    @property
    def exists(self) -> bool:
        return os.access("status", os.F_OK, dir_fd=self.folder)
