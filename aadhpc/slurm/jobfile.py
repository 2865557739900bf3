"""Saved job records: `sacct -P` output, CSV, Parquet, or those of an archive."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from aadhpc.core.archive import JOBS_FILE, day_folders, is_archive, readable_day, thesis_days
from aadhpc.core.errors import InputError
from aadhpc.core.job import Job
from aadhpc.core.tables import Table, is_row_number, open_table, plain_name, read_errors, read_lines, read_rows
from aadhpc.core.times import Zone, zone_named
from aadhpc.slurm.records import COLUMNS, jobs_from_rows

# sacct prints these raw, so they can hold the delimiter and newlines. Surplus pieces go to the first one there.
_FREE_TEXT = ("jobname", "submitline", "constraints", "comment", "admincomment", "systemcomment", "workdir")
_SACCT_ID = re.compile(r"\d+([_+][\d\[][^.]*)?(\.[\w+]+)?")


def read_jobs(path: str | Path, timezone: str | None = None, required: Sequence[str] = ()) -> list[Job]:
    """One Job for each run in a file or an archive. A file must have the `required` columns, such as `start`.

    Times without a zone are in `timezone`, by default the machine's.
    """
    zone, path = zone_named(timezone), Path(path)
    files = _files_of_archive(path) if path.is_dir() else [path]
    # Overlapping exports repeat runs; the later row knows more.
    return list({(job.key, job.job_id): job for file in files for job in _read(file, zone, required)}.values())


def _files_of_archive(folder: Path) -> list[Path]:
    if is_archive(folder):
        return [day / JOBS_FILE for day in day_folders(folder) if readable_day(day) and (day / JOBS_FILE).exists()]
    if days := thesis_days(folder / "Jobs") or thesis_days(folder):
        return [file for _, _, day in days for file in sorted(day.glob("*.parquet"))]
    raise InputError(f"{folder} is a folder, and no archive; give a file of job records")


def _read(path: Path, zone: Zone, required: Sequence[str]) -> list[Job]:
    table = open_table(path, {**COLUMNS, "gpus": ("gpus", "num_gpus", "ngpus")}, required=["job_id", *required])
    if table.parquet and "steps" in table.header:
        from aadhpc.slurm.job_archive import is_archived_jobs, read_archived_jobs  # imports Arrow

        if is_archived_jobs(path):
            return read_archived_jobs(path)
    from_sacct = table.delimiter == "|" and table.header[table.found["job_id"]] in ("JobID", "JobIDRaw")
    others = {name: place for place, name in enumerate(table.header) if place not in table.found.values()}
    columns = {name: place for name, place in others.items() if name not in COLUMNS and not is_row_number(name)}
    columns |= table.found
    rows = (
        (table.where(number), {column: cells[position] for column, position in columns.items()})
        for number, cells in (_sacct_rows(table) if from_sacct else read_rows(table))
    )
    return jobs_from_rows(rows, zone)


def _sacct_rows(table: Table) -> Iterator[tuple[int, list[str]]]:
    names = [plain_name(name) for name in table.header]
    free = [names.index(name) for name in _FREE_TEXT if name in names]
    for number, record in _sacct_records(table, first_free=min(free, default=len(names))):
        cells = record.split("|")
        surplus = len(cells) - len(names)
        if surplus < 0 or (surplus and not free):
            raise InputError(
                f"{table.where(number)} has {len(cells)} values for {len(names)} columns; "
                "the file may have been cut short or edited"
            )
        if surplus:
            pieces = slice(free[0], free[0] + surplus + 1)
            cells[pieces] = ["|".join(cells[pieces])]
        yield number, [cell.strip() for cell in cells]


def _sacct_records(table: Table, first_free: int) -> Iterator[tuple[int, str]]:
    """Join the lines of each record: one continues until it is full and a line starts another."""
    id_position, header = table.found["job_id"], "|".join(table.header)
    lines: list[str] = []
    began = delimiters = 0
    with read_errors(table.path):
        for number, line in enumerate(read_lines(table), table.header_line + 1):
            line = line.rstrip("\n")
            if line == header or not (line.strip("| \t") or (lines and delimiters < len(table.header) - 1)):
                continue
            cells = line.split("|")
            starts_record = len(cells) > first_free and (
                id_position > first_free or _SACCT_ID.fullmatch(cells[id_position].strip())
            )
            if lines and (first_free == len(table.header) or (starts_record and delimiters >= len(table.header) - 1)):
                yield began, "\n".join(lines)
                lines, delimiters = [], 0
            if not lines:
                began = number
            lines.append(line)
            delimiters += len(cells) - 1
    if lines:
        yield began, "\n".join(lines)
