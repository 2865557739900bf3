"""The backup layout of Berti's thesis, as a source: `Metrics/FROM_<day>_TO_<day>/<metric>.parquet`."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path

from aadhpc.core.archive import thesis_days
from aadhpc.core.config import SourceConfig
from aadhpc.core.job import Job
from aadhpc.core.metrics import Metric
from aadhpc.core.times import Zone
from aadhpc.telemetry.files.parquet_store import MetricFile, ParquetStore
from aadhpc.telemetry.source import Points

# The folders' dates are in a zone that they do not name.
_LARGEST_OFFSET = 14 * 3600
_HALF_HOUR_US = 1800 * 10**6


class ThesisSource(ParquetStore):
    def __init__(self, folder: Path, config: SourceConfig, zone: Zone) -> None:
        super().__init__(folder, config, zone)
        self._files: dict[str, list[tuple[float, float, MetricFile]]] = defaultdict(list)
        for first, stop, day in thesis_days(folder / "Metrics"):
            start, end = (datetime.fromisoformat(date).replace(tzinfo=UTC).timestamp() for date in (first, stop))
            span = start - _LARGEST_OFFSET, end + _LARGEST_OFFSET
            for path in sorted(day.glob("*.parquet")):
                self._files[path.stem].append((*span, MetricFile(path)))
            for path in sorted(day.glob("*/*.parquet")):  # power/power.<node>.parquet
                metric = path.parent.name
                self._files[metric].append((*span, MetricFile(path, path.stem.removeprefix(f"{metric}."))))

    def metric_names(self) -> Sequence[str]:
        return sorted(self._files)

    def time_span(self) -> tuple[float, float] | None:
        days = [
            (first + _LARGEST_OFFSET, stop - _LARGEST_OFFSET)
            for of_metric in self._files.values()
            for first, stop, _ in of_metric
        ]
        return (min(days)[0], max(days)[1]) if days else None

    def files(self, metric: Metric, start: float, end: float, job: Job | None) -> Sequence[MetricFile]:
        return [file for first, stop, file in self._files.get(metric.name, ()) if first < end and stop > start]

    def scan(self, metric: Metric, start: float, end: float, node: str | None = None) -> Iterator[Points]:
        """The thesis's queries included their end, so a point at midnight can be in the files of both days."""
        on_the_hour: set[object] = set()
        for part in super().scan(metric, start, end, node):
            stream = part.node, *part.tags.items()
            first, last = (stream, int(part.times[0])), (stream, int(part.times[-1]))
            if first in on_the_hour:
                part = Points(part.node, part.tags, part.times[1:], part.values[1:])
            if not last[1] % _HALF_HOUR_US:
                on_the_hour.add(last)
            if len(part.times):
                yield part
