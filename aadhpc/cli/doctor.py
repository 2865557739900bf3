import click

from aadhpc.cli import options
from aadhpc.cli.output import print_records
from aadhpc.core.config import Config
from aadhpc.core.text import printable


@click.command("doctor")
@options.configured("source", "probe", "model", "spool", *options.VERDICT_FLAGS, "timezone", "cluster")
@options.output_format
def command(config: Config, form: str) -> None:
    """Check every link from a job's end to its comment, and say how to mend each that is broken.

    It changes nothing. Run it as root, or as the service's user. It exits with 1 if a check fails; warnings alone
    give 0.

    \b
    Example:
      aad doctor --format json
    """
    from aadhpc.admin.doctor.examination import examine

    records = []
    for name, result in examine(config):
        records.append({"check": name, **result._asdict()})
        if form == "table":
            click.echo(f"{result.status:6}{name:17}{printable(result.detail)}")
            if result.fix:
                click.echo(f"{'':23}fix: {printable(result.fix)}")
    if form != "table":
        print_records(records, form)
    if any(record["status"] == "fail" for record in records):
        click.get_current_context().exit(1)
