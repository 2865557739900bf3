import dataclasses
import logging
from pathlib import Path

import click

from aadhpc.cli import options
from aadhpc.cli.output import print_records, progress_bar
from aadhpc.core.config import Config
from aadhpc.training.recipe import Recipe

log = logging.getLogger(__name__)


@click.command("train")
@click.argument("folder", metavar="DATASET", type=options.PATH)
@click.option("--out", type=options.PATH, required=True, metavar="FOLDER", help="The model to write.")
@click.option("--recipe", type=click.Choice(["default"]), default="default", help="The kind of model.")
@click.option(
    "--split-by",
    type=click.Choice(["job", "group"]),
    help="What stays on one side of the split. Default: group, if the labels have one.",
)
@click.option("--batches", type=click.IntRange(1), default=Recipe.batches, show_default=True, help="How long to train.")
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0, show_default=True)
@options.configured()
@options.output_format
def command(
    config: Config,
    folder: Path,
    out: Path,
    recipe: str,
    split_by: str | None,
    batches: int,
    seed: int,
    form: str,
) -> None:
    """Train a model on a dataset, test it on the fifth that was held out, and export it.

    \b
    Example:
      aad-train site.dataset --out site.model
    """
    from aadhpc.training.dataset import Dataset
    from aadhpc.training.train import CARD, train

    dataset = Dataset(folder)
    by_group = split_by == "group" or (split_by is None and any(example.group for example in dataset.examples))
    with progress_bar("Training", batches) as bar:
        chosen = dataclasses.replace(Recipe(), batches=batches)
        model = train(dataset, out, chosen, "group" if by_group else "job", seed, lambda loss: bar.advance())
    log.info("model %s is in %s; read %s before using it", model.id, out, out / CARD)
    print_records([{"model": model.id} | model.training["test"]], form)
