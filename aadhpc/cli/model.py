import logging
import time
from collections.abc import Iterator
from pathlib import Path

import click
from msgspec.structs import replace

from aadhpc.cli import options
from aadhpc.cli.output import Record, print_records, progress_bar
from aadhpc.core.config import Config
from aadhpc.core.errors import InputError
from aadhpc.core.times import DAY

log = logging.getLogger(__name__)


@click.group("model")
def command() -> None:
    """See what a new model would change, put it live, or go back.

    The live model is at the path that `model` has in the configuration. A running worker follows it.

    \b
    Example:
      aad model compare site.model && aad model use site.model
    """


@command.command()
@click.argument("new", type=options.PATH)
@click.option("--days", type=click.FloatRange(0), default=7, show_default=True, help="How far back to go.")
@click.option("--limit", type=click.IntRange(1), default=5000, show_default=True, help="At most this many, the newest.")
@options.configured("source", "jobs", "store", "timezone")
@options.output_format
def compare(config: Config, new: Path, days: float, limit: int, form: str) -> None:
    """List the recent verdicts that the model NEW would change. Changes nothing.

    \b
    Example:
      aad model compare site.model --days 30
    """
    from aadhpc.site import Site
    from aadhpc.store.verdicts import VerdictStore

    site = Site(replace(config, model=str(new)))
    scorer = site.scorer()
    scorer.check_detectors()
    scorer.check()
    with VerdictStore.of(config.verdicts, "read") as store:
        recent = {stored.run: stored.record for stored in store.recent(time.time() - days * DAY, limit)}
    runs = site.job_records().runs_of(sorted({record["raw_id"] for record in recent.values()}))
    runs = [run for run in runs if run.key in recent and run.finished]

    def changes() -> Iterator[Record]:
        for run, verdict in zip(runs, scorer.verdicts(runs, site.job_records()), strict=True):
            old = recent[run.key]
            bar.advance()
            if verdict.verdict != old["verdict"]:
                yield (
                    {"job_id": run.job_id, "user": run.user}
                    | {f"old_{key}": old[key] for key in ("verdict", "score", "reason")}
                    | {"verdict": verdict.verdict, "score": verdict.score, "reason": verdict.reason}
                )

    with progress_bar("Scoring", len(runs)) as bar:
        changed = list(changes())
    print_records(changed, form)
    log.info("model %s would change %d of %d verdicts", site.pair.model.id, len(changed), len(runs))
    if len(runs) < len(recent):
        log.warning("%d more were not compared, because their jobs are not in the job records", len(recent) - len(runs))


@command.command()
@click.argument("new", type=options.PATH)
@options.configured("model")
def use(config: Config, new: Path) -> None:
    """Make a copy of the model NEW the live one, and keep the present one to go back to.

    \b
    Example:
      aad model use site.model
    """
    from aadhpc.scoring.live_model import put_live

    log.info("model %s is live in %s", put_live(new, _live_path(config)).id, config.model)


@command.command()
@options.configured("model")
def rollback(config: Config) -> None:
    """Go back to the model that was live before.

    \b
    Example:
      aad model rollback
    """
    from aadhpc.scoring.live_model import roll_back

    log.info("model %s is live again in %s", roll_back(_live_path(config)).id, config.model)


def _live_path(config: Config) -> Path:
    if config.model is None:
        raise InputError(
            "the live model has no place yet; set `model: /var/lib/aadhpc/model`, and then restart the worker"
        )
    return Path(config.model)
