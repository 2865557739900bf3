"""Which of Slurm's cgroups a process is in. Only folders that root made are believed."""

import os
import re
from pathlib import Path, PurePosixPath
from typing import NamedTuple

_SLUID = "s[0-9A-HJKMNP-TV-Z]{13}"
# The outermost match counts: below its job's folder, a container can make any folders it likes.
_JOB_FOLDER = re.compile(
    rf"(?:/[^/]+)*?/(?:(?:[^/]+_)?slurmstepd[^/]*\.scope|slurm(?:_[^/]+)?/uid_\d+)/(?:job_(\d+)|{_SLUID})(?=/|$)"
)
_USERS_OWN = re.compile(r"/user@\d+\.service/")


class JobFolder(NamedTuple):
    """`job` is None for a folder that is named by its SLUID, which does not hold the job's id."""

    job: str | None
    path: Path


class Cgroups:
    def __init__(self, mountinfo: Path = Path("/proc/self/mountinfo")) -> None:
        # For each controller, where its trees are mounted and which part of them. Version 2's has no name.
        self._mounts: dict[str, list[tuple[PurePosixPath, Path]]] = {}
        # Not splitlines, which also splits at characters that a user can put in the name of a mount.
        for line in os.fsdecode(mountinfo.read_bytes()).rstrip("\n").split("\n"):
            mount, _, system = line.partition(" - ")
            kind, *_, options = system.split(" ")
            if kind in ("cgroup", "cgroup2"):
                root, point = mount.split(" ")[3:5]
                for controller in options.split(",") if kind == "cgroup" else [""]:
                    self._mounts.setdefault(controller, []).append((PurePosixPath(root), Path(point)))

    def job_folder(self, memberships: bytes) -> JobFolder | None:
        """`memberships` is what /proc/PID/cgroup holds."""
        for line in os.fsdecode(memberships).split("\n"):
            controllers, _, path = line.partition(":")[2].partition(":")
            found = _JOB_FOLDER.match(path)
            if found and not _USERS_OWN.search(found[0]):
                for root, point in self._mounts.get(controllers.split(",")[0], ()):
                    if folder := _made_by_root(PurePosixPath(found[0]), root, point):
                        return JobFolder(found[1], folder)
        return None


def members(folder: Path) -> list[int]:
    """The processes in a cgroup and below it."""
    pids: list[int] = []
    waiting = [str(folder)]
    while waiting:
        try:
            with open(f"{(path := waiting.pop())}/cgroup.procs", "rb", buffering=0) as file:  # noqa: PTH123
                pids += map(int, file.read().split())
            # A folder with none below it has two links. Listing its many files would take most of the time.
            if os.stat(path).st_nlink != 2:  # noqa: PTH116
                waiting += [entry.path for entry in os.scandir(path) if entry.is_dir()]
        except OSError:
            continue  # it has just been removed
    return pids


def _made_by_root(path: PurePosixPath, root: PurePosixPath, point: Path) -> Path | None:
    """In a subtree that was delegated to them, users can make a folder of any name, but it is then theirs."""
    if not path.is_relative_to(root) or ".." in path.parts:
        return None
    folder = point
    try:
        for part in path.relative_to(root).parts:
            if (folder := folder / part).stat().st_uid:
                return None
    except OSError:
        return None
    return folder
