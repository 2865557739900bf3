"""How the service is doing, from its spool, its store and its archive. It asks neither Slurm nor the source."""

import math
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, get_args

from aadhpc.admin.decided import Decided
from aadhpc.backup.archives import nightly_archives
from aadhpc.core.archive import MANIFEST, day_folders, read_day
from aadhpc.core.config import Config
from aadhpc.core.errors import AadError, InputError
from aadhpc.core.files import is_unmade
from aadhpc.core.times import DAY, HOUR
from aadhpc.core.verdict import Outcome
from aadhpc.service.spool import Entry, Spool
from aadhpc.slurm.accounting import is_chosen
from aadhpc.store.attempts import Attempts
from aadhpc.store.journal import Journal, Mark, NotedError
from aadhpc.store.verdicts import VerdictStore

RECENT_SECONDS = DAY


class Trouble(NamedTuple):
    job_id: str
    cause: str


@dataclass
class Status:
    """`backlog` is None at a site without a spool. Verdicts are of the jobs that ended in the last RECENT_SECONDS.

    `backup_age` runs from the end of the archive's newest complete day, and is infinite if it has none.
    """

    at: float
    backlog: int | None = None
    oldest: Entry | None = None
    oldest_is_sampled: bool = False
    failing: list[Trouble] = field(default_factory=list)
    set_aside: list[Trouble] = field(default_factory=list)
    pending_comments: int = 0
    errors: list[NotedError] = field(default_factory=list)
    worker: Mark | None = None
    sweep: Mark | None = None
    verdicts: dict[str, int] = field(default_factory=lambda: dict.fromkeys(get_args(Outcome), 0))
    decided: Decided = field(default_factory=Decided)
    backup_age: float | None = None

    @property
    def oldest_waiting(self) -> float:
        return max(self.at - self.oldest.noted_at, 0) if self.oldest else 0

    @property
    def scored(self) -> int:
        return sum(self.verdicts.values()) - self.verdicts["unscored"]

    @property
    def coverage(self) -> float | None:
        return self.scored / self.decided.scorable if self.decided.scorable else None

    @property
    def suspect_rate(self) -> float | None:
        return self.verdicts["suspect"] / self.scored if self.scored else None


def read_status(config: Config) -> Status:
    """A service that has never started has no store yet, and its backlog matters all the more."""
    status, spool, store = Status(time.time()), Path(config.worker.spool), Path(config.verdicts.store)
    if spool.exists():
        summary = Spool(spool, lambda cluster: is_chosen(cluster, config.slurm)).summary()
        status.backlog, status.oldest, status.oldest_is_sampled = summary
    if not is_unmade(store):
        with VerdictStore.of(config.verdicts, "read") as opened:
            _add_from_store(status, opened)
    elif status.backlog is None and not store.parent.exists():
        raise InputError(
            f"there is neither a verdict store {store} nor a spool {spool}; run `aad init`, or give --store"
        )
    if archives := nightly_archives(config):
        status.backup_age = status.at - min(_backed_up_until(archive.folder, status) for archive in archives)
    return status


def span(seconds: float) -> str:
    """A length of time, for a person."""
    for unit, size in (("days", DAY), ("h", HOUR), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{max(seconds, 0):.0f} s"


def _add_from_store(status: Status, store: VerdictStore) -> None:
    journal, attempts, since = Journal(store), Attempts(store), status.at - RECENT_SECONDS
    status.worker, status.sweep, status.errors = journal.mark("worker"), journal.mark("sweep"), journal.errors(since)
    status.failing = [Trouble(attempt.job_id, attempt.error) for attempt in attempts.failing()]
    # Only recent ones, because finding every one would read a year of verdicts each minute.
    status.set_aside = [Trouble(stored.record["job_id"], stored.record["detail"]) for stored in store.failed(since)]
    lost = [attempt for attempt in attempts.never_in_accounting() if attempt.first_at >= since]
    status.set_aside += [Trouble(attempt.job_id, attempt.error) for attempt in lost]
    status.pending_comments = store.count_not_commented()
    for verdict, reason, count in store.counts(since):
        status.verdicts[verdict] += count
        status.decided.add(verdict, reason, count)


def _backed_up_until(archive: Path, status: Status) -> float:
    """An archive that is unmounted or damaged must not cost the other figures."""
    try:
        days = (read_day(folder / MANIFEST) for folder in reversed(day_folders(archive)))
        return next((day.end for day in days if day), -math.inf)
    except (AadError, OSError) as error:
        status.errors.insert(0, NotedError(status.at, "status", f"cannot read the archive: {error}"))
        return -math.inf
