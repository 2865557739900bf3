import logging
import os
import textwrap
from pathlib import Path
from typing import get_args

import click

from aadhpc.cli import options
from aadhpc.cli.output import print_records
from aadhpc.core.config import CommentField
from aadhpc.core.errors import InputError
from aadhpc.core.text import printable
from aadhpc.core.verdict import CommentStyle

_KEYS = {
    "source": "source.location",
    "probe": "probe.source",
    "field": "verdicts.comment_field",
    "comment_style": "verdicts.comment_style",
    "cluster": "slurm.cluster",
    "slurm_bin": "slurm.bin_dir",
    "archive": "backup.archive",
    "advice": "advice.folder",
    "diagnosis_model": "diagnosis.model",
}

log = logging.getLogger(__name__)


@click.command("init")
@click.option(
    "--probe",
    metavar="LOCATION",
    help="Where the nodes' counts go: a shared folder, kairosdb://host:8083, or the Prometheus that scrapes them.",
)
@click.option("--source", metavar="SOURCE", help="The site's monitoring, such as prometheus://host:9090.")
@click.option(
    "--profiling", is_flag=True, help="Print the lines that make Slurm write profiles to the --source folder."
)
@click.option(
    "--sweep-only/--with-hook",
    default=None,
    help="With the sweep alone, nothing is on the controller. Default: with the hook, or as installed before.",
)
@click.option(
    "--field",
    type=click.Choice(get_args(CommentField)),
    help="The comment to write. Default: AdminComment, or SystemComment beside jobstats.",
)
@click.option(
    "--comment-style",
    type=click.Choice(get_args(CommentStyle)),
    help="How much a comment says. Default: full; or checked, which gives no verdict, under PrivateData=jobs.",
)
@click.option("--archive", metavar="FOLDER", help="Have cron back up each day's telemetry to this folder.")
@click.option(
    "--diagnosis-model",
    metavar="FOLDER",
    callback=lambda _, __, given: given if given in (None, "starter") else str(Path(given).absolute()),
    help="Find sick nodes with this model, or with `starter`, which reads node_exporter.",
)
@click.option("--advice", metavar="FOLDER", help="Have cron prepare `aad advise` here, for the login nodes to read.")
@click.option("--cluster", metavar="NAME", help="Serve only this cluster, of several on one slurmdbd.")
@click.option("--user", metavar="NAME", help="Who runs the services. Default: SlurmUser; with --sweep-only, aadhpc.")
@click.option("--slurm-bin", metavar="FOLDER", help="Where Slurm's commands are, if not on a service's PATH.")
@click.option("--prefix", type=options.PATH, default="/", metavar="FOLDER", help="Holds etc and var. Default: /.")
@click.option("--config", "start", type=options.PATH, metavar="FILE", help="A configuration to install.")
@click.option("--force", is_flag=True, help="Replace files that differ. Settings that no flag names are kept.")
def command(
    prefix: Path,
    start: Path | None,
    user: str | None,
    sweep_only: bool | None,
    profiling: bool,
    force: bool,
    **flags: str | None,
) -> None:
    """Write the hook, the configuration, and the systemd, cron and logrotate files; then say what to do next.

    It changes nothing in Slurm, starts nothing, and leaves every file that exists as it is. With DESTDIR set,
    the files are written under that folder but name their final paths.

    Jobs are scored from the probe's counts first, and else from the source. For that, prefer the site's own
    monitoring: while a profile file system is broken job steps cannot start, and users can switch profiling off.

    \b
    Example:
      aad init --probe /shared/aad-probe
    """
    from aadhpc.admin.init import templates
    from aadhpc.admin.init.choices import Request, choose
    from aadhpc.admin.init.layout import Layout, plain
    from aadhpc.admin.init.steps import next_steps
    from aadhpc.admin.init.writing import make_folder, make_store, write_file

    layout = Layout(Path(plain(prefix.resolve())), Path(os.environ.get("DESTDIR") or "/").resolve())
    keys = {_KEYS[flag]: value for flag, value in flags.items() if value}
    site, config_file = choose(Request(layout, start, keys, user, sweep_only, force))
    if profiling and not site.reads_profiles:
        raise InputError("--profiling needs a folder for the profiles as the source, such as --source /shared/profile")
    folders, files = templates.folders(site), [config_file, *templates.files(site)]
    try:
        made = {folder: make_folder(layout, folder) for folder in folders}
        store = Path(site.config.verdicts.store)
        if any(folder.path == store.parent and how != "unowned" for folder, how in made.items()):
            make_store(layout, store)
        written = {file: write_file(layout, file, force=force) for file in files}
    except PermissionError as error:
        raise InputError(f"no permission for {error.filename}; run as root, or use --prefix or DESTDIR") from error
    outcomes = [(folder.path, how) for folder, how in made.items()] + [
        (file.path, how) for file, how in written.items()
    ]
    print_records(
        ({"outcome": how.replace("unowned", "created"), "path": str(layout.staged(path))} for path, how in outcomes),
        "table",
    )
    if "differs" in written.values():
        log.warning("the files that differ were left as they are; --force replaces them")
    for number, (what, lines) in enumerate(next_steps(site, made, profiling=profiling), 1):
        text = f"{number}. {printable(what)}"
        click.echo(
            "\n" + textwrap.fill(text, 100, subsequent_indent="   ", break_long_words=False, break_on_hyphens=False)
        )
        for line in lines:
            click.echo(f"     {printable(line)}")
