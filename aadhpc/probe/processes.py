"""A process of this node, held so that another which inherits its id is never taken for it."""

import contextlib
import errno
import os
import re
import weakref
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from aadhpc.core.errors import AadError

_MOST_BYTES = 8192
_SHORTAGES = (errno.EMFILE, errno.ENFILE, errno.ENOMEM)
_STATUS = re.compile(rb"Name:\t(.*?)\n.*?\nPPid:\t(\d+)\n.*?\nUid:\t(\d+)", re.DOTALL)


class ShortageError(AadError):
    """The probe is out of descriptors or memory. It is no OSError, so that it never passes for a process's end."""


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
        self.folder = _open(f"/proc/{pid}", os.O_PATH | os.O_DIRECTORY)
        weakref.finalize(self, os.close, self.folder)

    def open(self, name: str, flags: int = os.O_RDONLY) -> int:
        return _open(name, flags, self.folder)

    @contextlib.contextmanager
    def opened(self, name: str) -> Iterator[int]:
        descriptor = self.open(name)
        try:
            yield descriptor
        finally:
            os.close(descriptor)

    def link(self, name: str) -> str:
        return os.readlink(name, dir_fd=self.folder)

    def entries(self, name: str, most: int) -> list[str]:
        with self.opened(name) as descriptor, os.scandir(descriptor) as entries:
            return [entry.name for entry in islice(entries, most)]

    def read_all(self, name: str, most: int) -> bytes:
        content = bytearray()
        with self.opened(name) as descriptor:
            while piece := os.read(descriptor, min(most - len(content), 8 * _MOST_BYTES)):
                content += piece
        return bytes(content)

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

    @property
    def has_memory(self) -> bool:
        try:
            return not self.read("statm").startswith(b"0 ")
        except OSError:
            return False

    @property
    def is_slurms(self) -> bool:
        """slurmstepd, or a child of it that has yet to execute the job's program."""
        return self.link("exe").endswith("/slurmstepd") and not os.stat("exe", dir_fd=self.folder).st_uid

    def living(self) -> "Process":
        """A process whose first thread has ended shows its memory, and its cgroup, only through another."""
        if not self.has_memory:
            with contextlib.suppress(OSError):
                for thread in set(map(int, self.threads())) - {self.pid}:
                    other = Process(thread)
                    os.stat(f"task/{thread}", dir_fd=self.folder)  # its id is not yet another process's
                    return other
        return self


def _open(path: str, flags: int, folder: int | None = None) -> int:
    try:
        return os.open(path, flags, dir_fd=folder)
    except OSError as error:
        if error.errno in _SHORTAGES:
            raise ShortageError(error.strerror) from error
        raise
