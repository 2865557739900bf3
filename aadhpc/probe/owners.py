"""Whose work a process is: a job's, or that of a user outside any job."""

import contextlib
import errno
import os
import re
import socket
import stat
from collections.abc import Container, Iterable, Mapping
from pathlib import Path
from typing import NamedTuple, Protocol

import psutil

from aadhpc.probe.cgroups import Cgroups, JobFolder, members
from aadhpc.probe.counters import outside_id
from aadhpc.probe.processes import Process, Status

_STEPD = b"slurmstepd"
_TITLE = re.compile(rb"slurmstepd: \[(\d+)\.")
_STEPD_SOCKET = re.compile(r".*/([^/]+)_(\d+)\.\d+(?:\.\d+)?")
_MOST_ANCESTORS = 64
# Under a fork storm, the rest wait for the next census.
_NEWCOMERS_A_CENSUS, _PLACED_A_CENSUS = 2000, 256
_KERNEL_THREADS = 2


class Owner(NamedTuple):
    """`job` is a raw job id, or what `outside_id` gives."""

    node: str
    job: str


class Owners(Protocol):
    node: str

    def of(self, process: Process) -> Owner: ...

    def census(self) -> Iterable[Owner]:
        """The jobs that are on the node now, however idle."""

    def members(self) -> Mapping[Owner, Mapping[int, int]]:
        """For each job of the last census, the ids of its processes and of their users."""


class SlurmOwners:
    """A job is known by its cgroup, or else by the slurmstepd that the process descends from.

    Unless a name is given, the node's is the one that slurmstepd uses, which need not be the host's.
    """

    def __init__(self, node: str | None = None, within: Path | None = None, cgroups: Cgroups | None = None) -> None:
        self.node = node or socket.gethostname().partition(".")[0]
        self._learns_name, self._within, self._cgroups = node is None, within, cgroups or Cgroups()
        self._steps: dict[int, tuple[Process, Owner]] = {}
        self._others: set[int] = set()
        self._seen_once: set[int] = set()
        self._placed: dict[int, tuple[Owner, int] | None] = {}

    def of(self, process: Process) -> Owner:
        status = process.status()
        step = self._step_above(process, status)
        if folder := self._job_folder(process):
            if folder.job:
                return Owner(step.node if step else self.node, folder.job)
            stepds = (pid for daemons in folder.path.glob("step_*/slurm") for pid in members(daemons))
            step = next(filter(None, map(self._step_in_slurms_cgroup, stepds)), step)
        return step or Owner(self.node, outside_id(status.uid))

    def census(self) -> Iterable[Owner]:
        pids = set(members(self._within) if self._within else psutil.pids())
        self._others &= pids
        self._steps = {pid: step for pid, step in self._steps.items() if step[0].exists}
        # A process may have been caught just before it became slurmstepd, so each is looked at twice.
        again, self._seen_once = self._seen_once & pids, set()
        for pid in [*again, *list(pids - self._others - self._steps.keys())[:_NEWCOMERS_A_CENSUS]]:
            with contextlib.suppress(OSError):
                process = Process(pid)
                # slurmd's child keeps its name for a moment, and takes its title later still.
                if not process.read("comm").startswith(b"slurm") or (status := process.status()).uid:
                    self._others.add(pid)
                    self._seen_once |= {pid} - again
                else:
                    self._others.discard(pid)
                    if status.name == _STEPD:
                        self._step(process, status)
        return {owner for _, owner in self._steps.values()}

    def members(self) -> Mapping[Owner, Mapping[int, int]]:
        self._placed = {pid: place for pid, place in self._placed.items() if pid in self._others}
        for pid in sorted(self._others - self._placed.keys())[-_PLACED_A_CENSUS:]:
            self._placed[pid] = None
            with contextlib.suppress(OSError):
                status = (process := Process(pid)).status()
                if status.parent != _KERNEL_THREADS:
                    self._placed[pid] = self.of(process), status.uid
        found: dict[Owner, dict[int, int]] = {owner: {} for _, owner in self._steps.values()}
        for pid, place in self._placed.items():
            if place and place[0] in found:
                found[place[0]][pid] = place[1]
        return found

    def outside(self, jobs: Container[Owner]) -> set[int]:
        """The processes that `members` found in none of these jobs. One that its job has left behind is among them."""
        return {pid for pid, place in self._placed.items() if place and place[0] not in jobs}

    def _job_folder(self, process: Process) -> JobFolder | None:
        try:
            return self._cgroups.job_folder(process.read("cgroup"))
        except OSError as error:
            if error.errno != errno.ENAMETOOLONG:
                raise
            return None  # a user can nest cgroups deeper than the kernel will show

    def _step_above(self, process: Process, status: Status) -> Owner | None:
        with contextlib.suppress(OSError):
            for _ in range(_MOST_ANCESTORS):
                if status.name == _STEPD and (owner := self._step(process, status)):
                    return owner
                if status.parent <= 1:
                    break
                process = Process(status.parent)
                status = process.status()
        return None

    def _step_in_slurms_cgroup(self, pid: int) -> Owner | None:
        with contextlib.suppress(OSError):
            process = Process(pid)
            return self._step(process, process.status())
        return None

    def _step(self, process: Process, status: Status) -> Owner | None:
        """Anyone can take slurmstepd's title, and through a setuid program can even do so as root."""
        if (known := self._steps.get(process.pid)) and known[0].exists:
            return known[1]
        if status.uid or not (title := _TITLE.match(process.read("cmdline"))):
            return None
        if os.stat("exe", dir_fd=process.folder).st_mode & stat.S_ISUID:
            return None
        job = title[1].decode()
        if self._learns_name:
            self.node = _node_of_step(process.pid, job) or self.node
        self._steps[process.pid] = process, Owner(self.node, job)
        return Owner(self.node, job)


def _node_of_step(pid: int, job: str) -> str | None:
    """slurmstepd listens on a socket named <node>_<job>.<step>."""
    with contextlib.suppress(psutil.Error):
        for connection in psutil.Process(pid).net_connections("unix"):
            if (found := _STEPD_SOCKET.fullmatch(str(connection.laddr))) and found[2] == job:
                return found[1]
    return None


class OneOwner:
    """All that is sampled is one job's, as under `aad try`."""

    def __init__(self, owner: Owner) -> None:
        self.node, self._owner = owner.node, owner

    def of(self, process: Process) -> Owner:
        return self._owner

    def census(self) -> Iterable[Owner]:
        return (self._owner,)

    def members(self) -> Mapping[Owner, Mapping[int, int]]:
        children = psutil.Process().children(recursive=True)
        return {self._owner: {child.pid: os.getuid() for child in children}}
