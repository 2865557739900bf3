import logging
from pathlib import Path

import click

from aadhpc.cli import options
from aadhpc.cli.output import print_records, progress_bar
from aadhpc.core.config import Config
from aadhpc.core.errors import AadError, listing
from aadhpc.core.files import is_unmade

log = logging.getLogger(__name__)


@click.group("store")
def command() -> None:
    """Check the verdict store, rebuild it, or delete what is too old.

    \b
    Example:
      aad store check
    """


@command.command()
@options.configured("store", "log")
@options.output_format
def check(config: Config, form: str) -> None:
    """Read all of the store, and compare it with the log. Changes nothing, and exits with 1 if it finds damage.

    \b
    Example:
      aad store check
    """
    from aadhpc.backup.archives import store_copy
    from aadhpc.store.checking import check_store
    from aadhpc.store.rebuilding import refuse_if_lost

    if is_unmade(Path(config.verdicts.store)):
        refuse_if_lost(config, store_copy(config))
    unreadable: list[str] = []
    with progress_bar("Checking", None) as bar:
        parts = list(check_store(config.verdicts, unreadable, bar.advance))
    print_records((part._asdict() for part in parts), form)
    if unreadable:
        log.warning("a rebuild would have to do without some of the log: %s", listing(unreadable, 3))
    if any(part.problems for part in parts):
        raise AadError(f"the verdict store {config.verdicts.store} is damaged; run `aad store rebuild`")


@command.command()
@click.option(
    "--copy",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    metavar="FILE",
    help="A copy of the store. Default: the nightly one.",
)
@options.configured("store", "log")
@options.output_format
def rebuild(config: Config, copy: Path | None, form: str) -> None:
    """Make the store anew from the log, the nightly copy and whatever can be read of the store itself.

    Judgements, cases and allow rules come back too, and what was erased or has expired does not. The services can
    keep running. It needs room for a second store beside the first.

    \b
    Example:
      aad store rebuild
    """
    from aadhpc.backup.archives import store_copy
    from aadhpc.store import rebuilding

    with progress_bar("Rebuilding", None) as bar:
        rebuilt = rebuilding.rebuild(config, copy or store_copy(config), bar.advance)
    print_records([rebuilt._asdict()], form)


@command.command()
@click.option("--accept-clock", is_flag=True, help="The clock is right, although it has jumped. Check `date` first.")
@options.configured("store", "log")
@options.output_format
def expire(config: Config, accept_clock: bool, form: str) -> None:
    """Delete what is older than verdicts.retention_days, as the worker and the sweep do by themselves.

    Nothing is deleted after the clock has jumped ahead by more than a week, as it seems to after a long outage.

    \b
    Example:
      aad store expire --accept-clock
    """
    from aadhpc.store import expiry
    from aadhpc.store.clock import ACCEPT, Clock
    from aadhpc.store.verdicts import VerdictStore

    with VerdictStore.of(config.verdicts, "write") as store:
        if accept_clock:
            Clock(store).accept()
        if (reading := Clock(store).read()).has_jumped:
            raise AadError(f"nothing is deleted, because {reading.doubt}; {ACCEPT}")
        deleted = expiry.expire(store, config)
    print_records([{name: deleted[name] for name in ("verdicts", "judgements", "cases", "rules")}], form)
