"""The columns of a History from some rows of job records, with what follows from the columns that they have."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aadhpc.core.errors import InputError
from aadhpc.core.job import UNFINISHED_STATES
from aadhpc.core.series import Floats
from aadhpc.jobs import cells
from aadhpc.jobs.formats.fields import stated_unit
from aadhpc.jobs.history.batches import Mask, mask
from aadhpc.jobs.history.shortcuts import Shortcuts, whole_numbers
from aadhpc.jobs.history.values import Cells
from aadhpc.jobs.records import through_repeated_hour

_TEXTS = ("cluster", "user", "account", "partition", "qos", "name", "nodes")
# The clocks never go back by less than twice this.
_QUARTER_HOUR = 900
# Slurm marks memory that is for each CPU by the top bit of its megabytes, which some exports leave in.
_PER_CPU_32, _PER_CPU_64 = (float(1 << bit) * cells.SIZES["M"] for bit in (31, 63))


def job_columns(rows: Cells) -> pa.Table:
    """Besides a History's, `raw_id` and `nodes`, which tell runs apart, and whether a limit's unit was assumed."""
    texts = {column: rows.text(column) for column in _TEXTS} | _ids(rows)
    texts |= {"group": rows.text("Group"), "state": rows.each_distinct("state", cells.state)}
    unit_is_assumed = rows.has("Timelimit") and not stated_unit(rows.layout.name("Timelimit"))
    flags = {"bare_limit": (rows.parsed("Timelimit", _is_bare) == 1) & unit_is_assumed}
    return pa.table(texts | _times(rows, texts["state"]) | _resources(rows) | flags)


def step_memory(rows: Cells) -> Floats:
    """MaxRSS is that of a step's largest task, so it is the sum over its tasks only if they are alike."""
    tasks = _first_known(rows.counts("NTasks"), lambda: rows.counts("NNodes"), lambda: np.ones(len(rows)))
    return _first_known(rows.in_tres("TRESUsageInTot", "mem"), lambda: rows.sizes("MaxRSS") * tasks)


def _is_bare(text: str) -> bool:
    return text.replace(".", "").isdigit()


def _ids(rows: Cells) -> dict[str, Any]:
    job_ids, raw_ids = (_without_point(rows.text(column)) for column in ("job_id", "raw_id"))
    if rows.has("task") and rows.has("job_id"):
        raw_ids = job_ids if rows.has("array_id") and not rows.has("raw_id") else raw_ids
        parts = job_ids.to_pylist(), rows.text("array_id").to_pylist(), rows.text("task").to_pylist()
        job_ids = pa.array(map(cells.task_id, *parts), pa.string())
    return {"job_id": job_ids, "raw_id": pc.if_else(pc.equal(raw_ids, ""), job_ids, raw_ids)}


def _without_point(ids: Any) -> Any:
    return pc.replace_substring_regex(ids, r"\.0$", "") if pc.any(pc.ends_with(ids, ".0")).as_py() else ids


def _times(rows: Cells, states: Any) -> dict[str, Floats]:
    submit, start, end = (rows.times(column) for column in ("submit", "start", "end"))
    runtime, wait = rows.seconds("elapsed"), rows.seconds("wait")
    _settle_repeated_hour(rows, start, end, runtime)
    if not rows.has("start"):
        start = submit + wait if rows.has("wait") else end - runtime
    if not rows.has("end"):
        end = np.where(_is_in(states, *UNFINISHED_STATES), np.nan, start + runtime)
    if not rows.has("submit"):
        submit = start - wait
    if (end < start).any():
        end = np.where((end == 0) & (start > 0), np.nan, end)  # as Slurm's database has it for a job that still runs
        if (backwards := np.flatnonzero(end < start)).size:
            _refuse_unless_from_sacct(rows, int(backwards[0]))
        end = np.where(end < start, start, end)
    runtime = np.where(np.isnan(runtime), end - start, runtime)
    # Up to 22.05 a job that is cancelled in the queue is given a start.
    never_ran = mask(pc.equal(pc.ascii_lower(rows.text("nodes")), cells.NONE_ASSIGNED)) | _is_in(states, "PENDING")
    never_ran |= (runtime == 0) & _is_in(states, "CANCELLED") & rows.is_("nodes", "")
    start, runtime = (np.where(never_ran, np.nan, values) for values in (start, runtime))
    return {
        "submit": submit,
        "eligible": rows.times("Eligible"),
        "start": start,
        "end": end,
        "runtime": runtime,
        "time_limit": _limits(rows),
        "cpu_seconds": rows.seconds("cpu_seconds"),
    }


def _refuse_unless_from_sacct(rows: Cells, row: int) -> None:
    """As `records` does."""
    if not rows.layout.from_sacct:
        job, start, end = (rows.text(column)[row].as_py() for column in ("job_id", "start", "end"))
        raise InputError(f"{rows.layout.table.path}, job {job or row + 1}: it ends ({end}) before it starts ({start})")


def _settle_repeated_hour(rows: Cells, start: Floats, end: Floats, runtime: Floats) -> None:
    doubtful = (end < start) | (np.abs(end - start - runtime) >= _QUARTER_HOUR)
    if not doubtful.any():
        return
    some = rows.where(doubtful)
    texts = zip(some.text("start").to_pylist(), some.text("end").to_pylist(), strict=True)
    for row, pair in zip(np.flatnonzero(doubtful).tolist(), texts, strict=True):
        if all(":" in text for text in pair):
            start[row], end[row] = through_repeated_hour(pair, rows.clock, float(np.nan_to_num(runtime[row])))


def _limits(rows: Cells) -> Floats:
    """Slurm's database has numbers near 2^32 minutes for no limit."""
    limits = rows.seconds("Timelimit")
    return np.where((limits > 0) & (limits < 2**31), limits, np.nan)


def _resources(rows: Cells) -> dict[str, Floats]:
    nodes = _first_known(
        rows.counts("NNodes"), lambda: rows.in_tres("tres", "node"), lambda: rows.parsed("nodes", cells.host_count)
    )
    cpus = _first_known(rows.counts("cpus"), lambda: rows.in_tres("tres", "cpu"))
    asked_nodes = _first_known(rows.counts("ReqNodes"), lambda: rows.in_tres("ReqTRES", "node"))
    asked_cpus = _first_known(rows.counts("ReqCPUS"), lambda: rows.in_tres("ReqTRES", "cpu"))
    asked_memory = _asked_memory(rows, _first_known(nodes, lambda: asked_nodes), _first_known(cpus, lambda: asked_cpus))
    gpus = np.fmax(rows.counts("gpus"), rows.parsed("tres", lambda tres: cells.gpus(tres) if tres else None))
    return {
        "node_count": nodes,
        "requested_nodes": asked_nodes,
        "cpus": cpus,
        "requested_cpus": asked_cpus,
        "gpus": gpus,
        "memory": _first_known(rows.in_tres("TRESUsageInTot", "mem"), lambda: rows.sizes("MaxRSS")),
        "requested_memory": _first_known(
            asked_memory, lambda: rows.in_tres("ReqTRES", "mem"), lambda: rows.in_tres("tres", "mem")
        ),
        "priority": rows.parsed("Priority", _number, Shortcuts([whole_numbers()])),
        "interactive": _interactive(rows),
    }


def _asked_memory(rows: Cells, nodes: Floats, cpus: Floats) -> Floats:
    """A float cannot hold what lies under the 64-bit mark."""
    amounts, lower = rows.sizes("ReqMem"), pc.ascii_lower(rows.text("ReqMem"))
    return np.select(
        [amounts >= _PER_CPU_64, amounts >= _PER_CPU_32, *(mask(pc.ends_with(lower, end)) for end in "cn")],
        [np.nan, (amounts - _PER_CPU_32) * cpus, amounts * cpus, amounts * nodes],
        amounts,
    )


def _number(text: str) -> float | None:
    """Other schedulers have priorities that are fractions, negative or words."""
    try:
        return float(text) if np.isfinite(float(text)) else None
    except ValueError:
        return None


def _interactive(rows: Cells) -> Floats:
    if rows.has("interactive"):
        return rows.parsed("interactive", lambda text: text.lower() in ("1", "1.0", "true", "yes") if text else None)
    return np.where(rows.is_("SubmitLine", ""), np.nan, rows.matches("SubmitLine", cells.INTERACTIVE))


def _first_known(values: Floats, *others: Callable[[], Floats]) -> Floats:
    """Of amounts for which sacct prints 0 when it does not know."""
    for other in others:
        if (values > 0).all():
            break
        values = np.where(values > 0, values, other())
    return np.where(values > 0, values, np.nan)


def _is_in(column: Any, *texts: str) -> Mask:
    return mask(pc.is_in(column, pa.array(texts, pa.string())))
