"""Metrics in files that are read whole: a table in CSV or Parquet, LDMS's files, or the saved answers of a store."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from aadhpc.core.archive import JOB_TAG
from aadhpc.core.config import SourceConfig
from aadhpc.core.errors import InputError, listing
from aadhpc.core.job import Job
from aadhpc.core.metrics import Metric, tag_filters
from aadhpc.core.times import Zone
from aadhpc.tables.reader import read_errors
from aadhpc.tables.spellings import usual_spellings
from aadhpc.telemetry.files.answers import load_answers
from aadhpc.telemetry.files.contents import Contents
from aadhpc.telemetry.files.kinds import files_under, is_answer, json_kind
from aadhpc.telemetry.files.ldms import load_ldms
from aadhpc.telemetry.files.point_store import StreamKey
from aadhpc.telemetry.files.table_streams import load_table
from aadhpc.telemetry.profiles.rows import describe_column, mend
from aadhpc.telemetry.source import Filters, Points, Store, Stream, tags_match


class TableSource(Store):
    """One file, or a folder of LDMS's files or of saved answers. Rows with a job's id are that job's alone."""

    def __init__(self, path: Path, config: SourceConfig, zone: Zone, node: str = "") -> None:
        """`node` is that of rows which name none."""
        self.location = str(path)
        self._path, self._config, self._zone, self._node = path, config, zone, node
        self._site_filters = tag_filters(config.tags)
        self._loaded: tuple[object, Contents] | None = None

    def metric_names(self) -> Sequence[str]:
        return self._contents().names

    def default_metrics(self) -> tuple[Metric, ...]:
        if not (contents := self._contents()).names:
            reasons = (*contents.faults.values(), *contents.left_out.values(), f"{self._path} has no samples")
            raise InputError(reasons[0])
        return tuple(map(self.describe, contents.names))

    def describe(self, name: str) -> Metric:
        contents = self._contents()
        return describe_column(name) if contents.is_profile else contents.described.get(name, Metric(name))

    def check_metrics(self, metrics: Sequence[Metric], advice: str = "") -> None:
        contents = self._contents()
        for metric in metrics:
            unit = contents.units.get(contents.readable(metric.name))
            if unit and metric.unit not in ("", unit) and metric.kind == "gauge":
                contents.warn(metric.name, f"{self._path} has {metric.name} in {unit}, where {metric.unit} is expected")
        super().check_metrics([metric for metric in metrics if not contents.has(metric.name)], advice)

    def read(self, job: Job, node: str, metrics: Sequence[Metric], start: float, end: float) -> Iterator[Stream]:
        contents, ids = self._contents(), (job.job_id, *job.tag_ids)
        for metric in metrics:
            if self._job_column_serves(contents, metric):
                filters = metric.filters() | {JOB_TAG: ids}
            else:
                filters = metric.filters(job) | {JOB_TAG: ("", *ids)}
            name = contents.readable(metric.name)
            keys = self._passing(contents.points.keys(node, name, start, end), filters)
            contents.warn_of_unlike(keys, metric.split)
            for key in keys:
                times, values = contents.read(key, start, end)
                if len(times) and contents.is_profile:
                    is_head = times[0] == contents.points.first_time(key)
                    times, values = mend(name, times, values, is_head=is_head, cpus=job.cpus)
                if len(times):
                    yield Stream(metric.name, dict(key.tags), times, values)

    def is_per_job(self, metric: Metric) -> bool:
        return self._contents().is_per_job(metric.name) or super().is_per_job(metric)

    def nodes_with(self, metric: Metric, start: float, end: float) -> Sequence[str]:
        contents = self._contents()
        return contents.points.nodes(contents.readable(metric.name))

    def time_span(self) -> tuple[float, float] | None:
        return self._contents().points.time_span()

    def scan(self, metric: Metric, start: float, end: float, node: str | None = None) -> Iterator[Points]:
        contents = self._contents()
        name = contents.readable(metric.name)
        for one_node in contents.points.nodes(name) if node is None else [node]:
            for key in self._passing(contents.points.own_keys(one_node, name, start, end), metric.filters()):
                tags = dict(key.tags)
                if metric.job_tag and self._job_column_serves(contents, metric) and JOB_TAG in tags:
                    tags[metric.job_tag] = tags.pop(JOB_TAG)
                for times, values in contents.parts(key, start, end):
                    yield Points(key.node, tags, np.rint(times * 1e6).astype(np.int64), values.astype(float))

    def _job_column_serves(self, contents: Contents, metric: Metric) -> bool:
        """It stands for a metric's job tag, whatever either is called, unless that tag has a column of its own."""
        return metric.job_tag == JOB_TAG or (metric.job_tag is not None and not contents.has_tag(metric.job_tag))

    def _passing(self, keys: list[StreamKey], filters: Filters) -> list[StreamKey]:
        return [key for key in keys if tags_match(dict(key.tags), {**self._site_filters, **filters})]

    def _contents(self) -> Contents:
        """Read again when a file changes, which is how a worker sees new rows."""
        with read_errors(self._path):
            paths = list(files_under(self._path)) if self._path.is_dir() else [self._path]
            version = [(path, status.st_mtime_ns, status.st_size) for path in paths for status in [path.stat()]]
        if self._loaded is None or self._loaded[0] != version:
            self._loaded = version, self._load(paths)
        return self._loaded[1]

    def _load(self, paths: list[Path]) -> Contents:
        contents = Contents(self.location, self._config, self._node)
        if not load_ldms(paths, contents):
            for path in (saved := list(filter(is_answer, paths))):
                load_answers(path, contents)
            if not saved and json_kind(self._path):
                raise InputError(f"{self._path} is JSON, and no answer of Prometheus or KairosDB; save it as CSV")
            if not saved:
                load_table(self._path, self._zone, contents)
        _warn_of_near_namesakes(contents)
        if contents.names and (faulty := [name for name in contents.faults if name not in contents.unlisted]):
            contents.warn("faults", f"{listing(faulty)} cannot be used. {contents.faults[faulty[0]]}")
        return contents


def _warn_of_near_namesakes(contents: Contents) -> None:
    """They stay apart, as `power` and `POWER` may well be two metrics. LDMS's often are."""
    metrics = contents.points.metric_names()
    nodes = sorted({node for metric in metrics for node in contents.points.nodes(metric)})
    for names in () if contents.shows_families else (metrics, nodes):
        if pairs := [f"{usual!r} and {name!r}" for name, usual in usual_spellings(names).items() if name != usual]:
            advice = "and keeps them apart; if they are one, spell them alike"
            contents.warn(pairs[0], f"{contents.location} has both {pairs[0]}, {advice}")
