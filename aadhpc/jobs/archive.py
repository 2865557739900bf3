"""An archive's file of job records: a row for each run, with its steps nested in it."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet

from aadhpc.core.job import TEXT_FIELDS, TIME_FIELDS, Job, Step
from aadhpc.tables.reader import read_errors
from aadhpc.tables.unpacking import open_parquet

_MAP_FIELDS = ("comments", "extra")


def _schema(time: Any) -> Any:
    placement = [("nodes", pa.list_(pa.string())), ("start", time), ("end", time)]
    step = pa.struct([("name", pa.string()), *placement, ("cpu_seconds", pa.float64())])
    return pa.schema(
        [
            *((name, pa.string()) for name in TEXT_FIELDS),
            *((name, time) for name in TIME_FIELDS),
            ("nodes", pa.list_(pa.string())),
            ("cpus", pa.int64()),
            ("gpus", pa.int64()),
            ("cpu_seconds", pa.float64()),
            ("steps", pa.list_(step)),
            *((name, pa.map_(pa.string(), pa.string())) for name in _MAP_FIELDS),
        ]
    )


_STORED = _schema(pa.timestamp("us", "UTC"))
_AS_NUMBERS = _schema(pa.int64())


def as_table(jobs: Sequence[Job]) -> pa.Table:
    return pa.Table.from_pylist([_row(job) | {"steps": [_row(step) for step in job.steps]} for job in jobs], _STORED)


def write_jobs(path: Path, jobs: Sequence[Job]) -> None:
    pyarrow.parquet.write_table(as_table(jobs), path, compression="zstd")


def read_archived_jobs(path: Path) -> list[Job]:
    with read_errors(path), open_parquet(path) as file:
        return jobs_in(file.read(), path)


def jobs_in(stored: pa.Table, path: Path) -> list[Job]:
    with read_errors(path):
        rows = stored.select(_STORED.names).cast(_AS_NUMBERS).to_pylist()
    for row in rows:
        row |= {name: dict(row[name]) for name in _MAP_FIELDS}
        row["steps"] = tuple(Step(**_fields(step)) for step in row["steps"])
    return [Job(**_fields(row)) for row in rows]


def _row(record: Job | Step) -> dict[str, Any]:
    row = {field.name: getattr(record, field.name) for field in dataclasses.fields(record)}
    if row.get("nominal_start") is not None:
        row["start"] = row["nominal_start"]  # as accounting has it
    return row | {name: round(row[name] * 1e6) for name in TIME_FIELDS if row.get(name) is not None}


def _fields(row: dict[str, Any]) -> dict[str, Any]:
    times = {name: row[name] / 1e6 for name in TIME_FIELDS if row.get(name) is not None}
    return row | times | {"nodes": tuple(row["nodes"])}
