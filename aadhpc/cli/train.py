import dataclasses
import logging
from pathlib import Path
from typing import TYPE_CHECKING, get_args

import click

from aadhpc.cli import options
from aadhpc.cli.output import print_records, progress_bar
from aadhpc.core.config import Config
from aadhpc.core.errors import InputError
from aadhpc.core.times import DAY
from aadhpc.training.recipe import RecipeName

if TYPE_CHECKING:
    from aadhpc.training.folds import SplitBy

_FALSE_ALARMS = 0.01

log = logging.getLogger(__name__)


@click.command("train")
@click.argument("folders", metavar="DATASET...", type=options.PATH, nargs=-1, required=True)
@click.option("--out", type=options.PATH, required=True, metavar="FOLDER", help="The model to write.")
@click.option(
    "--recipe",
    type=click.Choice(get_args(RecipeName)),
    default="default",
    help="`thesis` is the network as published, `forest` a baseline without one, and `uc2b` an ensemble.",
)
@click.option(
    "--split-by",
    type=click.Choice(["job", "group", "user", "time"]),
    help="What stays on one side of the split. Default: group, if the labels have one.",
)
@click.option(
    "--false-alarms", type=click.FloatRange(0, 1, min_open=True), metavar="SHARE", help="Of normal jobs. Default: 0.01."
)
@click.option(
    "--alerts-a-day",
    type=click.FloatRange(0, min_open=True),
    metavar="N",
    help="The same budget, as false alerts a day.",
)
@click.option(
    "--threshold",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    metavar="SCORE",
    help="A fixed one, in place of a budget and of validation.",
)
@click.option(
    "--coarsest-step",
    type=click.FloatRange(0.001, DAY),
    metavar="SECONDS",
    help="Also learn from slower sampling, up to this period.",
)
@click.option("--imbalanced", is_flag=True, help="Show labels as often as they occur, and not equally often.")
@click.option("--batches", type=click.IntRange(1), help="How long to train a network. Default: the recipe's.")
@click.option("--seed", type=options.SEED, default=0, show_default=True)
@options.configured()
@options.output_format
def command(
    config: Config,
    folders: tuple[Path, ...],
    out: Path,
    recipe: RecipeName,
    split_by: "SplitBy | None",
    false_alarms: float | None,
    alerts_a_day: float | None,
    threshold: float | None,
    coarsest_step: float | None,
    imbalanced: bool,
    batches: int | None,
    seed: int,
    form: str,
) -> None:
    """Train a model on one dataset or several, test it on jobs that were held out, and export it.

    The labels `normal` and `abuse` make a detector. Any others make a classifier. After an interruption, the same
    command resumes.

    \b
    Example:
      aad-train site.dataset --out site.model
    """
    from aadhpc.training.card import CARD
    from aadhpc.training.dataset import Dataset
    from aadhpc.training.fitness import caution
    from aadhpc.training.threshold import budget_for
    from aadhpc.training.train import Choices, choose_recipe, train

    if sum(given is not None for given in (false_alarms, alerts_a_day, threshold)) > 1:
        raise InputError("give only one of --false-alarms, --alerts-a-day and --threshold")
    dataset = Dataset(*folders)
    chosen = choose_recipe(dataset, recipe)
    choices = Choices(
        recipe=dataclasses.replace(
            chosen, batches=batches or chosen.batches, coarsest_step=coarsest_step, balanced=not imbalanced
        ),
        split_by=split_by or ("group" if any(example.group for example in dataset.examples) else "job"),
        seed=seed,
        false_alarms=budget_for(alerts_a_day, dataset.examples) if alerts_a_day else false_alarms or _FALSE_ALARMS,
        threshold=threshold,
    )
    with progress_bar("Preparing", None) as bar:
        model = train(dataset, out, choices, bar.show)
    if warning := caution(model):
        log.warning("%s", warning)
    log.info("model %s is in %s; read %s before using it", model.id, out, out / CARD)
    print_records([{"model": model.id} | model.training["test"]], form)
