"""Generated archives in the layout of Berti's thesis, with the columns of its tables 1 and 2."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import date, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from aadhpc.backup.days import days_between, span_of
from aadhpc.core.job import Job
from aadhpc.testbed.samples import Recording

ROME = ZoneInfo("Europe/Rome")


def _folder(root: Path, kind: str, day: date) -> Path:
    folder = root / kind / f"FROM_{day:%d_%m_%Y}_000000_TO_{day + timedelta(1):%d_%m_%Y}_000000"
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def _local(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, ROME).replace(tzinfo=None)


def write_metrics(root: Path, recording: Recording) -> None:
    """Times are nanoseconds as plain integers, and each day includes the midnight at its end."""
    files = defaultdict(list)
    for node, one in recording:
        for day in days_between(_local(one.times[0]).date(), _local(one.times[-1]).date()):
            start, end = span_of(day, ROME)
            inside = (one.times >= start) & (one.times <= end)
            labels = {"name": one.metric, "node": node, **one.tags}
            rows = {
                "timestamp": np.rint(one.times[inside] * 1000).astype(np.int64) * 10**6,
                "value": one.values[inside],
            }
            rows |= {column: pa.repeat(label, inside.sum()) for column, label in labels.items()}
            name = f"power/power.{node}" if one.metric == "power" else one.metric
            files[_folder(root, "Metrics", day) / f"{name}.parquet"].append(pa.table(rows))
    for path, tables in files.items():
        path.parent.mkdir(exist_ok=True)
        table = pa.concat_tables(tables, promote_options="default")
        pyarrow.parquet.write_table(table.append_column("__index_level_0__", [np.arange(len(table))]), path)


def write_jobs(root: Path, jobs: Iterable[Job]) -> None:
    """Under the day of their start, in local time without a zone."""
    days = defaultdict(list)
    for job in jobs:
        assert job.start is not None
        assert job.end is not None
        days[_local(job.start).date()].append(
            {"job_id": int(job.job_id), "part": "prod", "user_id": 2001, "account_name": "acc", "job_name": "run"}
            | {"nodes": ",".join(job.nodes), "exc_nodes": None, "node_count": len(job.nodes), "cpu_cnt": 16}
            | {"start_time": _local(job.start), "end_time": _local(job.end), "elapsed_time": job.end - job.start}
        )
    for day, rows in days.items():
        path = _folder(root, "Jobs", day) / "davide_jobs_simplekey.parquet"
        pyarrow.parquet.write_table(pa.Table.from_pylist(rows), path)
