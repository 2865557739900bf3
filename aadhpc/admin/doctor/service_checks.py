"""The links that are aadhpc's own: its files, the worker and the sweep."""

import grp
import os
import stat
from collections.abc import Iterator
from pathlib import Path

from aadhpc.admin.doctor.facts import Facts, Result
from aadhpc.admin.doctor.slurm_checks import SWEEP_ONLY
from aadhpc.admin.init.rights import OPEN_INSTALLATION, closed_part_of_aadhpc, may
from aadhpc.admin.status import span
from aadhpc.backup.archives import nightly_archives
from aadhpc.core.config import Config
from aadhpc.core.errors import listing
from aadhpc.core.files import is_unmade
from aadhpc.diagnosis.model import diagnosis_folder
from aadhpc.store.journal import PULSE_SECONDS

# One long job can keep the worker from its pulse for a while, so a shorter silence is only a warning.
_WORKER_LATE, _WORKER_DEAD = 4 * PULSE_SECONDS, 300
_SWEEP_LATE = _LONG_WAIT = 1800
_FEW_MEMBERS = 10
_MODEL_SUFFIXES = (".json", ".tflite", ".npz")


def store(facts: Facts) -> Result:
    config, user = facts.config, facts.service_user()
    if facts.is_shut_out():
        return Result("fail", f"{config.verdicts.store} is closed to you", "run this as root, or as the store's owner")
    facts.status.fetch()
    written = [config.verdicts.store, config.verdicts.log, config.status.textfile]
    files = [Path(file) for file in written if file]
    needs = [("wx", file.parent) for file in files] + [("w", file) for file in files[:2] if not is_unmade(file)]
    needs += [("r", file) for file in _files_read(config)]
    for rights, path in needs:
        if is_unmade(path):
            return Result("fail", f"{path} does not exist", "create it, or mend the configuration")
        if may(user, rights, path) is False:
            # No chown but for the store and the log: a folder may be node_exporter's or /var/log.
            verb = "read" if rights == "r" else "write"
            fix = f"chown {user} {path}*" if rights == "w" else f"let {user} {verb} it, and enter its folders"
            return Result("fail", f"{user} cannot {verb} {path}", fix)
    if not is_unmade(spool := Path(config.worker.spool)) and may(user, "rwx", spool) is False:
        fix = f"chgrp $(id -g {user}) {spool}; chmod g+rwx {spool}"  # the hook must stay its owner
        return Result("fail", f"{user} cannot write {spool}", fix)
    if closed := closed_part_of_aadhpc(user):
        return Result("fail", f"{user} cannot run {closed}", OPEN_INSTALLATION)
    return Result("ok", f"{user} can write the store and the log, and read what the configuration names")


def _files_read(config: Config) -> Iterator[Path]:
    """Secrets, certificates and models, which root can read even if the service cannot."""
    for section in (
        config.source,
        config.probe.source,
        config.diagnosis.source,
        config.alerts.mail,
        config.alerts.webhook,
    ):
        named = (getattr(section, key, None) for key in ("password_file", "token_file", "ca_file", "url_file"))
        yield from map(Path, filter(None, named))
    of_nodes = config.diagnosis.model and diagnosis_folder(config.diagnosis.model)
    for folder in map(Path, filter(None, (config.model, config.probe.model, config.second_model, of_nodes))):
        yield folder
        yield from sorted(file for file in folder.glob("*") if file.suffix in _MODEL_SUFFIXES)


def permissions(facts: Facts) -> Result:
    config = facts.config
    archives = (str(archive.folder) for archive in nightly_archives(config))
    named = config.verdicts.store, config.worker.spool, config.verdicts.log, *archives
    paths = [Path(name).resolve() for name in named if name and os.access(name, os.F_OK)]
    if exposed := [str(path) for path in paths if is_open(path)]:
        return Result("warn", f"ordinary users can get at {listing(exposed)}", f"chmod go-rwx {' '.join(exposed)}")
    return Result("ok", "ordinary users cannot get at the store, the spool, the log or the archive")


def is_open(path: Path) -> bool:
    """By modes alone. Entering a folder is enough, since the names in it can be guessed."""
    return grants(path, 0o7) and all(grants(folder, 0o1) for folder in path.parents)


def grants(path: Path, rights: int) -> bool:
    """Whether its mode gives ordinary users any of these."""
    status = path.stat()
    mode = stat.S_IMODE(status.st_mode)
    return bool(mode & rights or (mode >> 3 & rights and _is_ordinary_group(status.st_gid)))


def _is_ordinary_group(gid: int) -> bool:
    """`users`, or any other that many belong to."""
    try:
        group = grp.getgrgid(gid)
    except KeyError:
        return False
    return group.gr_name == "users" or len(group.gr_mem) > _FEW_MEMBERS


def worker(facts: Facts) -> Result:
    if facts.is_sweep_only():
        return SWEEP_ONLY
    status, look = facts.status(), "see `journalctl -u 'aadhpc*-worker'`"
    if not status.worker:
        return Result(
            "fail", "the worker has never given a sign of life", f"enable and start its unit; if that is done, {look}"
        )
    if (silence := status.at - status.worker.at) > _WORKER_LATE:
        detail = f"the worker was last seen {span(silence)} ago"
        return Result("fail" if silence > _WORKER_DEAD else "warn", detail, f"start its unit, and {look}")
    if status.failing:
        job_id, cause = status.failing[0]
        return Result("warn", f"the worker is alive, but job {job_id} fails: {cause}", "see `aad status`")
    if status.oldest and status.oldest_waiting > _LONG_WAIT + facts.config.worker.telemetry_wait:
        detail = f"the worker is alive, but job {status.oldest.raw_id} has waited {span(status.oldest_waiting)}"
        return Result("warn", detail, "see `aad status`")
    return Result("ok", f"seen {span(silence)} ago, with model {status.worker.note}")


def sweep(facts: Facts) -> Result:
    status = facts.status()
    if status.sweep and status.at - status.sweep.at <= _SWEEP_LATE:
        return Result("ok", f"finished {span(status.at - status.sweep.at)} ago")
    detail = (
        f"a sweep last finished {span(status.at - status.sweep.at)} ago" if status.sweep else "no sweep has finished"
    )
    fix = "enable and start its timer; if that is done, see `journalctl -u 'aadhpc*-sweep'`"
    return Result("fail" if facts.is_sweep_only() else "warn", detail, fix)


def decided(facts: Facts) -> Result:
    """Every link can work, and yet leave most jobs `unsure`."""
    share = facts.status().decided
    detail = f"in the last day, {share.in_words}"
    if share.is_low and (obstacle := share.obstacle):
        return Result("warn", f"{detail}; {obstacle.in_words}", obstacle.remedy)
    return Result("ok", detail)
