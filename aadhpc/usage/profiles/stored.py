"""What the verdict store adds to accounting, and takes from it, before people are profiled."""

import logging
from pathlib import Path
from typing import NamedTuple

from aadhpc.core.config import VerdictsConfig
from aadhpc.core.errors import AadError
from aadhpc.core.files import is_unmade
from aadhpc.core.history import History
from aadhpc.store.programs import program_days
from aadhpc.store.retention import without_erased
from aadhpc.store.verdicts import VerdictStore
from aadhpc.usage.profiles.programs import Ran

log = logging.getLogger(__name__)


class Profiled(NamedTuple):
    """The `history` lacks the jobs of erased users."""

    history: History
    ran: Ran


def with_stored(history: History, config: VerdictsConfig, store: VerdictStore | None = None) -> Profiled:
    """Without a `store`, the site's own is read if it has one."""
    if store:
        return Profiled(without_erased(history, store), program_days(store))
    if not is_unmade(Path(config.store)):
        try:
            with VerdictStore.of(config, "read") as own:
                return with_stored(history, config, own)
        except AadError as error:
            log.warning("users whose records were erased may be shown, and no programs are: %s", error)
    return Profiled(history, {})
