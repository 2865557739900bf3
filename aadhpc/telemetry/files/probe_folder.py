"""The folder that the nodes' probes write to, as a source."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
from msgspec import json

from aadhpc.core.errors import UnavailableError
from aadhpc.core.job import Job
from aadhpc.core.manifest import read_manifest
from aadhpc.core.metrics import Metric
from aadhpc.core.series import Floats
from aadhpc.core.times import HOUR, milliseconds
from aadhpc.probe import folder as files
from aadhpc.probe.counters import JOB_COLUMNS, NODE_COLUMNS
from aadhpc.telemetry.nodes import NodeListing, other_names
from aadhpc.telemetry.presets import describe_exporter_metric
from aadhpc.telemetry.source import Filters, Points, Store, Stream, tags_match
from aadhpc.telemetry.tallies import PROBE_METRICS


class ProbeFolderSource(Store):
    """A folder that no probe has written to yet is an empty source, and no error."""

    def __init__(self, folder: Path) -> None:
        self.location, self._folder = str(folder), folder
        self._nodes = NodeListing(lambda _, start, end: files.nodes_between(folder, start, end))
        if files.is_probe_folder(folder) and files.has_content(folder / files.MARKER):
            fix = "remove that file, and the probes write it again"
            read_manifest(folder / files.MARKER, files.Marker, newest=files.VERSION, what="probe's folder", fix=fix)

    def metric_names(self) -> Sequence[str]:
        """A later release's probe may count more than this one's."""
        self._check_mounted()
        newest = files.newest_file(self._folder)
        tables = files.read_tables(newest, lambda _: True) if newest else []
        return sorted(
            {name for columns in (NODE_COLUMNS, JOB_COLUMNS, *(t.columns for t in tables)) for name, _ in columns}
        )

    def default_metrics(self) -> tuple[Metric, ...]:
        return PROBE_METRICS

    def describe(self, name: str) -> Metric:
        return describe_exporter_metric(name)

    def read(self, job: Job, node: str, metrics: Sequence[Metric], start: float, end: float) -> Iterator[Stream]:
        parts, wanted = defaultdict(list), {metric.name: metric.filters(job) for metric in metrics}
        for own in self._names_of(node, start, end):
            for name, tags, times, values in self._parts(own, wanted, start, end):
                parts[own, name, tuple(tags.items())].append((times, values))
        for (_, name, pairs), of_stream in parts.items():
            times, values = (np.concatenate(halves) for halves in zip(*of_stream, strict=True))
            yield Stream(name, dict(pairs), times / 1000, values)

    def nodes_with(self, metric: Metric, start: float, end: float) -> Sequence[str]:
        self._check_mounted()
        return files.nodes_between(self._folder, start, end)

    def scan(self, metric: Metric, start: float, end: float, node: str | None = None) -> Iterator[Points]:
        for one in self.nodes_with(metric, start, end) if node is None else [node]:
            for _, tags, times, values in self._parts(one, {metric.name: metric.filters()}, start, end):
                yield Points(one, tags, times.astype(np.int64) * 1000, np.asarray(values, np.float64))

    def _names_of(self, node: str, start: float, end: float) -> list[str]:
        self._check_mounted()
        if any(files.node_folder(self._folder, node, int(moment // HOUR)).is_dir() for moment in (start, end)):
            return [node]
        return other_names(node, self._nodes.between("", start, end)) or [node]

    def _parts(
        self, node: str, wanted: Mapping[str, Filters], start: float, end: float
    ) -> Iterator[tuple[str, dict[str, str], Floats, Floats]]:
        """Each hour's part of each stream, with times in milliseconds."""

        def may_match(tags: Mapping[str, str]) -> bool:
            return any(all(tags[tag] in one[tag] for tag in tags.keys() & one.keys()) for one in wanted.values())

        self._check_mounted()
        for paths in files.files_by_hour(self._folder, node, start, end):
            for table, rows in _series_in(table for path in paths for table in files.read_tables(path, may_match)):
                rows = rows[(rows[:, 0] >= milliseconds(start)) & (rows[:, 0] < milliseconds(end))]
                for place, (name, own) in enumerate(table.columns, 1) if len(rows) else ():
                    if name in wanted and tags_match(tags := {**table.tags, **own}, wanted[name]):
                        yield name, tags, rows[:, 0], rows[:, place]

    def _check_mounted(self) -> None:
        if not self._folder.is_dir():
            raise UnavailableError(f"the probe's folder {self._folder} is not there; check that it is mounted")


def _series_in(tables: Iterable[files.Table]) -> Iterator[tuple[files.Table, Floats]]:
    """The rows of each in time order. After a write has failed, a reading may be in two files, and comes only once."""
    alike = defaultdict(list)
    for table in tables:
        alike[json.encode([table.tags, table.columns])].append(table)
    for same in alike.values():
        rows = np.concatenate([np.cumsum(table.differences, axis=0) for table in same])
        yield same[0], rows[np.unique(rows[:, 0], return_index=True)[1]]
