import logging
import re
import sys
import time
from collections.abc import Sequence
from datetime import date, datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from aadhpc.backup.archives import Archive, chosen_archives
from aadhpc.cli import options
from aadhpc.cli.output import FORMATS, Record, print_records, progress_bar
from aadhpc.core.archive import Part, day_folders, is_archive
from aadhpc.core.config import Config
from aadhpc.core.errors import AadError, InputError
from aadhpc.core.times import zone_named

if TYPE_CHECKING:
    from aadhpc.backup.run import Backup

log = logging.getLogger(__name__)


def _shard(context: click.Context, parameter: click.Parameter, text: str) -> tuple[int, int]:
    if not (found := re.fullmatch(r"(\d+)/([1-9]\d*)", text)) or int(found[1]) > int(found[2]):
        raise InputError(f"--shard {text} is not I/N with I from 0 to N-1, or from 1 to N")
    return int(found[1]), int(found[2])


@click.command("backup")
@click.option(
    "--day", metavar="DAY", help="2026-01-31, or a range A..B. Default: yesterday, and days that were missed."
)
@options.configured("out", "source", "jobs", "preset", "metrics", "timezone", "cluster", "prune_profiles")
@click.option("--no-jobs", is_flag=True, help="Copy metrics alone.")
@click.option("--shard", metavar="I/N", default="0/1", callback=_shard, help="Do the Ith of N shares of the work.")
@click.option("--accept-empty", is_flag=True, help="Complete a day although a chosen metric, or every one, is empty.")
@click.option("--verify", is_flag=True, help="Check the archive against its manifests, and copy nothing.")
@click.option("--format", "form", type=click.Choice(FORMATS), help="Default: a table on a terminal, else nothing.")
def command(
    config: Config,
    day: str | None,
    no_jobs: bool,
    shard: tuple[int, int],
    accept_empty: bool,
    verify: bool,
    form: str | None,
) -> None:
    """Copy a day's job records and every raw point of its metrics to Parquet.

    Without --metrics or --preset, all metrics are copied. A second run does only what is missing. The exit status
    is 1 if any day has a gap. Unless a flag names a source, an archive or metrics, the probe's counts are copied
    too, into an archive of their own, and so is the verdict store.

    \b
    Example:
      aad-backup --source kairosdb://examon:8083 --out /archive/aadhpc
    """
    from aadhpc.backup.days import parse_days

    flags, rows = click.get_current_context().params, list[Record]()
    archives = chosen_archives(config, **{name: flags[name] for name in ("out", "source", "preset", "metrics")})
    today = datetime.fromtimestamp(time.time(), zone_named(config.timezone)).date()
    days = parse_days(day, today) if day else None

    is_nightly = not (verify or day or any(flags[name] for name in ("out", "source", "preset", "metrics")))
    is_store_copied = _begin_night(config) if is_nightly and shard[1] == 1 else True

    def rows_of(archive: Archive) -> list[Record]:
        if verify:
            return _verify(archive.folder, days)
        return _copy(config, archive, _prepare(config, archive, no_jobs, shard, accept_empty), days, today)

    for archive in archives:
        named = {"archive": str(archive.folder)} if archives[1:] else {}
        try:
            rows += [{**row, **named} for row in rows_of(archive)]
        except (AadError, OSError) as error:
            if not archives[1:]:
                raise
            log.error("%s: %s", archive.folder, error)  # which must not cost the other archive its day
            rows.append({**_row("", "bad" if verify else "incomplete", ()), **named})
    if form or sys.stdout.isatty():
        print_records(rows, form or "table")
    if not is_store_copied or any(row["state"] in ("incomplete", "bad") for row in rows):
        click.get_current_context().exit(1)


def _begin_night(config: Config) -> bool:
    """The store goes first, since it needs no source. By a clock that has jumped, days to come would pass for empty."""
    from aadhpc.backup.store import back_up_store, believed_now

    is_copied = back_up_store(config)
    believed_now(config)
    return is_copied


def _prepare(config: Config, archive: Archive, no_jobs: bool, shard: tuple[int, int], accept_empty: bool) -> "Backup":
    from aadhpc.backup.counts import check_written
    from aadhpc.backup.run import Backup, prepare_archive
    from aadhpc.backup.selection import check_source, select
    from aadhpc.site import Site

    flags = click.get_current_context().params
    site = Site(config)
    if archive.of_probe and (source := site.probe_source):
        check_written(source)
        # A day without jobs has none of their counts, and a server may hold much else.
        selection, accept_empty = select((), "probe"), True
    else:
        source = site.source
        selection = select(flags["metrics"] or (() if flags["preset"] else config.backup.metrics), flags["preset"])
        check_source(source, selection, config.backup, with_jobs=not no_jobs)
    jobs = None if no_jobs else site.job_records(["end"])
    prepare_archive(archive.folder)
    return Backup(source, jobs, archive.folder, zone_named(config.timezone), selection, shard, accept_empty)


def _copy(config: Config, archive: Archive, backup: "Backup", days: Sequence[date] | None, today: date) -> list[Record]:
    from aadhpc.backup.counts import days_owed
    from aadhpc.backup.days import days_due, days_given_up

    due, rows = days or days_due(archive.folder, today, config.backup.catch_up_days), []
    if not days and archive.of_probe and config.probe.folder:
        due = sorted({*due, *days_owed(config.probe.folder, backup.zone, today)})
    if not days and (old := days_given_up(archive.folder, due)):
        log.error("%d days are too old to be caught up; copy them with --day %s..%s", len(old), old[0], old[-1])
        rows = [_row(missed.isoformat(), "incomplete", ()) for missed in old]
    rows += _back_up(backup, due, revisit=bool(days))
    if archive.of_probe:
        if rows[-1]["points"] == 0:
            log.warning("%s has no counts of %s; `aad doctor` checks the probes", backup.source.location, due[-1])
    elif config.backup.prune_profiles_after is not None:
        rows += _prune(config, archive.folder, Path(backup.source.location), config.backup.prune_profiles_after)
    return rows


def _back_up(backup: "Backup", days: Sequence[date], *, revisit: bool) -> list[Record]:
    """The newest day comes first, so that trouble with an old one cannot cost it."""
    rows, last_error = [], None
    with progress_bar("Planning", None) as bar:
        backup.report = bar.show
        for day in reversed(days):
            try:
                state, parts = backup.back_up(day, revisit=revisit)
            except OSError as error:
                raise AadError(
                    f"cannot write {day} to {backup.archive}: {error.strerror or error}; "
                    "what was copied is kept, and the next run completes it"
                ) from error
            except AadError as error:
                if len(days) == 1 or str(error) == last_error:  # then the fault is not one day's
                    raise
                log.error("%s: %s", day, last_error := str(error))
                state, parts = "incomplete", ()
            if state == "provisional":
                log.warning("%s is not over, so its copy is provisional; the next run after it replaces it", day)
            rows.append(_row(day.isoformat(), state, parts))
    return rows[::-1]


def _verify(archive: Path, days: Sequence[date] | None) -> list[Record]:
    from aadhpc.backup.verify import days_spanned, problems_of
    from aadhpc.core.archive import readable_day

    if not is_archive(archive) or not (days := days or days_spanned(archive)):
        raise InputError(f"{archive} is no archive, or has no days yet")
    rows = []
    with progress_bar("Verifying", len(days)) as bar:
        for day in map(date.isoformat, days):
            for problem in (problems := list(problems_of(archive / day))):
                log.error("%s: %s", day, problem)
            manifest = None if problems else readable_day(archive / day)
            rows.append(_row(day, "verified", manifest.parts) if manifest else _row(day, "bad", ()))
            bar.advance()
    return rows


def _prune(config: Config, archive: Path, profiles: Path, age_days: float) -> list[Record]:
    from aadhpc.backup.prune import prune_day
    from aadhpc.backup.store import believed_now

    rows, now = list[Record](), believed_now(config)
    for folder in day_folders(archive):
        try:
            if removed := prune_day(folder, profiles, age_days, now):
                rows.append({**_row(folder.name, "profiles removed", ()), "files": removed})
        except AadError as error:
            log.error("%s: %s", folder.name, error)
            rows.append(_row(folder.name, "bad", ()))
    return rows


def _row(day: str, state: str, parts: Sequence[Part]) -> Record:
    files = [file for part in parts for file in part.files]
    figures = {
        "jobs": sum(file.rows for part in parts if part.name == "jobs" for file in part.files),
        "points": sum(file.rows for file in files if file.metric),
        "files": len(files),
        "bytes": sum(file.bytes for file in files),
    }
    return {"day": day, "state": state, **(figures if parts else dict.fromkeys(figures))}
