import logging
import re
from collections.abc import Container, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from aadhpc.cli import options
from aadhpc.cli.output import Record, print_records, progress_bar
from aadhpc.core.config import Config
from aadhpc.core.errors import AadError, InputError
from aadhpc.core.files import beside, locked
from aadhpc.core.times import HOUR
from aadhpc.experiments.ledger import Ledger
from aadhpc.experiments.plan import PlannedJob, Variety, make_plan
from aadhpc.experiments.programs import check_sbatch_flags, choose_programs, load_programs

if TYPE_CHECKING:
    from aadhpc.experiments.campaign import Campaign

log = logging.getLogger(__name__)

_USUAL = Variety()
_NUMBER = r"[1-9][0-9]{0,6}"


def _span(context: click.Context, parameter: click.Parameter, text: str) -> tuple[int, int]:
    found = re.fullmatch(rf"({_NUMBER})(?:\.\.({_NUMBER}))?", text)
    if not found or int(found[1]) > int(found[2] or found[1]):
        raise InputError(f"--seconds {text} is not a length or a range, such as 600 or 300..1800")
    return int(found[1]), int(found[2] or found[1])


def _counts(context: click.Context, parameter: click.Parameter, text: str) -> tuple[int, ...]:
    if not re.fullmatch(rf"{_NUMBER}(,{_NUMBER})*", text):
        raise InputError(f"--{parameter.name} {text} is not a list of counts, such as 1,2,4")
    return tuple(map(int, text.split(",")))


def _choices(flag: str, usual: Sequence[int], meaning: str) -> options.Decorator:
    return click.option(flag, metavar="N,M", default=",".join(map(str, usual)), callback=_counts, help=meaning)


def _share(flag: str, usual: float, meaning: str) -> options.Decorator:
    return click.option(flag, metavar="SHARE", type=click.FloatRange(0, 1), default=usual, help=meaning)


@click.command("campaign", context_settings={"show_default": True})
@click.option("--out", type=options.PATH, default="labels.csv", metavar="FILE", help="The labels file to write.")
@click.option("--dry-run", is_flag=True, help="Show the plan and its core-hours, and submit nothing.")
@click.option("--programs", "listed", type=options.PATH, metavar="FILE", help="The site's own, as in campaign.yaml.")
@click.option("--only", metavar="A,B", help="Run only these programs.")
@click.option("--gpu", is_flag=True, help="Run the programs for GPUs, in place of the others.")
@click.option("--runs", type=click.IntRange(1, 10_000), default=5, metavar="N", help="Jobs for each program.")
@click.option("--seconds", metavar="A..B", default="{}..{}".format(*_USUAL.seconds), callback=_span, help="Lengths.")
@_choices("--nodes", _USUAL.nodes, "Nodes of a job.")
@_choices("--tasks", _USUAL.tasks, "Tasks on each node.")
@_share("--exclusive", _USUAL.exclusive, "Jobs that have their nodes to themselves.")
@_share("--throttled", _USUAL.throttled, "Jobs that work for only part of the time.")
@_share("--hidden", _USUAL.hidden, "Jobs whose program runs in the middle of an ordinary one.")
@click.option("--seed", type=int, default=0, metavar="N", help="The same seed gives the same plan.")
@click.option("--partition", metavar="NAME")
@click.option("--account", metavar="NAME")
@click.option("--qos", metavar="NAME")
@click.option("--sbatch", multiple=True, metavar="FLAG", help="For every job, such as --sbatch=--nice=1000.")
@click.option("--at-once", type=click.IntRange(1, 1000), default=4, metavar="N", help="Most jobs queued or running.")
@click.option("--poll", type=click.FloatRange(1, 3600), default=30, metavar="SECONDS", help="Between calls of sacct.")
@options.configured("cluster")
@options.output_format
def command(
    config: Config,
    out: Path,
    dry_run: bool,
    listed: Path | None,
    only: str | None,
    gpu: bool,
    runs: int,
    seconds: tuple[int, int],
    nodes: tuple[int, ...],
    tasks: tuple[int, ...],
    exclusive: float,
    throttled: float,
    hidden: float,
    seed: int,
    partition: str | None,
    account: str | None,
    qos: str | None,
    sbatch: tuple[str, ...],
    at_once: int,
    poll: float,
    form: str,
) -> None:
    """Run decoys and ordinary jobs through Slurm, and write their labels.

    A decoy searches only for a secret that it has just made up, uses no network and stops by itself. After an
    interruption, the same command resumes. The exit status is 1 if any job got no label.

    \b
    Example:
      aad campaign --partition batch --out labels.csv --dry-run
    """
    from aadhpc.experiments.campaign import Campaign
    from aadhpc.experiments.cluster import Cluster

    check_sbatch_flags(sbatch, "--sbatch")
    if out.is_dir() or not out.parent.is_dir():
        raise InputError(f"--out {out} must name a file in a folder that exists")
    programs = load_programs(listed)
    chosen = choose_programs(programs, None if only is None else list(map(str.strip, only.split(","))), on_gpus=gpu)
    plan = make_plan(chosen, programs, runs, Variety(seconds, nodes, tasks, exclusive, throttled, hidden), seed)
    cluster, ledger = Cluster(config.slurm), Ledger(out, plan)
    due = [job for job in plan if job.number not in ledger.entries]
    node_cores = cluster.node_cores(partition) if any(job.exclusive for job in due) else None
    if dry_run:
        print_records(({**job.describe(), "core_hours": round(job.core_hours(node_cores), 4)} for job in due), form)
    _log_cost(due, len(plan), node_cores, {program.name for program in chosen if program.gpu})
    if dry_run:
        return
    placement = {"partition": partition, "account": account, "qos": qos}
    flags = [*(f"--{name}={value}" for name, value in placement.items() if value), *sbatch]
    with locked(beside(out, "lock"), wait=False) as held:
        if not held:
            raise InputError(f"another campaign is writing {out}")
        # Read again: a campaign that has just let go of the lock may have added to it.
        ledger = Ledger(out, plan)
        campaign = Campaign(cluster, ledger, {program.name: program for program in programs}, flags, at_once, poll)
        _run(campaign, plan)
    rows = [_outcome(campaign, job) for job in plan]
    print_records(rows, form, ["job_id", "label", "group", "seconds", "nodes", "tasks", "host", "problem"])
    if missing := sum(row["problem"] is not None for row in rows):
        raise AadError(f"{missing} of {len(plan)} jobs got no label; the jobs' output is in {beside(out, 'logs')}")
    log.info("%s labels %d jobs", out, len(plan))


def _log_cost(due: Sequence[PlannedJob], planned: int, node_cores: int | None, on_gpus: Container[str]) -> None:
    if node_cores is None and any(job.exclusive for job in due):
        log.warning("sinfo did not give the nodes' size, so exclusive jobs will cost more than is shown")
    core_hours = sum(job.core_hours(node_cores) for job in due)
    gpu_hours = sum(job.nodes * job.seconds for job in due if job.program in on_gpus) / HOUR
    of_gpus = f" and, with one card a node, {gpu_hours:.1f} GPU-hours" * bool(gpu_hours)
    log.info("%d of %d jobs to submit, for %.1f core-hours%s", len(due), planned, core_hours, of_gpus)


def _run(campaign: "Campaign", plan: Sequence[PlannedJob]) -> None:
    try:
        with progress_bar("Jobs ended", len(plan)) as bar:
            campaign.run(plan, lambda ended: bar.show("Jobs ended", ended, len(plan)))
    except KeyboardInterrupt:
        queued = " ".join(entry.job_id for entry in campaign.ledger.in_queue() if entry.job_id)
        left = f"; jobs still in the queue end by themselves, or with `scancel {queued}`" if queued else ""
        raise AadError(f"interrupted; the same command resumes the campaign{left}") from None


def _outcome(campaign: "Campaign", job: PlannedJob) -> Record:
    if entry := campaign.ledger.entries.get(job.number):
        job_id, problem = entry.job_id, entry.problem
    else:
        job_id, problem = None, campaign.refusals.get(job.number, "was not submitted")
    return {"job_id": job_id, **job.describe(), "label": None if problem else job.label, "problem": problem}
