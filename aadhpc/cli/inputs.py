"""Turning a command's arguments into the jobs and the series that it works on."""

import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

from aadhpc.cli.options import HISTORY_DAYS, SERIES_FLAGS, was_given
from aadhpc.core.config import Config, SeriesConfig
from aadhpc.core.errors import InputError
from aadhpc.core.job import Job
from aadhpc.core.metrics import SeriesSpec
from aadhpc.core.times import parse_flag_time, zone_named

if TYPE_CHECKING:
    from aadhpc.core.history import History
    from aadhpc.site import Site
    from aadhpc.telemetry.source import Source


def time_flag(flag: str, text: str | None, config: Config, *, ahead: bool = False) -> float | None:
    """With `ahead`, a bare length such as `30d` lies in the future."""
    try:
        return None if text is None else parse_flag_time(text, zone_named(config.timezone), time.time(), ahead=ahead)
    except ValueError as error:
        raise InputError(f"{flag}: {error}") from error


def time_flags(config: Config, since: str | None, until: str | None) -> tuple[float | None, float | None]:
    first, last = time_flag("--since", since, config), time_flag("--until", until, config)
    if first is not None and last is not None and last < first:
        raise InputError("--since must be before --until")
    return first, last


def listed_ids(given: Sequence[str]) -> list[str]:
    job_ids = [job_id for listed in given for job_id in listed.split(",") if job_id.strip()]
    if given and not job_ids:
        # An unset shell variable must not turn one job into all of them.
        raise InputError("JOB is blank; give a job id such as 1234")
    return job_ids


def finished_jobs(site: "Site", given: Sequence[str], since: str | None = None, until: str | None = None) -> list[Job]:
    return site.finished_jobs(listed_ids(given), *time_flags(site.config, since, until))


def load_history(
    config: Config, since: str | None = None, until: str | None = None, *, default_days: int = HISTORY_DAYS
) -> "History":
    from aadhpc.site import Site

    first, last = time_flags(config, since, until)
    if first is not None and first == last:
        raise InputError("--since must be before --until")
    return Site(config).history(first, last, default_days=default_days)


def series_source(site: "Site") -> "Source":
    if was_given("model"):
        return site.pair.source
    return (site.probe_source if was_given("probe") else None) or site.series_source


def series_spec(site: "Site", jobs: Sequence[Job]) -> SeriesSpec:
    """The series of --model if that is given; otherwise those that the flags and the configuration choose."""
    from aadhpc.telemetry.choice import choose_spec

    if not was_given("model"):
        return choose_spec(series_source(site), site.config.series, jobs)
    if flags := [f"--{flag}" for flag in SERIES_FLAGS if was_given(flag)]:
        raise InputError(f"a model has its own metrics and step; give either --model or {flags[0]}")
    model = site.pair.model
    own, step = model.settings.series, None if model.settings.coarsest_step else model.settings.series.step
    found = choose_spec(site.pair.source, SeriesConfig(None, own.metrics, step), jobs)
    return model.at_step(found.step).settings.series
