import math
import re
import shlex
from typing import Any

import click

from aadhpc.cli import options
from aadhpc.cli.output import Record, print_records
from aadhpc.core.errors import AadError, InputError
from aadhpc.core.times import DAY
from aadhpc.experiments.inject import intervals, linkclog
from aadhpc.experiments.inject.plan import HEALTHY, LINKCLOG, MIB, Plan, make_plan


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
def command(dry_run: bool, form: str, **choices: Any) -> None:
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

    plan = make_plan(**choices)
    if dry_run:
        print_records([_describe(plan)], form)
        return
    outcome = inject(plan)
    print_records(map(intervals.describe, outcome.intervals), form)
    if outcome.problems:
        noted = f"; what did run is in {plan.out}" if outcome.intervals else ""
        raise (InputError if outcome.refused else AadError)("; ".join(outcome.problems) + noted)


def _describe(plan: Plan) -> Record:
    timed = plan.label != HEALTHY or not plan.application
    return {
        "node": plan.node,
        "label": plan.label,
        "intensity": None if plan.label == HEALTHY else plan.intensity,
        "after": plan.after if timed else None,
        "seconds": plan.seconds if timed else None,
        "memory_mib": min(math.ceil(plan.bytes_wanted / MIB), plan.memory_cap // MIB) or None,
        "cap_mib": plan.memory_cap // MIB or None,
        "delay_ms_per_mb": round(linkclog.SECONDS_PER_BYTE * plan.intensity * 1e9, 6)
        if plan.label == LINKCLOG
        else None,
        "application": shlex.join(plan.application) or None,
        "out": plan.out,
    }
