"""Accounting history as columns: from a file, an archive, ExaMon's table or sacct."""

import math
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

import numpy as np

from aadhpc.core.config import Config
from aadhpc.core.history import History
from aadhpc.core.job import UNFINISHED_STATES, Job
from aadhpc.core.times import zone_named
from aadhpc.jobs.archive import as_table
from aadhpc.jobs.formats.layout import recognise
from aadhpc.jobs.history.batches import flattened, read_batches
from aadhpc.jobs.history.live import live_history
from aadhpc.jobs.history.view import history_from
from aadhpc.jobs.jobfile import files_in
from aadhpc.jobs.sources import is_live, open_jobs

Item = TypeVar("Item")


def read_history(path: str | Path, timezone: str | None = None, columns: Sequence[str] = ()) -> History:
    """Every run in a file or an archive. Times without a zone are in `timezone`, by default the machine's.

    `columns` names those of a file with no header.
    """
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
    location = config.jobs.location
    if location is None or is_live(location):
        history = live_history(config.slurm, since, time.time() if until is None else until, users)
    elif "://" in location:
        history = history_of(open_jobs(config).runs_between(max(since, 0), until), "the job table")
    else:
        history = read_history(location, config.jobs.timezone or config.timezone, config.jobs.header_names)
    if len(history) and (since > -math.inf or until is not None):
        history = history.take(_overlaps(history, since, math.inf if until is None else until))
    if users and len(history):
        history.require("choosing a user's jobs", "user")
        history = history.take(history.is_one_of("user", users))
    return history


def _overlaps(history: History, since: float, until: float) -> np.ndarray:
    if not any(map(history.has, ("submit", "start", "end"))):
        history.require("choosing jobs by time", "start", "end")
    submit, start, end = map(history.numbers, ("submit", "start", "end"))
    first = np.where(np.isnan(start), np.fmin(submit, end), start)
    last = np.where(history.is_one_of("state", UNFINISHED_STATES), math.inf, np.fmax(first, end))
    return np.asarray((last >= since) & (first < until))
