"""A planned job, placed at the end of the history that bears on it."""

import logging
import math
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from aadhpc.core.config import SlurmConfig
from aadhpc.core.history import History
from aadhpc.core.series import Mask
from aadhpc.core.times import HOUR
from aadhpc.jobs.history.recent import default_account
from aadhpc.slurm.batch_script import Request
from aadhpc.usage.advice.timeline import Timeline, by_submission, choose_field, timeline_of

# The site's latest jobs, and as many again of the user's and the field's however old.
_LATEST, _LATEST_OWN = 60_000, 5000
# A history whose last event is older does not show the queue as it is, and the job is placed only this long after it.
_FRESH = HOUR
# Slurm takes these names in any letter case.
_CASELESS = ("account", "qos")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Plan:
    """The planned job is the last row of `history` and `jobs`."""

    history: History
    jobs: Timeline
    user: str
    field: str
    field_value: str | None
    request: Request
    queue_known: bool
    seen_at: float  # until when the running jobs are known to have run

    @property
    def has_field(self) -> bool:
        return bool(self.field_value) and self.history.has(self.field)

    @property
    def longest_allowed(self) -> float:
        """The request or, without one, the longest limit that a job in the partition has had."""
        if self.request.time_limit:
            return self.request.time_limit
        there = (self.jobs.partition == self.jobs.partition[-1]) & self.jobs.ran_its_course
        longest = self.history.numbers("time_limit")[there].max(initial=0)
        return float(longest) if longest > 0 else math.inf


def field_of_job(
    history: History, chosen: str | None, user: str, group: str | None, request: Request, slurm: SlurmConfig | None
) -> tuple[str, str | None]:
    """The field, and the job's value of it. `slurm`, if it may be asked, knows the account of a user with no jobs."""
    field = choose_field(history, chosen, group_given=group is not None)
    if group is None and not history.has("account"):
        group = request.account  # SWF has no accounts, and its groups stand for them
    value = {"account": request.account, "group": group, "partition": request.partition, "qos": request.qos}[field]
    if slurm and field == "account" and not value and not history.is_one_of("user", [user]).any():
        value = default_account(slurm, user)
    return field, value


def plan_job(
    history: History,
    user: str,
    field: str,
    field_value: str | None,
    request: Request,
    now: float,
    *,
    live: bool = False,
) -> Plan:
    """Whatever the request leaves open is hidden in the history too, so that the model learns to do without it."""
    history = by_submission(history)
    own = _having(history, "user", user)
    field_value, cluster = field_value or _latest(history, field, own), _latest(history, "cluster", own)
    field_value = _as_spelt(history, field, field_value)
    if field_value and history.has(field) and field != "partition" and not _having(history, field, field_value).any():
        log.warning("no job in the history has the %s %s", field, field_value)
    kept = np.arange(len(history)) >= len(history) - _LATEST
    for wanted in (own, _having(history, field, field_value)):
        kept[np.flatnonzero(wanted)[-_LATEST_OWN:]] = True
    history = history.take(kept)

    events = np.concatenate([history.numbers(column) for column in ("submit", "start", "end")])
    latest = float(np.nanmax(events, initial=0))
    queue_known, seen_at = live or abs(now - latest) < _FRESH, max(now, latest) if live else latest
    history = history.take(_believable(timeline_of(history, field), seen_at, queue_known))
    # As sbatch does, a task for each node. SWF counts only processors.
    counts_nodes = history.has("requested_nodes") or history.has("node_count")
    cpus = request.cpus or (None if counts_nodes else request.nodes)
    row = {
        "user": user,
        "submit": min(max(now, latest + 1), latest + _FRESH),
        "cluster": cluster,
        "partition": request.partition,
        "qos": _as_spelt(history, "qos", request.qos),
        "name": request.name,
        "time_limit": request.time_limit,
        "requested_memory": request.memory,
        **dict.fromkeys(("requested_cpus", "cpus"), cpus),
        **dict.fromkeys(("requested_nodes", "node_count"), request.nodes),
        field: field_value,
    }
    added = pa.Table.from_pylist([row], history.table.schema)
    history = History(pa.concat_tables([history.table, added]), history.origin)
    if request.partition and history.has("partition") and _having(history, "partition", request.partition).sum() == 1:
        log.warning("no job in the history ran in the partition %s", request.partition)

    jobs = timeline_of(_without(history, [column for column, value in row.items() if value is None]), field)
    # With the limits hidden, a job that reached its own must still be known to have been cut short.
    jobs = replace(jobs, hit_limit=timeline_of(history, field).hit_limit)
    return Plan(history, jobs, user, field, field_value, request, queue_known, seen_at)


def _believable(jobs: Timeline, seen_at: float, queue_known: bool) -> Mask:
    """Not the jobs of an old queue, nor those whose end accounting has missed, which seem to run past their limit."""
    lost = seen_at - jobs.start > jobs.limit + _FRESH
    return np.asarray(np.isfinite(jobs.end) | np.where(np.isfinite(jobs.start), ~lost, queue_known))


def _as_spelt(history: History, column: str, value: str | None) -> str | None:
    names = history.coded(column).names
    if not value or column not in _CASELESS or value in names:
        return value
    return next((name for name in names if name.lower() == value.lower()), value)


def _having(history: History, column: str, value: str | None) -> Mask:
    return history.is_one_of(column, [value] if value else [])


def _latest(history: History, column: str, among: Mask) -> str | None:
    rows = np.flatnonzero(among)
    return history.table[column][int(rows[-1])].as_py() if len(rows) and history.has(column) else None


def _without(history: History, columns: list[str]) -> History:
    return History(history.table.drop_columns([column for column in columns if history.has(column)]), history.origin)
