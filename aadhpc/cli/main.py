"""The `aad` command, and the one place where errors become messages and exit codes."""

import logging
import os
import sys
from importlib import import_module
from typing import NoReturn

import click

from aadhpc import __version__
from aadhpc.cli.output import StderrHandler
from aadhpc.core.errors import AadError, InputError
from aadhpc.core.text import printable

COMMANDS = (
    "init",
    "doctor",
    "status",
    "jobs",
    "series",
    "score",
    "worker",
    "sweep",
    "watch",
    "alerts",
    "verdicts",
    "explain",
    "report",
    "records",
    "backup",
    "campaign",
    "label",
    "metrics",
    "dataset",
    "train",
    "evaluate",
    "model",
    "diagnose",
    "inject",
)

_CONTEXT = {"help_option_names": ["-h", "--help"], "max_content_width": 110}


class _Commands(click.Group):
    """Each command is the `command` of the module of its name, imported when it is asked for."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return _load(cmd_name) if cmd_name in COMMANDS else None


def _load(name: str) -> click.Command:
    command: click.Command = import_module(f"aadhpc.cli.{name}").command
    return command


@click.group(cls=_Commands)
@click.version_option(__version__, message="aadhpc %(version)s")
def root() -> None:
    """Tell what each Slurm job really was, from its telemetry.

    \b
    Example:
      aad score 1234 --source /shared/profile
    """


def run(command: click.Command, arguments: list[str] | None = None, name: str | None = None) -> NoReturn:
    """Exit 2 for bad input or configuration, and 1 for any other failure."""
    logger = logging.getLogger("aadhpc")
    logger.handlers = [StderrHandler()]
    logger.setLevel(logging.INFO)
    # More threads only slow down the start, and a controller has better uses for its cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        command.main(arguments, prog_name=name, **_CONTEXT)  # type: ignore[call-overload]
    except AadError as error:
        _fail(str(error), 2 if isinstance(error, InputError) else 1)
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error), 1)
    sys.exit(0)


def _fail(message: str, status: int) -> NoReturn:
    click.echo(f"aad: error: {printable(message)}", err=True)
    sys.exit(status)


def aad() -> NoReturn:
    run(root, name="aad")


def aad_backup() -> NoReturn:
    run(_load("backup"))


def aad_dataset() -> NoReturn:
    run(_load("dataset"))


def aad_train() -> NoReturn:
    run(_load("train"))
