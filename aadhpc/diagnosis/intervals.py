"""The intervals file: `node,start,end,label[,group]`, and any other columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from aadhpc.core.errors import InputError
from aadhpc.core.job import MAX_RUN_DAYS
from aadhpc.core.times import DAY, Zone, parse_time
from aadhpc.slurm.hostlist import expand_hosts
from aadhpc.tables.reader import open_table, plain_name, read_rows
from aadhpc.tables.spellings import usual_spellings

HEALTHY, UNKNOWN, UNFAMILIAR = "healthy", "unknown", "unfamiliar"
NO_ANOMALY = (HEALTHY, UNKNOWN, UNFAMILIAR)

_NORMAL = "normal"
_COLUMNS = {
    "node": ("node", "nodes", "hostname", "host"),
    "start": ("start", "start_time"),
    "end": ("end", "end_time"),
    "label": ("label", "anomaly"),
    "group": ("group",),
    "application": ("application", "app"),
}


@dataclass(frozen=True, slots=True)
class Interval:
    """[start, end) on one node. `columns` has the row's filled cells, by the plain names of their columns."""

    node: str
    start: float
    end: float
    label: str
    columns: Mapping[str, str]

    @property
    def group(self) -> str:
        return self.columns.get("group", "")

    def overlaps(self, start: float, end: float) -> bool:
        return self.start < end and start < self.end


def read_intervals(path: Path, zone: Zone) -> list[Interval]:
    """Labels that differ only in case are one label. The same holds for nodes and groups."""
    table = open_table(path, _COLUMNS, required=["node", "start", "end", "label"])
    positions = {plain_name(name): position for position, name in enumerate(table.header)} | dict(table.found)
    rows = {
        table.where(number): {column: cells[position] for column, position in positions.items() if cells[position]}
        for number, cells in read_rows(table, key="node")
    }
    for column in ("node", "label", "group", "application"):
        having = [row for row in rows.values() if column in row]
        usual = usual_spellings((row[column] for row in having), (*NO_ANOMALY, _NORMAL) * (column == "label"))
        for row in having:
            row[column] = usual[row[column]]
    intervals: list[Interval] = []
    for where, row in rows.items():
        try:
            nodes, start, end = _placement(row, zone, table.day_first)
        except ValueError as error:
            raise InputError(f"{where}: {error}") from error
        label = HEALTHY if row["label"] == _NORMAL else row["label"]
        intervals += (Interval(node, start, end, label, row) for node in nodes)
    if not intervals:
        raise InputError(f"{path} has no intervals")
    return intervals


def _placement(row: Mapping[str, str], zone: Zone, day_first: bool | None) -> tuple[Sequence[str], float, float]:
    nodes = expand_hosts(row.get("node", ""))
    start, end = (parse_time(row.get(column, ""), zone, day_first=day_first) for column in ("start", "end"))
    if not nodes or start is None or end is None or "label" not in row:
        raise ValueError("it needs a node, a start, an end and a label")
    if not 0 < end - start <= MAX_RUN_DAYS * DAY:
        raise ValueError(f"the end must be after the start, by at most {MAX_RUN_DAYS:,} days")
    if row["label"] in (UNKNOWN, UNFAMILIAR):
        raise ValueError(f"the label {row['label']!r} is kept for windows that cannot be judged; remove the row")
    return nodes, start, end


def join_overlapping(intervals: Sequence[Interval]) -> list[tuple[float, float]]:
    """The runs of one node. Intervals that only touch are one run if they are of one group."""
    runs: list[tuple[float, float]] = []
    group = ""
    for interval in sorted(intervals, key=lambda interval: interval.start):
        if runs and (interval.start < runs[-1][1] or (interval.start == runs[-1][1] and interval.group == group != "")):
            runs[-1] = runs[-1][0], max(runs[-1][1], interval.end)
        else:
            runs.append((interval.start, interval.end))
        group = interval.group
    return runs
