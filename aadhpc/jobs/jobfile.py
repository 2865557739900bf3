"""Saved job records as Jobs: any file that `layout` recognises, or those of an archive."""

import itertools
from collections.abc import Sequence
from pathlib import Path

from aadhpc.core.archive import JOBS_FILE, day_folders, is_archive, readable_day, thesis_days
from aadhpc.core.clustercockpit import is_job_archive
from aadhpc.core.errors import InputError, listing
from aadhpc.core.job import Job, export_advice
from aadhpc.core.times import Zone, zone_named
from aadhpc.jobs import records
from aadhpc.jobs.clustercockpit import CockpitJobs
from aadhpc.jobs.formats.fields import sacct_fields
from aadhpc.jobs.formats.layout import Layout, recognise
from aadhpc.jobs.rows import in_batches
from aadhpc.jobs.runs import Runs
from aadhpc.tables.reader import read_errors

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
    if is_job_archive(Path(path)):
        return CockpitJobs(Path(path)).runs_between(None, None)
    zone, layouts = zone_named(timezone), [recognise(file, columns, required) for file in files_in(Path(path))]
    runs = _archived(layouts) if layouts and layouts[0].is_archived else _normalised(layouts, zone, required)
    if runs:
        runs.note_repeats(str(path))
    return records.jobs_of(runs)


def files_in(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    if is_archive(path):
        return [day / JOBS_FILE for day in day_folders(path) if readable_day(day) and (day / JOBS_FILE).exists()]
    if days := thesis_days(path / "Jobs") or thesis_days(path):
        return [file for _, _, day in days for file in sorted(day.glob("*.parquet"))]
    with read_errors(path):
        inside = listing(sorted(one.name for one in itertools.islice(path.iterdir(), 1000))) or "nothing"
    raise InputError(
        f"{path} is a folder, and no archive of aad-backup's or ClusterCockpit's; it holds {inside}; "
        "give a file of job records"
    )


def _archived(layouts: Sequence[Layout]) -> Runs:
    from aadhpc.jobs.archive import read_archived_jobs  # imports Arrow

    return records.runs_of([job for layout in layouts for job in read_archived_jobs(layout.table.path)])


def _normalised(layouts: Sequence[Layout], zone: Zone, required: Sequence[str]) -> Runs | None:
    normaliser, required = records.normaliser(), ["job_id", *required] if required else []
    for layout in layouts:
        _check_columns(layout, required)
        for rows in in_batches(layout, zone, layout.rows(required)):
            normaliser.add(rows)
    return normaliser.finish()


def _check_columns(layout: Layout, required: Sequence[str]) -> None:
    found = set(layout.table.found)
    missing = [
        column
        for column in required
        if column not in found and not any(others <= found for others in _FOLLOWS_FROM.get(column, ()))
    ]
    if missing:
        advice = export_advice(sacct_fields({*required, *found}))
        present = listing((name[:30] for name in layout.table.header if name), 12)
        raise InputError(f"{layout.table.path} has no {' or '.join(missing)} column, only {present}; {advice}")
