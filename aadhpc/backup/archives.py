"""Which archives a site keeps. Each holds one source: the site's own monitoring, or the probe's counts."""

from pathlib import Path
from typing import NamedTuple

from aadhpc.core.config import Config
from aadhpc.core.errors import InputError


class Archive(NamedTuple):
    folder: Path
    of_probe: bool


def archive_of_counts(config: Config) -> Path | None:
    """A site that keeps an archive must not lose its counts for want of a second setting."""
    if not config.probe.source.location:
        return None
    if config.probe.archive:
        return Path(config.probe.archive)
    return Path(f"{Path(config.backup.archive)}-probe") if config.backup.archive else None


def nightly_archives(config: Config) -> list[Archive]:
    own, counts = config.backup.archive, archive_of_counts(config)
    archives = [Archive(Path(own), of_probe=False)] if own and (config.source.location or not counts) else []
    return archives + ([Archive(counts, of_probe=True)] if counts else [])


def store_copy(config: Config) -> Path | None:
    """Where the nightly backup keeps its copy of the verdict store."""
    archives = nightly_archives(config)
    return archives[0].folder / "store" / Path(config.verdicts.store).name if archives else None


def chosen_archives(config: Config, *, out: object, source: object, preset: object, metrics: object) -> list[Archive]:
    """The nightly ones. A command that names any of these, which `config` has taken in, gets only the one it means."""
    if config.probe.source.location and not metrics and (preset == "probe" or not config.source.location):
        folder = config.backup.archive if out else archive_of_counts(config)
        archives = [Archive(Path(folder), of_probe=True)] if folder else []
    elif out or source or preset or metrics:
        archives = [Archive(Path(config.backup.archive), of_probe=False)] if config.backup.archive else []
    else:
        archives = nightly_archives(config)
    if not archives:
        raise InputError("no archive; give --out, or set backup.archive in the configuration")
    if len({archive.folder.resolve() for archive in archives}) < len(archives):
        raise InputError("an archive holds one source; set probe.archive to another folder than backup.archive")
    return archives
