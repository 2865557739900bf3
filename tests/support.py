"""What many tests need: running commands, making jobs, and sources that hold what a test gives them."""

import csv
import json
import os
from pathlib import Path
from typing import NamedTuple

import click
import numpy as np
import pytest
from click.testing import CliRunner

from aadhpc.cli.main import root, run
from aadhpc.core.job import Job
from aadhpc.telemetry.assembly import assemble
from aadhpc.telemetry.source import Source, Stream, tags_match

CHECKOUT = Path(__file__).resolve().parents[1]
RECORDINGS = CHECKOUT / "model/recordings"
RECORDED = ("--source", RECORDINGS / "profile", "--jobs", RECORDINGS / "sacct.txt", "--timezone", "UTC")

# Recorded jobs that the starter model was not trained on.
NONCE_SEARCH, TWO_NODE_BCRYPT, LAMMPS, GROMACS = "187", "42", "199", "51"

T0 = 1_797_768_000  # 2026-12-20T12:00:00Z


def public_data(name):
    """Other people's data sets, which are not in the checkout."""
    path = Path(os.environ.get("AADHPC_DATA", CHECKOUT.parent / "shared/data")) / name
    if not path.exists():
        pytest.skip(f"the public data set {name} is absent; set AADHPC_DATA to the folder that holds it")
    return path


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def records(self):
        assert self.status == 0, self.err
        return [json.loads(line) for line in self.out.splitlines()]

    def fails_with(self, status, *words):
        """One line on stderr, with these words in it."""
        assert self.status == status, self.err
        assert len(self.err.splitlines()) == 1, self.err
        assert all(word in self.err for word in words), self.err


def aad(*arguments):
    """Run `aad` in this process. An exception that would have been a traceback fails the test."""
    command = click.Command("aad", callback=lambda: run(root, list(map(str, arguments)), "aad"))
    result = CliRunner().invoke(command, catch_exceptions=False)
    return Outcome(result.exit_code, result.stdout, result.stderr)


def make_job(seconds=60, nodes=("n1",), start=T0, job_id="1", **fields):
    fields = {"raw_id": job_id, "state": "COMPLETED", "cluster": "lab"} | fields
    return Job(job_id=job_id, nodes=tuple(nodes), start=start, end=start + seconds, **fields)


def stream(metric, seconds, values, **tags):
    """Samples at these seconds after T0."""
    times = T0 + np.asarray(seconds, float)
    return Stream(metric, tags, times, np.broadcast_to(np.asarray(values, float), times.shape))


def whole_series(source, job, node, spec):
    return np.concatenate([piece.values for piece in assemble(source, job, node, spec)])


def recording_of(source, job, metrics):
    """A job's (node, Stream) pairs, the form in which tests put telemetry into a store."""
    return [(node, one) for node in job.nodes for one in source.read(job, node, metrics, job.start, job.end)]


def write_long_csv(path, recording):
    tags = sorted({tag for _, one in recording for tag in one.tags})
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["timestamp", "node", "name", "value", *tags])
        for node, one in recording:
            for time, value in zip(one.times.tolist(), one.values.tolist(), strict=True):
                writer.writerow([time, node, one.metric, value, *(one.tags.get(tag, "") for tag in tags)])
    return path


class MemorySource(Source):
    location = "memory"

    def __init__(self, recording):
        self.recording = list(recording)

    def metric_names(self):
        return sorted({one.metric for _, one in self.recording})

    def read(self, job, node, metrics, start, end):
        for metric in metrics:
            for its_node, one in self.recording:
                inside = slice(*one.times.searchsorted([start, end]))
                wanted = (its_node, one.metric) == (node, metric.name) and tags_match(one.tags, metric.filters(job))
                if wanted and inside.stop > inside.start:
                    yield Stream(one.metric, one.tags, one.times[inside], one.values[inside])
