"""Which jobs tell how a machine is used: equations 1 and 3 of Zhang et al. (2012)."""

import logging
from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aadhpc.core.errors import listing
from aadhpc.core.history import History
from aadhpc.core.job import UNFINISHED_STATES
from aadhpc.core.series import Mask
from aadhpc.usage.categories.settings import EXCLUDED, Exclusions

SHORTEST_SECONDS = 30

# What Slurm calls a job of salloc, or of `srun --pty SHELL`, unless its user names it.
_INTERACTIVE_NAMES = ("interactive", "bash", "sh", "zsh", "tcsh", "csh")

log = logging.getLogger(__name__)


def correct_jobs(history: History, exclusions: Exclusions | None = None) -> Mask:
    """The jobs that no filter removes. Massive jobs are among them."""
    return np.asarray(~np.any(list(removed_jobs(history, exclusions or Exclusions()).values()), axis=0))


def removed_jobs(history: History, exclusions: Exclusions) -> dict[str, Mask]:
    """For each filter, the jobs that it is the first to remove. What a record does not tell is not held against it."""
    history.require("telling correct jobs from others", "runtime")
    runtime = history.numbers("runtime")
    caught = {
        "not finished": ~np.isfinite(runtime) | history.is_one_of("state", UNFINISHED_STATES),
        f"ran {SHORTEST_SECONDS} s or less": runtime <= SHORTEST_SECONDS,
        "reached the time limit": _timed_out(history),
        "used no memory": _without_memory(history),
        "administrators'": named(history, "user", exclusions.admins),
        "transfer": named(history, "partition", exclusions.transfer_partitions),
        "interactive": _interactive(history) | named(history, "partition", exclusions.interactive_partitions),
    }
    removed, earlier = {}, np.zeros(len(history), dtype=bool)
    for reason, mask in caught.items():
        removed[reason] = mask & ~earlier
        earlier |= mask
    return removed


def check_exclusions(history: History, given: Mapping[str, Sequence[str]]) -> None:
    """Of the lists in Exclusions that a site gave itself. A mistyped name would silently leave nothing out."""
    for key, names in given.items():
        if names and len(history):
            flag, column = f"--{key.replace('_', '-')}", EXCLUDED[key]
            history.require(flag, column)
            present = {name.lower() for name in history.coded(column).names}
            if absent := [name for name in names if name.lower() not in present]:
                log.warning("%s: no job has the %s %s", flag, column, listing(absent))


def named(history: History, column: str, names: Sequence[str]) -> Mask:
    if not history.has(column):
        return np.zeros(len(history), dtype=bool)
    wanted = pa.array([name.lower() for name in names], pa.string())
    return np.asarray(pc.is_in(pc.utf8_lower(history.table[column]), wanted).to_numpy(), dtype=bool)


def _timed_out(history: History) -> Mask:
    limit = history.numbers("time_limit")
    return ((limit > 0) & (history.numbers("runtime") >= limit)) | named(history, "state", ("TIMEOUT",))


def _without_memory(history: History) -> Mask:
    """Where zero is the usual figure, it means that the site does not measure memory."""
    memory, ran = history.numbers("memory"), history.numbers("runtime") > SHORTEST_SECONDS
    zero: Mask = memory == 0
    return zero if (zero & ran).sum() <= ((memory > 0) & ran).sum() else np.zeros_like(zero)


def _interactive(history: History) -> Mask:
    told = history.numbers("interactive")
    return np.where(np.isnan(told), named(history, "name", _INTERACTIVE_NAMES), told == 1)
