import logging
import os
import signal
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path

import click
from msgspec.structs import replace

from aadhpc.cli import options
from aadhpc.cli.output import Record, print_records
from aadhpc.core.config import AlertsConfig, Config
from aadhpc.core.errors import InputError
from aadhpc.core.files import locked

_TABLE = ("time", "job_id", "user", "verdict", "score", "checks", "flagged", "reason", "detail")

log = logging.getLogger(__name__)


@click.command("watch")
@click.option("--once", is_flag=True, help="One round, then exit.")
@click.option("--period", type=click.FloatRange(1, 3600), metavar="SECONDS", help="Between rounds. Default: 60.")
@click.option(
    "--checks", type=click.IntRange(1), metavar="C", help="Suspect checks in a row that raise an alert. Default: 3."
)
@options.configured("source", "jobs", "model", "store", "timezone", "cluster")
@options.output_format
def command(config: Config, once: bool, period: float | None, checks: int | None, form: str) -> None:
    """Score running jobs, and raise one alert for each that stays suspect.

    It stores no verdict, writes no comment and cancels nothing. With a folder of profiles as the source, it
    samples sstat, as SlurmUser or root.

    \b
    Example:
      aad watch --source prometheus://monitor:9090 --model site.model
    """
    from aadhpc.scoring.database import Database
    from aadhpc.scoring.live_model import LiveModel
    from aadhpc.scoring.scorer import check_source
    from aadhpc.scoring.starter import folder_for_source
    from aadhpc.service.alerts.sender import sending_alerts
    from aadhpc.service.watch.feeds import Feed, StoreFeed
    from aadhpc.service.watch.rounds import Watch
    from aadhpc.service.watch.sstat_feed import SstatFeed
    from aadhpc.service.watch.sstat_samples import SstatSamples
    from aadhpc.telemetry.source import Store

    if period is not None and not period >= 1:  # NaN passes click's range
        raise InputError("--period must be a number of seconds")
    watching = replace(config.watch, period=period or config.watch.period, checks=checks or config.watch.checks)
    config, source = replace(config, watch=watching), options.source_of(config)
    feed: Feed
    if isinstance(source, Store):
        feed = StoreFeed(source, partial(options.source_of, config), watching)
    else:
        feed, source = SstatFeed(config, once=once), SstatSamples()
    model = LiveModel(folder_for_source(config.model, source), partial(check_source, source))
    check_source(source, model.current())
    with _with_own_store(config, once=once) as config, closing(Database(Path(config.verdicts.store))) as database:
        watch = Watch(config, feed, model.current, database)
        with sending_alerts(config):
            if once:
                if not (records := watch.round(time.time())):
                    log.info("no job is running")
                print_records(records, form, _TABLE)
                return
            signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
            log.info("checking every %g s, with model %s on %s", watching.period, model.current().id, source.location)
            _print_rounds(watch.rounds(), form)


@contextmanager
def _with_own_store(config: Config, *, once: bool) -> Iterator[Config]:
    """Two watches must not both count a check. One that only looks, or has no store, gets one to throw away."""
    from aadhpc.scoring.database import Database

    store = Path(config.verdicts.store)
    with ExitStack() as stack:
        if config.alerts.channels or config.verdicts.store != Config().verdicts.store or os.access(store, os.W_OK):
            Database(store).close()
            if stack.enter_context(locked(Path(f"{store}.watch.lock"), wait=False, owned_like=store)):
                yield config
                return
            if not once:
                raise InputError(f"another `aad watch` is using {store}; stop it, or take a look with --once")
            log.warning("another `aad watch` is using %s, so this round counts as no check", store)
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="aadhpc-")), "watch.db")
        yield replace(config, verdicts=replace(config.verdicts, store=str(scratch)), alerts=AlertsConfig())


def _print_rounds(rounds: Iterable[Sequence[Record]], form: str) -> None:
    """A table for each round, but one header for all of a CSV."""

    def every_record() -> Iterator[Record]:
        for records in rounds:
            yield from records
            sys.stdout.flush()

    for records in rounds if form == "table" else [every_record()]:
        print_records(records, form, _TABLE)
