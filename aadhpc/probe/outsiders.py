"""The processes outside any job that take a node's CPU or memory while it runs jobs. docs/formats.md has the format.

Only `status` is read, which no user can make block.
"""

import contextlib
import os
import re
from collections import deque
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import msgspec
from msgspec import Struct

from aadhpc.core.errors import InputError
from aadhpc.probe.folder import node_folder
from aadhpc.probe.identities import OUTSIDERS, files_in, make_folder_for, open_private, read_private, replace_private
from aadhpc.probe.outbox import Outbox
from aadhpc.probe.owners import Owner, SlurmOwners
from aadhpc.probe.processes import Process
from aadhpc.probe.reader import Known

VERSION = 1
# A survey is written when it lists other processes than the last, or else this often. It holds for a little longer.
_WRITING_SECONDS, HOLDING_SECONDS = 30, 45
LARGE = 1 << 30

_SURVEY_SECONDS, _SURVEYS_REMEMBERED = 10, 60
_LEAST_CORES, _LEAST_GROWTH = 0.1, 32 << 20
_MOST_READ, _MOST_LISTED = 512, 2
_FIRST_USER = 1000
_HOUR = 3600
_ANONYMOUS = re.compile(rb"\nRssAnon:\s*(\d+)")


class Outsider(Struct, frozen=True):
    """`memory` is its anonymous bytes, of which it has taken `grown` in the last ten minutes. Its user chose `name`."""

    pid: int
    uid: int
    name: str
    cores: float
    memory: int
    grown: int

    @property
    def is_daemon(self) -> bool:
        return self.uid < _FIRST_USER


class Survey(Struct, frozen=True):
    version: int
    time: float
    processes: tuple[Outsider, ...] = ()


class Surveyor:
    """The probe's main thread calls it, and another thread writes."""

    def __init__(self, folder: Path, owners: SlurmOwners) -> None:
        self._owners = owners
        self.outbox = Outbox[tuple[str, Survey]](_SurveySink(folder), what="the processes outside jobs")
        self._cpu: dict[int, float] = {}
        self._memory: dict[int, deque[int]] = {}
        self._surveyed: float | None = None
        self._is_first, self._written_at, self._written_pids = True, 0.0, set[int]()

    def census(self, jobs: Collection[Owner], sampled: Mapping[int, Known], now: float) -> None:
        """A node without jobs, such as a login node, has nobody to disturb."""
        if jobs and self._surveyed is not None and 0 <= now - self._surveyed < _SURVEY_SECONDS:
            return
        before, self._cpu = self._cpu, {pid: known.cpu for pid, known in sampled.items()}
        since, self._surveyed = self._surveyed, now
        if not jobs or since is None or now <= since:
            self._is_first = True
            return
        cores = {pid: max(cpu - before.get(pid, 0), 0) / (now - since) for pid, cpu in self._cpu.items()}
        found = self._notable(jobs, cores)
        pids, self._is_first = {one.pid for one in found}, False
        is_due = pids != self._written_pids or not 0 <= now - self._written_at < _WRITING_SECONDS
        if is_due and not self.outbox.is_full:
            self._written_at, self._written_pids = now, pids
            self.outbox.put([(node, Survey(VERSION, round(now, 1), found)) for node in {job.node for job in jobs}])

    def _notable(self, jobs: Collection[Owner], cores: Mapping[int, float]) -> tuple[Outsider, ...]:
        def size(pid: int) -> tuple[float, bool, int]:
            return cores.get(pid, 0), pid not in self._memory, self._memory.get(pid, [0])[-1]

        pids = sorted(self._owners.outside(jobs) - {os.getpid()}, key=size, reverse=True)
        self._memory = {pid: self._memory[pid] for pid in pids if pid in self._memory}
        found = []
        for pid in pids[:_MOST_READ]:
            with contextlib.suppress(OSError):
                if one := self._measure(pid, cores.get(pid, 0), jobs):
                    found.append(one)
        busiest = sorted((one for one in found if one.cores >= _LEAST_CORES), key=lambda one: -one.cores)
        growing = sorted((one for one in found if one.grown >= _LEAST_GROWTH), key=lambda one: -one.grown)
        largest = sorted((one for one in found if _is_large(one)), key=lambda one: -one.memory)
        return tuple(dict.fromkeys(one for kind in (busiest, growing, largest) for one in kind[:_MOST_LISTED]))

    def _measure(self, pid: int, cores: float, jobs: Collection[Owner]) -> Outsider | None:
        process = Process(pid).living()
        memory = int(found[1]) << 10 if (found := _ANONYMOUS.search(process.read("status"))) else 0
        # One that was there before the jobs has not grown from nothing.
        history = self._memory.setdefault(pid, deque([memory if self._is_first else 0], _SURVEYS_REMEMBERED))
        history.append(memory)
        if cores < _LEAST_CORES and memory < _LEAST_GROWTH:
            return None
        if self._owners.of(process) in jobs:  # a job has adopted it since the census
            return None
        status = process.status()
        name = status.name.decode(errors="backslashreplace")
        return Outsider(pid, status.uid, name, round(cores, 2), memory, memory - min(history))


def _is_large(one: Outsider) -> bool:
    """A file system's daemon may hold gigabytes for good."""
    return one.memory >= LARGE and not one.is_daemon


class _SurveySink:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def write(self, surveys: Sequence[tuple[str, Survey]], /) -> None:
        for node, survey in surveys:
            write_survey(self._folder, node, survey)


def _path(folder: Path, node: str, hour: int) -> Path:
    return node_folder(folder, node, hour) / f"{OUTSIDERS}.{hour % 24:02}.jsonl"


def write_survey(folder: Path, node: str, survey: Survey) -> None:
    make_folder_for(path := _path(folder, node, int(survey.time // _HOUR)), folder)
    with open_private(path, "ab") as file:
        file.write(msgspec.json.encode(survey) + b"\n")


def _surveys(path: Path) -> Iterator[Survey]:
    try:
        lines = read_private(path).splitlines()
    except FileNotFoundError:
        return
    for line in lines:
        try:
            survey = msgspec.json.decode(line, type=Survey)
        except (msgspec.DecodeError, UnicodeDecodeError):
            continue  # it is being written, or a crash cut it short
        if survey.version > VERSION:
            raise InputError(f"{path} has version {survey.version}, and this release reads {VERSION}; upgrade aadhpc")
        yield survey


def read_surveys(folder: Path, node: str, start: float, end: float) -> list[Survey]:
    """Those that hold at some time from `start` to `end`, in order. Raises OSError if the folder is closed."""
    first = start - HOLDING_SECONDS
    paths = (_path(folder, node, hour) for hour in range(int(first // _HOUR), int(end // _HOUR) + 1))
    found = sorted((one for path in paths for one in _surveys(path) if first <= one.time <= end), key=lambda s: s.time)
    return found[max(sum(one.time <= start for one in found) - 1, 0) :]


def outsiders_of(folder: Path, uid: int) -> Iterator[dict[str, Any]]:
    """One record for each time that a process of the user's was listed. It reads the whole folder."""
    for path in files_in(folder, outsiders=True):
        for survey in _surveys(path):
            place = {"node": unquote(path.parent.name), "time": survey.time}
            yield from (place | msgspec.to_builtins(one) for one in survey.processes if one.uid == uid)


def erase_outsiders(folder: Path, uid: int) -> int:
    """Returns how many of the records of `outsiders_of` it has removed."""
    erased = 0
    for path in files_in(folder, outsiders=True):
        # By its bytes, so that a line which was cut short goes too.
        if b'"uid":%d,' % uid in read_private(path):
            kept = []
            for survey in _surveys(path):
                others = tuple(one for one in survey.processes if one.uid != uid)
                erased += len(survey.processes) - len(others)
                kept.append(Survey(survey.version, survey.time, others))
            replace_private(path, msgspec.json.Encoder().encode_lines(kept))
    return erased
