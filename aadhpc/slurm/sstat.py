"""What running steps have used so far, from sstat.

For each job, sstat asks slurmctld for its steps, and then the slurmd of each node. It gives only the sum over a
step's nodes, with CPU time cut to whole seconds, and it exits with 0 whatever it could not get.
"""

import re
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from aadhpc.core.config import SlurmConfig
from aadhpc.core.errors import InputError, UnavailableError
from aadhpc.core.times import DAY, HOUR
from aadhpc.slurm.commands import last_words, run_limited
from aadhpc.slurm.hostlist import expand_hosts

_ROW = re.compile(r"(\d+)\.([\w+]+)\|([^|]+)\|([^|]*)\|([^|]*)")
_DURATION = re.compile(r"(?:(\d+)-)?(\d+):(\d+):(\d+)")
_SIZE = re.compile(r"(\d+(?:\.\d+)?)([KMGTP]?)")
_REFUSAL = re.compile("Invalid user id|permission denied", re.IGNORECASE)


class Usage(NamedTuple):
    """Totals since the step began, but for memory, which is as it is now. NaN stands for what Slurm left out."""

    cpu_seconds: float
    resident_bytes: float
    virtual_bytes: float
    page_faults: float
    bytes_read: float
    bytes_written: float


class Reading(NamedTuple):
    raw_id: str
    step: str
    nodes: tuple[str, ...]
    time: float
    usage: Usage


def read_steps(config: SlurmConfig, raw_ids: Sequence[str]) -> list[Reading]:
    """With one call. An array's own id also brings its other tasks."""
    executable = str(Path(config.bin_dir or "", "sstat"))
    command = [executable, "--allsteps", "--noheader", "--noconvert", "--parsable2", f"--jobs={','.join(raw_ids)}"]
    began = time.time()
    try:
        done = run_limited(config, "sstat", [*command, "--format=JobID,Nodelist,TRESUsageInTot,TRESUsageOutTot"])
    except (FileNotFoundError, PermissionError) as error:
        raise InputError(
            f"cannot run {executable}: {error.strerror}; a running job's profile cannot be read, so it takes sstat: "
            "put Slurm's commands on PATH or set slurm.bin_dir"
        ) from error
    except UnavailableError as error:
        raise UnavailableError(
            f"sstat gave no answer in {config.timeout:g} s; check slurmctld and the nodes"
        ) from error
    complaints = done.stderr.decode(errors="replace")
    if _REFUSAL.search(complaints):
        raise InputError("sstat may not see other users' jobs; run as SlurmUser or root")
    if done.returncode or (complaints and not done.stdout and "no steps running" not in complaints.lower()):
        raise UnavailableError(f"sstat failed: {last_words(done)}; check that slurmctld is up and knows these jobs")
    # It asks for one step after another, and does not say when.
    rows, seconds = done.stdout.decode(errors="replace").splitlines(), time.time() - began
    readings = (_reading(row, began + seconds * (place + 1) / len(rows)) for place, row in enumerate(rows))
    return [reading for reading in readings if reading]


def _reading(row: str, at: float) -> Reading | None:
    if not (found := _ROW.fullmatch(row.strip())):
        return None
    raw_id, step, hosts, *totals = found.groups()
    taken, given = (dict(re.findall(r"([^,=]+)=([^,]*)", text)) for text in totals)
    try:
        nodes = expand_hosts(hosts)
    except ValueError:
        return None
    if not (nodes and (cpu := _DURATION.fullmatch(taken.get("cpu", "")))):
        return None  # a step that has only just begun, or a cluster that gathers nothing
    seconds = sum(int(part) * unit for part, unit in zip(cpu.groups("0"), (DAY, HOUR, 60, 1), strict=True))
    sizes = [taken.get("mem"), taken.get("vmem"), taken.get("pages"), taken.get("fs/disk"), given.get("fs/disk")]
    return Reading(raw_id, step, nodes, at, Usage(seconds, *map(_size, sizes)))


def _size(text: str | None) -> float:
    found = _SIZE.fullmatch(text or "")
    return float(found[1]) * 1024.0 ** " KMGTP".index(found[2] or " ") if found else float("nan")
