"""What the benchmarks share. Run each from the checkout, as `python -m tools.bench.<name>`."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Container, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from aadhpc.testbed.checkout import PUBLIC_DATA, RECORDED, RECORDINGS

AAD = Path(sys.executable).with_name("aad")

# A child inherits its parent's peak memory, so the command is started from a process that is small.
_LAUNCHER = """
import os, sys, time
began = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print(time.perf_counter() - began, usage.ru_maxrss, usage.ru_utime + usage.ru_stime, status)
"""


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    cpu_seconds: float


def cost_of(*command: object, exits: Container[int] = (0,)) -> Cost:
    """The wall time, peak resident memory and CPU time of a command, which must end with one of those codes."""
    done = subprocess.run([sys.executable, "-S", "-c", _LAUNCHER, *map(str, command)], capture_output=True, text=True)
    seconds, kibibytes, cpu_seconds, status = done.stdout.splitlines()[-1].split()
    if os.waitstatus_to_exitcode(int(status)) not in exits:
        sys.exit(f"{command} failed:\n{done.stderr}")
    return Cost(float(seconds), int(kibibytes) * 1024 / 1e6, float(cpu_seconds))


def seconds_of(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def cpu_seconds_of(work: Callable[[], object], times: int = 1) -> float:
    """The mean, over that many runs."""
    began = time.process_time()
    for _ in range(times):
        work()
    return (time.process_time() - began) / times


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="aadhpc-bench-") as folder:
        yield Path(folder)


def public_data(name: str) -> Path:
    if not (path := PUBLIC_DATA / name).exists():
        sys.exit(f"{path} is absent; set AADHPC_DATA to the folder that holds it")
    return path


def starter_dataset(folder: Path) -> Path:
    labels = ("--labels", RECORDINGS / "labels.csv", "--group-column", "program")
    cost_of(AAD, "dataset", *RECORDED, *labels, "--out", folder / "dataset")
    return folder / "dataset"
