import logging
import math
import re
import secrets
import shlex
import shutil
import socket
import time
from pathlib import Path

import click

from aadhpc.cli import options
from aadhpc.cli.output import Record, print_records
from aadhpc.core.errors import AadError, InputError, suggestion
from aadhpc.core.times import DAY
from aadhpc.experiments.inject import anomalies, intervals, linkclog
from aadhpc.experiments.inject.memory import MIB, available_bytes, choose_cap
from aadhpc.experiments.inject.plan import HEALTHY, LINKCLOG, Plan

log = logging.getLogger(__name__)

_LABELS = (*anomalies.PROCESSES, LINKCLOG, HEALTHY)


def _number(flag: str, least: float, most: float, usual: float, metavar: str, meaning: str) -> options.Decorator:
    def check(context: click.Context, parameter: click.Parameter, number: float) -> float:
        if not least <= number <= most:
            raise InputError(f"{flag} must be from {least} to {most}, not {number:g}")
        return number

    return click.option(flag, type=float, default=usual, metavar=metavar, callback=check, help=meaning)


def _size(context: click.Context, parameter: click.Parameter, text: str | None) -> int | None:
    if text is None:
        return None
    if not (found := re.fullmatch(r"([0-9]{1,9}(?:\.[0-9]+)?)(?:([MG])(?:I?B)?)?", text.upper())):
        raise InputError(f"--max-memory {text} is not a size, such as 500M or 2G")
    return int(float(found[1]) * MIB * (1024 if found[2] == "G" else 1))


def _name(context: click.Context, parameter: click.Parameter, text: str | None) -> str | None:
    if text is not None and not re.fullmatch(r"\w[\w.:@/+-]{0,254}", text):
        raise InputError(f"--{parameter.name} {text!r} must begin with a letter or digit, and add only . : @ / + - _")
    return text


@click.command("inject", context_settings={"show_default": True})
@click.argument("label", metavar="ANOMALY")
@click.argument("application", nargs=-1, metavar="[-- APPLICATION...]")
@_number("--intensity", 0.001, 1, 1, "SHARE", "Up to 1. The paper uses 0.02 to 1.")
@_number("--after", 0, DAY, 0, "SECONDS", "Wait this long before the anomaly.")
@_number("--seconds", 0.1, DAY, 300, "SECONDS", "How long it lasts, unless the application ends first.")
@click.option("--max-memory", metavar="SIZE", callback=_size, help="Such as 500M. Default: a quarter of what is free.")
@click.option("--out", type=options.PATH, default="intervals.csv", metavar="FILE", help="The intervals file to add to.")
@click.option("--node", metavar="NAME", callback=_name, help="As the telemetry has it. Default: the short host name.")
@click.option("--group", metavar="NAME", callback=_name, help="The name of this run. Default: a new one.")
@click.option("--dry-run", is_flag=True, help="Say what would be done, and do nothing.")
@options.output_format
def command(
    label: str,
    application: tuple[str, ...],
    intensity: float,
    after: float,
    seconds: float,
    max_memory: int | None,
    out: Path,
    node: str | None,
    group: str | None,
    dry_run: bool,
    form: str,
) -> None:
    """Run a synthetic anomaly on this node, and note when in an intervals file.

    \b
    dcopy     copies matrices, using a core and its caches
    dial      does arithmetic for a share of a core's time
    leak      takes more memory every two seconds
    memeater  grows one array, then holds it
    linkclog  delays the application's MPI messages
    healthy   injects nothing, and only notes the run

    An application's whole run is noted as healthy, and the anomaly's interval overrides that.

    \b
    Example:
      aad inject leak --intensity 0.2 --after 30 --seconds 60 --out intervals.csv -- mpirun ./app
    """
    from aadhpc.experiments.inject.keeper import inject

    if label not in _LABELS:
        raise InputError(f"unknown anomaly {label!r}. {suggestion(label, _LABELS)}")
    if application and not shutil.which(application[0]):
        raise InputError(f"the application {application[0]} was not found, or is not executable")
    out = out.absolute()
    intervals.check_writable(out)
    if label == LINKCLOG:
        if not application:
            raise InputError("linkclog delays an MPI program's messages; add one, as in `-- mpirun ./app`")
        linkclog.check_buildable(out.parent)
    token = secrets.token_hex(4)
    plan = Plan(
        label=label,
        intensity=intensity,
        after=after,
        seconds=seconds,
        memory_cap=choose_cap(max_memory, available_bytes()) if label in anomalies.PROCESSES else 0,
        node=node or socket.gethostname().partition(".")[0],
        group=group or f"{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}-{token}",
        out=str(out),
        scratch=str(out.with_name(f".aad-linkclog-{token}")),
        application=application,
    )
    wanted = anomalies.bytes_wanted(label, intensity) if plan.memory_cap else 0
    if wanted > plan.memory_cap:
        message = "%s would take %dM at this intensity, and is held to %dM; --max-memory raises that"
        log.warning(message, label, math.ceil(wanted / MIB), plan.memory_cap // MIB)
    if dry_run:
        print_records([_describe(plan, wanted)], form)
        return
    outcome = inject(plan)
    print_records(map(intervals.describe, outcome.intervals), form)
    if outcome.problems:
        noted = f"; what did run is in {out}" if outcome.intervals else ""
        raise (InputError if outcome.refused else AadError)("; ".join(outcome.problems) + noted)


def _describe(plan: Plan, wanted: int) -> Record:
    timed = plan.label != HEALTHY or not plan.application
    return {
        "node": plan.node,
        "label": plan.label,
        "intensity": None if plan.label == HEALTHY else plan.intensity,
        "after": plan.after if timed else None,
        "seconds": plan.seconds if timed else None,
        "memory_mib": min(math.ceil(wanted / MIB), plan.memory_cap // MIB) or None,
        "cap_mib": plan.memory_cap // MIB or None,
        "delay_ms_per_mb": round(linkclog.SECONDS_PER_BYTE * plan.intensity * 1e9, 6)
        if plan.label == LINKCLOG
        else None,
        "application": shlex.join(plan.application) or None,
        "out": plan.out,
    }
