import threading
from pathlib import Path

import click
from msgspec.structs import replace

from aadhpc.cli import options
from aadhpc.core.config import Config
from aadhpc.core.processes import on_stop


@click.command("probe")
@click.option(
    "--to",
    metavar="LOCATION",
    help="A shared folder, kairosdb://host:8083, or prometheus://address:9756 to listen at. Default: as configured.",
)
@click.option("--cgroup", type=options.PATH, metavar="PATH", help="Sample only this cgroup and those below it.")
@click.option("--node", metavar="NAME", help="This node's name in Slurm. Default: the one that slurmstepd uses.")
@click.option("--rate", type=click.FloatRange(1, 1000), metavar="HZ", help="Samples a second of a core. Default: 49.")
@options.configured()
def command(config: Config, to: str | None, cgroup: Path | None, node: str | None, rate: float | None) -> None:
    """Count the kinds of instruction that this node's jobs run.

    It runs on each node until it is stopped, and needs CAP_PERFMON, CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH.

    \b
    Example:
      aad probe --to /shared/aad-probe
    """
    from aadhpc.probe.node import serve

    probe = replace(config.probe, node=node or config.probe.node, rate=rate or config.probe.rate)
    stop = threading.Event()
    with on_stop(stop.set):
        serve(replace(config, probe=probe), to, cgroup, stop)
