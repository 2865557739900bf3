"""The four anomalies that are processes. Run as a script, with only the standard library, to keep it small.

Sizes and periods are those of Tuncer et al., whose intensity is a percentage. Memory is mapped directly, so that what
is given back really leaves the process.
"""

import contextlib
import itertools
import math
import mmap
import random
import resource
import signal
import struct
import sys
import time
from pathlib import Path

# The part of the cap that is set aside for Python itself.
INTERPRETER_BYTES = 16 << 20

_DIAL_PERIOD = 0.25
_CACHE_MULTIPLES = (0.9, 5, 10)
_WRITES_AT_EACH_SIZE = 10**9
_STEP_BYTES = {"leak": 100 * 200 * 1024, "memeater": 100 * 360 * 1024}
_STEPS = 10
_STEP_SECONDS = 2
_MEMEATER_REST = 120

_DOUBLE = struct.pack("d", math.pi)
_CHUNK = 1 << 16
_USUAL_CACHES = (32 << 10, 1 << 20, 32 << 20)


def bytes_wanted(name: str, intensity: float) -> int:
    """The most that the process would hold if it had no cap."""
    arrays = 2 * max(matrix_sizes(intensity)) if name == "dcopy" else _STEPS * _STEP_BYTES.get(name, 0) * intensity
    return INTERPRETER_BYTES + math.ceil(arrays)


def matrix_sizes(intensity: float, cpu: Path = Path("/sys/devices/system/cpu/cpu0")) -> list[float]:
    caches = [
        int(size.read_text().strip().removesuffix("K")) << 10
        for size in cpu.glob("cache/index*/size")
        if size.with_name("type").read_text().strip() != "Instruction"
    ]
    return [cache * multiple * intensity for cache in sorted(caches or _USUAL_CACHES) for multiple in _CACHE_MULTIPLES]


def dcopy(intensity: float, room: int) -> None:
    for wanted in itertools.cycle(matrix_sizes(intensity)):
        size = max(1, int(min(wanted, room // 2)) // len(_DOUBLE)) * len(_DOUBLE)
        with _filled(size, _DOUBLE) as source, _allocated(size) as target, memoryview(target) as view:
            for _ in range(math.ceil(_WRITES_AT_EACH_SIZE * len(_DOUBLE) / size)):
                view[:] = source


def dial(intensity: float, room: int) -> None:
    while True:
        # By CPU time, so that a core shared with the application gives up as much work in each period.
        until = time.process_time() + _DIAL_PERIOD * intensity
        while time.process_time() < until:
            sum(math.sqrt(random.random()) * random.random() / (1 + random.random()) for _ in range(500))
        time.sleep(_DIAL_PERIOD * (1 - intensity))


def leak(intensity: float, room: int) -> None:
    while True:
        with contextlib.ExitStack() as leaked:
            for before, after in _growth("leak", intensity, room):
                if after > before:
                    leaked.enter_context(_filled(after - before, b"x"))
                time.sleep(_STEP_SECONDS)


def memeater(intensity: float, room: int) -> None:
    while True:
        with _allocated(1) as array:
            for before, after in _growth("memeater", intensity, room):
                array.resize(after)  # mremap, as realloc uses for a large array
                for start in range(before, after, _CHUNK):
                    array.write(random.randbytes(min(_CHUNK, after - start)))
                time.sleep(_STEP_SECONDS)
            time.sleep(_MEMEATER_REST)


def _growth(name: str, intensity: float, room: int) -> list[tuple[int, int]]:
    """The bytes held before and after each step."""
    step = math.ceil(_STEP_BYTES[name] * intensity)
    return list(itertools.pairwise(min(number * step, room) for number in range(_STEPS + 1)))


def _allocated(size: int) -> mmap.mmap:
    return mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE)


def _filled(size: int, item: bytes) -> mmap.mmap:
    array, chunk = _allocated(size), item * (_CHUNK // len(item))
    for start in range(0, size, _CHUNK):
        array.write(chunk[: size - start])
    return array


PROCESSES = {anomaly.__name__: anomaly for anomaly in (dcopy, dial, leak, memeater)}


def _main(name: str, intensity: float, cap: int, deadline: float) -> None:
    # The kernel enforces both limits, whatever becomes of the process that started this one.
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.setitimer(signal.ITIMER_REAL, max(deadline - time.monotonic(), 0.001))
    with contextlib.suppress(ValueError):  # the site's own limit is already lower
        resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
    with contextlib.suppress(OSError):  # if the node runs out of memory, this process goes first
        Path("/proc/self/oom_score_adj").write_text("1000")
    with contextlib.suppress(OSError):  # so that `top` and the probe tell it from any other Python
        Path("/proc/self/comm").write_text(f"aad-{name}")
    PROCESSES[name](intensity, cap - INTERPRETER_BYTES)


if __name__ == "__main__":
    _main(sys.argv[1], float(sys.argv[2]), int(sys.argv[3]), float(sys.argv[4]))
