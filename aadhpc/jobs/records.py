"""Job records as Jobs, each with its steps."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aadhpc.core.job import TEXT_FIELDS, Job, Step
from aadhpc.core.times import Zone
from aadhpc.jobs.formats.fields import COLUMNS
from aadhpc.jobs.formats.layout import Layout
from aadhpc.jobs.normaliser import Normaliser, cpu_time, run_times
from aadhpc.jobs.rows import Column, Rows
from aadhpc.jobs.runs import Fields, Runs, settled
from aadhpc.slurm.accounting import COMMENT_FIELDS
from aadhpc.slurm.hostlist import expand_hosts
from aadhpc.tables.reader import Table, is_row_number

_NUMBERS = ("submit", "start", "end", "cpu_seconds", "cpus", "gpus")
# The columns that a Job has a place for. The others are its `extra`, under the file's names, which may give a unit.
_OWN = frozenset({*TEXT_FIELDS, *_NUMBERS, "nodes", *COMMENT_FIELDS})
_EXTRA_UNDER_SACCT_NAME = ("tres", "elapsed")


def normaliser() -> Normaliser:
    """One whose result `jobs_of` takes."""
    return Normaliser(_of_jobs, _of_steps)


def jobs_of(runs: Runs | None) -> list[Job]:
    if runs is None:
        return []
    steps = defaultdict(list)
    for job, name, *others in runs.steps.rows("job", "name", "hosts", "start", "end", "cpu_seconds"):
        steps[job].append(Step(name.lower().partition("+")[0], *others))
    names, jobs = (*TEXT_FIELDS, *_NUMBERS, "nominal_start", "hosts", "comments", "extra"), []
    for place, values in enumerate(runs.jobs.rows(*names)):
        job = dict(zip(names, values, strict=True))
        job |= {"cpus": None if job["cpus"] is None else round(job["cpus"]), "gpus": round(job["gpus"] or 0)}
        jobs.append(Job(nodes=job.pop("hosts"), steps=tuple(steps[place]), **job))
    return jobs


def jobs_from_rows(origin: str, rows: Sequence[Mapping[str, str]], zone: Zone, *, from_sacct: bool) -> list[Job]:
    """From a database's rows, whose columns go by the keys of COLUMNS."""
    if not rows:
        return []
    header = tuple(dict.fromkeys(name for row in rows for name in row))
    found = {name: place for place, name in enumerate(header) if name in COLUMNS or name in _OWN}
    layout = Layout("delimited", Table(Path(), header, found), from_sacct=from_sacct, database=origin)
    columns = (Column.of(row.get(name, "").strip() for row in rows) for name in header)
    (reader := normaliser()).add(Rows(layout, zone, dict(enumerate(columns))))
    return jobs_of(reader.finish())


def runs_of(jobs: Sequence[Job]) -> Runs:
    """Jobs that were normalised one day at a time, as an archive's were, may still repeat each other."""

    def fields(records: Sequence[Job | Step], texts: Sequence[str], numbers: Sequence[str]) -> Fields:
        return Fields(
            {name: Column.of(getattr(one, name) for one in records) for name in texts},
            {name: np.array([getattr(one, name) for one in records], float) for name in numbers},
        ).with_values(hosts=_objects(one.nodes for one in records))

    own = fields(jobs, TEXT_FIELDS, _NUMBERS) | Fields({"nodes": Column.of(",".join(job.nodes) for job in jobs)})
    own = own.with_values(
        runtime=own.values["end"] - own.values["start"],
        comments=_objects(job.comments for job in jobs),
        extra=_objects(job.extra for job in jobs),
    )
    steps = [step for job in jobs for step in job.steps]
    owners = np.array([place for place, job in enumerate(jobs) for _ in job.steps], np.int64)
    of_steps = Fields({"cpu_time": Column.of(str(step.cpu_seconds) for step in steps)}, {"job": owners})
    return settled(Runs(own, of_steps | fields(steps, ["name"], ["start", "end", "cpu_seconds"])))


def _of_jobs(rows: Rows) -> Fields:
    comments = {name: rows.text(name) for name in COMMENT_FIELDS}
    values = {"hosts": _hosts(rows), "comments": _filled(rows, comments), "extra": _filled(rows, _extra(rows))}
    return Fields(values=values)


def _of_steps(rows: Rows) -> Fields:
    start, end, _ = run_times(rows, may_end_first=True)
    cpu_seconds = cpu_time(rows, lenient=True)
    return Fields(values={"hosts": _hosts(rows), "start": start, "end": end, "cpu_seconds": cpu_seconds})


def _hosts(rows: Rows) -> NDArray[np.object_]:
    def expanded(hosts: str) -> tuple[str, ...]:
        try:
            return expand_hosts(hosts)
        except ValueError as error:
            raise rows.bad_cell("nodes", hosts, error) from error

    return _objects(map(expanded, rows.text("nodes").tolist()))


def _extra(rows: Rows) -> dict[str, Column]:
    table, taken = rows.layout.table, _OWN.union(_EXTRA_UNDER_SACCT_NAME)
    read = {place: column for column, place in table.found.items() if column in taken}
    extra = {}
    for place, name in enumerate(table.header):
        if read.get(place) in _EXTRA_UNDER_SACCT_NAME:
            extra[COLUMNS[read[place]][0]] = _in_seconds(rows) if read[place] == "elapsed" else rows.at(place)
        elif place not in read and name not in taken and not is_row_number(name):
            extra[name] = rows.at(place)
    return extra


def _in_seconds(rows: Rows) -> Column:
    """The elapsed time loses its column's name, and with it any other unit."""
    layout, texts = rows.layout, rows.text("elapsed").tolist()
    return Column.of(
        text
        if layout.unit("elapsed") == 1 and layout.with_point(text) == text
        else f"{seconds:.16g}".replace("nan", "")
        for text, seconds in zip(texts, rows.seconds("elapsed", lenient=True).tolist(), strict=True)
    )


def _filled(rows: Rows, columns: Mapping[str, Column]) -> NDArray[np.object_]:
    """For each row, the texts that it has."""
    texts = {name: column.tolist() for name, column in columns.items()}
    return _objects({name: cells[row] for name, cells in texts.items() if cells[row]} for row in range(len(rows)))


def _objects(values: Iterable[Any]) -> NDArray[np.object_]:
    return np.fromiter(values, object)
