"""From batches of rows to one History, with notices of what had to be assumed."""

import logging
from collections import deque

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aadhpc.core.errors import InputError, listing
from aadhpc.core.history import NUMBERS, TEXTS, History
from aadhpc.core.times import Zone
from aadhpc.jobs import cells
from aadhpc.jobs.formats.fields import OF_JOBS_ALONE, is_column_name, looks_like_a_header, stated_unit
from aadhpc.jobs.formats.layout import Layout
from aadhpc.jobs.history.batches import Mask, mask
from aadhpc.jobs.history.columns import job_columns
from aadhpc.jobs.history.runs import owners_of_strays, rows_of_runs, step_columns, with_columns, with_steps
from aadhpc.jobs.history.values import Cells
from aadhpc.jobs.repeats import note_repeats
from aadhpc.tables.reader import REMARK

log = logging.getLogger(__name__)


class HistoryBuilder:
    """Of a step that follows its job, as sacct prints them, only what adds to the job is held."""

    def __init__(self, origin: str, zone: Zone) -> None:
        self._origin, self._zone = origin, zone
        self._jobs: list[pa.Table] = []
        self._steps: list[pa.Table] = []
        self._strays: list[tuple[pa.Table, pa.Table]] = []  # each read as a job, and as a step
        self._count, self._last_id = 0, ""
        self._last_cluster, self._has_several_clusters = "", False
        self._notices: dict[str, None] = {}

    def add(self, layout: Layout, batch: pa.Table) -> None:
        rows = _records(Cells(layout, batch, self._zone))
        if not len(rows):
            return
        rows = _with_step_zero(rows) if layout.may_lack_step_zero else rows
        is_step = _is_step(rows)
        jobs, steps = rows.where(~is_step), rows.where(is_step)
        ids = pa.concat_arrays([pa.array([self._last_id]), jobs.text("job_id")])
        if len(jobs) and jobs.has("cluster") and not self._has_several_clusters:
            first = self._last_cluster if self._count else jobs.text("cluster")[0].as_py()
            self._has_several_clusters = not pc.all(pc.equal(jobs.text("cluster"), first)).as_py()
        if len(steps):
            above = np.cumsum(~is_step)[is_step]
            parts = pc.split_pattern(steps.text("job_id") if steps.has("job_id") else pa.repeat(".", len(steps)), ".")
            parents, names = pc.list_element(parts, 0), pc.list_element(parts, 1)
            follows = mask(pc.equal(parents, ids.take(above))) & (self._count + above > 0)
            if self._has_several_clusters:
                clusters = pa.concat_arrays([pa.array([self._last_cluster]), jobs.text("cluster")])
                follows &= mask(pc.equal(steps.text("cluster"), clusters.take(above)))
            added = step_columns(steps, names, self._count + above - 1)
            self._steps.append(added.filter(follows))
            if not follows.all() and rows.has("job_id"):
                stray, its = steps.where(~follows), added.filter(~follows)
                more = {"step_id": stray.text("job_id"), "above": its["owner"]}
                self._strays.append((with_columns(job_columns(stray), more), its))
        if len(jobs):
            self._jobs.append(job_columns(jobs))
            self._count, self._last_id = self._count + len(jobs), ids[-1].as_py()
            self._last_cluster = jobs.text("cluster")[-1].as_py()
            self._note_assumed_units(jobs)

    def finish(self, *, expect_repeats: bool = False) -> History:
        if not (self._jobs or self._strays):
            return History(pa.table({}), self._origin)
        table, rows = self._runs()
        table = self._with_limits_in_seconds(table)
        note_repeats(self._origin, 0 if expect_repeats else rows - len(table))
        if unknown := sorted(set(pc.unique(table["state"]).to_pylist()) - {"", *cells.STATES}):
            self._notices[f"the state {listing(map(repr, unknown))} is none of Slurm's, such as COMPLETED"] = None
        for notice in self._notices:
            log.info("%s: %s", self._origin, notice)
        kept = [column for column in TEXTS if pc.any(pc.not_equal(table[column], "")).as_py()]
        kept += [column for column in NUMBERS if pc.any(pc.is_finite(table[column])).as_py()]
        if not pc.any(pc.greater(table["cpu_seconds"], 0)).as_py():  # as with sacct -X
            kept = [column for column in kept if column != "cpu_seconds"]
        return History(table.select(kept), self._origin)

    def _runs(self) -> tuple[pa.Table, int]:
        """And the number of rows that they came from."""
        jobs = pa.concat_tables(self._jobs or [self._strays[0][0][:0].drop_columns(["step_id", "above"])])
        self._jobs, order = [], np.arange(len(jobs))
        if self._strays:
            strays, steps = map(pa.concat_tables, zip(*self._strays, strict=True))
            owners = owners_of_strays(strays, jobs)
            self._steps.append(with_columns(steps, {"owner": owners}).filter(owners >= 0))
            # One with a number that is no job's step is a job, with an id such as 12.0.
            orphans = strays.filter((owners < 0) & (steps["number"].to_numpy() >= 0))
            order = np.argsort(np.append(order, orphans["above"].to_numpy()), kind="stable")
            jobs = pa.concat_tables([jobs, orphans.select(jobs.column_names)])
        in_order = jobs.take(order) if self._strays else jobs
        kept = order[rows_of_runs(in_order)][np.argsort(order)]
        jobs = with_steps(jobs, pa.concat_tables(self._steps), kept) if self._steps else jobs
        runs = order[kept[order] == order]
        return jobs if np.array_equal(runs, np.arange(len(jobs))) else jobs.take(runs), len(jobs)

    def _with_limits_in_seconds(self, jobs: pa.Table) -> pa.Table:
        """A bare limit is in minutes to Slurm and in seconds elsewhere. Jobs that run up to it show which."""
        if not (bare := mask(jobs["bare_limit"])).any():
            return jobs
        limits = jobs["time_limit"].to_numpy()
        numbers = limits[bare] / 60
        shares = (shares := jobs["runtime"].to_numpy()[bare] / numbers)[shares > 0]
        in_seconds = len(shares) and np.mean(shares < 1.5) > 0.98 and np.mean(np.nan_to_num(numbers) % 60 == 0) > 0.9
        in_seconds = in_seconds and shares.max() > 0.25
        unit, other = ("seconds", "time_limit_min") if in_seconds else ("minutes", "time_limit_s")
        self._notices[f"the time limits have no unit, and are read as {unit}; if not, name the column {other}"] = None
        return with_columns(jobs, {"time_limit": np.where(bare, limits / 60, limits)}) if in_seconds else jobs

    def _note_assumed_units(self, jobs: Cells) -> None:
        for column, unit in (("ReqMem", "megabytes"), ("MaxRSS", "bytes")):
            name = jobs.layout.name(column) if jobs.has(column) else None
            if name and not stated_unit(name) and jobs.matches(column, r"^[1-9][\d.,]*$").any():
                self._notices[f"{name} has no unit, and is read as {unit}; if not, name it as in {name}_gb"] = None


def _records(rows: Cells) -> Cells:
    """Without blank rows, remarks and repeats of the header."""
    if all((bound.as_py() or "")[:1].isdigit() for bound in pc.min_max(rows.text("job_id")).values()):
        return rows
    rows = rows.where(~rows.matches("job_id", f"^{REMARK}$"))
    present = [column for column in rows.layout.table.found if rows.has(column)]
    first = "job_id" if rows.has("job_id") else present[0]
    if rows.layout.kind == "delimited":
        _refuse_other_headers(rows, first, present)
    if not (nothing := rows.is_(first, "", rows.layout.name(first), "\ufeff" + rows.layout.name(first))).any():
        return rows
    some = rows.where(nothing)
    nothing[nothing] = np.all([some.is_(name, "", rows.layout.name(name)) for name in present if name != first], axis=0)
    if (rows := rows.where(~nothing)).has("job_id") and rows.is_("job_id", "").any():
        raise InputError(f"{rows.layout.table.path} has a row whose job id is blank; fill it in or remove the row")
    return rows


def _refuse_other_headers(rows: Cells, first: str, present: list[str]) -> None:
    """Arrow takes one for a row. Reading the file row by row refuses it, and names its line."""
    texts = rows.where(~rows.matches(first, r"\d")).text(first)
    names = [text for text in pc.unique(texts).to_pylist() if first == "job_id" or is_column_name(text)]
    if not names:
        return
    some, own = rows.where(rows.is_(first, *names)), tuple(map(rows.layout.name, present))
    distinct = set(zip(*(some.text(column).to_pylist() for column in present), strict=True))
    if any(looks_like_a_header(row) and (row[0].lstrip("\ufeff"), *row[1:]) != own for row in distinct):
        deque(rows.layout.rows(), maxlen=0)


def _is_step(rows: Cells) -> Mask:
    if not rows.has("job_id"):
        return _looks_like_a_step(rows)
    is_step = rows.matches("job_id", f"^{cells.STEP_ID}$")
    if not rows.layout.from_sacct and rows.has("user") and is_step.any():  # as `records` does
        return is_step & (rows.matches("user", cells.NO_USER) | ~rows.matches("job_id", r"\.\d"))
    return is_step


def _with_step_zero(rows: Cells) -> Cells:
    ids = rows.text("job_id")
    lost = _looks_like_a_step(rows) & ~mask(pc.match_substring(ids, "."))
    return rows.with_text("job_id", pc.if_else(lost, pc.binary_join_element_wise(ids, "0", "."), ids))


def _looks_like_a_step(rows: Cells) -> Mask:
    blanks = [rows.is_(column, "") for column in OF_JOBS_ALONE if rows.has(column)]
    return (np.all(blanks, axis=0) if blanks else rows.is_("name", "batch", "extern")) & rows.layout.from_sacct
