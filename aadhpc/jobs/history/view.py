"""Job records as a History: what only it has of a run, with notices of what had to be assumed."""

import logging
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aadhpc.core.errors import listing
from aadhpc.core.history import NUMBERS, TEXTS, History
from aadhpc.core.series import Floats
from aadhpc.jobs import cells
from aadhpc.jobs.formats.fields import stated_unit
from aadhpc.jobs.memory import first_known, memory_asked
from aadhpc.jobs.normaliser import Normaliser, recorded_times
from aadhpc.jobs.rows import Form, Rows
from aadhpc.jobs.runs import Fields, Runs
from aadhpc.slurm.hostlist import host_count

_INTERACTIVE = r"^(\S*/)?(salloc|sinteractive|srun\s(.*\s)?--pty)(\s|$)"

log = logging.getLogger(__name__)


def history_from(batches: Iterable[Rows], origin: str, *, expect_repeats: bool = False) -> History:
    """The rows are of `ArrowColumn`s."""
    notices: dict[str, None] = {}

    def of_jobs(rows: Rows) -> Fields:
        notices.update(dict.fromkeys(_assumed_units(rows)))
        return Fields({"group": rows.text("Group")}, _limits(rows) | _resources(rows))

    normaliser = Normaliser(of_jobs, _of_steps)
    for rows in batches:
        normaliser.add(rows)
    if (runs := normaliser.finish()) is None:
        return History(pa.table({}), origin)
    if not expect_repeats:
        runs.note_repeats(origin)
    jobs = _with_steps(runs)
    if jobs.values["limit_is_bare"].any():
        jobs, notice = _with_limits_in_seconds(jobs)
        notices[notice] = None
    if unknown := sorted(set(jobs.texts["state"].distinct()[0].tolist()) - {"", *cells.STATES}):
        notices[f"the state {listing(map(repr, unknown))} is none of Slurm's, such as COMPLETED"] = None
    for notice in notices:
        log.info("%s: %s", origin, notice)
    return History(_filled_columns(jobs), origin)


def _filled_columns(jobs: Fields) -> pa.Table:
    numbers = {name: jobs.values[name] for name in NUMBERS} | {"cpus": first_known(jobs.values["cpus"])}
    if not (numbers["cpu_seconds"] > 0).any():  # as with sacct -X
        del numbers["cpu_seconds"]
    texts = {name: jobs.texts[name].cells for name in TEXTS}
    return pa.table(
        {name: column for name, column in texts.items() if pc.any(pc.not_equal(column, "")).as_py()}
        | {name: column for name, column in numbers.items() if np.isfinite(column).any()}
    )


def _of_steps(rows: Rows) -> Fields:
    """MaxRSS is that of a step's largest task, so it is the sum over its tasks only if they are alike."""
    tasks = first_known(rows.counts("NTasks"), lambda: rows.counts("NNodes"), lambda: np.ones(len(rows)))
    largest = first_known(rows.sizes("MaxRSS"))
    memory = first_known(rows.in_tres("TRESUsageInTot", "mem"), lambda: largest * tasks)
    return Fields(values={"memory": memory, "task_memory": largest})


def _with_steps(runs: Runs) -> Fields:
    owners, names = runs.steps.values["job"], runs.steps.texts["name"]
    memory, interactive = (runs.jobs.values[name].copy() for name in ("memory", "interactive"))
    np.fmax.at(memory, owners, runs.steps.values["memory"])
    np.fmax.at(largest := np.full(len(memory), np.nan), owners, runs.steps.values["task_memory"])
    interactive[owners[names.numbers(lambda name: name.lower().startswith("interactive")) == 1]] = 1
    return runs.jobs.with_values(memory=memory, task_memory=largest, interactive=interactive)


def _limits(rows: Rows) -> dict[str, np.ndarray]:
    """Slurm's database has numbers near 2^32 minutes for no limit."""
    limits, is_bare = rows.seconds("Timelimit"), np.zeros(len(rows), bool)
    if rows.has("Timelimit") and not (stated_unit(rows.layout.name("Timelimit")) or rows.layout.is_slurmdbds):
        is_bare = rows.numbers("Timelimit", lambda text: text.replace(".", "").isdigit()) == 1
    return {
        "eligible": recorded_times(rows, "Eligible"),
        "time_limit": np.where((limits > 0) & (limits < 2**31), limits, np.nan),
        "limit_is_bare": is_bare,
    }


def _with_limits_in_seconds(jobs: Fields) -> tuple[Fields, str]:
    """A bare limit is in minutes to Slurm and in seconds elsewhere. Jobs that run up to it show which."""
    bare, limits = jobs.values["limit_is_bare"], jobs.values["time_limit"]
    numbers = limits[bare] / 60
    shares = (shares := jobs.values["runtime"][bare] / numbers)[shares > 0]
    in_seconds = len(shares) and np.mean(shares < 1.5) > 0.98 and np.mean(np.nan_to_num(numbers) % 60 == 0) > 0.9
    in_seconds = in_seconds and shares.max() > 0.25
    unit, other = ("seconds", "time_limit_min") if in_seconds else ("minutes", "time_limit_s")
    notice = f"the time limits have no unit, and are read as {unit}; if not, name the column {other}"
    return jobs.with_values(time_limit=np.where(bare, limits / 60, limits)) if in_seconds else jobs, notice


def _assumed_units(rows: Rows) -> Iterable[str]:
    if rows.layout.is_slurmdbds:
        return
    for column, unit, most in (("ReqMem", "megabytes", 7), ("MaxRSS", "bytes", 30)):
        name, bare = rows.layout.name(column) if rows.has(column) else None, rf"^[1-9][\d,]{{0,{most}}}(\.[\d.,]*)?$"
        if name and not stated_unit(name) and rows.text(column).distinct()[0].matches(bare).any():
            yield f"{name} has no unit, and is read as {unit}; if not, name it as in {name}_gb"


def _resources(rows: Rows) -> dict[str, Floats]:
    nodes = first_known(
        rows.counts("NNodes"), lambda: rows.in_tres("tres", "node"), lambda: rows.numbers("nodes", host_count)
    )
    asked_nodes = first_known(rows.counts("ReqNodes"), lambda: rows.in_tres("ReqTRES", "node"))
    asked_cpus = first_known(rows.counts("ReqCPUS"), lambda: rows.in_tres("ReqTRES", "cpu"))
    return {
        "node_count": nodes,
        "requested_nodes": asked_nodes,
        "requested_cpus": asked_cpus,
        "memory": first_known(rows.in_tres("TRESUsageInTot", "mem"), lambda: rows.sizes("MaxRSS")),
        "requested_memory": memory_asked(rows, first_known(nodes, lambda: asked_nodes), asked_cpus),
        "priority": rows.text("Priority").numbers(lambda text: _number(rows.layout.with_point(text)), Form("count")),
        "interactive": _interactive(rows),
    }


def _number(text: str) -> float | None:
    """Other schedulers have priorities that are fractions, negative or words."""
    try:
        return float(text) if np.isfinite(float(text)) else None
    except ValueError:
        return None


def _interactive(rows: Rows) -> Floats:
    if rows.has("interactive"):
        return rows.numbers("interactive", lambda text: text.lower() in ("1", "1.0", "true", "yes") if text else None)
    if not rows.has("SubmitLine"):
        return np.full(len(rows), np.nan)
    return np.where(rows.text("SubmitLine").is_one_of(""), np.nan, rows.text("SubmitLine").matches(_INTERACTIVE))
