"""What the backup needs of the verdict store: its nightly copy, and its word on the clock."""

import logging
import os
import time
from pathlib import Path

from aadhpc.backup.archives import store_copy
from aadhpc.backup.run import prepare_archive
from aadhpc.core.config import Config
from aadhpc.core.errors import AadError
from aadhpc.core.files import is_unmade
from aadhpc.store.clock import ACCEPT, Clock
from aadhpc.store.copying import copy_store, expire_copy
from aadhpc.store.database import Database
from aadhpc.store.journal import Journal
from aadhpc.store.verdicts import VerdictStore

log = logging.getLogger(__name__)


def back_up_store(config: Config) -> bool:
    """False if it failed, which is logged and noted."""
    path, copy = Path(config.verdicts.store), store_copy(config)
    if not copy:
        return True
    if not (config.backup.copy_store and _is_usable(path)):
        if config.backup.copy_store and not is_unmade(path):
            log.warning("%s is not copied; run the backup as its owner, or set backup.copy_store to false", path)
        expire_copy(copy, config.verdicts.retention_days)
        return True
    try:
        with VerdictStore.of(config.verdicts, "write") as store:
            try:
                prepare_archive(copy.parents[1])
                copy_store(store, copy)
            except (AadError, OSError) as error:
                Journal(store).note_error("backup", f"the verdict store was not copied: {error}")
                raise
    except (AadError, OSError) as error:
        log.error("the verdict store was not copied: %s", error)
        expire_copy(copy, config.verdicts.retention_days)
        return False
    return True


def believed_now(config: Config) -> float:
    """Raises if the clock has jumped. Without a store that can say so, the clock is believed."""
    if not _is_usable(path := Path(config.verdicts.store)):
        return time.time()
    try:
        with Database(path, "read") as store:
            reading = Clock(store).read()
    except AadError:
        return time.time()
    if reading.has_jumped:
        raise AadError(f"the backup has stopped, because {reading.doubt}; {ACCEPT}")
    return reading.safe


def _is_usable(store: Path) -> bool:
    return os.access(store, os.R_OK | os.W_OK, effective_ids=True)
