import logging
import os
import signal
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import click
from msgspec.structs import replace

from aadhpc.cli import options
from aadhpc.cli.output import Record, print_records
from aadhpc.core.config import AlertsConfig, Config
from aadhpc.core.errors import InputError, listing
from aadhpc.core.files import locked

_JOB_TABLE = ("time", "job_id", "user", "verdict", "score", "checks", "flagged", "reason", "detail")
_NODE_TABLE = ("time", "node", "label", "metrics", "job_ids")

log = logging.getLogger(__name__)


@click.command("watch")
@click.option("--once", is_flag=True, help="One round, then exit.")
@click.option("--period", type=click.FloatRange(1, 3600), metavar="SECONDS", help="Between rounds. Default: 60.")
@click.option(
    "--checks", type=click.IntRange(1), metavar="C", help="Suspect checks in a row that raise an alert. Default: 3."
)
@click.option("--idle-nodes", is_flag=True, help="Also diagnose nodes that run no job.")
@options.configured("source", "jobs", "model", "diagnosis_model", "store", "timezone", "cluster")
@options.output_format
def command(config: Config, once: bool, period: float | None, checks: int | None, idle_nodes: bool, form: str) -> None:
    """Score running jobs and diagnose their nodes. A job that stays suspect, or a sick node, raises one alert.

    It stores no verdict, writes no comment and cancels nothing. With a folder of profiles as the source, it
    samples sstat, as SlurmUser or root.

    \b
    Example:
      aad watch --source prometheus://monitor:9090 --model site.model --diagnosis-model nodes.model
    """
    from aadhpc.service.alerts.sender import sending_alerts
    from aadhpc.service.watch.setup import open_watch
    from aadhpc.site import Site
    from aadhpc.store.database import Database

    if period is not None and not period >= 1:  # NaN passes click's range
        raise InputError("--period must be a number of seconds")
    if idle_nodes and not config.diagnosis.model:
        raise InputError("--idle-nodes needs --diagnosis-model, or diagnosis.model in the configuration")
    watching = replace(config.watch, period=period or config.watch.period, checks=checks or config.watch.checks)
    diagnosis = replace(config.diagnosis, idle_nodes=idle_nodes or config.diagnosis.idle_nodes)
    config = replace(config, watch=watching, diagnosis=diagnosis)
    with _with_own_store(config, once=once) as config, Database(Path(config.verdicts.store)) as database:
        site = Site(config, follow_models=True)
        watch = open_watch(site, database, once=once)
        with sending_alerts(config):
            if once:
                if not (records := watch.round(time.time())):
                    log.info("no job is running" if watch.feeds else "no node has run a job long enough for a window")
                _print_rounds([records], form)
                return
            signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
            log.info("checking %s every %g s", listing(pair.source.location for pair in site.pairs), watching.period)
            _print_rounds(watch.rounds(), form)


@contextmanager
def _with_own_store(config: Config, *, once: bool) -> Iterator[Config]:
    """Two watches must not both count a check. One that only looks, or has no store, gets one to throw away."""
    from aadhpc.store.database import Database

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
    """Tables for each round, without the healthy nodes; but one header for all of a CSV."""
    from aadhpc.service.watch.nodes import NODE_KEYS
    from aadhpc.service.watch.streaks import JOB_KEYS

    def every_record() -> Iterator[Record]:
        blank = dict.fromkeys((*JOB_KEYS, *NODE_KEYS) if form == "csv" else ())
        for records in rounds:
            yield from ({**blank, **record} for record in records)
            sys.stdout.flush()

    if form != "table":
        print_records(every_record(), form)
        return
    for records in rounds:
        print_records((record for record in records if record["kind"] == "job"), form, _JOB_TABLE)
        if nodes := [record for record in records if record["kind"] == "node"]:
            print_records(unwell := [node for node in nodes if node["label"] != "healthy"], form, _NODE_TABLE)
            log.info("%d of %d nodes are healthy", len(nodes) - len(unwell), len(nodes))
