"""A site's files and folders. The templates are the bundled files, which suit an installation with every default."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from aadhpc.admin.init import hook, nodes
from aadhpc.admin.init.layout import Installation, full_path
from aadhpc.backup.archives import nightly_archives
from aadhpc.core.files import bundled
from aadhpc.probe.identities import identities_folder

_SCORING_UNITS = ("worker.service", "sweep.service", "retrain.service")
_SWITCH_USER = """\
# Each job's profile files are read with its owner's rights.
AmbientCapabilities=CAP_SETUID CAP_SETGID
CapabilityBoundingSet=CAP_SETUID CAP_SETGID
"""
_MAY_REMOVE_COUNTS = "# It removes the probe's old days, and runs also while that folder is away.\nReadWritePaths={}\n"
_FOR_EVER_DAYS = 36_500


class File(NamedTuple):
    """A file that `holds_settings` is the site's to edit, so its old text is kept beside it when it is replaced."""

    path: Path
    text: str
    mode: int = 0o644
    holds_settings: bool = False


class Folder(NamedTuple):
    """One that `is_shared` with the nodes may lie where root has no rights."""

    path: Path
    mode: int
    user: str
    group: str
    is_shared: bool = False


def folders(site: Installation) -> list[Folder]:
    """Nothing is made outside the prefix, but for the archives, and the folders of the probe and of advice."""
    config, user, group = site.config, site.user, site.group
    wanted = [
        Folder(full_path(config.verdicts.store).parent, 0o700, user, group),
        Folder(full_path(config.verdicts.log).parent, 0o750, user, group),
    ]
    if not site.sweep_only:
        mode = 0o700 if user == site.slurm_user else 0o770
        wanted.append(Folder(full_path(config.worker.spool), mode, site.slurm_user, group))
    if config.status.textfile:
        wanted.append(Folder(full_path(config.status.textfile).parent, 0o755, user, group))
    wanted = [folder for folder in wanted if folder.path.is_relative_to(site.layout.prefix)]
    for archive in nightly_archives(config):
        wanted.append(Folder(full_path(archive.folder), 0o750, _backup_user(site), group))
    if config.probe.folder:
        # Open to reading, because the backup may run as root, which NFS turns into nobody.
        wanted.append(Folder(full_path(config.probe.folder), 0o755, user, group, is_shared=True))
    if config.evidence.folder and (identities := identities_folder(config)):
        wanted.append(Folder(full_path(identities), 0o700, user, group, is_shared=True))
    if config.advice.folder:
        wanted.append(Folder(full_path(config.advice.folder), 0o755, user, group, is_shared=True))
    return wanted


def files(site: Installation) -> Iterator[File]:
    """All but the configuration."""
    layout, name = site.layout, site.layout.name(site.config)
    if not site.sweep_only:
        # The settings come first, so that the hook never runs without the site's own epilog.
        yield File(hook.settings_file(layout.hook), _hook_settings(site), holds_settings=True)
        yield File(layout.hook, (bundled("slurm") / "epilog").read_text(), 0o755)
    for template in sorted((bundled("etc") / "systemd").iterdir()):
        ending = template.name.removeprefix("aadhpc-")
        if not (site.sweep_only and ending == "worker.service"):
            yield File(layout.units / site.unit(ending), _unit(site, ending, template.read_text()))
    # cron passes over a file with a dot in its name.
    yield File(layout.final("/etc/cron.d") / name.replace(".", "-"), _cron(site))
    yield File(layout.final("/etc/logrotate.d") / name, _logrotate(site))
    if site.config.probe.source.location:
        folder = layout.final(nodes.FOLDER)
        yield File(folder / nodes.UNIT, _probe_unit(site))
        yield File(folder / nodes.SETTINGS, nodes.settings_text(site.config))
        rules = [
            File(folder / nodes.RULES / name, text, mode)
            for name, text, mode in nodes.site_rules(site.config.evidence.rules)
        ]
        yield from rules
        yield File(folder / nodes.RULES_LIST, "".join(f"{rule.path.name}\n" for rule in rules))
        for name, mode in ((nodes.REQUIREMENTS, 0o644), (nodes.SCRIPT, 0o755)):
            yield File(folder / name, (bundled("etc") / "node" / name).read_text(), mode)


def _hook_settings(site: Installation) -> str:
    """Once the hook is registered, only the file that is there knows the site's own epilog."""
    present = hook.head_of(site.layout.staged(hook.settings_file(site.layout.hook)))
    text = present if hook.settings_in(present) else (bundled("slurm") / "epilog.conf").read_text()
    text = hook.with_setting(text, hook.SPOOL, site.config.worker.spool)
    return hook.with_setting(text, hook.SITE_EPILOG, site.chained_epilog) if site.chained_epilog else text


def _unit(site: Installation, ending: str, template: str) -> str:
    config = site.config
    textfile = config.status.textfile
    changes = _command(site) | {
        "User=slurm": f"User={site.user}",
        "=/var/lib/aadhpc": f"={Path(config.verdicts.store).parent}",
        " /var/log/aadhpc": f" {Path(config.verdicts.log).parent}",
        " /var/spool/aadhpc": "" if site.sweep_only else f" {config.worker.spool}",
        " /var/lib/aadhpc-metrics": f" {Path(textfile).parent}" if textfile else "",
    }
    if site.reads_profiles and ending in _SCORING_UNITS:
        changes |= {"CapabilityBoundingSet=\n": _SWITCH_USER, "SystemCallFilter=~@setuid\n": ""}
    shared = [f"-{full_path(folder)}" for folder in (config.probe.folder, config.evidence.folder) if folder]
    if shared and ending == "sweep.service":
        changes["ProtectHome="] = _MAY_REMOVE_COUNTS.format(" ".join(shared)) + "ProtectHome="
    return _replaced(template, changes)


def _probe_unit(site: Installation) -> str:
    """The probe runs as the sweep does, which removes its old days."""
    changes = {"User=slurm": f"User={site.user}"}
    if folder := site.config.probe.folder:
        changes["/shared/aad-probe"] = str(full_path(folder))
    else:
        changes |= {"ReadWritePaths=/shared/aad-probe\n": "", "AF_UNIX": "AF_UNIX AF_INET AF_INET6"}
    if identities := site.config.evidence.folder:
        changes["InaccessiblePaths="] = f"ReadWritePaths=-{full_path(identities)}\nInaccessiblePaths="
    return _replaced((bundled("etc") / "node" / nodes.UNIT).read_text(), changes)


def _cron(site: Installation) -> str:
    """A command that has no folder to write to would fail every day, so its line is then a comment."""
    starts = {
        "30 8 * * * slurm": f"{'' if nightly_archives(site.config) else '#'}30 8 * * * {_backup_user(site)}",
        "30 4 * * * slurm": f"{'' if site.config.advice.folder else '#'}30 4 * * * {site.user}",
    }
    return _replaced((bundled("etc") / "cron.d/aadhpc").read_text(), _command(site) | starts)


def _logrotate(site: Installation) -> str:
    verdicts = site.config.verdicts
    changes = {
        "/var/log/aadhpc/verdicts.jsonl": verdicts.log,
        "su slurm slurm": f"su {site.user} {site.group}",
        "363": str(max(int(verdicts.retention_days or _FOR_EVER_DAYS) - 2, 1)),
    }
    return _replaced((bundled("etc") / "logrotate.d/aadhpc").read_text(), changes)


def _command(site: Installation) -> dict[str, str]:
    return {"/opt/aadhpc/bin/aad": site.layout.aad(), "/etc/aadhpc/aadhpc.yaml": str(site.layout.config)}


def _backup_user(site: Installation) -> str:
    return "root" if site.reads_profiles else site.user


def _replaced(template: str, changes: Mapping[str, str]) -> str:
    """In one pass, so that nothing which is put in gets changed again."""
    return re.sub("|".join(map(re.escape, changes)), lambda found: changes[found[0]], template)
