"""Finding a file that a process names, as its owner would. The probe could read any file, and the name may be a lie."""

import contextlib
import errno
import os
import re
import stat
import struct
from collections.abc import Iterator
from contextlib import contextmanager

from aadhpc.probe.processes import Process

_IDS = re.compile(rb"\nUid:\t(\d+).*\nGid:\t(\d+).*\n.*\nGroups:\t([\d ]*)")
_MOST_STEPS = 256
_READ, _SEARCH = 4, 1
# The entries of a POSIX ACL.
_NAMED_USER, _OWNING_GROUP, _NAMED_GROUP = 2, 4, 8


class Reach:
    """Paths are followed inside the process's own root, so also in a container."""

    def __init__(self, process: Process) -> None:
        if not (ids := _IDS.search(process.read_all("status", 1 << 16))):
            raise ProcessLookupError(process.pid)
        self._process, self.uid, self._groups = process, int(ids[1]), {int(ids[2]), *map(int, ids[3].split())}

    @contextmanager
    def file(self, path: str) -> Iterator[int]:
        """Raises OSError unless it is a plain file that the owner may read. Nothing else is ever opened."""
        # A file server may keep the probe out of the folders above the one that the process is in.
        within = path.removeprefix(self._process.link("cwd") + "/")
        with contextlib.ExitStack() as opened:
            opened.callback(os.close, root := self._process.open("root", os.O_PATH))
            opened.callback(os.close, place := self._walk(root, path if within.startswith("/") else within))
            if not stat.S_ISREG(os.fstat(place).st_mode) or not self._may(place, _READ):
                raise PermissionError(errno.EACCES, "not a plain file that its owner may read", path)
            opened.callback(os.close, descriptor := os.open(f"/proc/self/fd/{place}", os.O_RDONLY | os.O_NONBLOCK))
            yield descriptor

    def _walk(self, root: int, path: str) -> int:
        place = os.dup(root) if path.startswith("/") else self._process.open("cwd", os.O_PATH)
        steps = path.split("/")[::-1]
        try:
            for _ in range(_MOST_STEPS):
                if not steps:
                    return os.dup(place)
                if not (step := steps.pop()) or (step == ".." and os.path.sameopenfile(place, root)):
                    continue
                if not self._may(place, _SEARCH):
                    break
                if stat.S_ISLNK((status := os.lstat(step, dir_fd=place)).st_mode):
                    if not status.st_size:
                        break  # such as /proc/self, which would be the probe
                    steps += (target := os.readlink(step, dir_fd=place)).split("/")[::-1]
                    if target.startswith("/"):
                        os.dup2(root, place, inheritable=False)
                else:
                    above, place = place, os.open(step, os.O_PATH | os.O_NOFOLLOW, dir_fd=place)
                    os.close(above)
            raise PermissionError(errno.EACCES, "out of its owner's reach", path)
        finally:
            os.close(place)

    def _may(self, place: int, right: int) -> bool:
        status = os.fstat(place)
        if self.uid in (0, status.st_uid):
            return True
        try:
            acl = list(struct.iter_unpack("<HHI", os.getxattr(f"/proc/self/fd/{place}", "system.posix_acl_access")[4:]))
        except OSError:
            acl = [(_OWNING_GROUP, 7, 0)]
        as_user = [rights for kind, rights, who in acl if (kind, who) == (_NAMED_USER, self.uid)]
        as_member = [
            rights
            for kind, rights, who in acl
            if {_OWNING_GROUP: status.st_gid, _NAMED_GROUP: who}.get(kind) in self._groups
        ]
        # The group's bits of the mode are the mask of an ACL.
        granted = [rights & status.st_mode >> 3 for rights in as_user or as_member] or [status.st_mode]
        return any(rights & right for rights in granted)
