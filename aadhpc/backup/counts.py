"""The probe's counts: which of their days the archive is owed, and removing old days from the shared folder."""

import logging
import math
import shutil
from collections import Counter
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import numpy as np

from aadhpc.backup.archives import archive_of_counts
from aadhpc.backup.days import days_between, span_of
from aadhpc.core.archive import readable_day
from aadhpc.core.config import Config, SourceConfig
from aadhpc.core.errors import AadError, UnavailableError, listing
from aadhpc.core.metrics import Metric
from aadhpc.core.times import DAY, Zone
from aadhpc.probe import folder as files
from aadhpc.probe.counters import UP
from aadhpc.telemetry.files.probe_folder import ProbeFolderSource
from aadhpc.telemetry.source import Source, Store
from aadhpc.telemetry.tallies import PROBE_NAMES

log = logging.getLogger(__name__)


def check_written(source: Source) -> None:
    """The bare mount point of a folder that is away must not pass for days on which nothing ran."""
    if UP not in source.metric_names() or not (source.is_server or any(Path(source.location).iterdir())):
        raise UnavailableError(f"no probe has written to {source.location}; `aad doctor` checks the probes")


def days_owed(folder: Path, zone: Zone, today: date) -> list[date]:
    """The archive's days since the folder's oldest began. The sweep keeps those until they are copied."""
    if not (held := _days_held(folder)):
        return []
    return days_between(datetime.fromtimestamp(span_of(held[0], UTC)[0], zone).date(), today - timedelta(1))


def _days_held(folder: Path) -> list[date]:
    """In UTC, as the probe names them."""
    return [date.fromisoformat(day.name) for day in files.days(folder)] if files.is_probe_folder(folder) else []


def expire_counts(config: Config, now: float, last_kept_at: float = -math.inf) -> bool:
    """Remove each day that ended over `probe.keep_days` ago. Returns whether one was kept for the archive's sake.

    That takes reading whole days, so it is asked again only once the archive has changed, or after a day.
    """
    folder, keep_days, archive = config.probe.folder, config.probe.keep_days, archive_of_counts(config)
    if not folder or keep_days is None or (archive and max(_changed_at(archive), now - DAY) < last_kept_at):
        return False
    held = _days_held(folder)
    old = [day for day in held if span_of(day, UTC)[1] <= now - keep_days * DAY]
    # To copy a day takes some of the days beside it.
    asked = [day for day in held if old and day <= old[-1] + timedelta(1)]
    lacking = [day for day in asked if archive and not _is_archived(folder, day, archive)]
    removable = [day for day in old if all(abs((day - other).days) > 1 for other in lacking)]
    for day in removable:
        _remove(folder / day.isoformat())
    if overdue := [day.isoformat() for day in lacking if day in old]:
        log.warning("%s keeps %s, because %s lacks some of those counts", folder, listing(overdue), archive)
    return removable != old


def _changed_at(archive: Path) -> float:
    """By the days' manifests and their folders of metrics."""
    return max((part.stat().st_mtime for part in archive.glob("*/m*")), default=-math.inf)


def _remove(day: Path) -> None:
    try:
        shutil.rmtree(day)
    except OSError as error:
        raise AadError(
            f"cannot remove {day}: {error.strerror}; "
            "run the probes as the sweep's user, and `aad init --force` so that its unit may write there"
        ) from error
    log.info("removed %s, which is older than probe.keep_days", day)


def _is_archived(folder: Path, day: date, archive: Path) -> bool:
    """A node's own reading comes with every other, so the archive must have as many of those as the folder."""
    from aadhpc.backup.verify import problems_of  # imports Arrow
    from aadhpc.telemetry.files.archive import ArchiveSource

    start, end = span_of(day, UTC)
    near = (archive / (day + timedelta(days)).isoformat() for days in (-1, 0, 1))
    copies = {path: copy for path in near if (copy := readable_day(path)) and copy.start < end and copy.end > start}
    for path, copy in copies.items():
        copied = {metric.name for part in copy.parts for metric in part.metrics}
        if not copied.issuperset(PROBE_NAMES) or any(problems_of(path)):
            return False
    if not copies:
        return False
    return _readings(ProbeFolderSource(folder), day) <= _readings(ArchiveSource(archive, SourceConfig()), day)


def _readings(store: Store, day: date) -> Counter[str]:
    """By node. One that was written twice counts once."""
    times: dict[str, list[np.ndarray]] = {}
    for points in store.scan(Metric(UP), *span_of(day, UTC)):
        times.setdefault(points.node, []).append(points.times)
    return Counter({node: len(np.unique(np.concatenate(parts))) for node, parts in times.items()})
