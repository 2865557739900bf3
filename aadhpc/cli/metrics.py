import logging
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from aadhpc.cli import options
from aadhpc.cli.output import Record, print_records, progress_bar
from aadhpc.core.config import Config
from aadhpc.core.errors import InputError, listing

if TYPE_CHECKING:
    from aadhpc.training.metrics.ranking import Ranking

_METRICS_IN_TABLE = 5

_NUMBER: dict[str, Any] = {"type": click.IntRange(1), "metavar": "N", "show_default": True}

log = logging.getLogger(__name__)


@click.command("metrics")
@options.configured("source", "jobs", *options.SERIES_FLAGS, "timezone", "cluster")
@click.option("--sacct", is_flag=True, help="Sample a store during accounting's jobs, and not at any time.")
@click.option("--since", metavar="TIME", help="Default: midnight with sacct; a day before --until on a server.")
@click.option("--until", metavar="TIME", help="Only telemetry from before this.")
@click.option("--sample", default=200, help="Stretches of a node's time to read, of up to 30 minutes.", **_NUMBER)
@click.option("--seed", default=0, metavar="N", help="Another seed draws another sample.")
@click.option("--components", default=10, help="Components to show.", **_NUMBER)
@click.option("--suggest", default=8, help="Metrics to suggest.", **_NUMBER)
@click.option("--block", is_flag=True, help="Print only the configuration block.")
@click.option("--plot", type=options.PATH, metavar="FILE", help="Also draw the result, as .png, .svg or .pdf.")
@options.output_format
def command(
    config: Config,
    sacct: bool,
    since: str | None,
    until: str | None,
    sample: int,
    seed: int,
    components: int,
    suggest: int,
    block: bool,
    plot: Path | None,
    form: str,
) -> None:
    """Rank a source's metrics by principal components, and suggest a few to train on.

    The table has each component's share of the variance and its largest loadings, and ends with a block for
    aadhpc.yaml. CSV and JSON have a row for every component and metric. All the source's metrics are considered,
    unless --metrics or --preset is given. A store needs no job records.

    \b
    Example:
      aad metrics --source kairosdb://examon:8083 --since 2026-03-02 --until 2026-03-06 --plot metrics.png
    """
    from aadhpc.cli.inputs import time_flags
    from aadhpc.learning.plots import check_plottable
    from aadhpc.site import Site
    from aadhpc.training.metrics.block import configuration_block
    from aadhpc.training.metrics.plot import write_plot
    from aadhpc.training.metrics.ranking import candidates, rank_metrics
    from aadhpc.training.metrics.stretches import Sampling

    if block and form != "table":
        raise InputError("the block is YAML; give either --block or --format")
    if plot:
        check_plottable(plot)
    site = Site(config)
    source = site.source
    narrowed = options.was_given("metrics") or options.was_given("preset")
    metrics = candidates(source, config.series, narrowed=narrowed)
    needs_jobs = sacct or (narrowed and any(metric.job_tag for metric in metrics))
    first, last = time_flags(config, since, until)
    sampling = Sampling.within(first, last, count=sample, seed=seed, step=config.series.step)
    if source.by_time and not (needs_jobs or site.jobs_location):
        stretches = sampling.of_store(source.by_time, metrics)
    elif not (stretches := sampling.of_jobs(source, site.finished_jobs((), first, last))):
        raise InputError("no finished job ran in that time; check --jobs, --since and --until")
    with progress_bar("Surveying", len(stretches)) as bar:
        ranking = rank_metrics(source, metrics, config.series, stretches, suggest, bar.show)

    _log_what_was_used(ranking)
    if form != "table":
        print_records(_loadings(ranking, components), form)
    else:
        if not block:
            print_records(_overview(ranking, components), form)
            click.echo()
        click.echo(configuration_block(ranking), nl=False)
    if plot:
        write_plot(ranking, components, plot)


def _log_what_was_used(ranking: "Ranking") -> None:
    notes = {f"left out as {reason}": names for reason, names in ranking.left_out.items()}
    notes["siblings averaged"] = [
        feature.name for feature in ranking.features if len({metric.name for metric in feature.members}) > 1
    ]
    notes["counters read as rates"] = [
        feature.name for feature in ranking.features if feature.members[0].kind == "counter"
    ]
    for what, names in notes.items():
        if names:
            log.info("%s: %s", what, listing(names, 4))
    counts = len(ranking.features), ranking.rows, ranking.spec.step, ranking.stretches
    log.info("compared %d metrics over %d steps of %g s, from %d stretches", *counts)


def _overview(ranking: "Ranking", components: int) -> list[Record]:
    """Figure 10 of the thesis. On a terminal, the weaker metrics give way rather than wrap."""
    found = ranking.components
    shares = found.shares[:components]
    table = {
        "component": [f"PC{number + 1}" for number in range(len(shares))],
        "variance": [f"{share:8.1%}" for share in shares],
        "cumulative": [f"{share:10.1%}" for share in shares.cumsum()],
    }
    for place in range(min(_METRICS_IN_TABLE, len(ranking.features))):
        columns = [found.strongest(number)[place] for number in range(len(shares))]
        table[f"metric {place + 1}"] = [
            f"{found.loadings[number, column]:+.2f} {ranking.features[column].name}"
            for number, column in enumerate(columns)
        ]
        width = sum(2 + max(map(len, [title, *cells])) for title, cells in table.items()) - 2
        if place and sys.stdout.isatty() and width > shutil.get_terminal_size().columns:
            table.popitem()
            break
    return [dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)]


def _loadings(ranking: "Ranking", components: int) -> Iterator[Record]:
    found = ranking.components
    suggested = {suggestion.feature.name for suggestion in ranking.suggestions}
    for number, share in enumerate(found.shares[:components].tolist()):
        for rank, column in enumerate(found.strongest(number), 1):
            feature = ranking.features[column]
            yield {
                "component": number + 1,
                "explained_variance": round(share, 6),
                "rank": rank,
                "metric": feature.name,
                "loading": round(float(found.loadings[number, column]), 6),
                "kind": feature.members[0].kind,
                "suggested": feature.name in suggested,
            }
