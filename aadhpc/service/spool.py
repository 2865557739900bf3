"""The spool: an empty file for each run that has ended, named `v1.<raw job id>.<pid>.<cluster>` by the hook."""

import contextlib
import logging
import os
import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from aadhpc.core.errors import InputError

_ENTRY_NAME = re.compile(r"v1\.(\d{1,10})\.\d+\.([\w.-]*)")
# A folder's time stamp is coarse, so a recent one may hide a second change.
_SETTLED_SECONDS = 2

log = logging.getLogger(__name__)


class Entry(NamedTuple):
    """`noted_at` is when the hook ran, which tells the runs of a requeued job apart."""

    noted_at: float
    name: str
    raw_id: str
    cluster: str


class Spool:
    """Watched by its time stamp: unlike inotify, that sees a backup controller's entries on a shared disk."""

    def __init__(self, folder: Path, serves: Callable[[str], bool] = lambda cluster: True) -> None:
        if not folder.is_dir():
            raise InputError(f"the spool {folder} does not exist; create it, owned by SlurmUser, or set worker.spool")
        if not os.access(folder, os.R_OK | os.W_OK | os.X_OK, effective_ids=True):
            raise InputError(f"the spool {folder} is not writable by this user; run the command as SlurmUser")
        self._folder, self._serves = folder, serves
        self._seen: dict[str, Entry | None] = {}
        self._entries: list[Entry] = []
        self._listed_at: float | None = None

    def entries(self) -> list[Entry]:
        """Oldest first."""
        changed_at = self._folder.stat().st_mtime
        if changed_at != self._listed_at:
            self._listed_at = changed_at if time.time() - changed_at > _SETTLED_SECONDS else None
            names = [path.name for path in self._folder.iterdir()]
            self._seen = {name: self._seen[name] if name in self._seen else self._entry(name) for name in names}
            self._entries = sorted(entry for entry in self._seen.values() if entry and self._serves(entry.cluster))
        return self._entries

    def remove(self, entry: Entry) -> None:
        (self._folder / entry.name).unlink(missing_ok=True)
        self._seen.pop(entry.name, None)

    def _entry(self, name: str) -> Entry | None:
        if not (found := _ENTRY_NAME.fullmatch(name)):
            log.warning("%r in the spool is no entry that this release knows, so it is left alone", name)
            return None
        with contextlib.suppress(FileNotFoundError):  # another worker has just finished it
            return Entry((self._folder / name).lstat().st_mtime, name, found[1], found[2])
        return None
