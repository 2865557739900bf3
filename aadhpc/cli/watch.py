import logging
import signal
import sys
import time
from collections.abc import Iterable, Iterator, Sequence

import click
from msgspec.structs import replace

from aadhpc.cli import options
from aadhpc.cli.output import Record, exit_at_once, print_records
from aadhpc.core.config import Config
from aadhpc.core.errors import InputError, listing

_JOB_TABLE = ("time", "job_id", "user", "verdict", "score", "checks", "flagged", "reason", "detail")
_NODE_TABLE = ("time", "node", "label", "metrics", "job_ids", "culprit")

log = logging.getLogger(__name__)


@click.command("watch")
@click.option("--once", is_flag=True, help="One round, then exit.")
@click.option("--period", type=click.FloatRange(1, 3600), metavar="SECONDS", help="Between rounds. Default: 60.")
@click.option(
    "--checks", type=click.IntRange(1), metavar="C", help="Suspect checks in a row that raise an alert. Default: 3."
)
@click.option("--idle-nodes", is_flag=True, help="Also diagnose nodes that run no job.")
@options.configured("source", "probe", "jobs", "model", "diagnosis_model", "store", "timezone", "cluster")
@options.output_format
def command(config: Config, once: bool, period: float | None, checks: int | None, idle_nodes: bool, form: str) -> None:
    """Score running jobs and diagnose their nodes. A job that stays suspect, or a sick node, raises one alert.

    It writes no comment, cancels nothing, and stores a verdict only for suspect work outside any job. With a folder
    of profiles as the source, it samples sstat, as SlurmUser or root.

    \b
    Example:
      aad watch --source prometheus://monitor:9090 --model site.model --diagnosis-model nodes.model
    """
    from aadhpc.service.watch.setup import watching

    if period is not None and not period >= 1:  # NaN passes click's range
        raise InputError("--period must be a number of seconds")
    if idle_nodes and not config.diagnosis.model:
        raise InputError("--idle-nodes needs --diagnosis-model, or diagnosis.model in the configuration")
    timing = replace(config.watch, period=period or config.watch.period, checks=checks or config.watch.checks)
    diagnosis = replace(config.diagnosis, idle_nodes=idle_nodes or config.diagnosis.idle_nodes)
    with watching(replace(config, watch=timing, diagnosis=diagnosis), once=once) as watch:
        if once:
            if not (records := watch.round(time.time())):
                log.info("no job is running" if watch.feeds else "no node has run a job long enough for a window")
            _print_rounds([records], form)
            return
        signal.signal(signal.SIGTERM, exit_at_once)
        checked = listing(pair.source.location for pair in watch.scorer.pairs) or "the nodes"
        log.info("checking %s every %g s", checked, timing.period)
        _print_rounds(watch.rounds(), form)


def _print_rounds(rounds: Iterable[Sequence[Record]], form: str) -> None:
    """Tables for each round, without the healthy nodes; but one header for all of a CSV."""
    from aadhpc.diagnosis.culprits import describe_culprit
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
            unwell = [node for node in nodes if node["label"] != "healthy"]
            print_records(({**one, "culprit": describe_culprit(one["culprit"])} for one in unwell), form, _NODE_TABLE)
            log.info("%d of %d nodes are healthy", len(nodes) - len(unwell), len(nodes))
