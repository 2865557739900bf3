import logging
import time
from pathlib import Path
from typing import TYPE_CHECKING

import click
from msgspec.structs import replace

from aadhpc.cli import options
from aadhpc.cli.output import Record, exit_for, print_records, progress_bar
from aadhpc.core.config import Config
from aadhpc.core.errors import AadError, InputError
from aadhpc.core.times import DAY
from aadhpc.training.recipe import RecipeName

if TYPE_CHECKING:
    from aadhpc.service.retraining.run import Outcome

_SHOWN = (
    "path",
    "model",
    "recipe",
    "jobs",
    "left_out",
    "threshold",
    "recall",
    "false_alarm_rate",
    "cases_a_day",
    "live",
)

log = logging.getLogger(__name__)


@click.group("model")
def command() -> None:
    """Retrain the live model, see what a new one would change, put it live, or go back.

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
    """List the recent verdicts that the model NEW would change, beginning with what would be lost. Changes nothing.

    \b
    Example:
      aad model compare site.model --days 30
    """
    from aadhpc.scoring.live_model import goes_in_probe_model
    from aadhpc.scoring.model import load_model
    from aadhpc.service.retraining.changes import Change, change_of, losses_first, summary
    from aadhpc.site import Site
    from aadhpc.store.verdicts import VerdictStore
    from aadhpc.training.fitness import caution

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
    changed: list[Change] = []
    with progress_bar("Scoring", len(runs)) as bar:
        for verdict in scorer.verdicts(runs, site.job_records()):
            changed += filter(None, [change_of(recent[verdict.job.key], verdict)])
            bar.advance()
    for line in summary(changed):
        log.info("%s", line)
    if warning := caution(model):
        log.warning("%s", warning)
    print_records(losses_first(changed), form)
    log.info("model %s would change %d of %d verdicts", model.id, len(changed), len(runs))
    if len(runs) < len(recent):
        log.warning("%d more were not compared, because their jobs are not in the job records", len(recent) - len(runs))


@command.command()
@click.argument("new", type=options.PATH)
@click.option("--force", is_flag=True, help="Even if it catches nothing, or is clearly worse than the live one.")
@options.configured("model", "source", "probe", "jobs", "store", "timezone")
def use(config: Config, new: Path, force: bool) -> None:
    """Check the model NEW, make a copy of it the live one, and keep the present one to go back to.

    \b
    Example:
      aad model use site.model
    """
    from aadhpc.scoring.live_model import check_detector, goes_in_probe_model, put_live
    from aadhpc.scoring.model import load_model
    from aadhpc.service.retraining.places import Place
    from aadhpc.service.retraining.vetting import fault_at
    from aadhpc.training.fitness import caution

    check_detector(model := load_model(new))
    if goes_in_probe_model(model, config) and not options.was_given("model"):
        place = Place.at(config.probe.model, is_probes=True)
    else:
        place = Place.at(config.model, is_probes=model.settings.series.is_probes)
    if not force and (fault := fault_at(config, place, new)):
        raise InputError(f"model {model.id} is not put live: {fault}; --force overrides this")
    if warning := caution(model):
        log.warning("%s", warning)
    log.info("model %s is live in %s", put_live(new, place.path).id, place.path)


@command.command()
@click.option("--starter", is_flag=True, help="Go back to the starter model, whatever came between.")
@options.configured("model", "source")
def rollback(config: Config, starter: bool) -> None:
    """Go back to the model that was live before. Before your first one, that was the starter.

    Of `model` and `probe.model`, it takes the one that changed last. --model names the other.

    \b
    Example:
      aad model rollback
    """
    from aadhpc.scoring.live_model import changed_last, put_live, roll_back
    from aadhpc.service.retraining.places import Place
    from aadhpc.site import Site

    place = Place.named(config.model if options.was_given("model") else changed_last(config), config)

    def its_starter() -> Path:
        if not (folder := place.starter(Site(config))):
            raise InputError(f"no starter model reads the metrics of {place.path}; choose a model with `aad model use`")
        return folder

    model = put_live(its_starter(), place.path) if starter else roll_back(place.path, its_starter)
    log.info("model %s is live in %s", model.id, place.path)


@command.command()
@click.option(
    "--labels",
    type=options.PATH,
    multiple=True,
    metavar="FILE",
    help="What `aad campaign` wrote. Default: retrain.labels.",
)
@click.option("--since", metavar="TIME", help="Learn from jobs that ended after this. Default: retrain.days ago.")
@click.option("--until", metavar="TIME", help="And before this.")
@click.option(
    "--cases-a-day",
    type=click.FloatRange(0, min_open=True),
    metavar="N",
    help="How many the model may open. Default: retrain.cases_a_day.",
)
@click.option("--recipe", type=click.Choice(["default", "forest"]), help="Fit only the network, or only the forest.")
@click.option("--batches", type=click.IntRange(1), help="How long to train the network. Default: the recipe's.")
@click.option("--seed", type=options.SEED, default=0, show_default=True)
@click.option("--out", type=options.PATH, metavar="FOLDER", help="The new model. Default: beside the live one.")
@click.option("--dry-run", is_flag=True, help="Train and check, but put nothing live.")
@click.option("--force", is_flag=True, help="Put it live even if it fails the checks.")
@options.configured("model", "source", "probe", "jobs", *options.SERIES_FLAGS, "timezone", "cluster", "store")
@options.output_format
def retrain(
    config: Config,
    labels: tuple[Path, ...],
    since: str | None,
    until: str | None,
    cases_a_day: float | None,
    recipe: RecipeName | None,
    batches: int | None,
    seed: int,
    out: Path | None,
    dry_run: bool,
    force: bool,
    form: str,
) -> None:
    """Train on recent jobs, closed cases and decoys, check the result, and put it live or say why not.

    It retrains both `probe.model` and `model` if they are set, or only the one that --model names. It exits with 1 if
    a model fails the checks.

    \b
    Example:
      aad model retrain --labels labels.csv --cases-a-day 2
    """
    from aadhpc.cli.inputs import time_flags
    from aadhpc.service.retraining import run
    from aadhpc.service.retraining.places import Place, configured_places
    from aadhpc.service.retraining.recent import Period

    given = {"labels": tuple(map(str, labels)), "cases_a_day": cases_a_day}
    config = replace(config, retrain=replace(config.retrain, **{key: value for key, value in given.items() if value}))
    period = Period(*time_flags(config, since, until), config.retrain.days)
    places = [Place.named(config.model, config)] if options.was_given("model") else configured_places(config)
    if out and len(places) > 1:
        raise InputError("--out holds one model, and this site has two; name one of them with --model")
    plan = run.Plan(period, [recipe] if recipe else run.RECIPES, batches, seed, out, dry_run, force)
    rows, errors = [], []
    for place in places:
        try:
            with progress_bar("Retraining", None) as bar:
                outcome = run.retrain(config, place, plan, bar.show)
            rows.append(_row(outcome))
            _report(outcome, force)
        except AadError as error:
            log.error("%s is left as it was: %s", place.path, error)
            errors.append(error)
    print_records(rows, form, _SHOWN)
    exit_for(errors)


def _row(outcome: "Outcome") -> Record:
    model = outcome.model
    return {
        "path": str(outcome.place.path),
        "model": model.id,
        "recipe": model.training["recipe"]["name"],
        "jobs": outcome.jobs,
        "left_out": outcome.left_out,
        "threshold": model.settings.threshold,
        **model.training["test"],
        "cases_a_day": model.training["calibration"]["expected"],
        "live": outcome.is_live,
        "fault": outcome.fault,
        "folder": str(outcome.folder),
    }


def _report(outcome: "Outcome", is_forced: bool) -> None:
    model, folder = outcome.model.id, outcome.folder
    if outcome.fault and not is_forced:
        raise AadError(f"model {model} in {folder} is not fit to go live: {outcome.fault}")
    if outcome.fault:
        log.warning("model %s is not fit to go live: %s", model, outcome.fault)
    if outcome.is_live:
        log.info("model %s is live in %s; `aad model rollback` goes back", model, outcome.place.path)
    else:
        log.info("model %s is in %s; `aad model use` puts it live", model, folder)
