"""The `aad` command, and the one place where errors become messages and exit codes."""

import io
import keyword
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

# The summaries stand here so that `aad --help` imports no command. Each fits a terminal of 80 columns.
GROUPS = {
    "Set up": {
        "init": "Write the hook, the configuration and the services' files.",
        "try": "Run a command under the probe, and give its verdict.",
        "probe": "Count the kinds of instruction that a node's jobs run, as a service.",
        "doctor": "Check every link from a job's end to its comment.",
        "worker": "Score each job that the hook notes, as a service.",
        "sweep": "Score the finished jobs that have no verdict, on a timer.",
        "watch": "Score running jobs and diagnose their nodes, as a service.",
        "alerts": "Try the alert channels, see what is waiting, or send it.",
        "backup": "Copy a day's job records and telemetry to an archive.",
        "store": "Check the verdict store, rebuild it, or delete what is too old.",
    },
    "Daily review": {
        "status": "Show the backlog, the jobs in trouble and recent errors.",
        "cases": "List the open cases, and allow, confirm or export one.",
        "verdicts": "List past verdicts from the store.",
        "score": "Give finished jobs their verdicts.",
        "explain": "Show which node, time and metrics drove a job's score.",
        "series": "Show a job's telemetry, with a row for each node and step.",
        "report": "Write pages for reviewing verdicts.",
        "label": "Record a person's judgement of a job.",
        "records": "Export or erase the verdicts on one user's jobs.",
    },
    "Models": {
        "metrics": "Rank a source's metrics, and suggest a few to train on.",
        "campaign": "Run decoys and ordinary jobs through Slurm, and label them.",
        "dataset": "Assemble the series of labelled jobs into a dataset.",
        "train": "Train a model on one dataset or several.",
        "evaluate": "Measure a model on a dataset's labelled jobs.",
        "model": "See what a new model would change, put it live, or go back.",
    },
    "History": {
        "jobs": "Show job records as aadhpc understands them.",
        "usage": "Sort past jobs into categories by their size, wait and runtime.",
        "users": "Grade each user's jobs, and flag sudden changes in behaviour.",
        "advise": "Advise a planned job on its time limit, wait, nodes and memory.",
    },
    "Research": {
        "diagnose": "Tell which nodes are sick, and with what.",
        "inject": "Run a synthetic anomaly on this node.",
        "ensemble": "Train, test or apply the UC2B ensemble on any labelled table.",
    },
}
COMMANDS = tuple(name for group in GROUPS.values() for name in group)

_CONTEXT = {"help_option_names": ["-h", "--help"], "max_content_width": 110}
_with_version = click.version_option(__version__, message="aadhpc %(version)s")


class _Commands(click.Group):
    """Each command is the `command` of the module of its name, imported when it is asked for."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return _load(cmd_name) if cmd_name in COMMANDS else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, COMMANDS))
        for title, summaries in GROUPS.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(width), summary) for name, summary in summaries.items()])

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in COMMANDS and not args[0].startswith("-") and not ctx.resilient_parsing:
            ctx.fail(f"there is no command {args[0]!r}. {suggestion(args[0], COMMANDS, most=len(COMMANDS))}")
        return super().resolve_command(ctx, args)


def _load(name: str) -> click.Command:
    command: click.Command = import_module(f"aadhpc.cli.{name}{'_' * keyword.iskeyword(name)}").command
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
