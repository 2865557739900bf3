import logging

import click

from aadhpc.cli import options
from aadhpc.cli.output import FORMATS, print_records
from aadhpc.core.config import Config

_TABLE = ("job_id", "end", "verdict", "score", "reason", "model", "current")

log = logging.getLogger(__name__)


@click.group("records")
def command() -> None:
    """Export or erase the verdicts on one user's jobs.

    \b
    Example:
      aad records export ada > ada.jsonl
    """


@command.command()
@click.argument("user")
@options.configured("store")
@click.option("--format", "form", type=click.Choice(FORMATS), default="json", show_default=True)
def export(config: Config, user: str, form: str) -> None:
    """Print every stored verdict on USER's jobs, superseded ones too.

    \b
    Example:
      aad records export ada > ada.jsonl
    """
    from aadhpc.store.retention import export_user
    from aadhpc.store.verdicts import VerdictStore

    with VerdictStore.of(config.verdicts, "read") as store:
        print_records(export_user(store, user), form, _TABLE)


@command.command()
@click.argument("user")
@click.option("--keep-comments", is_flag=True, help="Leave the jobs' comments in Slurm as they are.")
@click.confirmation_option(prompt="This cannot be undone. Erase?")
@options.configured("store", "log")
@options.output_format
def erase(config: Config, user: str, keep_comments: bool, form: str) -> None:
    """Remove the verdicts on USER's jobs from the store, the logs and the jobs' comments.

    \b
    Example:
      aad records erase ada --yes
    """
    from aadhpc.jobs.accounting import open_accounting
    from aadhpc.store.retention import erase_user
    from aadhpc.store.verdicts import VerdictStore

    with VerdictStore.of(config.verdicts, "write") as store:
        erased = erase_user(store, None if keep_comments else open_accounting(config.slurm), config.verdicts, user)
    if not any(erased.values()):
        log.warning("there was no verdict on a job of %s; check the name with `aad verdicts`", user)
    print_records([{"user": user} | erased], form)
