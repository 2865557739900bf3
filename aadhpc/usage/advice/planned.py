"""A planned job, placed at the end of the history that bears on it."""

import logging
import re
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aadhpc.core.config import SlurmConfig
from aadhpc.core.history import History
from aadhpc.core.series import Mask
from aadhpc.core.times import HOUR
from aadhpc.jobs import cells
from aadhpc.jobs.history.recent import default_account
from aadhpc.slurm.batch_script import Request, read_request
from aadhpc.slurm.queued import queued_job
from aadhpc.usage.advice.peers import LATEST, LATEST_OWN
from aadhpc.usage.advice.timeline import choose_field

# A history whose last event is older does not show the queue as it is, and the job is placed only this long after it.
_FRESH = HOUR
# Slurm takes these names in any letter case.
_CASELESS = ("account", "qos")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Plan:
    """The planned job is the last row of `history`."""

    history: History
    user: str
    field: str
    field_value: str | None
    request: Request
    queue_known: bool
    seen_at: float  # until when the running jobs are known to have run

    @property
    def row(self) -> int:
        return len(self.history) - 1

    @property
    def submit(self) -> float:
        return float(self.history.numbers("submit")[-1])

    @property
    def has_field(self) -> bool:
        return bool(self.field_value) and self.history.has(self.field)


def submitted_request(slurm: SlurmConfig, job_id: int) -> tuple[str, Request]:
    """Whose job of the queue that is, and what it asks for."""
    job = queued_job(slurm, job_id)
    flags = {"account": job.account, "partition": job.partition.partition(",")[0], "qos": job.qos, "job-name": job.name}
    flags |= {"time": job.time_limit, "nodes": job.nodes, "ntasks": job.cpus}
    request = read_request(None, {}, {flag: value for flag, value in flags.items() if value})
    memory = re.search(r"(?:^|,)mem=([^,]+)", job.tres)
    return job.user, replace(
        request, gpus=cells.gpus(job.tres), memory=cells.size(memory[1], cells.SIZES["M"]) if memory else None
    )


def without_job(history: History, job_id: int) -> History:
    """Accounting may already have a job that was just submitted, and the other tasks of its array."""
    if not history.has("job_id"):
        return history
    return History(
        history.table.filter(pc.invert(pc.match_substring_regex(history.table["job_id"], f"^{job_id}($|[_+])"))),
        history.origin,
    )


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
    has_queue: bool = True,
) -> Plan:
    """`history` is in order of submission. If `live`, it has the user's jobs up to now, and if it `has_queue` all."""
    own = _having(history, "user", user)
    field_value, cluster = field_value or _latest(history, field, own), _latest(history, "cluster", own)
    field_value = _as_spelt(history, field, field_value)
    if field_value and history.has(field) and field != "partition" and not _having(history, field, field_value).any():
        log.warning("no job in the history has the %s %s", field, field_value)
    kept = np.arange(len(history)) >= len(history) - LATEST
    for wanted in (own, _having(history, field, field_value)):
        kept[np.flatnonzero(wanted)[-LATEST_OWN:]] = True
    gpus = _gpus(history, own, request)
    history = history.take(kept)

    events = np.concatenate([history.numbers(column) for column in ("submit", "start", "end")])
    latest = float(np.nanmax(events, initial=0))
    queue_known, seen_at = has_queue and (live or abs(now - latest) < _FRESH), max(now, latest) if live else latest
    # As sbatch does, a task for each node. SWF counts only processors.
    counts_nodes = history.has("requested_nodes") or history.has("node_count")
    cpus = request.cpus or (None if counts_nodes else request.nodes)
    row = {
        "user": user,
        "submit": min(max(now, latest + 1), seen_at + _FRESH),
        "cluster": cluster,
        "partition": request.partition,
        "qos": _as_spelt(history, "qos", request.qos),
        "name": request.name,
        "time_limit": request.time_limit,
        "requested_memory": request.memory,
        "gpus": gpus,
        **dict.fromkeys(("requested_cpus", "cpus"), cpus),
        **dict.fromkeys(("requested_nodes", "node_count"), request.nodes),
        field: field_value,
    }
    added = pa.Table.from_pylist([row], history.table.schema)
    history = History(pa.concat_tables([history.table, added]), history.origin)
    if request.partition and history.has("partition") and _having(history, "partition", request.partition).sum() == 1:
        log.warning("no job in the history ran in the partition %s", request.partition)
    return Plan(history, user, field, field_value, request, queue_known, seen_at)


def _gpus(history: History, own: Mask, request: Request) -> float:
    """Flags that name no GPUs mean none, unless the user has never run without them."""
    gpus = np.nan_to_num(history.numbers("gpus"))
    if request.gpus is None:
        there = own & _having(history, "partition", request.partition)
        used = gpus[there if there.any() else own]
        return float(used[-1]) if len(used) and used.all() else 0
    if request.gpus and not gpus.any():
        log.warning("no job in the history is known to have had a GPU, so the advice takes no account of GPUs")
        return 0
    return request.gpus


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
