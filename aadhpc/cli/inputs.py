"""Turning a command's arguments into the jobs and the series that it works on."""

import logging
from collections.abc import Sequence
from pathlib import Path

from aadhpc.cli.options import SERIES_FLAGS, was_given
from aadhpc.core.config import Config, SeriesConfig
from aadhpc.core.errors import InputError, listing
from aadhpc.core.job import Job
from aadhpc.core.metrics import SeriesSpec
from aadhpc.core.times import parse_time, zone_named
from aadhpc.scoring.model import load_model
from aadhpc.slurm.accounting import open_accounting
from aadhpc.slurm.jobfile import read_jobs
from aadhpc.slurm.selection import JobIndex
from aadhpc.telemetry.choice import choose_spec
from aadhpc.telemetry.source import Source

# What a job's telemetry cannot be found without.
PLACEMENT = ("nodes", "start", "end")

log = logging.getLogger(__name__)


def find_jobs(
    config: Config,
    jobs_file: Path | None,
    job_ids: Sequence[str] = (),
    since: str | None = None,
    until: str | None = None,
    columns: Sequence[str] = (),
) -> list[Job]:
    """The runs of `job_ids`, or of all jobs. A file must have `columns`."""
    job_ids = [job_id for listed in job_ids for job_id in listed.split(",") if job_id]
    first, last = _time("--since", since, config), _time("--until", until, config)
    if jobs_file:
        jobs = read_jobs(jobs_file, config.timezone, columns)
    elif job_ids:
        jobs = open_accounting(config.slurm).runs_of(job_ids)
    else:
        jobs = open_accounting(config.slurm).runs_between(first, last)
    if job_ids:
        index = JobIndex(jobs)
        if unknown := [job_id for job_id in job_ids if not index.find(job_id)]:
            where = (
                f"{jobs_file}; `aad jobs --jobs` lists its jobs"
                if jobs_file
                else "accounting; check the id and --cluster"
            )
            raise InputError(f"job {listing(unknown)} is not in {where}")
        jobs = list(dict.fromkeys(job for job_id in job_ids for job in index.find(job_id)))
    return [
        job
        for job in jobs
        if (first is None or job.end is None or job.end >= first)
        and (last is None or (job.start or job.submit or 0) < last)
    ]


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
    spec = load_model(config.model).settings.series
    return choose_spec(source, SeriesConfig(None, spec.metrics, spec.step, spec.max_gap), jobs)


def _time(flag: str, text: str | None, config: Config) -> float | None:
    try:
        return None if text is None else parse_time(text, zone_named(config.timezone))
    except ValueError as error:
        raise InputError(f"{flag}: {error}") from error
