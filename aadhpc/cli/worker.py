import contextlib
import logging
import signal
from functools import partial
from pathlib import Path

import click

from aadhpc.cli import options
from aadhpc.core.config import Config
from aadhpc.core.errors import InputError

log = logging.getLogger(__name__)


@click.command("worker")
@click.option("--once", is_flag=True, help="Finish the jobs that are in the spool now, then exit.")
@options.configured("source", "model", "spool", "wait", *options.VERDICT_FLAGS, "timezone")
def command(config: Config, once: bool) -> None:
    """Score each job that the hook notes in the spool, and write its verdict.

    A job stays in the spool until its verdict is stored and logged, and its comment written or recorded as
    skipped. SIGTERM stops the worker after the job in hand.

    \b
    Example:
      aad worker --source /shared/profile --field none
    """
    from aadhpc.scoring.live_model import LiveModel
    from aadhpc.scoring.scorer import check_source
    from aadhpc.scoring.store import VerdictStore
    from aadhpc.service.publisher import Publisher
    from aadhpc.service.spool import Spool
    from aadhpc.service.worker import Worker
    from aadhpc.slurm.accounting import open_accounting

    source = options.source_of(config)
    model, spool = LiveModel(config.model, partial(check_source, source)), Spool(Path(config.worker.spool))
    accounting = open_accounting(config.slurm)
    with contextlib.closing(VerdictStore(Path(config.verdicts.store))) as store:
        publisher = Publisher(store, accounting, config.verdicts)
        worker = Worker(spool, accounting, source, model.current, store, publisher, config.worker.telemetry_wait)
        signal.signal(signal.SIGTERM, lambda *_: worker.stop())
        if not once:
            log.info("watching %s, with model %s on %s", config.worker.spool, model.current().id, source.location)
            worker.serve()
        elif errors := worker.drain():
            click.get_current_context().exit(2 if all(isinstance(error, InputError) for error in errors) else 1)
