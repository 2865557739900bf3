import contextlib
import logging
from collections.abc import Iterable
from pathlib import Path

import click

from aadhpc.cli import options
from aadhpc.cli.output import Record, print_records
from aadhpc.core.config import Config

log = logging.getLogger(__name__)


@click.command("export")
@click.argument("case_id", metavar="CASE", type=click.IntRange(1, 2**63 - 1))
@click.option("--out", required=True, type=options.PATH, metavar="FOLDER", help="New or empty.")
@click.option("--message", is_flag=True, help="Also draft a neutral message to the jobs' owner. It is not sent.")
@click.option(
    "--series",
    type=click.IntRange(0, 1000),
    default=10,
    show_default=True,
    metavar="N",
    help="Include the series of this many jobs, those with most against them first.",
)
@options.configured("store", "source", "probe", "jobs", "model", "timezone", "cluster")
@options.output_format
def export(config: Config, case_id: int, out: Path, message: bool, series: int, form: str) -> None:
    """Write one case's evidence into a folder. It holds nobody else's data.

    \b
    Example:
      aad cases export 12 --out case-12 --message
    """
    from aadhpc.cli.cases import case_numbered
    from aadhpc.report.export import PAGE, export_case
    from aadhpc.site import Site
    from aadhpc.store.cases import Cases
    from aadhpc.store.verdicts import VerdictStore

    with VerdictStore.of(config.verdicts, "read") as store:
        case = case_numbered(Cases(store), case_id)
        written = export_case(out, Site(config), store, case, series=series, message=message, write_csv=_write_csv)
    for sentence in written.left_out:
        log.info("%s", sentence)
    record = {"case": case.id, "page": str(out / PAGE), "jobs": case.jobs, "left_out": written.left_out}
    print_records([record], form, ("case", "page", "jobs"))


def _write_csv(path: Path, records: Iterable[Record]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file, contextlib.redirect_stdout(file):
        print_records(records, "csv")
