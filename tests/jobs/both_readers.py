"""A file of job records is read as Jobs and as a History. Every test of a format goes through both."""

import math

import pytest

from aadhpc import read_jobs
from aadhpc.core.errors import InputError
from aadhpc.jobs.history import read_history

_TEXTS = ("job_id", "cluster", "user", "account", "partition", "qos", "state", "name")


def rows_of(history):
    """Each with only the values that it has."""
    return [
        {column: value for column, value in row.items() if value != "" and value == value}
        for row in history.table.to_pylist()
    ]


def assert_agree(jobs, history):
    rows = rows_of(history)
    assert [row.get("job_id", "") for row in rows] == [job.job_id for job in jobs]
    for job, row in zip(jobs, rows, strict=True):
        assert [row.get(column, "") for column in _TEXTS] == [getattr(job, column) for column in _TEXTS]
        assert (row.get("submit"), row.get("end"), row.get("gpus", 0)) == (job.submit, job.end, job.gpus), job
        assert row.get("start") == job.start, job
        assert math.isclose(row.get("cpu_seconds", 0), job.cpu_seconds or 0), job
        assert row.get("cpus", 0) == (job.cpus or 0), job
        assert not job.nodes or row["node_count"] == len(job.nodes), job


def read_both(path, timezone="UTC", columns=""):
    """The History's rows, once the Jobs are seen to agree with them."""
    names = columns.split(",") if columns else ()
    history = read_history(path, timezone, names)
    assert_agree(read_jobs(path, timezone, columns=names), history)
    return rows_of(history)


def assert_both_refuse(path, message, columns=()):
    for read in (read_jobs, read_history):
        with pytest.raises(InputError, match=message):
            read(path, "UTC", columns=columns)


def saved(folder, content):
    (folder / "jobs").write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / "jobs"


def picked(rows, *columns):
    return [tuple(row.get(column) for column in columns) for row in rows]
