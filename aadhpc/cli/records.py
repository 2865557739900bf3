import logging

import click

from aadhpc.cli import options
from aadhpc.cli.output import FORMATS, print_records
from aadhpc.core.config import Config
from aadhpc.core.errors import InputError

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
@click.option("--what-ran", is_flag=True, help="Instead, their cases and rules, and all that the probes saw.")
def export(config: Config, user: str, form: str, what_ran: bool) -> None:
    """Print every stored verdict on USER's jobs, superseded ones too.

    Each verdict of a case has `ran`, which is what is kept of what that job ran. --what-ran gives all the rest.

    \b
    Example:
      aad records export ada > ada.jsonl
    """
    from aadhpc.store.retention import export_user, export_what_ran
    from aadhpc.store.verdicts import VerdictStore

    if what_ran and form != "json":
        raise InputError("--what-ran gives records of several kinds, so only as JSON; leave out --format")
    with VerdictStore.of(config.verdicts, "read") as store:
        print_records(export_what_ran(store, config, user) if what_ran else export_user(store, user), form, _TABLE)


@command.command()
@click.argument("user")
@click.option("--keep-comments", is_flag=True, help="Leave the jobs' comments in Slurm as they are.")
@click.confirmation_option(prompt="This cannot be undone. Erase?")
@options.configured("store", "log")
@options.output_format
def erase(config: Config, user: str, keep_comments: bool, form: str) -> None:
    """Remove the verdicts on USER's jobs from the store, its nightly copy, the logs and the jobs' comments.

    Their cases and rules go too, and all that the store and the probes' folder have of what they ran, and their jobs
    in advice.folder. The store is then written anew. The exit status is 1 if a reader keeps the old bytes in its files.

    \b
    Example:
      aad records erase ada --yes
    """
    from aadhpc.backup.archives import store_copy
    from aadhpc.jobs.accounting import open_accounting
    from aadhpc.store.rebuilding import refuse_if_lost
    from aadhpc.store.retention import erase_user, erase_what_ran, scrub
    from aadhpc.store.verdicts import VerdictStore
    from aadhpc.usage.advice.nightly import erase_prepared_jobs

    refuse_if_lost(config, store_copy(config))  # only the store says which comments to clear
    with VerdictStore.of(config.verdicts, "write") as store:
        erased = erase_user(store, None if keep_comments else open_accounting(config.slurm), config.verdicts, user)
        erased["identities"] = erase_what_ran(config, user)
        scrub(store, config.verdicts, store_copy(config), user)
    erased["advice_jobs"] = erase_prepared_jobs(config, user)
    if not any(erased.values()):
        log.warning("there was no verdict on a job of %s; check the name with `aad verdicts`", user)
    if erased["comments"]:
        log.warning("`sacctmgr show transactions` still shows what the comments said, until slurmdbd's PurgeTXNAfter")
    print_records([{"user": user} | erased], form)
