"""The files of LDMS's store_csv plugin: a wide table for each schema, perhaps rolled over or with its header apart."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC
from pathlib import Path

from aadhpc.tables.columns import read_batches
from aadhpc.tables.reader import Table, open_table
from aadhpc.telemetry.files.folders import ldms_header, split_ldms_name
from aadhpc.telemetry.files.point_store import PointStore, StreamKey, tag_pairs

_COLUMNS = {
    "Time": ("Time",),
    "ProducerName": ("ProducerName",),
    "Time_usec": ("Time_usec",),
    "component_id": ("component_id",),
    "app_id": ("app_id",),
    "job_id": ("job_id",),
}
# A tag named `job_id` would make a row one job's alone. LDMS's rows describe the whole node, and often hold 0.
_TAGS = {"component_id": "component_id", "app_id": "app_id", "ldms_job_id": "job_id"}


def open_ldms(path: Path) -> Table | None:
    """None for any other file."""
    if not (header := ldms_header(path)):
        return None
    table = open_table(header, _COLUMNS, required=["Time", "ProducerName"])
    return replace(table, path=path, header_line=table.header_line * (header == path), growing=True)


def load(table: Table, store: PointStore) -> None:
    """Metrics are named `<schema>.<column>`, because schemas share names for their columns."""
    schema, _, _ = split_ldms_name(table.path.name)
    tags = {tag: table.found[column] for tag, column in _TAGS.items() if column in table.found}
    for batch in read_batches(table, needed=table.found["Time"]):
        groups, group_of_row = batch.groups([table.found["ProducerName"], *tags.values()])
        times = batch.times(table.found["Time"], UTC)
        for position, column in enumerate(table.header):
            if position not in table.found.values() and not batch.is_text(position):
                keys = [StreamKey(node, f"{schema}.{column}", tag_pairs(tags, values)) for node, *values in groups]
                store.add(keys, group_of_row, times, batch.numbers(position))


def short_names(names: Sequence[str]) -> dict[str, str]:
    """A column's own name also serves, where only one schema has it."""
    counts = Counter(name.partition(".")[2] for name in names)
    return {short: name for name in names if counts[short := name.partition(".")[2]] == 1}
