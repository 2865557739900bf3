"""The one way from rows of job records to runs: ids and times are mended, and steps join their jobs.

`Job` and `History` are views of the result. Each names the further values that it wants of a job's and a step's row.
"""

import itertools
import re
from collections import defaultdict, deque
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from aadhpc.core.blanks import NO_VALUE, pattern_of
from aadhpc.core.job import UNFINISHED_STATES
from aadhpc.core.series import Floats, Mask
from aadhpc.core.times import QUARTER_HOUR
from aadhpc.jobs import cells
from aadhpc.jobs.formats.asides import SACCT_ID
from aadhpc.jobs.formats.fields import OF_JOBS_ALONE, is_column_name, looks_like_a_header
from aadhpc.jobs.rows import Column, Positions, Rows
from aadhpc.jobs.runs import Fields, Runs, settled
from aadhpc.tables.remarks import REMARK

_PLAIN_TEXTS = ("cluster", "user", "account", "partition", "qos", "name", "nodes")
_STEP_ID = r"^\d+(?:[_+]\d+)?(?:_?\+)?\.(?:(?i:batch|extern|interactive)|\d+)(?:\+\d+)?$"
_UNIT = r"(?i)^[\[(]?(s|secs?|seconds|min|minutes|h|hours|bytes|[KMGT]i?B|UTC|count|#)[\])]?$"
_NO_USER = pattern_of(NO_VALUE | {"-1"})


class _Stray(NamedTuple):
    """A step that does not follow its job, as in a file that was sorted."""

    step: int
    of_job: tuple[str, str]  # the cluster and the id
    above: int  # the last job before it
    as_job: int | None  # where it is among the jobs, if it may be one: pandas writes job 12 as 12.0


class Normaliser:
    """Takes rows in batches. A step joins the latest run of its job."""

    def __init__(self, of_jobs: Callable[[Rows], Fields], of_steps: Callable[[Rows], Fields]) -> None:
        self._of_jobs, self._of_steps = of_jobs, of_steps
        self._jobs: list[Fields] = []
        self._steps: list[Fields] = []
        self._strays: list[_Stray] = []
        self._last_job, self._last_texts = -1, {"job_id": "", "cluster": ""}

    def add(self, rows: Rows) -> None:
        if not len(rows := _records(rows)):
            return
        is_step = _is_step(rows)
        jobs, steps = rows[~is_step], rows[is_step]
        parents, names = _step_ids(steps).around_dot()
        above = np.cumsum(~is_step, dtype=np.int64)[is_step]  # counting from the last job of the batches before
        follows = self._follows(steps, parents, jobs, above)
        may_be_job = ~is_step
        may_be_job[np.flatnonzero(is_step)[~follows]] = names[~follows].matches(r"^\d") & rows.has("job_id")
        places = sum(map(len, self._jobs)) + np.cumsum(may_be_job) - 1
        job_places = np.append(self._last_job, places[~is_step])

        first_step = sum(map(len, self._steps))
        for step, cluster, parent, row in zip(
            np.flatnonzero(~follows).tolist(),
            steps[~follows].text("cluster").tolist(),
            parents[~follows].tolist(),
            np.flatnonzero(is_step)[~follows].tolist(),
            strict=True,
        ):
            as_job = places[row] if may_be_job[row] else None
            self._strays.append(_Stray(first_step + step, (cluster, parent), job_places[above[step]], as_job))
        cpu_times = steps.text("cpu_seconds" if steps.has("cpu_seconds") else "UserCPU")
        its_own = Fields({"name": names, "cpu_time": cpu_times}, {"job": job_places[above]})
        self._steps.append(its_own | self._of_steps(steps))

        kept = jobs if follows.all() else rows[may_be_job]
        self._jobs.append(_job_fields(kept, may_end_first=is_step[may_be_job]) | self._of_jobs(kept))
        if len(jobs):
            last = np.array([len(jobs) - 1])
            self._last_job = job_places[-1]
            self._last_texts = {column: jobs.text(column)[last].tolist()[0] for column in self._last_texts}

    def finish(self) -> Runs | None:
        """None if there were no records."""
        if not self._jobs:
            return None
        runs = Runs(Fields.joined(self._jobs), Fields.joined(self._steps))
        self._jobs, self._steps = [], []
        return settled(self._with_strays_placed(runs) if self._strays else runs)

    def _follows(self, steps: Rows, parents: Column, jobs: Rows, above: Positions) -> Mask:
        """Which steps are of the job above them, as sacct prints them."""

        def of_job_above(column: str) -> Column:
            return parents.joined([parents.of([self._last_texts[column]]), jobs.text(column)])[above]

        follows: Mask = parents.equals(of_job_above("job_id")) & ((above > 0) | (self._last_job >= 0))
        if steps.has("cluster"):
            follows &= steps.text("cluster").equals(of_job_above("cluster")) | steps.text("cluster").is_one_of("")
        return follows

    def _with_strays_placed(self, runs: Runs) -> Runs:
        """Each joins the nearest run of its job above it, or else the last."""
        is_job, owners = np.ones(len(runs.jobs), bool), runs.steps.values["job"]
        is_job[[stray.as_job for stray in self._strays if stray.as_job is not None]] = False
        places = defaultdict(list)
        for place, job in itertools.compress(enumerate(runs.jobs.rows("cluster", "job_id")), is_job):
            places[job].append(place)
        for stray in self._strays:
            own = places.get(stray.of_job, []) if stray.of_job[1] else []  # without ids, it is nobody's
            owners[stray.step] = next((run for run in reversed(own) if run <= stray.above), own[-1]) if own else -1
            if not own and stray.as_job is not None:
                is_job[stray.as_job] = True
        return runs.keeping(is_job, owners >= 0)


def _records(rows: Rows) -> Rows:
    """Without remarks, blank rows, rows of units and repeats of the header."""
    if rows.text("job_id").all_begin_with_a_digit():
        return rows
    rows, layout = rows[~rows.text("job_id").matches(f"^{REMARK}$")], rows.layout
    present = sorted(filter(rows.has, layout.table.found), key=lambda column: column != "job_id")
    first, *others = present
    if layout.kind == "delimited" and not layout.database:
        _refuse_other_headers(rows, present)
    nothing = rows.text(first).is_one_of("", "-", layout.name(first), "\ufeff" + layout.name(first))
    some = rows[nothing]
    nothing[nothing] = np.all([_says_nothing(some, column) for column in others], axis=0)
    rows = _without_markers(rows[~nothing], present)
    if rows.has("job_id") and (blank := rows.text("job_id").is_one_of("")).any():
        raise rows.error(blank, "a row's job id is blank; fill it in or remove the row")
    return rows


def _says_nothing(rows: Rows, column: str) -> Mask:
    texts = rows.text(column)
    is_unit = texts.matches(_UNIT) & (column not in _PLAIN_TEXTS)
    return texts.is_one_of("", "-", rows.layout.name(column)) | is_unit


def _without_markers(rows: Rows, present: list[str]) -> Rows:
    """A word or a note alone on its line, which a spreadsheet or fixed widths have given empty cells."""
    others = [column for column in present if rows.layout.table.found[column]]
    if 0 not in rows.columns or not rows.has("job_id") or len(others) < 2:
        return rows
    notes = rows.at(0).as_text()
    alone = np.all([rows.text(column).is_one_of("") for column in others], axis=0) & ~notes.matches(f"^{SACCT_ID}$")
    for note in notes[alone].tolist():
        rows.layout.notices.passed_over(rows.layout.origin, note)
    return rows[~alone]


def _refuse_other_headers(rows: Rows, present: list[str]) -> None:
    """Arrow takes one for a row. Reading the file row by row refuses it, and names its line."""
    first = rows.text(present[0])
    words = first[~first.matches(r"\d")].distinct()[0].tolist()
    some = rows[first.is_one_of(*(words if present[0] == "job_id" else filter(is_column_name, words)))]
    distinct = set(zip(*(some.text(column).tolist() for column in present), strict=True))
    own = tuple(map(rows.layout.name, present))
    if any(looks_like_a_header(row) and (row[0].lstrip("\ufeff"), *row[1:]) != own for row in distinct):
        deque(rows.layout.rows(), maxlen=0)


def _is_step(rows: Rows) -> Mask:
    if not rows.has("job_id"):
        return _looks_like_a_step(rows)
    ids = rows.text("job_id")
    is_step = ids.matches(_STEP_ID)
    if rows.layout.may_lack_step_zero:
        is_step |= _looks_like_a_step(rows) & ids.matches(r"^\d+(?:[_+]\d+)?$")
    if not rows.layout.from_sacct and rows.has("user") and is_step.any():
        # Other schedulers number an array's tasks so, and a step has no user.
        is_step &= rows.text("user").matches(_NO_USER) | ~ids.matches(r"\.\d")
    return is_step


def _looks_like_a_step(rows: Rows) -> Mask:
    blanks = [rows.text(column).is_one_of("") for column in OF_JOBS_ALONE if rows.has(column)]
    looks_so = np.all(blanks, axis=0) if blanks else rows.text("name").is_one_of("batch", "extern")
    return looks_so & rows.layout.from_sacct


def _step_ids(steps: Rows) -> Column:
    """Each with its dot."""
    if not steps.has("job_id"):
        return steps.text("name").changed(lambda name: ".batch" if name == "batch" else ".0")
    ids = steps.text("job_id")
    if not steps.layout.may_lack_step_zero:
        return ids
    lost = ~ids.matches(r"\.")
    return ids.replaced(lost, ids[lost].changed("{}.0".format))


def _job_fields(rows: Rows, may_end_first: Mask) -> Fields:
    texts = {column: _plain_text(rows, column) for column in _PLAIN_TEXTS} | _ids(rows) | {"state": _states(rows)}
    start, end, runtime = run_times(rows, may_end_first)
    submit = recorded_times(rows, "submit") if rows.has("submit") else start - rows.seconds("wait")
    # Nobody can be asked to mend what sacct says, and the job must not be lost over it.
    cpu_seconds = cpu_time(rows, lenient=rows.layout.from_sacct)
    times = {"submit": submit, "start": start, "end": end, "runtime": runtime, "cpu_seconds": cpu_seconds}
    return Fields(texts, times | {"cpus": allocated_cpus(rows, runtime), "gpus": _gpus(rows)})


def _plain_text(rows: Rows, column: str) -> Column:
    """pandas writes user 501 as 501.0, and a database's client writes NULL for no account."""
    if rows.layout.from_sacct or column in ("name", "nodes") or not rows.has(column):
        return rows.text(column)
    return rows.text(column).changed(lambda text: re.sub(r"^(\d+)\.0$|^NULL$|^\\N$", r"\1", text))


def cpu_time(rows: Rows, *, lenient: bool) -> Floats:
    if rows.has("cpu_seconds") or not rows.has("UserCPU", "SystemCPU"):
        return rows.seconds("cpu_seconds", lenient=lenient)
    return rows.seconds("UserCPU", lenient=lenient) + rows.seconds("SystemCPU", lenient=lenient)


def allocated_cpus(rows: Rows, runtime: Floats | None = None) -> Floats:
    cpus = rows.counts("cpus")
    if runtime is not None and rows.has("CPUTime"):  # which is the runtime times the CPUs
        cpus = np.round(rows.seconds("CPUTime", lenient=True) / np.where(runtime > 0, runtime, np.nan))
    return cpus if (cpus > 0).all() else np.where(cpus > 0, cpus, np.fmax(cpus, rows.in_tres("tres", "cpu")))


def _gpus(rows: Rows) -> Floats:
    """Where the records do not say what a job was given, those that it asked for."""

    def listed(column: str) -> Floats:
        return rows.numbers(column, lambda text: cells.gpus(text) if text else None)

    gpus = rows.counts("gpus")
    for column in ("tres", "gres"):
        gpus = np.where(gpus > 0, gpus, np.fmax(gpus, listed(column)))
    return np.where(np.isnan(gpus), listed("ReqTRES"), gpus)


def _ids(rows: Rows) -> dict[str, Column]:
    """Spreadsheets and pandas turn job 12 into 12.0."""
    job_ids, raw_ids = (rows.text(column).without_suffix(".0") for column in ("job_id", "raw_id"))
    if rows.layout.quoted and (rounded := job_ids.matches(r"^\d[.,]\d+E\+\d+$")).any():
        raise rows.error(rounded, "a spreadsheet has rounded the job id; format its column as text, and save it again")
    if rows.has("task", "job_id"):
        raw_ids = job_ids if rows.has("array_id") and not rows.has("raw_id") else raw_ids
        parts = job_ids.tolist(), rows.text("array_id").tolist(), rows.text("task").tolist()
        job_ids = job_ids.of(map(cells.task_id, *parts))
    if rows.has("het_id", "het_offset", "job_id") and not rows.text("het_id").is_one_of("", "0").all():
        parts = job_ids.tolist(), rows.text("het_id").tolist(), rows.text("het_offset").tolist()
        raw_ids = raw_ids if rows.has("raw_id") else rows.text("job_id").without_suffix(".0")
        job_ids = job_ids.of(map(cells.component_id, *parts))
    blank = raw_ids.is_one_of("")
    return {"job_id": job_ids, "raw_id": job_ids if blank.all() else raw_ids.replaced(blank, job_ids[blank])}


def _states(rows: Rows) -> Column:
    return rows.text("state").changed(cells.numbered_state if rows.layout.has_state_numbers else cells.state)


def run_times(rows: Rows, may_end_first: Mask | bool) -> tuple[Floats, Floats, Floats]:
    """The start, the end and the runtime, each from the others where the records have no such column.

    Clocks that differ can make something end before it starts. In sacct's own records it then took no time.
    """
    start, end = recorded_times(rows, "start"), recorded_times(rows, "end")
    runtime = rows.seconds("elapsed", lenient=rows.has("start", "end"))
    if not rows.has("start"):
        start = recorded_times(rows, "submit") + rows.seconds("wait") if rows.has("wait") else end - runtime
    if not rows.has("end"):
        end = np.where(_states(rows).is_one_of(*UNFINISHED_STATES), np.nan, start + runtime)
    # Slurm's database has 0 for a time that has not come.
    start, end = np.where((start == 0) & (end > 1e9), np.nan, start), np.where((end == 0) & (start > 0), np.nan, end)
    if (doubtful := (end < start) | (np.abs(end - start - runtime) >= QUARTER_HOUR)).any():
        start[doubtful], end[doubtful] = _through_repeated_hour(
            rows[doubtful], start[doubtful], end[doubtful], runtime[doubtful]
        )
    if not rows.layout.from_sacct and (backwards := (end < start) & ~np.asarray(may_end_first)).any():
        began, ended = (rows[backwards].text(column).tolist()[0] for column in ("start", "end"))
        raise rows.error(backwards, f"it ends ({ended}) before it starts ({began})")
    end = np.where(end < start, start, end)
    return start, end, np.where(np.isnan(runtime), end - start, runtime)


def recorded_times(rows: Rows, column: str) -> Floats:
    """Beside dates, 0 stands for no time. In a trace that counts from 0, it is one."""
    times = rows.times(column)
    return np.where((times == cells.UNSET) | ((times == 0) & (times > 1e9).any()), np.nan, times)


def _through_repeated_hour(rows: Rows, start: Floats, end: Floats, runtime: Floats) -> tuple[Floats, Floats]:
    """When the clocks go back, a local time has two readings. Take the start and end that fit the runtime."""
    late_start, late_end = (
        rows.times(column, fold=1) if rows.has(column) else first for column, first in (("start", start), ("end", end))
    )
    starts, ends = np.array([start, start, late_start, late_start]), np.array([end, late_end, end, late_end])
    misfits = np.where(ends < starts, np.inf, np.abs(ends - starts - np.nan_to_num(runtime)))
    best = misfits.argmin(axis=0)
    return best.choose(starts), best.choose(ends)
