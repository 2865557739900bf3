"""History from sacct, a slice of time at a call: slurmdbd builds each answer whole in its memory."""

import pwd
from collections.abc import Iterator, Sequence
from datetime import UTC
from pathlib import Path

from aadhpc.core.config import SlurmConfig
from aadhpc.core.errors import UnavailableError
from aadhpc.core.history import History
from aadhpc.core.times import DAY, HOUR
from aadhpc.jobs.formats.layout import Layout, table_of
from aadhpc.jobs.history.column import ArrowColumn
from aadhpc.jobs.history.view import history_from
from aadhpc.jobs.rows import Rows
from aadhpc.jobs.sacct import CommandAccounting
from aadhpc.slurm.commands import between

_FIELDS = (
    *("JobID", "JobIDRaw", "Cluster", "User", "Group", "Account", "Partition", "QOS", "State", "Submit", "Eligible"),
    *("Start", "End", "ElapsedRaw", "TimelimitRaw", "TotalCPU", "NodeList", "NNodes", "NCPUS", "NTasks", "ReqCPUS"),
    *("ReqMem", "ReqTRES", "AllocTRES", "MaxRSS", "TRESUsageInTot", "Priority", "SubmitLine", "JobName"),
)
_FIRST_SLICE, _SHORTEST_SLICE, _LONGEST_SLICE = DAY, HOUR // 4, 8 * DAY
_ROWS_A_SLICE = 40_000
# A time-out of ours, and slurmdbd's refusals under MaxQueryTimeRange and of an answer that is too large.
_TOO_MUCH = ("gave no answer", "too wide", "exceeds size limit")
# Slurm is no older.
_EARLIEST = 1_000_000_000


def live_history(config: SlurmConfig, since: float, until: float, users: Sequence[str] = ()) -> History:
    """At least the runs of `users`, or of everybody whom PrivateData lets the caller see."""
    return history_from(_slices(config, since, until, users), "Slurm's accounting", expect_repeats=True)


def _slices(config: SlurmConfig, since: float, until: float, users: Sequence[str]) -> Iterator[Rows]:
    accounting = CommandAccounting(config)
    layout = Layout("delimited", table_of(Path(), _FIELDS), from_sacct=True, database="sacct")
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
        yield Rows(layout, UTC, {place: ArrowColumn.of(cells[place :: len(_FIELDS)]) for place in range(len(_FIELDS))})
        rows, first = len(cells) // len(_FIELDS), last
        if rows > _ROWS_A_SLICE:
            length = max(length // 2, _SHORTEST_SLICE)
        elif rows < _ROWS_A_SLICE // 4:
            length = min(length * 2, longest)


def _has_account(user: str) -> bool:
    try:
        return bool(pwd.getpwnam(user))
    except (KeyError, ValueError):
        return False
