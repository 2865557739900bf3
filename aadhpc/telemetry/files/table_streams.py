"""From a table's rows to streams. It is long (`timestamp,node,name,value,…`) or wide (`timestamp,node,<metric>…`)."""

import contextlib
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np

from aadhpc.core.errors import InputError, listing
from aadhpc.core.series import Floats
from aadhpc.core.times import Zone
from aadhpc.tables.columns import Batch, read_batches
from aadhpc.tables.reader import Table, is_row_number, open_table
from aadhpc.tables.readings import Readings
from aadhpc.telemetry.files.contents import JOB_NAMES, Contents
from aadhpc.telemetry.files.point_store import StreamKey
from aadhpc.telemetry.files.roles import Codes, is_words, sort_columns

_NAMES_OF_METRICS = ("_field", "__name__", "metric", "metric_name")
_COLUMNS = {
    "timestamp": ("timestamp", "time", "_time", "datetime", "EpochTime", "date", "epoch", "unix_time", "ts"),
    "date": ("date",),
    "name": (
        *(*_NAMES_OF_METRICS, "name", "field", "variable"),
        *("measurement", "sensor", "counter", "parameter", "key", "item", "series"),
    ),
    "value": ("value", "_value", "metric_value"),
    "family": ("_measurement", "measurement"),
    "job": JOB_NAMES,
}
# How `aad series` names a channel that is split by tags, and how Grafana names a series.
_TAGGED_NAME = re.compile(r"(.*?) ?\{(\w+[=:].*)\}")
_TAG = re.compile(r'(\w+)(?:=|: )(?:"([^"]*)"|([^,]*))')
# Numbers of sadf, sh5util and InfluxDB that measure nothing, each with a column that shows whose export it is.
_BOOKKEEPING = {"interval": "# hostname", "ElapsedTime": "EpochTime", "table": "_time"}
_PROFILE_COLUMNS = {"Step", "Node", "EpochTime", "CPUTime"}

Labels = dict[str, str]


def load_table(path: Path, zone: Zone, contents: Contents) -> None:
    """Each further header in the file begins a table of its own."""
    table = _opened(path, _COLUMNS | {"node": contents.node_names()})
    contents.is_profile = _PROFILE_COLUMNS.issubset(table.header)
    load_batches(read_batches(table, "timestamp"), lambda batch: Loader(batch, zone, contents))


def load_batches(batches: Iterable[Batch], loader_for: Callable[[Batch], "Loader"]) -> None:
    loaders: dict[tuple[str, ...], Loader] = {}
    for batch in batches:
        if batch.table.header not in loaders:
            loaders[batch.table.header] = loader_for(batch)
        loaders[batch.table.header].load(batch)


def _opened(path: Path, aliases: dict[str, tuple[str, ...]]) -> Table:
    """A title can name a time too, so the surest kinds of header are looked for first."""
    try:
        return open_table(path, aliases, ["timestamp", "node"], lookalikes=True)
    except InputError:
        for required, spaced in ((["timestamp"], False), (["timestamp", "node"], True), (["timestamp", "date"], True)):
            with contextlib.suppress(InputError):
                return open_table(path, aliases, required, lookalikes=True, spaced=spaced)
        raise


class Loader:
    """For the rows under one header. A column that has once been a tag, or has once held numbers, stays so."""

    def __init__(self, first: Batch, zone: Zone, contents: Contents) -> None:
        self._table, self._zone, self._contents = first.table, zone, contents
        header, found = first.table.header, first.table.found
        self._node_names = [header[found["node"]]] if "node" in found else contents.node_names()
        self._name = found["name"] if {"name", "value"} <= found.keys() else None
        self._family = _family_column(first, self._name)
        self._packed = header.index("tags") if "tags" in header else None  # as InfluxDB 1 writes them, in one cell
        # Two of sadf's reports can have a column of the same name. One that is by device begins with CPU, DEV or such.
        self._report = header[3] if header[1:3] == ("interval", "timestamp") and header[3:] else ""
        device = self._report if self._report.isupper() else None
        roles = (found.get("node"), found.get("job"), self._name, self._family, self._packed)
        chosen = (place for place, name in enumerate(header) if name in contents.config.tags or name == device)
        self._tags = list(dict.fromkeys(place for place in (*roles, *chosen) if place is not None))
        self._times = {found["timestamp"], found.get("date")}
        self._measured: set[int] = set()

    def load(self, batch: Batch) -> None:
        header, found = self._table.header, self._table.found
        times = batch.times(found["timestamp"], self._zone, found.get("date"))
        words, readings = self._columns(batch)
        sorting = sort_columns(batch, times, self._tags, words, {place: one.values for place, one in readings.items()})
        self._tags = sorting.tags
        groups, group_of_row = batch.groups(self._tags)
        rows = [self._labels(group) for group in groups]
        if guessed := listing(repr(header[place]) for place in sorting.guessed):
            message = (
                f"{self._table.path} has several rows for one node and time; {guessed} is taken to tell them apart"
            )
            self._contents.warn(guessed, message)
        if sorting.clash is not None:
            self._contents.warn_of_clash(self._key("", rows[group_of_row[sorting.clash]]).node, times[sorting.clash])
        for place in sorted({*readings, *self._measured}):
            if not is_row_number(header[place]):
                self._add(place, rows, group_of_row, times, readings.get(place) or batch.readings(place))

    def _columns(self, batch: Batch) -> tuple[list[int], dict[int, Readings]]:
        """Of those that are no tags yet, the ones with words and the ones with numbers."""
        header = self._table.header
        free = [at for at in range(len(header)) if at not in self._times and at not in self._tags and batch.is_flat(at)]
        if self._name is not None:
            value = self._table.found["value"]
            return [place for place in free if place != value], {value: batch.readings(value)}
        words, readings = [], {}
        for place in free:
            column = batch.readings(place)
            if place in self._measured or not is_words(header[place], column):
                readings[place] = column
            else:
                words.append(place)
                self._contents.left_out.setdefault(header[place], f"{self._where(place)}: {column.first_fault}")
        return words, readings

    def _labels(self, group: Sequence[str]) -> Labels:
        labels = {self._table.header[place]: value for place, value in zip(self._tags, group, strict=True)}
        if self._packed is not None and "=" in labels["tags"]:
            packed = _tags_in(labels.pop("tags"))
            return labels | packed
        return labels

    def _add(self, place: int, rows: list[Labels], group_of_row: Codes, times: Floats, readings: Readings) -> None:
        column, contents = self._table.header[place], self._contents
        keys = self._keys(column, rows)
        if place in self._tags or _BOOKKEEPING.get(column) in self._table.header:
            contents.unlisted.update(key.metric for key in keys)
        for metric, unit, fault in readings.notes([key.metric for key in keys], group_of_row):
            where = self._where(place) + f", metric {metric!r}" * (self._name is not None)
            if fault:
                contents.faults.setdefault(metric, f"{where}: {fault}")
            else:
                contents.note_unit(metric, unit, where)
        # In a wide table, a blank cell only means that the row is another metric's.
        filled = ~np.isnan(readings.values) | (self._name is not None)
        if filled.any():
            self._measured.add(place)
        contents.points.add(keys, group_of_row[filled], times[filled], readings.values[filled])

    def _keys(self, column: str, rows: list[Labels]) -> list[StreamKey]:
        keys = [self._key(column, labels) for labels in rows]
        if "node" not in self._table.found and not any(key.node for key in keys):
            path, columns = self._table.path, listing(repr(name[:30]) for name in self._table.header)
            raise InputError(
                f"{path} has no node column, only {columns}; if it is one node's file, "
                f"say whose, as in --source n1={path}; or else name the column in source.node_tag"
            )
        return keys

    def _key(self, column: str, labels: Labels) -> StreamKey:
        header, labels = self._table.header, dict(labels)
        name = column if self._name is None else labels.pop(header[self._name])
        family = self._report if self._family is None else labels.pop(header[self._family])
        if tagged := _TAGGED_NAME.fullmatch(name):
            labels |= _tags_in(tagged[2])
            name = labels.pop("__name__", tagged[1]) or self._table.path.name.partition(".")[0]
        # With sadf -h, [...] follows the columns of a device.
        return self._contents.key(self._contents.name_in(family, name.removesuffix("[...]")), labels, self._node_names)

    def _where(self, place: int) -> str:
        return f"{self._table.path}, column {self._table.header[place]!r}"


def _family_column(first: Batch, name: int | None) -> int | None:
    """The one that says what kind of thing a row measures. InfluxDB 1 begins with it, under `name`."""
    header, found = first.table.header, first.table.found
    of_metrics = [found["name"]] if "name" in found and header[found["name"]] in _NAMES_OF_METRICS else []
    places = [0] if header[:2] in (("name", "time"), ("name", "tags")) else [found.get("family"), *of_metrics]
    return next((place for place in places if place is not None and place != name and first.is_text(place)), None)


def _tags_in(text: str) -> Labels:
    return {tag: quoted or bare for tag, quoted, bare in _TAG.findall(text)}
