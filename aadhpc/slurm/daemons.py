"""What slurmctld says about its own set-up and its nodes, and slurmdbd about who may do what."""

import re
import time
from typing import NamedTuple

from aadhpc.core.config import SlurmConfig
from aadhpc.core.errors import UnavailableError
from aadhpc.slurm.commands import run_slurm
from aadhpc.slurm.hostlist import expand_hosts
from aadhpc.slurm.page_cache import PageCache, page_cache_of

_SETTING = re.compile(r"^(\w+)(?:\[\d+\])? *= (.*?) *$", re.MULTILINE)
# sinfo adds a sign to the state of a node that does not respond or is powered down, which then matches none of these.
_BUSY_STATES = frozenset({"alloc", "alloc+", "mix", "mix-", "drng"})
_IDLE_STATES = frozenset({"idle", "comp", "plnd", "resv"})
_DAYS = {"hours": 1 / 24, "days": 1, "months": 30}


class Controller(NamedTuple):
    """`clock_ahead` is in seconds, and 0 where the difference from this host is too small to measure."""

    cluster: str
    version: str
    hosts: tuple[str, ...]
    slurm_user: str
    epilogs: tuple[str, ...]
    profile_folder: str | None
    clock_ahead: float
    stores_scripts: bool = False
    private_jobs: bool = False
    page_cache: PageCache = PageCache()


class Nodes(NamedTuple):
    up: frozenset[str]
    busy: frozenset[str]


def ask_controller(config: SlurmConfig) -> Controller:
    asked = time.time()
    text = _ask(config, "scontrol", "show", "config")
    answered, settings = time.time(), _parse_settings(text)
    # The heading has the controller's own time, in whole seconds.
    if not (stamp := re.search(r"as of (\d+)$", text, re.MULTILINE)) or "SlurmUser" not in settings:
        raise UnavailableError("`scontrol show config` printed no configuration; check slurm.bin_dir")
    profiling = "hdf5" in "".join(settings.get("AcctGatherProfileType", ()))
    return Controller(
        cluster="".join(settings.get("ClusterName", ())),
        version="".join(settings.get("SLURM_VERSION", ())),
        hosts=tuple(map(_without_brackets, settings.get("SlurmctldHost", ()))),
        slurm_user=_without_brackets(settings["SlurmUser"][0]),
        epilogs=settings.get("EpilogSlurmctld", ()),
        profile_folder=next(iter(settings.get("ProfileHDF5Dir", ())), None) if profiling else None,
        clock_ahead=max(int(stamp[1]) - answered, 0) + min(int(stamp[1]) + 1 - asked, 0),
        stores_scripts="job_script" in "".join(settings.get("AccountingStoreFlags", ())),
        private_jobs=_keeps_jobs_private(settings),
        page_cache=page_cache_of({key: values[0] for key, values in settings.items()}),
    )


def ask_nodes(config: SlurmConfig) -> Nodes:
    by_state = [line.split() for line in _ask(config, "sinfo", "--all", "--noheader", "--format=%t %N").splitlines()]

    def nodes_in(states: frozenset[str]) -> frozenset[str]:
        lists = (words[1] for words in by_state if len(words) == 2 and words[0] in states)
        return frozenset(node for hosts in lists for node in expand_hosts(hosts))

    return Nodes(nodes_in(_BUSY_STATES | _IDLE_STATES), nodes_in(_BUSY_STATES))


class Dbd(NamedTuple):
    """The settings of slurmdbd.conf, which decide for sacct and sacctmgr whatever slurm.conf says.

    `purges_transactions_after` is as slurmdbd says it, such as `12 months`, and None if it never does.
    """

    slurm_user: str
    private_jobs: bool
    purges_transactions_after: str | None = None
    archives_transactions: bool = False

    @property
    def transaction_days(self) -> float:
        """For about how long every comment that was written can be read in `sacctmgr show transactions`."""
        count, _, unit = (self.purges_transactions_after or "inf days").partition(" ")
        return float(count) * _DAYS[unit]


def ask_dbd(config: SlurmConfig) -> Dbd:
    text = run_slurm(config, "sacctmgr", ["show", "config"])
    settings = _parse_settings(text.partition("SlurmDBD configuration")[2])
    if "SlurmUser" not in settings:
        raise UnavailableError("`sacctmgr show config` printed no settings of slurmdbd; check that it is up")
    purge = re.match(rf"\d+ ({'|'.join(_DAYS)})", "".join(settings.get("PurgeTXNAfter", ())))
    return Dbd(
        slurm_user=_without_brackets(settings["SlurmUser"][0]),
        private_jobs=_keeps_jobs_private(settings),
        purges_transactions_after=purge[0] if purge else None,
        archives_transactions="".join(settings.get("ArchiveTXN", ())).lower() == "yes",
    )


def is_operator(config: SlurmConfig, dbd: Dbd, user: str) -> bool:
    """Whether the user may change a job's record, and see everybody's."""
    if user in ("root", dbd.slurm_user):
        return True
    listing = ["--noheader", "--parsable2", "show", "user", "where", f"name={user}", "format=AdminLevel"]
    return run_slurm(config, "sacctmgr", listing).strip() in ("Operator", "Administrator")


def _parse_settings(text: str) -> dict[str, tuple[str, ...]]:
    """The values of each key that `show config` prints. Newer releases number some, as `EpilogSlurmctld[1]`."""
    settings: dict[str, tuple[str, ...]] = {}
    for key, value in _SETTING.findall(text):
        if value not in ("", "(null)"):
            settings[key] = (*settings.get(key, ()), value)
    return settings


def _keeps_jobs_private(settings: dict[str, tuple[str, ...]]) -> bool:
    return "jobs" in "".join(settings.get("PrivateData", ()))


def _without_brackets(value: str) -> str:
    """`slurm` of `slurm(64030)`, and `head` of `head(10.0.0.1)`."""
    return value.partition("(")[0]


def _ask(config: SlurmConfig, program: str, *arguments: str) -> str:
    """Where several clusters are configured, the local one's controller answers."""
    is_one = bool(config.cluster and "," not in config.cluster and config.cluster != "all")
    try:
        return run_slurm(config, program, [*[f"--clusters={config.cluster}"] * is_one, *arguments])
    except UnavailableError as error:
        raise UnavailableError(str(error).replace("slurmdbd", "slurmctld")) from error
