"""History from sacct, a slice of time at a call: slurmdbd builds each answer whole in its memory."""

import pwd
from collections.abc import Sequence
from datetime import UTC
from pathlib import Path

import pyarrow as pa

from aadhpc.core.config import SlurmConfig
from aadhpc.core.errors import UnavailableError
from aadhpc.core.history import History
from aadhpc.jobs.formats.layout import Layout, table_of
from aadhpc.jobs.history.batches import named
from aadhpc.jobs.history.builder import HistoryBuilder
from aadhpc.jobs.sacct import CommandAccounting
from aadhpc.slurm.commands import between

_FIELDS = (
    *("JobID", "JobIDRaw", "Cluster", "User", "Group", "Account", "Partition", "QOS", "State", "Submit", "Eligible"),
    *("Start", "End", "ElapsedRaw", "TimelimitRaw", "TotalCPU", "NodeList", "NNodes", "NCPUS", "NTasks", "ReqCPUS"),
    *("ReqMem", "ReqTRES", "AllocTRES", "MaxRSS", "TRESUsageInTot", "Priority", "SubmitLine", "JobName"),
)
_HOUR = 3600
_FIRST_SLICE, _SHORTEST_SLICE, _LONGEST_SLICE = 24 * _HOUR, _HOUR // 4, 8 * 24 * _HOUR
_ROWS_A_SLICE = 40_000
# A time-out of ours, and slurmdbd's refusals under MaxQueryTimeRange and of an answer that is too large.
_TOO_MUCH = ("gave no answer", "too wide", "exceeds size limit")
# Slurm is no older.
_EARLIEST = 1_000_000_000


def live_history(config: SlurmConfig, since: float, until: float, users: Sequence[str] = ()) -> History:
    """At least the runs of `users`, or of everybody whom PrivateData lets the caller see."""
    accounting, builder = CommandAccounting(config), HistoryBuilder("Slurm's accounting", UTC)
    layout = Layout("delimited", table_of(Path("sacct"), _FIELDS), from_sacct=True)
    first, length, longest = max(since, _EARLIEST), _FIRST_SLICE, _LONGEST_SLICE
    # sacct refuses a name that has no account any more.
    whose = [f"--user={','.join(users)}"] if users and all(map(_has_account, users)) else []
    while first < until:
        last = min(first + length, until + 1)
        try:
            cells = accounting.cells(_FIELDS, [*whose, *between(first, last)])
        except UnavailableError as error:
            if length <= _SHORTEST_SLICE or not any(words in str(error).lower() for words in _TOO_MUCH):
                raise
            length = longest = length // 4
            continue
        columns = [pa.array(cells[place :: len(_FIELDS)], pa.string()) for place in range(len(_FIELDS))]
        builder.add(layout, named(layout, columns))
        rows, first = len(columns[0]), last
        if rows > _ROWS_A_SLICE:
            length = max(length // 2, _SHORTEST_SLICE)
        elif rows < _ROWS_A_SLICE // 4:
            length = min(length * 2, longest)
    return builder.finish(expect_repeats=True)


def _has_account(user: str) -> bool:
    try:
        return bool(pwd.getpwnam(user))
    except (KeyError, ValueError):
        return False
