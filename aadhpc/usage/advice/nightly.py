"""Preparing advice, so that no user waits for a model to be learnt or has slurmdbd list everybody's jobs."""

import contextlib
import logging
import math
import stat
from pathlib import Path
from typing import NamedTuple

import numpy as np

from aadhpc.core.config import Config
from aadhpc.core.drafts import remove_abandoned_drafts
from aadhpc.core.errors import AadError, InputError
from aadhpc.core.files import is_unmade, locked
from aadhpc.core.history import History
from aadhpc.core.times import DAY
from aadhpc.jobs.history import accounting_history
from aadhpc.jobs.history.recent import caught_up
from aadhpc.jobs.sources import is_live
from aadhpc.slurm.daemons import ask_controller, ask_dbd
from aadhpc.store.retention import kept_since, without_erased
from aadhpc.store.verdicts import VerdictStore
from aadhpc.usage.advice import prepared
from aadhpc.usage.advice.peers import LATEST_OWN
from aadhpc.usage.advice.prepared import PreparedJobs, PreparedModel, Stamp
from aadhpc.usage.advice.runtime_model import FEWEST_TO_LEARN, STUDIED, Learner, networks_needed
from aadhpc.usage.advice.timeline import by_submission, place_in_run, previous

# Every piece of advice reads all that is kept. Beside the site's latest jobs, users share this many older ones.
_MOST_OLDER = 100_000
# Records can reach slurmdbd late, as after an outage.
_OVERLAP = DAY
_LOCK = ".lock"

log = logging.getLogger(__name__)


class Prepared(NamedTuple):
    folder: str
    jobs: int
    studied: int
    jobs_are_public: bool


def prepare(config: Config, now: float, days: int) -> Prepared:
    """From the last `days` of accounting, or from all of saved records."""
    if not config.advice.folder:
        raise InputError("no folder to prepare advice in; set advice.folder, or run `aad init --advice FOLDER`")
    if not (folder := Path(config.advice.folder)).exists():
        folder.mkdir(parents=True)
        folder.chmod(0o755)
    stamp, is_public = Stamp(prepared.VERSION, now, prepared.source_of(config)), _may_all_see_jobs(config)
    history = by_submission(_records(config, folder, stamp, days))
    # An erasure either comes before this and is heeded, or waits and then takes its jobs out.
    with locked(folder / _LOCK, owned_like=folder):
        history = _trimmed(_without_erased(config, history))
        # By the time that advice is asked for, accounting's jobs that were under way will have moved on.
        kept = history.take(history.numbers("end") < now) if is_live(config.jobs.location or "sacct") else history
        prepared.write_jobs(folder, PreparedJobs(stamp, kept), is_public=is_public)
    learner = Learner(history, now)
    networks = {
        name: {layer: weights.tolist() for layer, weights in learner.network(name).items()}
        for name in (networks_needed(learner.lacks) if learner.studied >= FEWEST_TO_LEARN else ())
    }
    model = PreparedModel(stamp.version, now, stamp.source, learner.studied, learner.lacks, networks)
    prepared.write_model(folder, model)
    return Prepared(str(folder), len(kept), learner.studied, is_public)


def erase_prepared_jobs(config: Config, user: str) -> int:
    """How many of the user's jobs there were. Unless the store has the erasure, the next night undoes this."""
    if not config.advice.folder or is_unmade(folder := Path(config.advice.folder)):
        return 0
    with locked(folder / _LOCK, owned_like=folder):
        remove_abandoned_drafts(path := folder / prepared.JOBS)
        if is_unmade(path):
            return 0
        try:
            stamp, history = prepared.read_jobs(folder)
        except InputError as error:
            path.unlink()
            log.info("%s, so it was removed; the next `aad advise --prepare` writes it anew", error)
            return 0
        if (theirs := history.is_one_of("user", [user])).any():
            is_public = bool(path.stat().st_mode & stat.S_IROTH)
            prepared.write_jobs(folder, PreparedJobs(stamp, history.take(~theirs)), is_public=is_public)
    return int(theirs.sum())


def _records(config: Config, folder: Path, stamp: Stamp, days: int) -> History:
    location, now = config.jobs.location or "sacct", stamp.made_at
    first = max(now - days * DAY, kept_since(config.verdicts.retention_days, now))
    if not is_live(location):
        return accounting_history(config, first if "://" in location else -math.inf)
    with contextlib.suppress(OSError, InputError):
        before, kept = prepared.read_jobs(folder)
        if before.source == stamp.source and first < before.made_at - _OVERLAP < now:
            return caught_up(config, kept.take(kept.numbers("end") >= first), before.made_at - _OVERLAP, now)
    return accounting_history(config, first, now)


def _trimmed(history: History) -> History:
    """The site's latest jobs, and each user's latest however old."""
    users = history.coded("user").codes[::-1].astype(np.intp)
    newer = place_in_run(users, previous(users) < 0)
    is_older = np.arange(len(users)) >= STUDIED
    kept_with_each = np.cumsum(np.bincount(newer[is_older], minlength=LATEST_OWN))
    each = int(np.searchsorted(kept_with_each, _MOST_OLDER, side="right"))
    return history.take((~is_older | (newer < min(each, LATEST_OWN)))[::-1].copy())


def _without_erased(config: Config, history: History) -> History:
    if is_unmade(Path(config.verdicts.store)):
        return history
    with VerdictStore.of(config.verdicts, "read") as store:
        return without_erased(history, store)


def _may_all_see_jobs(config: Config) -> bool:
    """In doubt, they may not."""
    location = config.jobs.location or "sacct"
    if is_live(location):
        try:
            return not (ask_controller(config.slurm).private_jobs or ask_dbd(config.slurm).private_jobs)
        except AadError as error:
            log.warning("cannot tell whether jobs are private here, so they are taken to be: %s", error)
            return False
    if "://" in location or not (path := Path(location).resolve()).is_file():
        return False
    return bool(path.stat().st_mode & stat.S_IROTH) and all(one.stat().st_mode & stat.S_IXOTH for one in path.parents)
