"""Jobs in order of submission, and looking back from any moment to those that came before it."""

import logging
import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aadhpc.core.errors import InputError
from aadhpc.core.history import History
from aadhpc.core.series import Floats, Mask

Rows = NDArray[np.intp]

# The paper takes a job that ends within this many seconds for a crash or a trial.
SHORTEST = 30.0

_UNFINISHED = ("PENDING", "RUNNING", "SUSPENDED")
_FAILED = ("FAILED", "OUT_OF_MEMORY", "NODE_FAIL", "BOOT_FAIL")
_STOPPED = ("CANCELLED", "PREEMPTED", "REQUEUED", "DEADLINE")
_DIGITS = re.compile(r"\d+")
# A job that fails within a tenth of its limit, kept between these seconds, was most likely told to stop: Slurm's
# --signal comes one or two minutes early by default, and other schedulers kill early.
_LAST_MOMENTS = (120, 300)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Timeline:
    """Texts are codes. What never happened, or has yet to, did so at infinity. Other missing numbers are NaN."""

    # Known at submission.
    submit: Floats
    limit: Floats
    size: Floats  # CPUs, or else nodes
    gpus: Floats  # 0 if not known
    user: Rows
    field: Rows
    partition: Rows
    name: Rows
    stem: Rows  # the name without its digits
    extras: Rows  # the memory asked for, and the QOS
    # Known once they happen.
    eligible: Floats
    start: Floats
    end: Floats
    # Known at the end.
    runtime: Floats
    hit_limit: Mask  # or failed just before it
    failed: Mask
    stopped: Mask

    def __len__(self) -> int:
        return len(self.submit)

    @cached_property
    def correct(self) -> Mask:
        """The jobs that accuracy is measured on: over 30 s and under their request, however they ended."""
        return (self.runtime > SHORTEST) & ((self.runtime < self.limit) | ~self.hit_limit)

    @cached_property
    def ran_its_course(self) -> Mask:
        """The jobs that show how long the work takes, or at least takes."""
        return (self.runtime > SHORTEST) & (self.hit_limit | ~(self.failed | self.stopped))

    @property
    def wait(self) -> Floats:
        return np.where(np.isfinite(self.start), np.maximum(self.start - self.eligible, 0), np.nan)

    def are_like_in_size(self, rows: Rows, others: Rows | int) -> Mask:
        return is_near(self.size[rows], self.size[others]) & is_near(self.gpus[rows], self.gpus[others])


def by_submission(history: History) -> History:
    """Jobs with no time of submission cannot be placed, and are left out."""
    history.require("advice", "user", "submit", "start", "end")
    if not history.has("time_limit") and not history.has("state"):
        try:
            history.require("telling the two apart", "state", "time_limit")
        except InputError as lack:
            log.warning("jobs that were killed count as completed, so the advice may be too short: %s", lack)
    submit = history.numbers("submit")
    if (np.diff(submit, prepend=-np.inf) >= 0).all():
        return history
    return history.take(np.argsort(submit, kind="stable")[: np.count_nonzero(~np.isnan(submit))])


def choose_field(history: History, chosen: str | None, *, group_given: bool = False) -> str:
    """The column whose jobs stand in for those of a new user."""
    if chosen:
        history.require(f"--field {chosen}", chosen)
        return chosen
    return "group" if history.has("group") and (group_given or not history.has("account")) else "account"


def timeline_of(history: History, field: str) -> Timeline:
    """`history` is in order of submission."""
    submit, start, end = (history.numbers(column) for column in ("submit", "start", "end"))
    states, names = history.coded("state"), history.coded("name")

    def state_in(*words: str) -> Mask:
        return np.isin(states.names, words)[states.codes]

    end = np.where(state_in(*_UNFINISHED), np.nan, np.maximum(end, submit))
    runtime = np.where(np.isnan(end), np.nan, first_known(history.numbers("runtime"), end - start))
    limit = history.numbers("time_limit")
    limit = np.where((limit > 0) & np.isfinite(limit), limit, np.nan)
    failed = state_in(*_FAILED)
    told_to_stop = failed & (runtime > SHORTEST) & (limit - runtime <= np.clip(limit / 10, *_LAST_MOMENTS))
    return Timeline(
        submit=submit,
        limit=limit,
        size=np.fmax(first_known(*map(history.numbers, size_columns(history))), 1),
        gpus=np.nan_to_num(history.numbers("gpus")),
        user=history.coded("user").codes.astype(np.intp),
        field=history.coded(field).codes.astype(np.intp),
        partition=key_of(history.coded("cluster").codes, history.coded("partition").codes),
        name=names.codes.astype(np.intp),
        stem=_numbered([_DIGITS.sub("", name) for name in names.names])[names.codes],
        extras=key_of(history.numbers("requested_memory"), history.coded("qos").codes),
        eligible=np.fmax(history.numbers("eligible"), submit),
        start=np.where(np.isnan(start), np.inf, np.maximum(start, submit)),
        end=np.where(np.isnan(end), np.inf, end),
        runtime=runtime,
        hit_limit=(runtime >= limit) | (state_in("TIMEOUT") & (runtime > 0)) | told_to_stop,
        failed=failed,
        stopped=state_in(*_STOPPED),
    )


def size_columns(history: History) -> tuple[str, str]:
    """What jobs asked for, and the allocation that stands in where that is missing. One unit serves for all jobs."""
    cpus, nodes = ("requested_cpus", "cpus"), ("requested_nodes", "node_count")
    if history.has("requested_cpus") or history.has("requested_nodes"):
        return cpus if history.has("requested_cpus") else nodes
    return cpus if history.has("cpus") else nodes


def key_of(*columns: NDArray[Any]) -> Rows:
    """A code for each distinct combination of the columns."""
    key = np.zeros(len(columns[0]), dtype=np.intp)
    for column in columns:
        values, codes = np.unique(column, return_inverse=True)
        key = np.unique(key * len(values) + codes, return_inverse=True)[1]
    return key


class Past:
    """For each job, the jobs with the same key to which something happened strictly before its submission.

    Advice sees how other jobs went only through this class, which is what keeps the future out of a replay.
    """

    def __init__(self, jobs: Timeline, key: Rows, happened: Floats, among: Mask | None = None) -> None:
        rows = np.flatnonzero(np.isfinite(happened) if among is None else np.isfinite(happened) & among)
        rows = rows[np.argsort(happened[rows], kind="stable")]
        stride = len(rows) + 1
        places = key[rows] * stride + np.arange(len(rows))
        order = np.argsort(places)
        places = places[order]
        self._rows = np.append(rows[order], -1)
        self._first = np.searchsorted(places, key * stride)
        self._stop = np.searchsorted(places, key * stride + np.searchsorted(happened[rows], jobs.submit))

    def latest(self, rows: Rows, count: int) -> Rows:
        """Rows × count, the newest first, and -1 where there are no more."""
        places = self._stop[rows, None] - np.arange(1, count + 1)
        return np.asarray(self._rows[np.where(places >= self._first[rows, None], places, -1)])

    def count(self) -> Rows:
        return np.asarray(self._stop - self._first)

    def total(self, amounts: NDArray[Any]) -> NDArray[np.int64]:
        """In whole numbers, so that not even a rounding error depends on later jobs."""
        sums = np.concatenate([[0], np.cumsum(amounts[self._rows[:-1]].astype(np.int64))])
        return np.asarray(sums[self._stop] - sums[self._first])

    def largest(self, amounts: Floats) -> Floats:
        """Rounded up, and 0 where there is none."""
        rows = self._rows[:-1]
        whole = np.ceil(np.nan_to_num(amounts[rows])).astype(np.int64)
        # Each key's amounts are lifted above all those of the keys before it.
        lift = self._first[rows] * (whole.max(initial=0) + 1)
        so_far = np.append(0, np.maximum.accumulate(whole + lift) - lift)
        return np.where(self.count() > 0, so_far[self._stop], 0.0)


def previous(key: Rows) -> Rows:
    """The job with the same key that was submitted just before each job, or -1."""
    order = np.argsort(key, kind="stable")
    before = np.full(len(key), -1)
    before[order[1:]] = np.where(key[order[1:]] == key[order[:-1]], order[:-1], -1)
    return before


def place_in_run(key: Rows, begins: Mask) -> Rows:
    """How many jobs with the same key came before each job, counting from the last that `begins` a run."""
    order, steps = np.argsort(key, kind="stable"), np.arange(len(key))
    places = np.empty_like(steps)
    places[order] = steps - np.maximum.accumulate(np.where(begins[order], steps, 0))
    return places


def is_near(values: Floats, others: Floats | float) -> Mask:
    """Within a factor of two, or both zero."""
    return np.asarray((values == others) | ((values < 2 * others) & (others < 2 * values)))


def whole_minutes(seconds: Floats | float) -> Floats:
    """Slurm's limits are no finer."""
    return np.asarray(60 * np.ceil(np.divide(seconds, 60) - 1e-6))


def first_known(first: Floats, second: Floats) -> Floats:
    return np.where(np.isnan(first), second, first)


def _numbered(texts: list[str]) -> Rows:
    codes: dict[str, int] = {}
    return np.array([codes.setdefault(text, len(codes)) for text in texts], dtype=np.intp)
