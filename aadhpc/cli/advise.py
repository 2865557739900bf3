import getpass
import logging
import math
import os
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import click
from click.core import ParameterSource
from msgspec.structs import replace

from aadhpc.cli import options
from aadhpc.cli.advice_text import as_record, in_one_line, in_words, whole
from aadhpc.cli.output import Record, print_records, progress_bar
from aadhpc.core.config import Config
from aadhpc.core.errors import InputError
from aadhpc.core.text import printable
from aadhpc.core.times import DAY
from aadhpc.slurm.batch_script import Options, Request, read_request, slurm_duration

if TYPE_CHECKING:
    from aadhpc.core.history import History
    from aadhpc.usage.advice.planned import Plan
    from aadhpc.usage.advice.replay import Replay

_FIELDS = ("account", "group", "partition", "qos")

log = logging.getLogger(__name__)


def _share(value: object) -> float:
    text = str(value)
    try:
        share = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        share = math.nan
    if not 0.0001 <= share < 1:
        raise click.BadParameter(f"{text!r} is not a share from 0.0001 to under 1; write a tenth as 0.1 or 10%")
    return share


@click.command("advise")
@click.argument("script", type=options.PATH, required=False)
@options.configured("jobs", "timezone", "cluster")
@click.option("--since", metavar="TIME", help=f"History from then. With sacct: {options.HISTORY_DAYS} days ago.")
@click.option("--until", metavar="TIME", help="History up to then.")
@click.option("--risk", type=_share, metavar="SHARE", default=0.05, help="The most risk of being killed. Default: 5%.")
@click.option("--method", type=click.Choice(["default", "baseline", "paper"]), default="default", help="See above.")
@click.option("--field", type=click.Choice(_FIELDS), help="Whose jobs stand in for a new user's. Default: account.")
@click.option("--user", "-u", metavar="NAME", help="Whose job it is. Default: yours.")
@click.option("--group", metavar="NAME", help="The user's group, if that is the field.")
@click.option("--account", "-A", metavar="NAME", help="Default: that of the user's last job.")
@click.option("--partition", "-p", metavar="NAME", help="As in sbatch, like the flags below.")
@click.option("--qos", "-q", metavar="NAME")
@click.option("--job-name", "-J", metavar="NAME")
@click.option("--nodes", "-N", metavar="N")
@click.option("--ntasks", "--cpus", "-n", metavar="N")
@click.option("--ntasks-per-node", metavar="N")
@click.option("--cpus-per-task", "-c", metavar="N")
@click.option("--gres", metavar="LIST", help="Only its GPUs count.")
@click.option("--gpus", "-G", metavar="N")
@click.option("--gpus-per-node", metavar="N")
@click.option("--gpus-per-task", metavar="N")
@click.option("--mem", metavar="SIZE", help="For each node.")
@click.option("--mem-per-cpu", metavar="SIZE")
@click.option("--mem-per-gpu", metavar="SIZE")
@click.option("--time", "-t", metavar="TIME", help="What you would ask for. The advice never exceeds it.")
@click.option("--submitted", type=click.IntRange(1), metavar="JOB", help="Advise that job of the queue, in one line.")
@click.option("--prepare", is_flag=True, help="Instead, prepare the model in advice.folder, as cron does each night.")
@click.option("--replay", "share", type=_share, metavar="SHARE", help="Advise the history's own last jobs instead.")
@click.option("--per-job", is_flag=True, hidden=True)  # every replay now does what this asked for
@click.option("--summary", is_flag=True, help="Print a replay's figures in place of its jobs.")
@options.output_format
def command(
    config: Config,
    script: Path | None,
    since: str | None,
    until: str | None,
    risk: float,
    method: str,
    field: str | None,
    submitted: int | None,
    prepare: bool,
    share: float | None,
    per_job: bool,
    summary: bool,
    form: str,
    **job: str | None,
) -> None:
    """Advise a planned job: a safe --time and --mem, its runtime and wait, and the size of jobs like it.

    The job comes from an sbatch SCRIPT, from flags, or both. Its --risk is its own chance of being killed, for time and
    for memory apart. A replay gives each job that same advice on --time, from what was known at its submission.

    The baseline method is 1.2 × the longest of the user's last five runtimes, and the paper's is from Zhang et al.
    (2012). Neither heeds --risk.

    \b
    Example:
      aad advise job.sh --risk 5%
      aad advise --jobs history.psv --replay 0.3 --risk 0.1 --summary
    """
    from aadhpc.cli.inputs import load_history
    from aadhpc.jobs.sources import where_jobs_are

    flags = {name.replace("_", "-"): value for name, value in job.items() if value is not None}
    described = script or next((f"--{flag}" for flag in flags), None)
    if share is None and (per_job or summary):
        raise InputError(f"--{'per-job' if per_job else 'summary'} goes with --replay")
    if share and described:
        raise InputError(f"a replay advises the history's own jobs; leave out {described}")
    others = {"--since": since, "--until": until, "--replay": share, "--submitted": prepare and submitted}
    if (prepare or submitted) and (spare := described or next((flag for flag in others if others[flag]), None)):
        raise InputError(f"--{'prepare' if prepare else 'submitted'} does not go with {spare}; leave that out")
    if method != "default" and click.get_current_context().get_parameter_source("risk") != ParameterSource.DEFAULT:
        log.warning("the %s method does not heed --risk", method)
    config = replace(config, jobs=replace(config.jobs, location=where_jobs_are(config)))

    if prepare:
        from aadhpc.usage.advice import nightly

        done = nightly.prepare(config, time.time(), options.HISTORY_DAYS)
        if form != "table" or sys.stdout.isatty():  # cron mails whatever is printed
            print_records([done._asdict()], form)
    elif share:
        from aadhpc.usage.advice.timeline import choose_field

        history = load_history(config, since, until)
        _replay(history, share, risk, method, choose_field(history, field), form, summary=summary)
    else:
        _advise(config, _Asked(script, flags, submitted, since, until, field), risk, method, form)


class _Asked(NamedTuple):
    script: Path | None
    flags: Options
    submitted: int | None
    since: str | None
    until: str | None
    field: str | None


def _advise(config: Config, asked: _Asked, risk: float, method: str, form: str) -> None:
    from aadhpc.tables.without_pandas import keep_arrow_from_pandas
    from aadhpc.usage.advice.advisor import advise
    from aadhpc.usage.advice.grounds import prepared_model, staleness_of
    from aadhpc.usage.advice.planned import submitted_request
    from aadhpc.usage.advice.runtime_model import Learner
    from aadhpc.usage.memory import includes_page_cache

    keep_arrow_from_pandas()
    now = time.time()
    model = None if asked.since or asked.until or method != "default" else prepared_model(config, now)
    if not asked.submitted:
        request = read_request(asked.script, os.environ, asked.flags)
        user = asked.flags.get("user") or getpass.getuser()
    elif model:
        user, request = submitted_request(config.slurm, asked.submitted)
    else:  # to learn one at every submission would burden the login node and slurmdbd
        raise InputError("--submitted needs a prepared model; set advice.folder, and run `aad advise --prepare`")
    history, plan = _plan(config, asked, user, request, now, is_prepared=bool(model))
    advice = advise(plan, model or Learner(history, plan.submit), risk, method)
    if asked.submitted and form == "table":
        staleness = staleness_of(model, now) if model else None
        click.echo(printable(in_one_line(asked.submitted, plan, advice, staleness)))
        return
    cached = includes_page_cache(config, config.jobs.location) if advice.memory else None
    if form == "table":
        click.echo("\n".join(f"{title:<9}{printable(text)}" for title, text in in_words(plan, advice, cached)))
    else:
        print_records([as_record(plan, advice, method, cached, model.made_at if model else None)], form)


def _plan(
    config: Config, asked: _Asked, user: str, request: Request, now: float, *, is_prepared: bool
) -> tuple["History", "Plan"]:
    from aadhpc.cli.inputs import load_history
    from aadhpc.jobs.history import accounting_history
    from aadhpc.jobs.history.recent import recent_history
    from aadhpc.jobs.sources import is_live
    from aadhpc.usage.advice.grounds import prepared_history
    from aadhpc.usage.advice.planned import field_of_job, plan_job, without_job
    from aadhpc.usage.advice.timeline import by_submission

    live = is_live(config.jobs.location or "sacct") and not asked.until
    if is_prepared and (kept := prepared_history(config, user, now)) is not None:
        history = kept
    elif not live or asked.since:
        history = load_history(config, asked.since, asked.until)
    elif is_prepared:
        history = accounting_history(config, now - options.HISTORY_DAYS * DAY, now, [user])
    else:
        history = recent_history(config, user, now, options.HISTORY_DAYS)
    history = by_submission(without_job(history, asked.submitted) if asked.submitted else history)
    slurm = config.slurm if live else None
    field, value = field_of_job(history, asked.field, user, asked.flags.get("group"), request, slurm)
    return history, plan_job(history, user, field, value, request, now, live=live, has_queue=not (live and is_prepared))


def _replay(
    history: "History", share: float, risk: float, method: str, field: str, form: str, *, summary: bool
) -> None:
    from aadhpc.usage.advice.replay import replay

    history.require("a replay", "job_id")
    with progress_bar("Replaying", None) as bar:
        done = replay(history, share, risk, method=method, field=field, progress=lambda *at: bar.show("", *at))
    figures = done.figures()
    print_records([{"method": method, **figures}] if summary else _replayed(done), form)

    def shown(name: str) -> str:
        value = figures[name]
        return "unknown" if value is None else slurm_duration(value) if name.endswith("_s") else f"{value:.1%}"

    log.info(
        f"accuracy %s at an under-estimate rate of %s, over the {figures['scored']} of {figures['jobs']} jobs that ran "
        "over 30 s and under their request; the requests' own accuracy was %s",
        *map(shown, ("accuracy", "under_estimate_rate", "request_accuracy")),
    )
    log.info(
        "error of the wait: median %s, mean %s, MAPE %s",
        *map(shown, ("wait_median_error_s", "wait_mean_error_s", "wait_mape")),
    )


def _replayed(done: "Replay") -> Iterator[Record]:
    later = slice(done.first, None)
    seconds = {
        "walltime_s": done.walltime,
        "runtime_s": done.runtime,
        "wait_s": done.wait,
        "request_s": done.jobs.limit[later],
        "actual_runtime_s": done.jobs.runtime[later],
        "actual_wait_s": done.jobs.wait[later],
    }
    texts = (done.history.table[column].to_pylist() for column in ("job_id", "user"))
    for job_id, user, risk, *times in zip(*texts, done.risk.tolist(), *seconds.values(), strict=True):
        yield {"job_id": job_id, "user": user, **dict(zip(seconds, map(whole, times), strict=True))} | {
            "risk": None if math.isnan(risk) else round(risk, 4)
        }
