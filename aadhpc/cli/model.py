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

    The live model is at the path that `model` has in the configuration, or `probe.model` if it reads the
    probe's counts. A running worker follows it.

    \b
    Example:
      aad model compare site.model && aad model use site.model
    """


@command.command()
@click.argument("new", type=options.PATH)
@click.option("--days", type=click.FloatRange(0), default=7, show_default=True, help="How far back to go.")
@click.option("--limit", type=click.IntRange(1), default=5000, show_default=True, help="At most this many, the newest.")
@options.configured("source", "probe", "jobs", "store", "timezone")
@options.output_format
def compare(config: Config, new: Path, days: float, limit: int, form: str) -> None:
    """List the recent verdicts that the model NEW would change. Changes nothing.

    \b
    Example:
      aad model compare site.model --days 30
    """
    from aadhpc.scoring.live_model import goes_in_probe_model
    from aadhpc.scoring.model import load_model
    from aadhpc.site import Site
    from aadhpc.store.verdicts import VerdictStore

    model = load_model(new)
    if goes_in_probe_model(model, config):
        site = Site(replace(config, probe=replace(config.probe, model=str(new))))
    else:
        site = Site(replace(config, model=str(new)))
    scorer = site.scorer()
    scorer.check_detectors()
    scorer.check()
    if all(pair.model.id != model.id for pair in scorer.pairs):
        raise InputError(f"model {model.id} reads the probe's counts; set probe.source, or give --probe")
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
    log.info("model %s would change %d of %d verdicts", model.id, len(changed), len(runs))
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
    from aadhpc.scoring.live_model import goes_in_probe_model, put_live
    from aadhpc.scoring.model import load_model

    if goes_in_probe_model(load_model(new), config) and not options.was_given("model"):
        live = _live_path(config.probe.model, "probe: {model: /var/lib/aadhpc/probe-model}")
    else:
        live = _live_path(config.model)
    log.info("model %s is live in %s", put_live(new, live).id, live)


@command.command()
@options.configured("model")
def rollback(config: Config) -> None:
    """Go back to the model that was live before.

    Of `model` and `probe.model`, it takes the one that changed last. --model names the other.

    \b
    Example:
      aad model rollback
    """
    from aadhpc.scoring.live_model import changed_last, roll_back

    live = _live_path(config.model if options.was_given("model") else changed_last(config))
    log.info("model %s is live again in %s", roll_back(live).id, live)


def _live_path(configured: str | None, setting: str = "model: /var/lib/aadhpc/model") -> Path:
    if configured is None:
        raise InputError(f"the live model has no place yet; set `{setting}`, and then restart the worker")
    return Path(configured)
