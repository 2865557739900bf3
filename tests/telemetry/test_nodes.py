"""A node matches with a domain or a port in every source. The servers' own tests try theirs."""

from dataclasses import replace

import pytest

from aadhpc import open_source
from aadhpc.core.metrics import Metric, SeriesSpec
from aadhpc.diagnosis.runs import find_runs
from aadhpc.telemetry.nodes import names_of
from aadhpc.telemetry.recent import RecentSamples
from aadhpc.testbed.checkout import RECORDINGS
from aadhpc.testbed.generated.thesis_archive import write_metrics
from aadhpc.testbed.samples import T0, make_job, stream, write_long_csv
from tests.support import aad

RECORDING = [
    (node, stream(name, range(9), value))
    for name in ("m", "power")
    for node, value in [("n1.lab:9100", 1), ("n10.lab", 2)]
]


@pytest.mark.parametrize(
    ("node", "known", "expected"),
    [
        ("n1", ["n1.lab", "n1:9100", "n1.lab:9400", "n10", "n1-ib", "N1"], ["n1.lab", "n1:9100", "n1.lab:9400"]),
        ("n1", ["n1.big", "n1"], ["n1"]),
        ("n1.lab", ["n1", "n1.other"], ["n1"]),
        ("n1.lab", ["n1", "n1.lab:9100"], ["n1.lab:9100"]),
        ("10", ["10.0.0.1"], []),
    ],
)
def test_the_names_of_a_node(node, known, expected, caplog):
    assert (names_of(node, known), caplog.text) == (expected, "")


def test_two_domains_are_pointed_out(caplog):
    assert names_of("n7", ["n7.east", "n7.west"]) == ["n7.east", "n7.west"]
    assert "n7.east, n7.west are all taken for the node n7" in caplog.text


@pytest.fixture(params=["table", "archive", "thesis"])
def store(request, tmp_path):
    path = write_long_csv(tmp_path / "metrics.csv", RECORDING)
    if request.param == "thesis":
        write_metrics(path := tmp_path / "thesis", RECORDING)
    elif request.param == "archive":
        flags = ("--day", "2026-12-20", "--timezone", "UTC", "--no-jobs", "--out", tmp_path / "archive")
        assert aad("backup", "--source", path, *flags).status == 0
        path = tmp_path / "archive"
    return open_source(path)


def test_files(store):
    metrics = (Metric("m"), Metric("power"))
    recent = RecentSamples(store, metrics, 0)
    recent.advance([], T0, T0 + 9)
    for source in (store, recent):
        assert [one.values[0] for one in source.read(make_job(), "n1", metrics, T0, T0 + 9)] == [1, 1]
    assert [run.node for run in find_runs(store, SeriesSpec(metrics, 1), ["n1"], T0, T0 + 9)] == ["n1"]


@pytest.mark.parametrize("has_steps", [True, False])
def test_profiles_of_a_job_whose_record_has_the_domain(recorded_jobs, has_steps):
    job, source = recorded_jobs["118"], open_source(RECORDINGS / "profile")
    steps = tuple(replace(step, nodes=("n1.lab",)) for step in job.steps if has_steps)
    (found,) = source.read(replace(job, nodes=("n1.lab",), steps=steps), "n1.lab", [Metric("RSS")], *job.span)
    (expected,) = source.read(job, "n1", [Metric("RSS")], *job.span)
    assert found.times.tolist() == expected.times.tolist()
