import itertools
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from aadhpc.cli import options
from aadhpc.cli.output import print_records, progress_bar
from aadhpc.cli.results_folder import ResultsFolder
from aadhpc.core.config import Config
from aadhpc.core.errors import listing, missing_extra
from aadhpc.usage.categories.settings import (
    EXCLUDED,
    FIELDS,
    LARGEST_SAMPLE,
    METHODS,
    MOST_CATEGORIES,
    Exclusions,
    Settings,
)

_TABLES = ("categories", "fields", "software", "comparison", "filters", "jobs")

log = logging.getLogger(__name__)


def _names_option(key: str, what: str) -> options.Decorator:
    text = f"{what}, left out. Default: {','.join(getattr(Exclusions, key))}."
    return click.option(f"--{key.replace('_', '-')}", metavar="A,B", help=text)


@click.command("usage")
@options.configured("jobs", "timezone", "cluster")
@options.history_range
@click.option("--show", type=click.Choice(_TABLES), default=_TABLES[0], help="The table to print. Default: the first.")
@click.option("--field", type=click.Choice(FIELDS), help="What stands for a research field. Default: account.")
@click.option("--only", metavar="NAME", multiple=True, help="Show and plot this field alone. May be repeated.")
@click.option("--method", type=click.Choice(METHODS, case_sensitive=False), help="Default: the best by the measures.")
@click.option("--k", type=click.IntRange(2, MOST_CATEGORIES), metavar="N", help="Clusters. Default: by the measures.")
@_names_option("admins", "Administrators' users")
@_names_option("transfer_partitions", "Partitions for moving data")
@_names_option("interactive_partitions", "Partitions for interactive work")
@click.option(
    "--massive",
    "massive_cpus",
    type=click.IntRange(1),
    metavar="CPUS",
    help="Jobs this large are a category of their own. Default: 44% of the machine, at most 50,000.",
)
@click.option("--cores-per-node", type=click.IntRange(1), metavar="N", help="Count a job's nodes as its CPUs over N.")
@click.option(
    "--sample",
    type=click.IntRange(100, LARGEST_SAMPLE),
    default=Settings.sample,
    show_default=True,
    metavar="N",
    help="Jobs to cluster. The rest follow the nearest of them.",
)
@click.option("--seed", type=options.SEED, default=0, metavar="N", help="Draws another sample.")
@click.option("--out", type=options.PATH, metavar="FOLDER", help="Also write the plots, and the tables as CSV.")
@click.option(
    "--plots", type=click.IntRange(0), default=24, show_default=True, metavar="N", help="Fields to plot, largest first."
)
@options.output_format
def command(
    config: Config,
    since: str | None,
    until: str | None,
    show: str,
    only: Sequence[str],
    out: Path | None,
    plots: int,
    form: str,
    **choices: Any,
) -> None:
    """Sort a history's jobs into categories by their nodes, memory, wait and runtime.

    Six clustering methods are compared by three measures, as in Zhang et al. (2012), and the best is used. A
    category's figures are geometric means, and a field's are medians. Needs the `usage` extra.

    \b
    Example:
      aad usage --since 2026-01-01 --admins root,ops --out usage
      aad usage --jobs sacct.txt --show fields --only physics
    """
    try:
        from aadhpc.usage.categories.analysis import analyse, notices, summary
    except ModuleNotFoundError as error:
        raise missing_extra("aad usage", "usage", error) from error
    from aadhpc.cli.inputs import load_history
    from aadhpc.site import Site
    from aadhpc.usage.categories.tables import table_rows
    from aadhpc.usage.filters import check_exclusions
    from aadhpc.usage.memory import includes_page_cache

    folder = ResultsFolder(out, "usage") if out else None
    excluded = {key: options.split_names(text) for key in EXCLUDED if (text := choices.pop(key)) is not None}
    settings = Settings(Exclusions(**excluded), compare=bool(out) or show == "comparison", **choices)
    history = load_history(config, since, until)
    check_exclusions(history, excluded)
    if show in ("software", "jobs"):
        history.require(f"--show {show}", "name" if show == "software" else "job_id")
    with progress_bar("Clustering", None) as bar:
        usage = analyse(history, settings, bar.advance)
    if only or show == "fields":
        usage.check_fields(only)
    notes = [*notices(usage, includes_page_cache(config, Site(config).jobs_location)), "; ".join(summary(usage))]
    if only:
        notes.append(
            f"--only keeps the {usage.in_fields(only).sum():,} jobs of {listing(list(dict.fromkeys(only)))}; "
            "the filters' counts and the clustering are still those of all jobs"
        )
    for line in notes:
        log.info("%s", line)

    if folder:
        from aadhpc.usage.categories.plots import figures

        plotted = list(itertools.islice(usage.fields_named(only), plots)) if usage.field else []
        tables = {name: table_rows(usage, name, only) for name in _TABLES if name != "jobs"}
        folder.write(tables, figures(usage, plotted), notes)
        if usage.field and not only and len(plotted) < len(usage.fields):
            log.info("plotted the largest %d of %d fields; see --plots and --only", len(plotted), len(usage.fields))
    print_records(table_rows(usage, show, only, readable=form == "table"), form)
