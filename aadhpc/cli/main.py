"""The `aad` command, and the one place where errors become messages and exit codes."""

import io
import logging
import os
import sys
from importlib import import_module
from typing import NoReturn

import click

from aadhpc import __version__
from aadhpc.cli.output import StderrHandler
from aadhpc.core.errors import AadError, InputError, suggestion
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
    "usage",
    "advise",
    "users",
    "ensemble",
)

_CONTEXT = {"help_option_names": ["-h", "--help"], "max_content_width": 110}
_with_version = click.version_option(__version__, message="aadhpc %(version)s")


class _Commands(click.Group):
    """Each command is the `command` of the module of its name, imported when it is asked for."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return _load(cmd_name) if cmd_name in COMMANDS else None

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in COMMANDS and not args[0].startswith("-") and not ctx.resilient_parsing:
            ctx.fail(f"there is no command {args[0]!r}. {suggestion(args[0], COMMANDS, most=len(COMMANDS))}")
        return super().resolve_command(ctx, args)


def _load(name: str) -> click.Command:
    command: click.Command = import_module(f"aadhpc.cli.{name}").command
    return command


@click.group(cls=_Commands)
@_with_version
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
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a job's name need not fit the locale
    try:
        status = command.main(arguments, name, standalone_mode=False, **_CONTEXT)  # type: ignore[call-overload]
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        status = error.exit_code
    except click.ClickException as error:
        _fail(_in_one_line(error), error.exit_code)
    except click.Abort:
        _fail("interrupted", 1)
    except MemoryError:
        _fail("out of memory; give the command less input, or more memory", 1)
    except AadError as error:
        _fail(str(error), 2 if isinstance(error, InputError) else 1)
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error), 1)
    sys.exit(status or 0)


def _in_one_line(error: click.ClickException) -> str:
    message, context = " ".join(error.format_message().split()), getattr(error, "ctx", None)
    return message[0].lower() + message[1:] + (f" (see `{context.command_path} --help`)" if context else "")


def _fail(message: str, status: int) -> NoReturn:
    click.echo(f"aad: error: {printable(message)}", err=True)
    sys.exit(status)


def aad() -> NoReturn:
    run(root, name="aad")


def aad_backup() -> NoReturn:
    run(_with_version(_load("backup")))


def aad_dataset() -> NoReturn:
    run(_with_version(_load("dataset")))


def aad_train() -> NoReturn:
    run(_with_version(_load("train")))
