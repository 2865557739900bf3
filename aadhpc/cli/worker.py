import logging
import signal
from pathlib import Path

import click

from aadhpc.cli import options
from aadhpc.cli.output import exit_for
from aadhpc.core.config import Config
from aadhpc.core.errors import listing

log = logging.getLogger(__name__)


@click.command("worker")
@click.option("--once", is_flag=True, help="Finish the jobs that are in the spool now, then exit.")
@options.configured("source", *options.MODEL_FLAGS, "spool", "wait", *options.VERDICT_FLAGS, "timezone", "cluster")
def command(config: Config, once: bool) -> None:
    """Score each job that the hook notes in the spool, and write its verdict.

    A job stays in the spool until its verdict is stored and logged, and its comment written or recorded as
    skipped. SIGTERM stops the worker after the job in hand.

    \b
    Example:
      aad worker --source /shared/profile --field none
    """
    from aadhpc.service.assessor import scoring_service
    from aadhpc.service.spool import Spool
    from aadhpc.service.worker import Worker
    from aadhpc.slurm.accounting import is_chosen
    from aadhpc.store.waiting import stop_waiting

    spool = Spool(Path(config.worker.spool), lambda cluster: is_chosen(cluster, config.slurm))
    with scoring_service(config) as (assessor, publisher):
        worker = Worker(spool, assessor, publisher)

        def stop(*_: object) -> None:
            worker.stop()
            stop_waiting()

        signal.signal(signal.SIGTERM, stop)
        if once:
            exit_for(worker.drain())
        else:
            sources = listing(pair.source.location for pair in assessor.scorer.pairs)
            log.info("watching %s, for telemetry in %s", config.worker.spool, sources)
            worker.serve()
