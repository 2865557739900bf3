import logging
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from aadhpc.cli import options
from aadhpc.cli.output import print_records, progress_bar
from aadhpc.core.config import Config
from aadhpc.core.errors import InputError, suggestion
from aadhpc.core.times import DAY
from aadhpc.ensemble.plan import BAG_SECONDS, METHODS, Plan, require_libraries

if TYPE_CHECKING:
    from aadhpc.ensemble.tasks import Workers

_FIGURES = ("n", "accuracy", "accuracy_low", "accuracy_high", "precision", "recall", "f1", "auc")
_ONLY_FOR_TRAINING = ("out", "plot", "methods", "bags", "iterations", "target", "most_features", "asynchronous")

log = logging.getLogger(__name__)


def _listed(context: click.Context, parameter: click.Parameter, given: Sequence[str]) -> tuple[str, ...]:
    return options.split_names(*given)


def _methods(context: click.Context, parameter: click.Parameter, given: Sequence[str]) -> tuple[str, ...]:
    names = options.split_names(*given)
    for name in names:
        if name not in METHODS:
            raise click.BadParameter(f"there is no method {name!r}. {suggestion(name, METHODS)}")
    return tuple(method for method in METHODS if method in names) or METHODS


@click.command("ensemble")
@click.argument("table", type=options.PATH)
@click.option("--label", metavar="COLUMN", help="The column to learn, or to check a saved model against.")
@click.option("--drop", metavar="A,B", multiple=True, callback=_listed, help="Columns to leave out, such as ids.")
@click.option("--test", type=options.PATH, metavar="TABLE", help="Test on this. Default: a fifth of TABLE.")
@click.option("--out", type=options.PATH, metavar="FOLDER", help="The model to write.")
@click.option("--model", type=options.PATH, metavar="FOLDER", help="Score with this model, and train none.")
@click.option("--plot", type=options.PATH, metavar="FILE", help="Draw the accuracies by iteration.")
@click.option("--methods", metavar="A,B", multiple=True, callback=_methods, help=f"Default: {', '.join(METHODS)}.")
@click.option("--bags", type=click.IntRange(1, 1000), default=Plan.bags, show_default=True, help="For each method.")
@click.option("--iterations", type=click.IntRange(1, 100), default=Plan.iterations, show_default=True, help="At most.")
@click.option(
    "--target",
    type=click.FloatRange(0, 1),
    default=Plan.target,
    show_default=True,
    metavar="ACCURACY",
    help="Stop once the vote has this on the validation rows.",
)
@click.option(
    "--features",
    "most_features",
    type=click.IntRange(1, 2000),
    default=Plan.most_features,
    show_default=True,
    help="Keep at most this many.",
)
@click.option("--workers", type=click.IntRange(1, 1024), help="Local processes. Default: one a core, up to 8.")
@click.option("--async", "asynchronous", is_flag=True, help="Let no method wait for another. Not reproducible.")
@click.option(
    "--bag-timeout",
    type=click.FloatRange(0, 7 * DAY, min_open=True),
    default=BAG_SECONDS,
    show_default=True,
    metavar="SECONDS",
    help="Leave out a method that takes longer on one bag.",
)
@click.option("--seed", type=options.SEED, default=0, show_default=True)
@options.configured()
@options.output_format
def command(
    config: Config,
    table: Path,
    label: str | None,
    drop: tuple[str, ...],
    test: Path | None,
    out: Path | None,
    model: Path | None,
    plot: Path | None,
    workers: int | None,
    bag_timeout: float,
    form: str,
    **plan: Any,
) -> None:
    """Train and test the UC2B ensemble on any labelled table, or score a table with a saved one.

    TABLE is CSV or Parquet, and may be zipped. Under mpirun or srun, the ranks share the work.
    With both --model and --test, the --test table is scored, and TABLE is not read.

    \b
    Examples:
      aad ensemble flows.csv --label attack --drop id --out flows.model
      aad ensemble today.csv --model flows.model
    """
    from aadhpc.ensemble.launcher import open_workers, served_as_worker

    if model:
        _refuse_training_flags()
    elif not label:
        raise InputError("give --label, the column to learn; or --model, to score with a saved ensemble")
    if served_as_worker():
        return
    with open_workers(workers, bag_timeout) as pool:
        if model:
            if test and test != table:
                log.warning("scoring %s, the --test table; with --model, %s is not read", test, table)
            _score(model, test or table, label, form)
        elif label:
            _train(table, label, drop, test, out, plot, Plan(**plan), pool, form)


def _refuse_training_flags() -> None:
    context = click.get_current_context()
    for flag in context.command.params:
        if flag.name in _ONLY_FOR_TRAINING and context.get_parameter_source(flag.name) is not ParameterSource.DEFAULT:
            raise InputError(f"{flag.opts[0]} is for training, and --model scores with a saved ensemble; give only one")


def _score(folder: Path, table: Path, label: str | None, form: str) -> None:
    from aadhpc.ensemble.scoring import load_table_model, score_table

    records = score_table(load_table_model(folder), table, label)
    if form != "json":
        records = ({key: value for key, value in one.items() if not isinstance(value, dict)} for one in records)
    print_records(records, form)


def _train(
    table: Path,
    label: str,
    drop: Sequence[str],
    test: Path | None,
    out: Path | None,
    plot: Path | None,
    plan: Plan,
    workers: "Workers",
    form: str,
) -> None:
    require_libraries()
    from aadhpc.core.files import check_replaceable
    from aadhpc.ensemble.scoring import MANIFEST
    from aadhpc.ensemble.study import read_sides, study
    from aadhpc.learning.plots import check_plottable

    if out:
        check_replaceable(out, MANIFEST)
    if plot:
        check_plottable(plot)
    with progress_bar("Reading", None) as bar:
        done = study(read_sides(table, label, drop, test, plan.seed), plan, workers, bar.show)
    if out:
        done.save(out, plan)
        log.info("model %s is in %s", done.results[-1]["model"], out)
    if plot:
        done.plot(plot)
    print_records(done.results, form, ["method", "weight", "validation", *_FIGURES])
