import dataclasses
import logging
from pathlib import Path
from typing import TYPE_CHECKING, get_args

import click

from aadhpc.cli import options
from aadhpc.cli.output import print_records, progress_bar
from aadhpc.core.config import Config
from aadhpc.training.recipe import RecipeName

if TYPE_CHECKING:
    from aadhpc.training.train import SplitBy

log = logging.getLogger(__name__)


@click.command("train")
@click.argument("folder", metavar="DATASET", type=options.PATH)
@click.option("--out", type=options.PATH, required=True, metavar="FOLDER", help="The model to write.")
@click.option(
    "--recipe",
    type=click.Choice(get_args(RecipeName)),
    default="default",
    help="`thesis` is the network as published, and `forest` a baseline without one.",
)
@click.option(
    "--split-by",
    type=click.Choice(["job", "group", "user", "time"]),
    help="What stays on one side of the split. Default: group, if the labels have one.",
)
@click.option("--batches", type=click.IntRange(1), help="How long to train a network. Default: the recipe's.")
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0, show_default=True)
@options.configured()
@options.output_format
def command(
    config: Config,
    folder: Path,
    out: Path,
    recipe: RecipeName,
    split_by: "SplitBy | None",
    batches: int | None,
    seed: int,
    form: str,
) -> None:
    """Train a model on a dataset, test it on the fifth that was held out, and export it.

    The labels `normal` and `abuse` make a detector. Any others make a classifier.

    \b
    Example:
      aad-train site.dataset --out site.model
    """
    from aadhpc.training.dataset import Dataset
    from aadhpc.training.train import CARD, choose_recipe, train

    dataset = Dataset(folder)
    chosen = choose_recipe(dataset, recipe)
    chosen = dataclasses.replace(chosen, batches=batches or chosen.batches)
    split_by = split_by or ("group" if any(example.group for example in dataset.examples) else "job")
    with progress_bar("Training", None if recipe == "forest" else chosen.batches) as bar:
        model = train(dataset, out, chosen, split_by, seed, lambda loss: bar.advance())
    log.info("model %s is in %s; read %s before using it", model.id, out, out / CARD)
    print_records([{"model": model.id} | model.training["test"]], form)
