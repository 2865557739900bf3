"""From the flags of `aad init`, the files that are there, and what Slurm shows, to an installation."""

import logging
import os
import re
import shutil
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from aadhpc.admin.init import hook
from aadhpc.admin.init.layout import Installation, Layout, plain
from aadhpc.admin.init.settings import config_of, with_keys
from aadhpc.admin.init.templates import File
from aadhpc.clients.access import split_address
from aadhpc.core.config import Config, ProbeConfig, SlurmConfig, load_config
from aadhpc.core.errors import AadError, InputError, suggestion
from aadhpc.core.files import bundled
from aadhpc.jobs.sample import recent_runs, uses_jobstats
from aadhpc.probe.exporter import DEFAULT_PORT
from aadhpc.slurm.daemons import Controller, ask_controller, ask_dbd
from aadhpc.tables.unpacking import open_text
from aadhpc.telemetry.sources import SCHEMES, open_source

_LONGEST_WAIT = 15
_TEXTFILE = "/var/lib/aadhpc-metrics/aadhpc.prom"
_SERVICE_PATH = "/usr/bin:/bin"
_SCHEMES = {"source.location": SCHEMES, "probe.source": tuple(one for one in SCHEMES if "cassandra" not in one)}
_EVERY_ADDRESS = f"0.0.0.0:{DEFAULT_PORT}"
_SCORERS = ("sweep", "worker")
_HAS_SETTINGS = re.compile(rf"^({'|'.join(Config.__struct_fields__)}):", re.MULTILINE)

log = logging.getLogger(__name__)


class Request(NamedTuple):
    """`keys` are those of the configuration that flags have set. `start` is a configuration to begin with.

    `user` and `sweep_only` are None where no flag names them.
    """

    layout: Layout
    start: Path | None
    keys: dict[str, str]
    user: str | None
    sweep_only: bool | None
    force: bool


def choose(request: Request) -> tuple[Installation, File]:
    """The installation, and its configuration file."""
    layout = request.layout
    keys: dict[str, str | None] = {key: _checked(key, value) for key, value in request.keys.items()}
    present = layout.staged(layout.config)
    in_force = _in_force(present, request)
    start = request.start or (present if in_force else None)
    given = load_config(start) if start else Config()
    keys = _with_probe_keys(keys, given.probe)
    if start:
        if request.start:
            _refuse_passwords(given.source.location, given.jobs.location, given.probe.source.location)
        with open_text(start) as file:
            text = with_keys(file.read(), _paths(layout, given) | keys)
    else:
        fresh = {"source.location": None, "status.textfile": str(layout.final(_TEXTFILE))}
        text = with_keys((bundled("etc") / "aadhpc.yaml").read_text(), fresh | _paths(layout, given) | keys)
    slurm = config_of(text).slurm
    slurm = replace(slurm, timeout=min(slurm.timeout, _LONGEST_WAIT))
    controller = _controller(slurm)
    private_jobs = _keeps_jobs_private(slurm, controller)
    if not start:
        discreet = {"verdicts.comment_style": "checked"} if private_jobs else {}
        text = with_keys(text, _keys_from_slurm(slurm, controller) | discreet | keys)
    config = in_force if in_force and not request.force else config_of(text)
    slurm_user, epilogs = (controller.slurm_user, controller.epilogs) if controller else ("slurm", ())
    others = tuple(epilog for epilog in epilogs if not hook.hook_behind(epilog))
    user_so_far, sweep_only_so_far = _as_installed(layout, in_force or config)
    sweep_only = sweep_only_so_far if request.sweep_only is None else request.sweep_only
    installation = Installation(
        layout,
        config,
        user=plain(request.user or user_so_far or ("aadhpc" if sweep_only else slurm_user)),
        slurm_user=slurm_user,
        sweep_only=sweep_only,
        reads_profiles=_is_profile_folder(config.source.location),
        other_epilogs=others,
        hook_registered=len(others) < len(epilogs),
        private_jobs=private_jobs,
    )
    return installation, File(layout.config, text, holds_settings=True)


def _checked(key: str, value: str) -> str:
    if key in _SCHEMES and "://" in value:
        _refuse_passwords(value)
        if (scheme := split_address(value).scheme) not in (known := _SCHEMES[key]):
            raise InputError(f"--{key.partition('.')[0]} cannot begin with {scheme}://. {suggestion(scheme, known)}")
        return value
    is_path = key in (*_SCHEMES, "backup.archive", "advice.folder", "slurm.bin_dir")
    return os.path.abspath(value) if is_path else value  # noqa: PTH100 - links are to stay as they were written


def _with_probe_keys(keys: dict[str, str | None], so_far: ProbeConfig) -> dict[str, str | None]:
    """A new source takes none of the old one's credentials, and the nodes listen only for a Prometheus."""
    if not (location := keys.get("probe.source")):
        return keys
    listen = (so_far.listen or _EVERY_ADDRESS) if location.lower().startswith("prometheus") else None
    is_new = location != so_far.source.location
    return {key: value for key, value in keys.items() if is_new or key != "probe.source"} | {"probe.listen": listen}


def _refuse_passwords(*locations: str | None) -> None:
    if any(split_address(location).password for location in locations if location and "://" in location):
        raise InputError("the configuration is readable by all; leave the password out, and set password_file")


def _in_force(path: Path, request: Request) -> Config | None:
    try:
        return load_config(path) if os.path.lexists(path) else None
    except InputError as error:
        # A typo must not cost a site its settings, and so turn a silent trial into comments that all can read.
        if request.force and not request.start and _HAS_SETTINGS.search(hook.head_of(path)):
            raise InputError(f"{str(error).rstrip('.')}; mend it, or remove it to begin again") from error
        log.warning("%s; the example takes its place here", error)
        return None


def _as_installed(layout: Layout, config: Config) -> tuple[str | None, bool]:
    """The service's user, who owns the store, and whether there is the sweep alone. Only the units record them."""
    sweep, worker = (layout.staged(layout.units) / f"{layout.name(config)}-{part}.service" for part in _SCORERS)
    user = re.search(r"^User=(\S+)$", hook.head_of(sweep), re.MULTILINE)
    return (user[1], not os.path.lexists(worker)) if user else (None, False)


def _paths(layout: Layout, config: Config) -> dict[str, str]:
    """Those that the configuration leaves at their defaults move under the prefix."""
    moved = {}
    for key in ("verdicts.store", "verdicts.log", "worker.spool"):
        if not layout.is_system and (path := attrgetter(key)(config)) == attrgetter(key)(Config()):
            moved[key] = str(layout.final(path))
    return moved


def _controller(slurm: SlurmConfig) -> Controller | None:
    try:
        return ask_controller(slurm)
    except AadError as error:
        log.warning("taking SlurmUser to be slurm, and the site to have no EpilogSlurmctld: %s", error)
        return None


def _keeps_jobs_private(slurm: SlurmConfig, controller: Controller | None) -> bool:
    """In either of its files, the site has said that users are not to see each other's jobs."""
    try:
        return bool(controller and controller.private_jobs) or ask_dbd(slurm).private_jobs
    except AadError as error:
        log.warning("cannot tell whether jobs are private here; if they are, give --comment-style checked: %s", error)
        return False


def _keys_from_slurm(slurm: SlurmConfig, controller: Controller | None) -> dict[str, str | None]:
    try:
        jobstats = any(map(uses_jobstats, recent_runs(slurm)))
    except AadError as error:
        log.warning("cannot tell whether jobstats uses AdminComment, so heed `aad doctor` on that: %s", error)
        jobstats = False
    keys: dict[str, str | None] = {"verdicts.comment_field": "SystemComment" if jobstats else "AdminComment"}
    if jobstats:
        log.info("jobstats keeps its data in AdminComment, and its Prometheus can be the source")
    elif controller:
        keys["source.location"] = controller.profile_folder
    # Neither systemd nor cron has the administrator's PATH.
    if (sacct := shutil.which("sacct")) and sacct != shutil.which("sacct", path=_SERVICE_PATH):
        keys["slurm.bin_dir"] = str(Path(sacct).absolute().parent)
    return keys


def _is_profile_folder(location: str | None) -> bool:
    if not location or "://" in location:
        return False
    try:
        if not Path(location).is_dir():
            return not Path(location).exists() and not Path(location).suffix  # Slurm makes it for the first job
        return open_source(location).written_at_step_end
    except (AadError, OSError):
        return not os.access(location, os.R_OK)
