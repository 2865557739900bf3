"""Checking an archive against its manifests."""

from collections.abc import Iterator
from datetime import date
from pathlib import Path

import pyarrow.parquet

from aadhpc.backup.days import days_between
from aadhpc.core.archive import MANIFEST, PROVISIONAL, day_folders, read_day
from aadhpc.core.errors import InputError
from aadhpc.core.files import sha256_of


def days_spanned(archive: Path) -> list[date]:
    """From the first day to the last, so that a missing one shows."""
    days = [date.fromisoformat(folder.name) for folder in day_folders(archive)]
    return days_between(days[0], days[-1]) if days else []


def problems_of(folder: Path) -> Iterator[str]:
    """What is wrong with one day, each with its fix."""
    again = f"back it up with --day {folder.name}"
    try:
        day = read_day(folder / MANIFEST)
    except InputError as error:
        yield str(error)
        return
    if day is None:
        state = "was copied before it was over" if (folder / PROVISIONAL).exists() else "is incomplete"
        yield f"the day {state if folder.exists() else 'is missing'}; {again}"
        return
    for file in (file for part in day.parts for file in part.files):
        path = folder / file.path
        if not path.is_file():
            yield f"{file.path} is missing; restore it, or {again}"
        elif sha256_of(path) != file.sha256:
            yield f"{file.path} does not match its checksum; restore it, or move it away and {again}"
        elif path.suffix == ".parquet" and pyarrow.parquet.read_metadata(path).num_rows != file.rows:
            yield f"{file.path} does not have the {file.rows:,} rows that the manifest says"
