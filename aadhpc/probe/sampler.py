"""Where each busy core is, many times a second, by the kernel's software clock. No hardware counter is used."""

import contextlib
import ctypes
import errno
import fcntl
import mmap
import os
import platform
import random
import struct
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple, Self

from aadhpc.core.errors import AadError, InputError

# A ring holds this many seconds of samples, so a drain that comes sooner has lost none.
RING_SECONDS = 2

_PERF_EVENT_OPEN = {"x86_64": 298, "aarch64": 241, "riscv64": 241, "ppc64le": 319, "s390x": 331}
_SOFTWARE, _CPU_CLOCK, _ADDRESS_AND_THREAD = 1, 0, 0b11
_DISABLED, _INHERIT, _EXCLUDE_KERNEL, _EXCLUDE_HYPERVISOR, _ENABLE_ON_EXEC = 1, 1 << 1, 1 << 5, 1 << 6, 1 << 12
_PID_IS_CGROUP, _CLOSE_ON_EXEC = 1 << 2, 1 << 3
_SET_PERIOD = 0x80082404 if platform.machine() == "ppc64le" else 0x40082404
_ATTRIBUTES = struct.Struct("=IIQQQQQ16x")
_HEAD_AND_TAIL = slice(1024, 1040)

_HEADER, _SAMPLE = struct.Struct("=I2xH"), struct.Struct("=8xQII")
_RECORD_IS_SAMPLE = 9
# A fixed period can fall into step with a program's own.
_JITTER = 0.1
_CPUS = Path("/sys/devices/system/cpu")
_PARANOID = Path("/proc/sys/kernel/perf_event_paranoid")

# The address of an instruction, and the ids of the process and the thread that were about to run it.
Sample = tuple[int, int, int]


class Scope(NamedTuple):
    """What is sampled: the whole node, a cgroup with all below it, or every program that this process starts."""

    cgroup: Path | None = None
    children: bool = False


class _Cpu(NamedTuple):
    """`life` differs each time that it comes online."""

    number: int
    life: int


class Sampler:
    """Only user code is sampled. The kernel writes each CPU's samples to a ring, and drops them if it is full."""

    def __init__(self, scope: Scope, rate: float) -> None:
        self._scope, self._rate, self.period = scope, rate, _jittered(rate)
        self.seconds = 0.0  # of CPU time, in all the samples drained
        self._rings: dict[_Cpu, _Ring] = {}
        with contextlib.ExitStack() as opened:
            opened.callback(self.close)
            self._open(_online_cpus())
            opened.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        while self._rings:
            self._rings.popitem()[1].close()

    def drain(self) -> list[list[Sample]]:
        """Each CPU's samples since the last call. A sample stands for `period` seconds of CPU time."""
        cores = [ring.drain() for ring in self._rings.values()]
        self.seconds += sum(map(len, cores)) * self.period
        return cores

    def vary_period(self) -> None:
        self.period = _jittered(self._rate)
        for ring in self._rings.values():
            fcntl.ioctl(ring.descriptor, _SET_PERIOD, struct.pack("=Q", round(self.period * 1e9)))

    def follow_cpus(self) -> None:
        """An event stays dead once its CPU has been offline, as when a prolog switches SMT off and on."""
        if self._scope.children:
            return  # processes that are running would not inherit a new one
        online = _online_cpus()
        for cpu in self._rings.keys() - online:
            self._rings.pop(cpu).close()
        if new := [cpu for cpu in online if cpu not in self._rings]:
            self._open(new)

    def _open(self, cpus: Iterable[_Cpu]) -> None:
        size = 1 << max(int(2 * RING_SECONDS * self._rate * _SAMPLE.size), mmap.PAGESIZE - 1).bit_length()
        for cpu, descriptor in _open_events(self._scope, self.period, cpus):
            self._rings[cpu] = _Ring(descriptor, size)


class _Ring:
    def __init__(self, descriptor: int, size: int) -> None:
        self.descriptor, self._size = descriptor, size
        try:
            self._memory = mmap.mmap(descriptor, mmap.PAGESIZE + size)
        except OSError as error:
            os.close(descriptor)
            raise AadError(f"cannot map the samples: {error.strerror}; raise kernel.perf_event_mlock_kb") from error
        # Through a view of whole words, so that the kernel never sees half of a position.
        self._positions = memoryview(self._memory)[_HEAD_AND_TAIL].cast("Q")

    def close(self) -> None:
        self._positions.release()
        self._memory.close()
        os.close(self.descriptor)

    def drain(self) -> list[Sample]:
        head, tail = self._positions
        if head == tail:
            return []
        first = mmap.PAGESIZE + tail % self._size
        records = self._memory[first : first + head - tail]
        records += self._memory[mmap.PAGESIZE : mmap.PAGESIZE + head - tail - len(records)]
        self._positions[1] = head
        return samples_in(records)


def samples_in(records: bytes) -> list[Sample]:
    """Among the samples, the kernel may have put notes that it dropped some."""
    count, rest = divmod(len(records), _SAMPLE.size)
    if not rest and memoryview(records).cast("I")[:: _SAMPLE.size // 4].tolist() == [_RECORD_IS_SAMPLE] * count:
        return list(_SAMPLE.iter_unpack(records))
    samples, offset = [], 0
    while offset < len(records):
        kind, size = _HEADER.unpack_from(records, offset)
        if kind == _RECORD_IS_SAMPLE:
            samples.append(_SAMPLE.unpack_from(records, offset))
        offset += size
    return samples


def _jittered(rate: float) -> float:
    return random.uniform(1 - _JITTER, 1 + _JITTER) / rate


def _open_events(scope: Scope, period: float, cpus: Iterable[_Cpu]) -> Iterator[tuple[_Cpu, int]]:
    if (call := _PERF_EVENT_OPEN.get(platform.machine())) is None:
        raise InputError(f"the probe does not know how to sample on {platform.machine()}")
    # A child inherits the event switched off, and its exec switches it on. So this process is never sampled.
    options = _EXCLUDE_KERNEL | _EXCLUDE_HYPERVISOR | (_DISABLED | _INHERIT | _ENABLE_ON_EXEC) * scope.children
    attributes = ctypes.create_string_buffer(
        _ATTRIBUTES.pack(_SOFTWARE, _ATTRIBUTES.size, _CPU_CLOCK, round(period * 1e9), _ADDRESS_AND_THREAD, 0, options)
    )
    syscall = ctypes.CDLL(None, use_errno=True).syscall
    with contextlib.ExitStack() as opened:
        target, flags = 0 if scope.children else -1, _CLOSE_ON_EXEC
        if scope.cgroup:
            target, flags = _open_cgroup(scope.cgroup), flags | _PID_IS_CGROUP
            opened.callback(os.close, target)
        for cpu in cpus:
            arguments = map(ctypes.c_long, (target, cpu.number, -1, flags))
            if (descriptor := syscall(ctypes.c_long(call), attributes, *arguments)) >= 0:
                yield cpu, descriptor
            elif (code := ctypes.get_errno()) != errno.ENODEV or cpu in _online_cpus():
                raise _refusal(code, scope)


def _open_cgroup(folder: Path) -> int:
    if not (folder / "cgroup.procs").is_file():
        raise InputError(f"{folder} is not a cgroup; give a folder below /sys/fs/cgroup")
    return os.open(folder, os.O_RDONLY | os.O_DIRECTORY)


def _online_cpus() -> list[_Cpu]:
    ranges = (part.split("-") for part in (_CPUS / "online").read_text().split(","))
    return [_Cpu(number, _life(number)) for ends in ranges for number in range(int(ends[0]), int(ends[-1]) + 1)]


def _life(cpu: int) -> int:
    """The kernel removes this folder when the CPU goes offline, and makes another when it comes back."""
    try:
        return os.stat(f"{_CPUS}/cpu{cpu}/topology").st_ino  # noqa: PTH116 - a Path takes longer than the call
    except FileNotFoundError:
        return 0


def _refusal(code: int, scope: Scope) -> AadError:
    if code in (errno.EACCES, errno.EPERM):
        return InputError(f"the kernel does not let this user sample; {_how_to_be_allowed(scope)}")
    if scope.cgroup and code in (errno.EBADF, errno.ENOENT):
        return InputError(f"{scope.cgroup} cannot be sampled; under cgroup v1, give a folder of the perf_event tree")
    return AadError(f"this kernel cannot sample: perf_event_open failed with {os.strerror(code)!r}")


def _how_to_be_allowed(scope: Scope) -> str:
    container = "in a container, its seccomp profile must allow perf_event_open"
    if not scope.children:
        needs_more = "CAP_SYS_ADMIN before Linux 5.8, or where kernel.perf_event_paranoid is over 2"
        return f"run the probe as root, or with CAP_PERFMON ({needs_more}); {container}"
    with contextlib.suppress(OSError):
        if (level := int(_PARANOID.read_text())) > 2:
            return f"run this as root, or run `sudo sysctl kernel.perf_event_paranoid=2` first (it is {level} now)"
    return container
