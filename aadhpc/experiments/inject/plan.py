"""What one run of `aad inject` is to do, and how much memory it may take."""

import logging
import math
import re
import secrets
import shutil
import socket
import time
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from aadhpc.core.errors import InputError, suggestion
from aadhpc.experiments.inject import anomalies, intervals, linkclog

HEALTHY = "healthy"
LINKCLOG = "linkclog"
_LABELS = (*anomalies.PROCESSES, LINKCLOG, HEALTHY)

MIB = 1 << 20
_SMALLEST_CAP = anomalies.INTERPRETER_BYTES + 4 * MIB
_DEFAULT_SHARE = 0.25

# For each version of cgroups: its mount, its limits, its usage, and the statistic of the cache that it can drop.
_V1 = ("sys/fs/cgroup/memory", ("memory.limit_in_bytes",), "memory.usage_in_bytes", "total_inactive_file")
_V2 = ("sys/fs/cgroup", ("memory.max", "memory.high"), "memory.current", "inactive_file")

log = logging.getLogger(__name__)


class Plan(Struct, frozen=True):
    """`scratch` is a folder that does not exist yet, for linkclog's library."""

    label: str
    intensity: float
    after: float
    seconds: float
    memory_cap: int
    node: str
    group: str
    out: str
    scratch: str
    application: tuple[str, ...]

    @property
    def bytes_wanted(self) -> int:
        return anomalies.bytes_wanted(self.label, self.intensity) if self.memory_cap else 0


def make_plan(
    label: str,
    application: tuple[str, ...],
    *,
    intensity: float,
    after: float,
    seconds: float,
    max_memory: int | None,
    out: Path,
    node: str | None,
    group: str | None,
) -> Plan:
    """Refuses one that could not be carried out, before anything has begun."""
    if label not in _LABELS:
        raise InputError(f"unknown anomaly {label!r}. {suggestion(label, _LABELS)}")
    if application and not shutil.which(application[0]):
        raise InputError(f"the application {application[0]} was not found, or is not executable")
    out = out.absolute()
    intervals.check_writable(out)
    if label == LINKCLOG:
        if not application:
            raise InputError("linkclog delays an MPI program's messages; add one, as in `-- mpirun ./app`")
        linkclog.check_buildable(out.parent)
    token = secrets.token_hex(4)
    plan = Plan(
        label=label,
        intensity=intensity,
        after=after,
        seconds=seconds,
        memory_cap=choose_cap(max_memory, available_bytes()) if label in anomalies.PROCESSES else 0,
        node=node or socket.gethostname().partition(".")[0],
        group=group or f"{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}-{token}",
        out=str(out),
        scratch=str(out.with_name(f".aad-linkclog-{token}")),
        application=application,
    )
    if (wanted := plan.bytes_wanted) > plan.memory_cap:
        message = "%s would take %dM at this intensity, and is held to %dM; --max-memory raises that"
        log.warning(message, label, math.ceil(wanted / MIB), plan.memory_cap // MIB)
    return plan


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
