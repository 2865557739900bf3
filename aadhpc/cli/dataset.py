import logging
import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from aadhpc.cli import options
from aadhpc.cli.output import print_records, progress_bar
from aadhpc.core.config import Config
from aadhpc.core.errors import InputError, listing
from aadhpc.core.job import Job
from aadhpc.jobs.outside import is_outside

if TYPE_CHECKING:
    from aadhpc.core.metrics import SeriesSpec
    from aadhpc.site import Site
    from aadhpc.training.labels import Label
    from aadhpc.training.reviewed import Reviewed

log = logging.getLogger(__name__)


@click.command("dataset")
@click.option("--labels", type=options.PATH, metavar="FILE", help="job_id,label[,group]")
@click.option("--group-column", metavar="NAME", help="The column of the labels to use as the group.")
@click.option(
    "--unlabelled-normal",
    is_flag=True,
    help="Take the other jobs of --since to --until as normal, unless they look like the abuse or are in an open case.",
)
@click.option(
    "--label-by",
    type=click.Choice(["account", "user", "partition", "name"]),
    help="Label jobs by this, for a classifier.",
)
@options.time_range
@click.option("--out", type=options.PATH, required=True, metavar="FOLDER", help="The dataset to write.")
@options.configured("source", "probe", "jobs", *options.SERIES_FLAGS, "model", "timezone", "cluster", "store")
@options.output_format
def command(
    config: Config,
    labels: Path | None,
    group_column: str | None,
    unlabelled_normal: bool,
    label_by: str | None,
    since: str | None,
    until: str | None,
    out: Path,
    form: str,
) -> None:
    """Assemble the series of labelled jobs into a dataset, for training or evaluation.

    Judgements that `aad label` recorded are added, and override the file. With --model, the dataset has that
    model's metrics and step.

    \b
    Example:
      aad-dataset --source /shared/profile --labels labels.csv --out site.dataset
    """
    from aadhpc.cli.inputs import series_source, time_flags
    from aadhpc.site import Site
    from aadhpc.training.dataset import write_dataset
    from aadhpc.training.fitting import is_usable
    from aadhpc.training.labels import as_normal, label_by_field, read_labels, unlabelled
    from aadhpc.training.lookalikes import without_lookalikes

    if label_by and (labels or unlabelled_normal):
        raise InputError("--label-by gives every job its label; leave out --labels and --unlabelled-normal")
    site, period = Site(config), time_flags(config, since, until)
    if (since or until) and not (label_by or unlabelled_normal):
        log.warning("--since and --until count only with --unlabelled-normal or --label-by")
    source = series_source(site)
    history = site.find_jobs((), *period) if label_by or unlabelled_normal else []
    rest, assumed = list[Job](), list[Job]()
    if label_by:
        runs = label_by_field(history, label_by)
    else:
        of_file = read_labels(labels, group_column) if labels else {}
        reviewed = _reviewed(config, of_file, period[0])
        runs = reviewed.labelled(of_file, site.job_records())
        assumed = reviewed.beyond_doubt(rest := unlabelled(history, runs))
        if not (runs := runs + as_normal(assumed)):
            raise InputError("no job has a label; give --labels, --label-by or --unlabelled-normal, or use `aad label`")
    spec = _spec(site, [job for job, _ in runs])
    runs = [(job, label) for job, label in runs if spec.is_probes or not is_outside(job.job_id)]
    with progress_bar("Assembling", len(runs)) as bar:

        def counted() -> Iterator[tuple[Job, "Label"]]:
            for run in runs:
                yield run
                bar.advance()

        dataset = write_dataset(out, source, spec, counted())
    if assumed:
        dataset = without_lookalikes(dataset, {job.key for job in assumed})
    left_out = len(rest) - len(assumed) + len(runs) - len(dataset.examples)
    if rest:
        log.info("of %d unlabelled jobs, %d are left out and %d are normal", len(rest), left_out, len(rest) - left_out)
    unusable = [example for example in dataset.examples if not is_usable(dataset, example)]
    if unusable:
        log.warning("too little telemetry to train on for job %s", listing(example.job_id for example in unusable))
    metrics = listing(metric.name for metric in spec.metrics)
    log.info("%s has %d channels, from %s, with a step of %g s", out, len(spec.channel_names), metrics, spec.step)
    every, lacking = (Counter(example.label for example in part) for part in (dataset.examples, unusable))
    rows = (
        {"label": label, "jobs": count, "usable": count - lacking[label]}
        | ({"left_out": left_out * (label == "normal")} if unlabelled_normal else {})
        for label, count in sorted(every.items())
    )
    print_records(rows, form)


def _reviewed(config: Config, of_file: dict[str, "Label"], since: float | None) -> "Reviewed":
    from aadhpc.scoring.model import DETECTOR_LABELS
    from aadhpc.training.reviewed import Reviewed

    for_detector = all(label.name in DETECTOR_LABELS for label in of_file.values())
    if for_detector and (os.access(config.verdicts.store, os.R_OK) or options.was_given("store")):
        return Reviewed.read(config.verdicts, since)
    return Reviewed()


def _spec(site: "Site", jobs: list[Job]) -> "SeriesSpec":
    from aadhpc.cli.inputs import series_source, series_spec
    from aadhpc.telemetry.choice import choose_spec
    from aadhpc.training.starters import with_starters_metrics

    if options.was_given("model"):
        return series_spec(site, jobs)
    return choose_spec(source := series_source(site), with_starters_metrics(site.config.series, source), jobs)
