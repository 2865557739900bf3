"""Accounting history as columns: from a file, an archive, ExaMon's table or sacct."""

import logging
import math
import pwd
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC
from pathlib import Path
from typing import TypeVar

import numpy as np

from aadhpc.core.archive import is_archive
from aadhpc.core.clustercockpit import is_job_archive
from aadhpc.core.config import Config, SlurmConfig
from aadhpc.core.errors import UnavailableError
from aadhpc.core.history import History
from aadhpc.core.job import UNFINISHED_STATES, Job
from aadhpc.core.times import DAY, HOUR, iso, zone_named
from aadhpc.jobs.accounting import CommandAccounting
from aadhpc.jobs.archive import as_table
from aadhpc.jobs.archive_search import ArchivedJobs
from aadhpc.jobs.clustercockpit import CockpitJobs
from aadhpc.jobs.formats.layout import Layout, recognise, table_of
from aadhpc.jobs.history.batches import flattened, read_batches
from aadhpc.jobs.history.column import ArrowColumn
from aadhpc.jobs.history.view import history_from
from aadhpc.jobs.jobfile import files_in
from aadhpc.jobs.rows import Rows
from aadhpc.jobs.sources import is_live, open_jobs
from aadhpc.slurm.commands import between

Item = TypeVar("Item")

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

log = logging.getLogger(__name__)


def read_history(path: str | Path, timezone: str | None = None, columns: Sequence[str] = ()) -> History:
    """Every run in a file or an archive. Times without a zone are in `timezone`, by default the machine's.

    `columns` names those of a file with no header.
    """
    if is_job_archive(Path(path)):
        return history_from(CockpitJobs(Path(path)).history_rows(-math.inf, math.inf, ArrowColumn), str(path))
    zone, layouts = zone_named(timezone), (recognise(file, columns) for file in files_in(Path(path)))
    return history_from((rows for layout in layouts for rows in _read_ahead(read_batches(layout, zone))), str(path))


def _read_ahead(batches: Iterator[Item]) -> Iterator[Item]:
    """The next batch is parsed while this one is converted. Arrow and NumPy let other threads run."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, batches, None)
        while (batch := coming.result()) is not None:
            coming = pool.submit(next, batches, None)
            yield batch


def history_of(jobs: Sequence[Job], origin: str) -> History:
    return history_from([flattened(as_table(jobs), Path(origin))], origin)


def accounting_history(config: Config, since: float, until: float | None = None, users: Sequence[str] = ()) -> History:
    """The runs that overlap a stretch of time, from `config.jobs` or else from sacct; only those of `users`, if given.

    For a file, `since` may be minus infinity.
    """
    history = _at_least(config, since, until, users)
    if len(history) and (since > -math.inf or until is not None):
        whole, history = history, history.take(_overlaps(history, since, math.inf if until is None else until))
        if not len(history) and not is_live(config.jobs.location or "sacct"):
            log.info("%s has no job in that time, only %s", whole.origin, _times_of(whole))
    if users and len(history):
        history.require("choosing a user's jobs", "user")
        history = history.take(history.is_one_of("user", users))
    return history


def _at_least(config: Config, since: float, until: float | None, users: Sequence[str]) -> History:
    location, last = config.jobs.location, math.inf if until is None else until
    if location is None or is_live(location):
        return live_history(config.slurm, since, time.time() if until is None else until, users)
    if "://" in location:
        return history_of(open_jobs(config).runs_between(max(since, 0), until), "the job table")
    if is_archive(path := Path(location)):
        return history_from(
            (flattened(rows, day) for day, rows in ArchivedJobs(path).rows_between(since, last)), location
        )
    if is_job_archive(path):
        records = CockpitJobs(path, config.jobs.longest_run_days)
        return history_from(records.history_rows(since, last, ArrowColumn), location)
    return read_history(location, config.jobs.timezone or config.timezone, config.jobs.header_names)


def _times_of(history: History) -> str:
    times = np.concatenate([history.numbers(column) for column in ("submit", "start", "end")])
    return f"{len(history):,} between {iso(np.nanmin(times))} and {iso(np.nanmax(times))}"


def _overlaps(history: History, since: float, until: float) -> np.ndarray:
    if not any(map(history.has, ("submit", "start", "end"))):
        history.require("choosing jobs by time", "start", "end")
    submit, start, end = map(history.numbers, ("submit", "start", "end"))
    first = np.where(np.isnan(start), np.fmin(submit, end), start)
    last = np.where(history.is_one_of("state", UNFINISHED_STATES), math.inf, np.fmax(first, end))
    return np.asarray((last >= since) & (first < until))


def live_history(config: SlurmConfig, since: float, until: float, users: Sequence[str] = ()) -> History:
    """At least the runs of `users`, or of everybody whom PrivateData lets the caller see.

    sacct is asked for a slice of time at a call, because slurmdbd builds each answer whole in its memory.
    """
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
