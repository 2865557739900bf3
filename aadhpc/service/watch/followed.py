"""A store as the watch follows it from round to round."""

from collections.abc import Callable, Sequence
from pathlib import Path

from aadhpc.core.metrics import Metric
from aadhpc.telemetry.recent import RecentSamples
from aadhpc.telemetry.source import Source, Store


class FollowedStore:
    """A server, or files that `reopen` reads again once they have changed."""

    def __init__(self, store: Store, reopen: Callable[[], Source], lag: float) -> None:
        self._reopen, self._lag = reopen, lag
        self._recent, self._signature = RecentSamples(store, (), lag), _signature(store.location)

    def samples(self, metrics: Sequence[Metric]) -> RecentSamples:
        """Those of the last round, unless the files or the metrics have changed."""
        store: Source = self._recent.store
        if has_changed := (signature := _signature(store.location)) != self._signature:
            store, self._signature = self._reopen(), signature
        if has_changed or metrics != self._recent.metrics:
            assert isinstance(store, Store), "it was one when the watch began"
            self._recent = RecentSamples(store, metrics, self._lag)
        return self._recent


def _signature(location: str) -> list[tuple[int, int]]:
    if "://" in location:
        return []
    path = Path(location)
    statuses = [file.stat() for file in (path.iterdir() if path.is_dir() else [path])]
    return sorted((status.st_mtime_ns, status.st_size) for status in statuses)
