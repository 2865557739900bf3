import logging
from pathlib import Path

import click

from aadhpc.cli import options
from aadhpc.cli.output import print_records
from aadhpc.core.config import Config

log = logging.getLogger(__name__)


@click.command("evaluate")
@click.argument("folder", metavar="DATASET", type=options.PATH)
@click.option("--by", type=click.Choice(["group", "job"]), help="Show verdicts for each, in place of the figures.")
@options.configured("model")
@options.output_format
def command(config: Config, folder: Path, by: str | None, form: str) -> None:
    """Measure a model on a dataset's labelled jobs.

    Only `suspect` counts as a positive. Unsure and unscored jobs stay in every denominator. A classifier's
    figures are averages over its labels.

    \b
    Example:
      aad evaluate site.dataset --model site.model
    """
    from aadhpc.scoring.model import load_model, model_folder
    from aadhpc.training.dataset import Dataset
    from aadhpc.training.evaluation import by_group, check_compatible, evaluate, figures
    from aadhpc.training.folds import trained_runs
    from aadhpc.training.starters import starter_like

    dataset = Dataset(folder)
    chosen = config.model or starter_like(dataset.spec)
    model = load_model(chosen)
    check_compatible(dataset, model)
    trained_on = trained_runs(model_folder(chosen))
    if seen := sum(example.job.key in trained_on for example in dataset.examples):
        log.warning(
            "the model was trained on %d of these %d jobs, so the figures flatter it",
            seen,
            len(dataset.examples),
        )
    results = evaluate(dataset, dataset.examples, model)
    is_detector = model.settings.is_detector
    if by == "job":
        rows = (
            {"job_id": example.job_id, "group": example.group, "label": example.label}
            | ({} if is_detector else {"predicted": verdict.label})
            | {"verdict": verdict.verdict, "score": verdict.score, "reason": verdict.reason}
            for example, verdict in results
        )
        print_records(rows, form)
    elif by == "group":
        print_records(by_group(results, is_detector=is_detector), form)
    else:
        print_records([{"model": model.id} | figures(results, is_detector=is_detector)], form)
