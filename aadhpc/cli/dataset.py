import logging
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import click

from aadhpc.cli import options
from aadhpc.cli.output import print_records, progress_bar
from aadhpc.core.config import Config
from aadhpc.core.errors import listing
from aadhpc.core.job import Job

log = logging.getLogger(__name__)


@click.command("dataset")
@click.option("--labels", type=options.PATH, required=True, metavar="FILE", help="job_id,label[,group]")
@click.option("--group-column", metavar="NAME", help="The column of the labels to use as the group.")
@click.option("--out", type=options.PATH, required=True, metavar="FOLDER", help="The dataset to write.")
@options.configured("source", "jobs", *options.SERIES_FLAGS, "model", "timezone", "cluster")
@options.output_format
def command(config: Config, labels: Path, group_column: str | None, out: Path, form: str) -> None:
    """Assemble the series of labelled jobs into a dataset, for training or evaluation.

    With --model, the dataset has that model's metrics and step.

    \b
    Example:
      aad-dataset --source /shared/profile --labels labels.csv --out site.dataset
    """
    from aadhpc.cli.inputs import PLACEMENT, job_source, series_spec
    from aadhpc.training.dataset import write_dataset
    from aadhpc.training.labels import Label, label_runs, read_labels
    from aadhpc.training.sampler import unbroken_runs

    source, labelled = options.source_of(config), read_labels(labels, group_column)
    runs = label_runs(labelled, job_source(config, PLACEMENT).runs_of(list(labelled)))
    spec = series_spec(config, source, [job for job, _ in runs])
    with progress_bar("Assembling", len(runs)) as bar:

        def counted() -> Iterator[tuple[Job, Label]]:
            for run in runs:
                yield run
                bar.advance()

        dataset = write_dataset(out, source, spec, counted())
    unusable = [example for example in dataset.examples if not any(unbroken_runs(dataset, example))]
    if unusable:
        log.warning("too little telemetry to train on for job %s", listing(example.job_id for example in unusable))
    log.info("%s has %d channels, with a step of %g s", out, len(spec.channel_names), spec.step)
    every, lacking = (Counter(example.label for example in part) for part in (dataset.examples, unusable))
    print_records(
        ({"label": label, "jobs": count, "usable": count - lacking[label]} for label, count in sorted(every.items())),
        form,
    )
