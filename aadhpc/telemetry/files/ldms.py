"""The files of LDMS's store_csv plugin: a wide table for each schema, perhaps rolled over or with its header apart."""

import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from aadhpc.core.errors import InputError, listing
from aadhpc.tables.columns import Batch, read_batches
from aadhpc.tables.reader import Table, open_table, plain_name, with_header
from aadhpc.telemetry.files.contents import Contents
from aadhpc.telemetry.files.kinds import has_ldms_rows, ldms_header_file, split_ldms_name
from aadhpc.telemetry.files.point_store import StreamKey
from aadhpc.telemetry.files.table_streams import Labels, Loader, load_batches

# A tag named `job_id` would make a row one job's alone, but LDMS's rows describe the whole node, and often hold 0.
_IDS = {"componentid": "component_id", "compid": "component_id", "appid": "app_id", "jobid": "ldms_job_id"}
# A decomposition names its own columns. These are the names in LDMS's examples; an instance is `<producer>/<schema>`.
_NODE_COLUMNS = ("ProducerName", "producer", "prdcr", "hostname", "host", "node", "instance", "inst")
_TIME_COLUMNS = ("Time", "Time_msec", "timestamp", "timestamp_msec", "ts", "ts_msec")
_MICROSECONDS = ("timeusec", "timestampusec", "tsusec")
_LIST_INDEX = "_entry_idx"

# With expand_array=false. The site chooses the quotes and what stands between the numbers.
_NUMBER = r"-?(?:\d[\d.]*(?:e[-+]\d+)?|nan|inf)"
_ARRAY = rf"^(?:[^\w.-]?{_NUMBER}(?:[^\w.-]{_NUMBER})+[^\w.-]?|[^\w\s.+-]{_NUMBER}[^\w\s.])$"


def load_ldms(paths: Sequence[Path], contents: Contents) -> bool:
    """False if none is LDMS's. Metrics are named `<schema>.<column>`, because schemas share names for columns."""
    headers = {path: header for path in paths if (header := ldms_header_file(path))}
    tables = [_opened(path, header, contents) for path, header in headers.items()]
    usable = [table for table in tables if "node" in table.found or contents.node]
    for table in usable:
        load_batches(map(_plain, read_batches(table, "timestamp")), lambda first: _SchemaLoader(first, contents))
    if nameless := next((table for table in tables if table not in usable), None):
        problem = (
            f"{nameless.path} has no producer's column, only {listing(map(repr, nameless.header))}; "
            "add `producer` to LDMS's decomposition, or name the column in source.node_tag"
        )
        if not usable:
            raise InputError(problem)
        contents.warn("no node", problem)
    if tables and (unread := [str(path) for path in paths if path not in headers and has_ldms_rows(path)]):
        contents.warn("no header", f"left out for want of a header, in it or beside it: {listing(unread, 3)}")
    contents.shows_families = bool(tables)
    return bool(tables)


def _opened(path: Path, header: Path, contents: Contents) -> Table:
    aliases = {"timestamp": _TIME_COLUMNS, "node": (*filter(None, [contents.config.node_tag]), *_NODE_COLUMNS)}
    table = open_table(header, aliases, required=["timestamp"], lookalikes=True)
    table = replace(table, path=path, header_line=table.header_line * (header == path), growing=True)
    # Unless the time comes first, the header has a comma after its #, which the rows lack.
    return with_header(table, table.header[table.header[0] == "#" :])


def _plain(batch: Batch) -> Batch:
    """As LDMS would have written it without `userdata` and with `expand_array`."""
    columns: dict[str, Any] = {}
    for position, heading in enumerate(batch.table.header):
        name, cells = heading.lstrip("#").strip('"').removesuffix(".value"), batch.column(position)
        is_own = position not in batch.table.found.values()
        if name.endswith(".userdata") or plain_name(name) in _MICROSECONDS:
            continue
        if is_own and re.match(_ARRAY, cells[0].as_py()) and pc.all(pc.match_substring_regex(cells, _ARRAY)).as_py():
            columns |= _expanded(name, cells)
        else:
            columns[_IDS.get(plain_name(name), name)] = cells
    return Batch(with_header(batch.table, tuple(columns)), pa.record_batch(columns))


def _expanded(name: str, cells: Any) -> dict[str, Any]:
    elements = pc.split_pattern_regex(pc.replace_substring_regex(cells, r"^[^\w.-]|[^\w.]$", ""), r"[^\w.+-]")
    width = pc.max(pc.list_value_length(elements)).as_py()
    padded = pc.list_slice(elements, 0, width, return_fixed_size_list=True)
    return {f"{name}{index}": pc.list_element(padded, index) for index in range(width)}


class _SchemaLoader(Loader):
    """A set with lists has a row for each entry, and in each the values outside that list come again."""

    def __init__(self, first: Batch, contents: Contents) -> None:
        super().__init__(first, UTC, contents)
        table = first.table
        self._report = split_ldms_name(table.path.name)[0]
        self._lists = [name.removesuffix(_LIST_INDEX) for name in table.header if name.endswith(_LIST_INDEX)]
        ids = (*_IDS.values(), *(name + _LIST_INDEX for name in self._lists))
        self._tags += [place for place, name in enumerate(table.header) if name in ids and place not in self._tags]

    def _key(self, column: str, labels: Labels) -> StreamKey:
        if self._lists:
            own = ("", self._list_of(column))
            labels = {tag: value for tag, value in labels.items() if self._list_of(tag) in own}
        key = super()._key(column, labels)
        return key._replace(node=key.node.partition("/")[0]) if "/" in key.node else key

    def _list_of(self, column: str) -> str:
        return max((name for name in self._lists if f"{column}_".startswith(f"{name}_")), key=len, default="")
