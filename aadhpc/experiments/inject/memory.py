"""How much memory an anomaly may take."""

import re
from collections.abc import Iterator
from pathlib import Path

from aadhpc.core.errors import InputError
from aadhpc.experiments.inject.anomalies import INTERPRETER_BYTES

MIB = 1 << 20
_SMALLEST_CAP = INTERPRETER_BYTES + 4 * MIB
_DEFAULT_SHARE = 0.25

# For each version of cgroups: its mount, its limits, its usage, and the statistic of the cache that it can drop.
_V1 = ("sys/fs/cgroup/memory", ("memory.limit_in_bytes",), "memory.usage_in_bytes", "total_inactive_file")
_V2 = ("sys/fs/cgroup", ("memory.max", "memory.high"), "memory.current", "inactive_file")


def choose_cap(asked: int | None, available: int) -> int:
    free = f"{available // MIB}M is available to this process"
    if asked is None:
        if (cap := int(available * _DEFAULT_SHARE)) < _SMALLEST_CAP:
            raise InputError(f"only {free}; give the job more memory")
        return cap
    if asked < _SMALLEST_CAP:
        raise InputError(f"--max-memory must be at least {_SMALLEST_CAP // MIB}M")
    if asked > available:
        raise InputError(f"--max-memory is {asked // MIB}M, but only {free}; lower it")
    return asked


def available_bytes(root: Path = Path("/")) -> int:
    """The least of what the node has free and what each cgroup around this process has left."""
    return max(0, min([_statistic(root / "proc/meminfo", "MemAvailable:") << 10, *_left_in_cgroups(root)]))


def _left_in_cgroups(root: Path) -> Iterator[int]:
    for line in _read(root / "proc/self/cgroup").splitlines():
        _, controllers, name = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        mount, limits, usage, cache = _V1 if controllers else _V2
        own = Path(name.lstrip("/"))
        # Slurm sets the limit on the job, some levels above the task.
        for folder in (root / mount / level for level in (own, *own.parents)):
            used = int(_read(folder / usage) or 0) - _statistic(folder / "memory.stat", cache)
            yield from (int(text) - used for limit in limits if (text := _read(folder / limit)).isdigit())


def _statistic(path: Path, name: str) -> int:
    found = re.search(rf"^{name} +(\d+)", _read(path), re.MULTILINE)
    return int(found[1]) if found else 0


def _read(path: Path) -> str:
    try:
        return path.read_text().strip()
    except OSError:
        return ""
