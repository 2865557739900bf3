"""Saved job records as Jobs: any file that `layout` recognises, or those of an archive."""

import dataclasses
from collections.abc import Iterator, Sequence
from pathlib import Path

from aadhpc.core.archive import JOBS_FILE, day_folders, is_archive, readable_day, thesis_days
from aadhpc.core.errors import InputError
from aadhpc.core.job import UNFINISHED_STATES, Job, export_advice
from aadhpc.core.times import Zone, zone_named
from aadhpc.jobs import cells
from aadhpc.jobs.formats.fields import OF_JOBS_ALONE, sacct_fields
from aadhpc.jobs.formats.layout import Layout, recognise
from aadhpc.jobs.records import PARSED, Clock, Row, cell, clean_job_id, clock_for, jobs_from_rows
from aadhpc.jobs.repeats import ROUNDING_SECONDS, Sighting, kept_rows, note_repeats
from aadhpc.tables.reader import is_remark, is_row_number

# Under these names a row has what `records` reads. Its other columns keep the file's names, which may give a unit.
_READ = frozenset({*PARSED, "tres", "elapsed"})
_FOLLOWS_FROM = {
    "start": ({"submit", "wait"}, {"end", "elapsed"}),
    "end": ({"start", "elapsed"}, {"submit", "wait", "elapsed"}),
}


def read_jobs(
    path: str | Path, timezone: str | None = None, required: Sequence[str] = (), columns: Sequence[str] = ()
) -> list[Job]:
    """One Job for each run in a file or an archive. A file must have the `required` columns, such as `start`.

    Times without a zone are in `timezone`, by default the machine's. `columns` names those of a file with no header.
    Only if nothing is required may a file lack job ids, which are then empty.
    """
    zone = zone_named(timezone)
    jobs = [job for file in files_in(Path(path)) for job in _read(recognise(file, columns, required), zone, required)]
    repeats: dict[int, list[Job]] = {}
    for position, kept in enumerate(kept_rows(list(map(_sighting, jobs)))):
        repeats.setdefault(kept, []).extend([jobs[position]] * (position != kept))
    note_repeats(str(path), len(jobs) - len(repeats))
    return [_with_steps_of(jobs[kept], others) if others else jobs[kept] for kept, others in sorted(repeats.items())]


def files_in(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    if is_archive(path):
        return [day / JOBS_FILE for day in day_folders(path) if readable_day(day) and (day / JOBS_FILE).exists()]
    if days := thesis_days(path / "Jobs") or thesis_days(path):
        return [file for _, _, day in days for file in sorted(day.glob("*.parquet"))]
    raise InputError(f"{path} is a folder, and no archive; give a file of job records")


def _sighting(job: Job) -> Sighting:
    run = job.cluster, job.job_id, job.raw_id, job.submit, job.start, job.end, job.state
    return Sighting.of(run, (job.nodes, job.user, job.name, job.extra.get("Elapsed")))


def _with_steps_of(job: Job, others: Sequence[Job]) -> Job:
    """sacct leaves out the steps that lie outside the time asked for, and their CPU time too."""
    steps = tuple({step.name: step for run in (*others, job) for step in run.steps}.values())
    total = sum(step.cpu_seconds or 0 for step in steps)
    is_more = total > (job.cpu_seconds or 0) + ROUNDING_SECONDS
    return dataclasses.replace(job, steps=steps, cpu_seconds=total if is_more else job.cpu_seconds)


def _read(layout: Layout, zone: Zone, required: Sequence[str]) -> list[Job]:
    if layout.is_archived:
        from aadhpc.jobs.archive import read_archived_jobs  # imports Arrow

        return read_archived_jobs(layout.table.path)
    required = ["job_id", *required] if required else []
    _check_columns(layout, required)
    day_first = layout.table.day_first
    rows = _rows(layout, clock_for(zone, day_first), required)
    jobs = jobs_from_rows(rows, zone, live=layout.from_sacct, day_first=day_first)
    return jobs if "job_id" in layout.table.found else [dataclasses.replace(job, job_id="", raw_id="") for job in jobs]


def _check_columns(layout: Layout, required: Sequence[str]) -> None:
    found = set(layout.table.found)
    missing = [
        column
        for column in required
        if column not in found and not any(others <= found for others in _FOLLOWS_FROM.get(column, ()))
    ]
    if missing:
        advice = export_advice(sacct_fields({*required, *found}))
        raise InputError(f"{layout.table.path} has no {' or '.join(missing)} column; {advice}")


def _rows(layout: Layout, clock: Clock, required: Sequence[str]) -> Iterator[tuple[str, Row]]:
    table = layout.table
    read = {column: place for column, place in table.found.items() if column in _READ}
    others = {name: place for place, name in enumerate(table.header) if place not in read.values()}
    places = {name: place for name, place in others.items() if name not in _READ and not is_row_number(name)} | read
    places, last_job = dict(sorted(places.items(), key=lambda entry: entry[1])), ""
    for count, (number, texts) in enumerate(layout.rows(required), 1):
        row = {column: texts[place] for column, place in places.items()}
        known = {column: texts[place] for column, place in table.found.items()}
        if "job_id" not in row:
            is_step = last_job and _is_step(layout, known)
            row["job_id"] = f"{last_job}.{'batch' if row.get('name') == 'batch' else 0}" if is_step else str(count)
            last_job = last_job if is_step else str(count)
        elif is_remark(row["job_id"]):
            continue
        elif layout.may_lack_step_zero and row["job_id"] and "." not in row["job_id"] and _is_step(layout, known):
            row["job_id"] += ".0"
        elif "task" in known:
            job_id = clean_job_id(row["job_id"])
            row["job_id"] = cells.task_id(job_id, known.get("array_id", ""), known["task"])
            if "array_id" in known:
                row.setdefault("raw_id", job_id)
        try:
            yield table.where(number), row | _worked_out(layout, known, clock)
        except ValueError as error:
            raise InputError(f"{table.where(number)}: {error}") from error


def _is_step(layout: Layout, known: Row) -> bool:
    """Where the id does not show it."""
    of_jobs = [known[column] for column in OF_JOBS_ALONE if column in known]
    return layout.from_sacct and (not any(of_jobs) if of_jobs else known.get("name") in ("batch", "extern"))


def _worked_out(layout: Layout, known: Row, clock: Clock) -> dict[str, str]:
    """Durations in seconds, and the times that follow from them where the file has no such column."""
    row = {column: layout.with_point(known[column]) for column in ("cpus", "gpus") if column in known}
    for column in ("elapsed", "cpu_seconds", "wait"):
        text = known.get(column, "")
        if text and (layout.unit(column) != 1 or layout.with_point(text) != text):
            row[column] = _text(cells.seconds(layout.with_point(text), layout.unit(column)))
    if not {"submit", "start", "end"} <= known.keys():
        elapsed, wait = (cells.seconds(row.get(column, known.get(column, ""))) for column in ("elapsed", "wait"))
        submit, start, end = (cell(known, column, clock) for column in ("submit", "start", "end"))
        if "start" not in known:
            start = _plus(submit, wait) if "wait" in known else _plus(end, elapsed and -elapsed)
            row["start"] = _text(start)
        if "end" not in known and cells.state(known.get("state", "")) not in UNFINISHED_STATES:
            row["end"] = _text(_plus(start, elapsed))
        if "submit" not in known:
            row["submit"] = _text(_plus(start, wait and -wait))
    row.pop("wait", None)
    return row


def _plus(time: float | None, seconds: float | None) -> float | None:
    return None if time is None or seconds is None else time + seconds


def _text(number: float | None) -> str:
    return "" if number is None else f"{number:.16g}"
