import getpass
import logging
import math
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click
from click.core import ParameterSource

from aadhpc.cli import options
from aadhpc.cli.output import Record, print_records, progress_bar
from aadhpc.core.config import Config
from aadhpc.core.errors import InputError
from aadhpc.core.text import printable
from aadhpc.slurm.batch_script import Options, read_request, slurm_duration

if TYPE_CHECKING:
    from aadhpc.core.history import History
    from aadhpc.usage.advice.advisor import Advice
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
@click.option("--risk", type=_share, metavar="SHARE", default=0.05, help="The chance of being killed. Default: 5%.")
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
@click.option("--mem", metavar="SIZE", help="For each node.")
@click.option("--mem-per-cpu", metavar="SIZE")
@click.option("--time", "-t", metavar="TIME", help="What you would ask for. The advice never exceeds it.")
@click.option("--replay", "share", type=_share, metavar="SHARE", help="Advise the history's own last jobs instead.")
@click.option("--per-job", is_flag=True, help="In a replay, hold each job to --risk, and not all of them together.")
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
    share: float | None,
    per_job: bool,
    summary: bool,
    form: str,
    **job: str | None,
) -> None:
    """Advise a planned job: a safe --time, its runtime and wait, and the nodes and memory of jobs like it.

    The job comes from an sbatch SCRIPT, from flags, or both. Its --risk is its own chance of being killed. In a replay,
    --risk is the rate of under-estimates over all jobs, and each job is advised from what was known at its submission.

    The baseline method is 1.2 × the longest of the user's last five runtimes, and the paper's is from Zhang et al.
    (2012). Neither heeds --risk.

    \b
    Example:
      aad advise job.sh --risk 5%
      aad advise --jobs history.psv --replay 0.3 --risk 0.1 --summary
    """
    from aadhpc.cli.inputs import load_history
    from aadhpc.site import Site
    from aadhpc.usage.advice.advisor import advise
    from aadhpc.usage.advice.timeline import choose_field
    from aadhpc.usage.memory import includes_page_cache

    flags = {name.replace("_", "-"): value for name, value in job.items() if value is not None}
    if share is None and (per_job or summary):
        raise InputError(f"--{'per-job' if per_job else 'summary'} goes with --replay")
    if share and (script or flags):
        raise InputError(f"a replay advises the history's own jobs; leave out {script or f'--{next(iter(flags))}'}")
    if method != "default" and click.get_current_context().get_parameter_source("risk") != ParameterSource.DEFAULT:
        log.warning("the %s method does not heed --risk", method)
    if share:
        history = load_history(config, since, until)
        _replay(history, share, risk, method, choose_field(history, field), form, per_job=per_job, summary=summary)
        return

    plan = _plan(config, since, until, field, script, flags)
    advice = advise(plan, risk, method)
    cached = includes_page_cache(config, Site(config).jobs_location) if advice.memory else None
    if form == "table":
        click.echo("\n".join(f"{title:<9}{printable(text)}" for title, text in _in_words(plan, advice, cached)))
    else:
        print_records([_record(plan, advice, method, cached)], form)


def _plan(
    config: Config, since: str | None, until: str | None, field: str | None, script: Path | None, flags: Options
) -> "Plan":
    from aadhpc.cli.inputs import load_history
    from aadhpc.jobs.history.recent import recent_history
    from aadhpc.jobs.sources import is_live
    from aadhpc.site import Site
    from aadhpc.usage.advice.planned import field_of_job, plan_job

    request, user, now = read_request(script, os.environ, flags), flags.get("user") or getpass.getuser(), time.time()
    live = is_live(Site(config).jobs_location or "sacct") and not until
    if live and not since:
        history = recent_history(config, user, now, options.HISTORY_DAYS)
    else:
        history = load_history(config, since, until)
    field, value = field_of_job(history, field, user, flags.get("group"), request, config.slurm if live else None)
    return plan_job(history, user, field, value, request, now, live=live)


def _replay(
    history: "History", share: float, risk: float, method: str, field: str, form: str, *, per_job: bool, summary: bool
) -> None:
    from aadhpc.usage.advice.replay import replay

    history.require("a replay", "job_id")
    with progress_bar("Replaying", None) as bar:
        done = replay(
            history,
            share,
            risk,
            method=method,
            field=field,
            per_job=per_job,
            state_risks=not summary,
            progress=lambda *at: bar.show("", *at),
        )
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
        yield {"job_id": job_id, "user": user, **dict(zip(seconds, map(_whole, times), strict=True))} | {
            "risk": None if math.isnan(risk) else round(risk, 4)
        }


def _record(plan: "Plan", advice: "Advice", method: str, has_page_cache: bool | None) -> Record:
    return {
        "user": plan.user,
        "method": method,
        "time": slurm_duration(advice.walltime),
        "walltime_s": _whole(advice.walltime),
        "risk": None if advice.risk is None else round(advice.risk, 4),
        "risk_at_most": advice.risk_at_most,
        "request_s": _whole(plan.request.time_limit),
        "runtime_s": _whole(advice.runtime),
        "runtime_at_least": advice.runtime_at_least,
        "wait_s": _whole(advice.wait),
        "wait_p90_s": _whole(advice.long_wait),
        "queue_known": plan.queue_known,
        "typical_nodes": _whole(advice.nodes),
        "typical_cpus": _whole(advice.cpus),
        "typical_memory_bytes": _whole(advice.memory),
        "memory_p90_bytes": _whole(advice.high_memory),
        "typical_of": advice.peers,
        "basis": advice.basis,
        "similar_jobs": advice.similar_jobs,
        "memory_includes_page_cache": has_page_cache,
    }


def _in_words(plan: "Plan", advice: "Advice", has_page_cache: bool | None) -> Iterator[tuple[str, str]]:
    from aadhpc.usage.memory import page_cache_caveat

    yield "advice", f"--time={slurm_duration(advice.walltime)}"
    if advice.risk is None:
        yield "risk", "unknown"
    elif advice.risk_at_most:
        yield "risk", f"at most {math.ceil(100 * advice.risk)}% that the job is killed at that limit"
    else:
        chance = "1% or less" if advice.risk <= 0.01 else f"about {min(advice.risk, 0.99):.0%}"
        yield "risk", f"{chance} that the job is killed at that limit"
    if advice.runtime is not None:
        yield "runtime", f"{'at least' if advice.runtime_at_least else 'about'} {slurm_duration(advice.runtime)}"
    if advice.wait is not None:
        long = "" if advice.long_wait is None else f", and one time in ten over {slurm_duration(advice.long_wait)}"
        stale = "" if plan.queue_known else " (not from today's queue)"
        yield "wait", f"about {slurm_duration(advice.wait)}{long}{stale}"
    counts = {"node": advice.nodes, "CPU": advice.cpus}
    typical = [f"{count:.0f} {what}{'s' * (count != 1)}" for what, count in counts.items() if count]
    if advice.memory and advice.high_memory:
        typical.append(f"{_size(advice.memory)} of memory in all (nine in ten up to {_size(advice.high_memory)})")
    if typical:
        yield "typical", f"{', '.join(typical)}, in {advice.peers}"
    if advice.memory and (caveat := page_cache_caveat(has_page_cache)):
        yield "note", caveat
    yield "basis", advice.basis
    if advice.similar_jobs:
        yield "such as", ", ".join(advice.similar_jobs)


def _size(size: float) -> str:
    return f"{size / 2**30:.1f}G" if size >= 2**30 else f"{math.ceil(size / 2**20)}M"


def _whole(value: float | None) -> int | None:
    return None if value is None or math.isnan(value) else round(value)
