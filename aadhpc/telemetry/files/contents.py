"""What some files of metrics hold, once they are read: the streams, and what is known about each metric."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache, cached_property

import numpy as np

from aadhpc.core.archive import JOB_TAG
from aadhpc.core.blanks import NO_VALUE
from aadhpc.core.config import SourceConfig
from aadhpc.core.errors import InputError, listing
from aadhpc.core.metrics import Metric
from aadhpc.core.series import Floats
from aadhpc.core.times import iso
from aadhpc.tables.reader import plain_name
from aadhpc.telemetry.files.point_store import PointStore, StreamKey, tag_pairs

NODE_NAMES = ("node", "hostname", "host", "node_name", "tag_host", "ProducerName", "producer", "fqdn", "instance")
JOB_NAMES = (JOB_TAG, "slurm_job_id", "JobIDRaw", "hpc_job", "slurm_job", "job_number", "SLUID", "job")

# What sadf, Telegraf and /proc/stat call the total that stands beside its parts.
_TOTALS = frozenset({"-1", "all", "sum", "total", "cpu-total", "cpu"})
_KINDS_OF_THING = ("unit", "units", "name", "field", "variable", "type")
_JOB_ID = re.compile(r"\d+([_+]\d+)?")
# As nvidia-smi ends the name of a column.
_UNIT_IN_A_NAME = re.compile(r" \[[^\]]*\]$")

log = logging.getLogger(__name__)


class Contents:
    """Readers fill it, and it is then only asked.

    A metric of a family, such as a schema of LDMS or a measurement of InfluxDB, is stored as `<family>.<name>`.
    """

    def __init__(self, location: str, config: SourceConfig, node: str) -> None:
        self.location, self.config, self.node = location, config, node
        self.points = PointStore()
        self.faults: dict[str, str] = {}  # why a metric cannot be read, which matters only if it is asked for
        self.left_out: dict[str, str] = {}  # why a name is no metric at all
        self.units: dict[str, str] = {}
        self.unlisted: set[str] = set()  # numbers that measure nothing, and are read only if asked for
        self.described: dict[str, Metric] = {}
        self.shows_families = False
        self.is_profile = False
        self._own_names: dict[str, str] = {}
        self._warned: set[str] = set()

    def node_names(self, *usual: str) -> tuple[str, ...]:
        """What the column or the label of nodes may be called, best first."""
        return (*filter(None, [self.config.node_tag]), *usual, *NODE_NAMES)

    def name_in(self, family: str, name: str) -> str:
        stored = f"{family}.{name}" if family else name
        self._own_names[stored] = name
        return stored

    def key(self, metric: str, labels: Mapping[str, str], node_names: Sequence[str]) -> StreamKey:
        """The node and the job are among the labels, under any of their usual names."""
        tags = dict(labels)
        node = tags.pop(_first_of(tuple(node_names), tuple(tags)), self.node)
        label = _first_of(JOB_NAMES, tuple(tags))
        # Prometheus's own `job` names an exporter.
        if label and (plain_name(label) != "job" or _JOB_ID.fullmatch(tags[label])):
            job = tags.pop(label)
            tags[JOB_TAG] = "" if job.lower() in NO_VALUE else job
        return StreamKey(node, metric, tag_pairs(tags, tags.values()))

    def note_unit(self, metric: str, unit: str, where: str) -> None:
        if (first := self.units.setdefault(metric, unit)) != unit:
            both = " and ".join(f"in {one}" if one else "without a unit" for one in (first, unit))
            self.faults.setdefault(metric, f"{where} has numbers {both}; save them all in one unit")

    def warn(self, topic: str, message: str) -> None:
        """Once for each topic."""
        if topic not in self._warned:
            self._warned.add(topic)
            log.warning("%s", message)

    def warn_of_clash(self, node: str, time: float) -> None:
        if not self.is_profile:  # where each task's exit adds a row
            self.warn(
                "clash",
                f"{self.location} has rows with different values for {node or 'one node'} at {iso(time)}, and nothing "
                "that tells them apart, so they are combined; add a column such as gpu_id, or remove the wrong rows",
            )

    def warn_of_unlike(self, keys: Sequence[StreamKey], split: Collection[str]) -> None:
        """Of one metric's streams, which are about to be combined unless they differ in a tag to `split` by."""
        seen = defaultdict(set)
        for tag, value in (pair for key in keys for pair in key.tags if keys[1:] and pair[0] not in split):
            seen[tag].add(value)
        for tag, values in seen.items():
            is_unlike = tag in _KINDS_OF_THING or values & _TOTALS or (keys[0].metric == "value" and "id" not in tag)
            if is_unlike and len(values) > 1:
                problem = f"{keys[0].metric} in {self.location} combines rows whose {tag} is {listing(sorted(values))}"
                self.warn(tag, f"{problem}; if they are unlike, choose among them with the metric's `tags` or `split`")

    @cached_property
    def names(self) -> list[str]:
        """Of the metrics to offer."""
        usable = (name for name in self.points.metric_names() if name not in self.faults and name not in self.unlisted)
        return [name if self.shows_families else self._shortest.get(name, name) for name in usable]

    def has(self, name: str) -> bool:
        return name in self._stored_names

    def readable(self, name: str) -> str:
        """The stored name. A metric's own serves if only one family has it, and so does a name without its unit."""
        stored = self._stored_names.get(name, name)
        if fault := self.faults.get(stored) if self.has(name) else self.left_out.get(name):
            raise InputError(fault)
        return stored

    def has_tag(self, tag: str) -> bool:
        return tag in self._tags_and_metrics_of_nodes[0]

    def is_per_job(self, name: str) -> bool:
        return self.has(name) and self._stored_names[name] not in self._tags_and_metrics_of_nodes[1]

    def parts(self, key: StreamKey, start: float, end: float) -> Iterator[tuple[Floats, Floats]]:
        """As `read`, but a block at a time if no point can be in two blocks."""
        if self.points.is_in_order(key):
            return (self._once(key, *part.T) for part in self.points.parts(key, start, end))
        return (part for part in [self.read(key, start, end)] if len(part[0]))

    def read(self, key: StreamKey, start: float, end: float) -> tuple[Floats, Floats]:
        """In time order. A point that is repeated exactly, as where two exports overlap, counts once."""
        return self._once(key, *self.points.read(key, start, end))

    def _once(self, key: StreamKey, times: Floats, values: Floats) -> tuple[Floats, Floats]:
        if not (times[1:] == times[:-1]).any():
            return times, values
        pairs = np.column_stack([times, values]).view(np.int64)  # so that NaN equals NaN
        firsts = np.sort(np.unique(pairs, axis=0, return_index=True)[1])
        times, values = times[firsts], values[firsts]
        known = times[~np.isnan(values)]
        if len(clashes := known[1:][known[1:] == known[:-1]]):
            self.warn_of_clash(key.node, clashes[0])
        return times, values

    @cached_property
    def _tags_and_metrics_of_nodes(self) -> tuple[set[str], set[str]]:
        tags: set[str] = set()
        of_nodes = set()
        for key in self.points.all_keys():
            tags.update(own := dict(key.tags))
            if JOB_TAG not in own:
                of_nodes.add(key.metric)
        return tags, of_nodes

    @cached_property
    def _shortest(self) -> dict[str, str]:
        return _unambiguous((stored, self._own_names.get(stored, stored)) for stored in self._every_name)

    @cached_property
    def _stored_names(self) -> dict[str, str]:
        bare = _unambiguous((stored, _UNIT_IN_A_NAME.sub("", name)) for stored, name in self._shortest.items())
        shorter = {name: stored for names in (bare, self._shortest) for stored, name in names.items()}
        return shorter | {stored: stored for stored in self._every_name}

    @property
    def _every_name(self) -> set[str]:
        return {*self.points.metric_names(), *self.faults}


def _unambiguous(pairs: Iterable[tuple[str, str]]) -> dict[str, str]:
    shorter = dict(pairs)
    counts = Counter(shorter.values())
    return {stored: name for stored, name in shorter.items() if counts[name] == 1}


@cache
def _first_of(names: tuple[str, ...], labels: tuple[str, ...]) -> str:
    by_plain_name = {plain_name(label): label for label in labels}
    return next((by_plain_name[plain] for plain in map(plain_name, names) if plain in by_plain_name), "")
