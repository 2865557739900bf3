"""Turning a command's arguments into the jobs and the series that it works on."""

import logging
import math
import re
import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click
from msgspec.structs import replace

from aadhpc.cli.options import SERIES_FLAGS, was_given
from aadhpc.core.archive import is_archive, thesis_days
from aadhpc.core.config import Config, SeriesConfig
from aadhpc.core.errors import InputError, listing
from aadhpc.core.job import Job
from aadhpc.core.metrics import SeriesSpec
from aadhpc.core.times import parse_time, zone_named
from aadhpc.jobs.selection import JobIndex
from aadhpc.jobs.sources import is_live, open_jobs
from aadhpc.scoring.model import load_model
from aadhpc.slurm.accounting import JobSource
from aadhpc.telemetry.choice import choose_spec
from aadhpc.telemetry.source import Source

if TYPE_CHECKING:
    from aadhpc.core.history import History

# What a job's telemetry cannot be found without.
PLACEMENT = ("nodes", "start", "end")

log = logging.getLogger(__name__)


def job_source(config: Config, columns: Sequence[str] = ()) -> JobSource:
    """Unless told otherwise, an archive that is the source also gives the job records. A file must have `columns`."""
    jobs, opened = replace(config.jobs, location=jobs_location(config)), click.get_current_context().meta
    # Once for a command: a file may be large, or a pipe.
    if (key := f"aadhpc.jobs {jobs.location} {columns}") not in opened:
        opened[key] = open_jobs(replace(config, jobs=jobs), columns)
    records: JobSource = opened[key]
    return records


def jobs_location(config: Config) -> str | None:
    source = config.source.location
    from_archive = source and "://" not in source and (is_archive(Path(source)) or thesis_days(Path(source, "Jobs")))
    return config.jobs.location or (source if from_archive else None)


def find_jobs(
    config: Config,
    job_ids: Sequence[str] = (),
    since: str | None = None,
    until: str | None = None,
    columns: Sequence[str] = (),
) -> list[Job]:
    """The runs of `job_ids`, or of all jobs."""
    job_ids = [job_id for listed in job_ids for job_id in listed.split(",") if job_id]
    first, last = time_flag("--since", since, config), time_flag("--until", until, config)
    records = job_source(config, columns)
    jobs = records.runs_of(job_ids) if job_ids else records.runs_between(first, last)
    if job_ids:
        index = JobIndex(jobs)
        if unknown := [job_id for job_id in job_ids if not index.find(job_id)]:
            where = re.sub("://.*@", "://", jobs_location(config) or "accounting")
            raise InputError(f"job {listing(unknown)} is not in {where}; check the id with `aad jobs`")
        jobs = list(dict.fromkeys(job for job_id in job_ids for job in index.find(job_id)))
    return [
        job
        for job in jobs
        if (first is None or job.end is None or job.end >= first)
        and (last is None or (job.start or job.submit or 0) < last)
    ]


def load_history(
    config: Config, since: str | None = None, until: str | None = None, *, default_days: int = 365
) -> "History":
    """All of --jobs, or else the last `default_days` of Slurm's accounting, unless `since` or `until` is given."""
    from aadhpc.jobs.history import accounting_history  # imports Arrow

    first, last = time_flag("--since", since, config), time_flag("--until", until, config)
    if first is not None and last is not None and last <= first:
        raise InputError("--until must be later than --since")
    location = jobs_location(config)
    if first is None:
        saved = location and not is_live(location) and "://" not in location
        first = -math.inf if saved else (time.time() if last is None else last) - default_days * 86_400
    return accounting_history(replace(config, jobs=replace(config.jobs, location=location)), first, last)


def finished_only(jobs: Sequence[Job], *, asked_for: bool) -> list[Job]:
    """Leave out runs that have not ended. If they were asked for by id, say so."""
    finished = [job for job in jobs if job.finished]
    if asked_for and (unfinished := [job.job_id for job in jobs if not job.finished]):
        if not finished:
            raise InputError(f"job {listing(unfinished)} has not ended; try again when it has")
        log.warning("job %s has not ended, and is left out", listing(unfinished))
    return finished


def series_spec(config: Config, source: Source, jobs: Sequence[Job]) -> SeriesSpec:
    """The series of --model if that is given; otherwise those that the flags and the configuration choose."""
    if not was_given("model"):
        return choose_spec(source, config.series, jobs)
    if flags := [f"--{flag}" for flag in SERIES_FLAGS if was_given(flag)]:
        raise InputError(f"a model has its own metrics and step; give either --model or {flags[0]}")
    model = load_model(config.model)
    own, step = model.settings.series, None if model.settings.coarsest_step else model.settings.series.step
    return model.at_step(choose_spec(source, SeriesConfig(None, own.metrics, step), jobs).step).settings.series


def time_flag(flag: str, text: str | None, config: Config) -> float | None:
    try:
        return None if text is None else parse_time(text, zone_named(config.timezone))
    except ValueError as error:
        raise InputError(f"{flag}: {error}") from error
