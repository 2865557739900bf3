"""The spool: an empty file for each run that has ended, named `v1.<raw job id>.<pid>.<cluster>` by the hook."""

import contextlib
import functools
import itertools
import logging
import os
import re
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from aadhpc.core.errors import InputError

_ENTRY_NAME = re.compile(r"v1\.(\d{1,10})\.\d+\.([\w.-]*)")
# A folder's time stamp is coarse, so a recent one may hide a second change.
_SETTLED_SECONDS = 2
_NAMES_AT_ONCE = 10_000
# Asking for an entry's time costs ten times as much as listing it.
_MOST_DATED = 10_000

log = logging.getLogger(__name__)


class Entry(NamedTuple):
    """`noted_at` is when the hook ran, which tells the runs of a requeued job apart."""

    noted_at: float
    name: str
    raw_id: str
    cluster: str


class Summary(NamedTuple):
    """Of a very long backlog, `oldest` is the oldest of a sample."""

    waiting: int
    oldest: Entry | None
    is_sampled: bool


class Spool:
    """Watched by its time stamp: unlike inotify, that sees a backup controller's entries on a shared disk."""

    def __init__(self, folder: Path, serves: Callable[[str], bool] = lambda cluster: True) -> None:
        if not folder.is_dir():
            raise InputError(f"the spool {folder} does not exist; create it, owned by SlurmUser, or set worker.spool")
        if not os.access(folder, os.R_OK | os.W_OK | os.X_OK, effective_ids=True):
            raise InputError(f"the spool {folder} is not writable by this user; run the command as SlurmUser")
        self._folder, self._serves = folder, functools.cache(serves)
        self._strays: set[str] = set()
        self._listed_at: float | None = None

    def may_have_changed(self) -> bool:
        """Since `names` was last called."""
        return self._folder.stat().st_mtime != self._listed_at

    def names(self) -> Iterator[list[str]]:
        """All that the folder holds, some at a time and in no order."""
        changed_at = self._folder.stat().st_mtime
        self._listed_at = changed_at if time.time() - changed_at > _SETTLED_SECONDS else None
        with os.scandir(self._folder) as files:
            while names := [file.name for file in itertools.islice(files, _NAMES_AT_ONCE)]:
                yield names

    def entries(self, names: Iterable[str] | None = None) -> list[Entry]:
        """Those of these names, or of all, that are still there and are of a cluster that is served. Oldest first."""
        names = itertools.chain.from_iterable(self.names()) if names is None else names
        return sorted(filter(None, map(self._entry, names)))

    def summary(self) -> Summary:
        names = os.listdir(self._folder)  # noqa: PTH208 - a Path for each name costs more than the listing
        if len(names) <= _MOST_DATED:
            entries = self.entries(names)
            return Summary(len(entries), next(iter(entries), None), is_sampled=False)
        clusters = Counter(name.split(".", 3)[-1] for name in names if name.startswith("v1."))
        waiting = sum(count for cluster, count in clusters.items() if self._serves(cluster))
        if waiting < len(names):
            names = [name for name in names if self._serves(name.split(".", 3)[-1])]
        step = len(names) // _MOST_DATED + 1
        return Summary(waiting, next(iter(self.entries(names[::step])), None), is_sampled=step > 1)

    def remove(self, entry: Entry) -> None:
        (self._folder / entry.name).unlink(missing_ok=True)

    def _entry(self, name: str) -> Entry | None:
        if not (found := _ENTRY_NAME.fullmatch(name)):
            if name not in self._strays:
                self._strays.add(name)
                log.warning("%r in the spool is no entry that this release knows, so it is left alone", name)
        elif self._serves(found[2]):
            with contextlib.suppress(FileNotFoundError):  # another worker has just finished it
                return Entry(os.lstat(f"{self._folder}/{name}").st_mtime, name, found[1], found[2])
        return None
