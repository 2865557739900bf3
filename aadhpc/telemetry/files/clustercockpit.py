"""The series of ClusterCockpit's job archive. Each run has one file, with every metric at one or more scopes."""

import functools
import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import msgspec
import numpy as np
from msgspec import Struct

from aadhpc.core.clustercockpit import META, JobArchive, Meta, MetricConfig, Run, Unit, decoded, in_base_unit, read_json
from aadhpc.core.errors import InputError, listing
from aadhpc.core.job import Job
from aadhpc.core.metrics import Metric
from aadhpc.core.series import Floats
from aadhpc.core.times import iso
from aadhpc.telemetry.nodes import names_of
from aadhpc.telemetry.presets import PRESETS
from aadhpc.telemetry.source import BlindSpot, Source, Stream, tags_match

# The coarsest first.
_SCOPES = ("node", "socket", "memoryDomain", "core", "hwthread", "accelerator")
# ClusterCockpit archives only the job's own of these.
_JOBS_OWN = ("core", "hwthread", "accelerator")
# For a metric that cluster.json does not describe.
_UNITS_THAT_ADD_UP = ("B", "B/s", "F", "F/s", "Flops/s", "W", "J", "packets/s")
# What the starter for jobstats reads, and what each is worked out from, best first.
_CPU, _MEMORY = "cgroup_cpu_user_seconds", "cgroup_memory_rss_bytes"
_STAND_INS = {_CPU: ("cpu_user", "cpu_load"), _MEMORY: ("mem_used",)}
# By which the start in other records may differ from the archive's.
_START_SECONDS = 120
_RUNS_LOOKED_AT = 20


class _Series(Struct):
    hostname: str
    id: str | int | None = None
    data: list[float | None] | None = None


class _Summary(Struct):
    min: list[float | None] | None = None
    max: list[float | None] | None = None
    mean: list[float | None] | None = None
    median: list[float | None] | None = None


class _AtScope(Struct, rename="camel"):
    timestep: float
    unit: Unit | str | None = None
    series: list[_Series] | None = None
    statistics_series: _Summary | None = None


class _Scope:
    """One metric at one scope, in its base unit. `parts` has each node's series by their ids."""

    def __init__(self, stored: _AtScope) -> None:
        factor, self.unit = in_base_unit(stored.unit)
        self.step = stored.timestep
        self.parts: dict[str, dict[str, Floats]] = defaultdict(dict)
        for place, one in enumerate(stored.series or ()):
            if one.data:
                self.parts[one.hostname][str(place if one.id is None else one.id)] = np.array(one.data, float) * factor
        summary = msgspec.structs.asdict(stored.statistics_series or _Summary())
        self.statistics = {name: np.array(values, float) * factor for name, values in summary.items() if values}


class _Recording:
    """One run's files. A metric is parsed when it is first asked for."""

    def __init__(self, archive: JobArchive, run: Run) -> None:
        self.start, self.job, self._cluster = (
            run.start,
            read_json(run.folder / META, Meta),
            archive.cluster(run.cluster),
        )
        self.path = next(filter(Path.is_file, (run.folder / name for name in ("data.json", "data.json.gz"))), None)
        stored = read_json(self.path, dict[str, msgspec.Raw]) if self.path else {}
        # `filesystems` is a list, and no metric.
        self.stored = {name: raw for name, raw in stored.items() if bytes(memoryview(raw)[:1]) == b"{"}
        self.scopes = functools.cache(self._scopes)

    def host(self, node: str) -> str | None:
        """The archive's name for a node, which may have a domain where Slurm's has none."""
        hosts = [one.hostname for one in self.job.resources or ()]
        return next(iter(names_of(node, hosts)), None)

    def streams(self, metric: Metric, host: str) -> Iterator[Stream]:
        """The whole node's one stream, unless the metric's tags ask for its parts or for statistics."""
        filters = metric.filters()
        if metric.name in _STAND_INS and metric.name not in self.stored:
            yield from self._stand_in(metric.name, host)
        elif filters.keys() & {"scope", "id", "statistic"}:
            yield from (one for one in self._parts(metric.name, host, filters) if tags_match(one.tags, filters))
        elif (whole := self._whole(metric.name, host)) and tags_match({}, filters):
            yield self._stream(metric.name, {}, *whole)

    def _whole(self, name: str, host: str) -> tuple[Floats, float] | None:
        """The values and their period."""
        for scope_name, scope in self.scopes(name).items():
            stated = next((one.aggregation for one in self._cluster.metric_config if one.name == name), None)
            adds_up = stated == "sum" if stated else scope.unit in _UNITS_THAT_ADD_UP
            if parts := scope.parts.get(host):
                return _combined(list(parts.values()), adds_up=adds_up), scope.step
            # A mean over several nodes could hide what one of them did.
            is_its_own = len(self.job.resources or ()) == 1 and (scope_name == "node" or not adds_up)
            if is_its_own and "mean" in scope.statistics:
                return scope.statistics["mean"], scope.step
        return None

    def _parts(self, name: str, host: str, filters: Mapping[str, Sequence[str]]) -> Iterator[Stream]:
        """Without a scope, ids are those of the finest, and statistics those of the coarsest."""
        scopes = list(self.scopes(name).items())
        if "scope" not in filters:
            scopes = scopes[-1:] if "id" in filters else [one for one in scopes if one[1].statistics][:1]
        for scope_name, scope in scopes:
            tag, found = (
                ("statistic", scope.statistics) if "statistic" in filters else ("id", scope.parts.get(host, {}))
            )
            for label, values in found.items():
                card = {"gpu": label} if (scope_name, tag) == ("accelerator", "id") else {}
                yield self._stream(name, {"scope": scope_name, tag: label} | card, values, scope.step)

    def _stand_in(self, name: str, host: str) -> Iterator[Stream]:
        if name == _MEMORY:
            if whole := self._whole("mem_used", host):
                yield self._stream(name, {}, _without_lone_gaps(whole[0]), whole[1])
            return
        node = next(one for one in self.job.resources or () if one.hostname == host)
        threads = self._cluster.threads_of(self.job, node)
        if threads and (whole := self._whole("cpu_user", host)):
            cores = whole[0] / 100 * threads
        elif whole := self._whole("cpu_load", host):
            cores = np.minimum(whole[0], threads or np.inf)
        else:
            return
        # A counter that falls is unknown for that period.
        seconds = np.cumsum(np.append(0, np.where(np.isnan(cores), -1, cores * whole[1])))
        yield self._stream(name, {}, seconds, whole[1])

    def _stream(self, name: str, tags: Mapping[str, str], values: Floats, step: float) -> Stream:
        known = np.flatnonzero(~np.isnan(values))
        return Stream(name, tags, self.start + known * float(step), values[known])

    def _scopes(self, name: str) -> dict[str, _Scope]:
        if not self.path or name not in self.stored:
            return {}
        stored = decoded(self.stored[name], dict[str, _AtScope | None], self.path)
        return {scope: _Scope(one) for scope in _SCOPES if (one := stored.get(scope)) and one.timestep > 0}


class CockpitSource(Source):
    def __init__(self, path: Path) -> None:
        self.location, self._archive = str(path), JobArchive(path)
        self._recording = functools.lru_cache(2)(functools.partial(_Recording, self._archive))

    def metric_names(self) -> Sequence[str]:
        stand_ins = (name for name, sources in _STAND_INS.items() if not self._known.keys().isdisjoint(sources))
        return sorted({*self._known, *stand_ins})

    def default_metrics(self) -> tuple[Metric, ...]:
        usual = tuple(one for one in PRESETS["clustercockpit"].metrics if one.name in self._in_a_run)
        return usual or super().default_metrics()

    def describe(self, name: str) -> Metric:
        if name in self._known:
            return Metric(name, unit=in_base_unit(self._known[name].unit)[1])
        return next((one for one in PRESETS["jobstats"].metrics if one.name == name), Metric(name))

    def is_per_job(self, metric: Metric) -> bool:
        return metric.name in self._known and self._known[metric.name].scope in _JOBS_OWN

    def has_arrived(self, job: Job, spec: object) -> bool:
        """A run is archived at one go."""
        return job.span is None or ((run := self._run_of(job)) is not None and any(run.folder.glob("data.json*")))

    def read(self, job: Job, node: str, metrics: Sequence[Metric], start: float, end: float) -> Iterator[Stream]:
        if not (run := self._run_of(job)) or not (host := (recording := self._recording(run)).host(node)):
            return
        for stream in (stream for metric in metrics for stream in recording.streams(metric, host)):
            within = slice(*stream.times.searchsorted([start, end]))
            if within.stop > within.start:
                yield Stream(stream.metric, stream.tags, stream.times[within], stream.values[within])

    def blind_spots(self, job: Job, node: str) -> Sequence[BlindSpot]:
        """They only say why, and have no length: there is nothing to blank."""
        why = self._why_none(job, node)
        return [BlindSpot(job.start or 0, job.start or 0, why)] if why else []

    def _why_none(self, job: Job, node: str) -> str | None:
        if not (run := self._run_of(job)):
            starts = [f"a run from {iso(one.start)} on {one.cluster}" for one in self._archive.runs_of(job.raw_id)]
            others = listing(starts) or self._summary
            return f"{self.location} has no run of job {job.raw_id} from {iso(job.start)}, only {others}"
        recording = self._recording(run)
        if not recording.stored:
            return f"{run.folder} has the job's record, and no series"
        if not (host := recording.host(node)):
            return f"{run.folder} has no node {node}, only {listing(n.hostname for n in recording.job.resources or ())}"
        of_nodes = (recording.streams(Metric(name), host) for name in recording.stored)
        if not any(itertools.chain.from_iterable(of_nodes)):
            return f"{recording.path} has no series of {node}; for its statistics, use `tags: {{statistic: mean}}`"
        return None

    def _run_of(self, job: Job) -> Run | None:
        """Slurm's name for the cluster need not be ClusterCockpit's."""
        runs = self._archive.runs_of(job.raw_id)
        if job.cluster in self._archive.cluster_names:
            runs = [run for run in runs if run.cluster == job.cluster]
        nearest = min(runs, key=lambda run: abs(run.start - (job.start or 0)), default=None)
        return nearest if nearest and abs(nearest.start - (job.start or 0)) <= _START_SECONDS else None

    @functools.cached_property
    def _summary(self) -> str:
        return self._archive.summary()

    @functools.cached_property
    def _known(self) -> dict[str, MetricConfig]:
        """Where clusters measure a metric at different scopes, the coarsest counts."""
        stated = [one for name in self._archive.cluster_names for one in self._archive.cluster(name).metric_config]
        return self._in_a_run | {one.name: one for one in sorted(stated, key=lambda one: one.scope not in _JOBS_OWN)}

    @functools.cached_property
    def _in_a_run(self) -> dict[str, MetricConfig]:
        """cluster.json may be missing, or no longer list all that was archived."""
        found: dict[str, MetricConfig] = {}
        for name in self._archive.cluster_names:
            runs = (run for group in self._archive.groups(name)[::-1] for run in self._archive.runs_in(name, group))
            found |= next(filter(None, map(self._metrics_in, itertools.islice(runs, _RUNS_LOOKED_AT))), {})
        return found

    def _metrics_in(self, run: Run) -> dict[str, MetricConfig]:
        try:
            recording = self._recording(run)
            scopes = {name: recording.scopes(name) for name in recording.stored}
        except InputError:  # which is said if that job is asked for
            return {}
        return {
            name: MetricConfig(name, Unit(scope.unit), scope_name)
            for name, of_metric in scopes.items()
            for scope_name, scope in of_metric.items()
        }


def _combined(parts: Sequence[Floats], *, adds_up: bool) -> Floats:
    """A sum is unknown where one of its terms is, and a mean only where all are."""
    table = np.full((len(parts), max(map(len, parts))), np.nan)
    for row, values in zip(table, parts, strict=True):
        row[: len(values)] = values
    with np.errstate(invalid="ignore"):
        return np.asarray(table.sum(axis=0) if adds_up else np.nansum(table, axis=0) / (~np.isnan(table)).sum(axis=0))


def _without_lone_gaps(values: Floats) -> Floats:
    """A collector can miss every other sample. Memory that is filled in moves less, which clears no job."""
    filled = values.copy()
    np.copyto(filled[1:-1], (values[:-2] + values[2:]) / 2, where=np.isnan(values[1:-1]))
    return filled
