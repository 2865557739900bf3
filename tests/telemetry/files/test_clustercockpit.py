"""The series of ClusterCockpit's archive."""

import numpy as np
import pytest

from aadhpc.core.errors import InputError
from aadhpc.core.metrics import Metric, SeriesSpec
from aadhpc.telemetry.sources import open_source
from aadhpc.testbed.samples import make_job
from aadhpc.training.dataset import Dataset
from tests.cockpit import START, add_run, at_scope, new_archive, of_nodes
from tests.support import aad, whole_series

JOB = make_job(180, ["n1"], job_id="7")
STEADY = {"cpu_user": [99.0] * 60, "cpu_load": [4.0] * 60, "mem_used": [1.5] * 60}
STEADY |= {"flops_any": [0.0] * 60, "mem_bw": [0.1] * 60}


@pytest.fixture
def archive(tmp_path):
    return new_archive(tmp_path / "archive")


def read(archive, metric, node="n1"):
    streams = open_source(archive).read(JOB, node, [metric], START, START + 180)
    return [(one.tags.get("id"), (one.times - START).tolist(), one.values.tolist()) for one in streams]


def verdict(archive, *arguments):
    (record,) = aad("score", *arguments, "--source", archive, "--format", "json").records
    return record


@pytest.mark.parametrize(("packed", "gap"), [(True, None), (False, np.nan)])
def test_values_are_in_base_units_and_nulls_are_gaps(archive, packed, gap):
    data = of_nodes(["n1.example.org"], mem_used=[1.5, gap, 2, 3]) | {"filesystems": [{"name": "home"}]}
    add_run(archive, 7, data, hosts=["n1.example.org"], packed=packed)
    assert read(archive, Metric("mem_used")) == [(None, [0, 120], [1.5e9, 2e9])]
    assert open_source(archive).describe("mem_used").unit == "B"


def test_parts_make_up_a_node_as_cluster_json_says(archive):
    parts = ("n1", "0", [10, 10, 10]), ("n1", "1", [30, None]), ("n2", "0", [5, 5, 5])
    data = {name: {"hwthread": at_scope(name, *parts)} for name in ("cpu_user", "flops_any")}
    data["mem_bw"] = {"socket": at_scope("mem_bw", *parts), "node": at_scope("mem_bw", ("n1", None, [7]))}
    add_run(archive, 7, data, hosts=["n1", "n2"])
    assert read(archive, Metric("cpu_user")) == [(None, [0, 60, 120], [20, 10, 10])]
    assert read(archive, Metric("flops_any")) == [(None, [0], [40e9])]
    assert read(archive, Metric("mem_bw")) == [(None, [0], [7e9])]
    assert read(archive, Metric("mem_bw", tags={"scope": "socket", "id": 1})) == [("1", [0], [30e9])]
    assert [part for part, _, _ in read(archive, Metric("cpu_user", split={"id": (0, 1)}))] == ["0", "1"]


@pytest.mark.parametrize("hosts", [["n1"], ["n1", "n2"]])
def test_a_mean_over_nodes_passes_for_a_node_only_if_there_is_one(archive, hosts):
    statistics = {"mean": [1, 2, 3], "min": [0, 0, 0]}
    add_run(archive, 7, {"cpu_load": {"node": at_scope("cpu_load", statisticsSeries=statistics)}}, hosts=hosts)
    mean = [(None, [0, 60, 120], [1, 2, 3])]
    assert read(archive, Metric("cpu_load", tags={"statistic": "mean"})) == mean
    assert read(archive, Metric("cpu_load")) == mean * (len(hosts) == 1)
    assert ["statistic: mean" in spot.why for spot in open_source(archive).blind_spots(JOB, "n1")] == [True] * (
        len(hosts) - 1
    )


def test_the_starters_metrics_are_worked_out(archive):
    add_run(archive, 7, of_nodes(cpu_user=[50, None, 25, 25], mem_used=[1, None, 1, 1]))
    source = open_source(archive)
    metrics = tuple(map(source.describe, ("cgroup_cpu_user_seconds", "cgroup_memory_rss_bytes")))
    series = whole_series(source, make_job(240, ["n1"], job_id="7"), "n1", SeriesSpec(metrics, 60))
    np.testing.assert_allclose(series, [[2, 1e9], [1.5, 1e9], [1, 1e9], [1, 1e9]])


def test_jobs_are_scored_from_it_alone(archive):
    load, growth = np.random.default_rng(0).random((2, 60))
    moving = {"cpu_user": (30 + 70 * load).tolist(), "mem_used": (5 + np.cumsum(growth**4)).tolist()}
    add_run(archive, 1, of_nodes(**STEADY))
    add_run(archive, 2, of_nodes(**moving))
    add_run(archive, 3, of_nodes(**moving), shared="multi_user", numHwthreads=4)
    outcomes = [(one["verdict"], one["reason"]) for one in (verdict(archive, job_id) for job_id in (1, 2, 3))]
    assert outcomes == [("unsure", "indistinct"), ("normal", None), ("unsure", "shared-node")]


def test_an_idle_card_is_found(archive):
    cards = at_scope("acc_utilization", ("n1", "00:01", [0] * 60), ("n1", "00:02", [0] * 60))
    add_run(archive, 1, of_nodes(**STEADY) | {"acc_utilization": {"accelerator": cards}}, numAcc=2)
    assert "idle-gpu" in [finding["kind"] for finding in verdict(archive, 1)["findings"]]


@pytest.mark.parametrize(
    ("record", "why"),
    [
        (f"9,{START},n1", "has no run of job 9 from 2026-12-20T12:00:00+00:00, only jobs 1 to 2 of lab"),
        (f"1,{START + 3600},n1", "only a run from 2026-12-20T12:00:00+00:00 on lab"),
        (f"1,{START},n5", "has no node n5, only n1"),
        (f"2,{START},n1", "has the job's record, and no series"),
    ],
)
def test_with_other_records_what_is_missing_is_said(archive, tmp_path, record, why):
    add_run(archive, 1, of_nodes(**STEADY))
    add_run(archive, 2)
    (tmp_path / "jobs.csv").write_text(f"job_id,start,nodelist,elapsed\n{record},3600\n")
    scored = verdict(archive, "--jobs", tmp_path / "jobs.csv")
    assert (scored["verdict"], scored["reason"]) == ("unscored", "no-data")
    assert why in scored["detail"]


def test_a_damaged_file_is_named(archive):
    path = add_run(archive, 7, of_nodes(**STEADY)) / "data.json.gz"
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(InputError, match=r"cannot read .*data\.json\.gz"):
        read(archive, Metric("cpu_user"))


def test_a_dataset_is_made_from_it(archive, tmp_path):
    for job_id in (1, 2):
        add_run(archive, job_id, of_nodes(**STEADY))
    (labels := tmp_path / "labels.csv").write_text("job_id,label\n1,normal\n2,abuse\n")
    flags = ("--preset", "clustercockpit", "--labels", labels, "--out", tmp_path / "out")
    assert aad("dataset", "--source", archive, *flags).status == 0
    dataset = Dataset(tmp_path / "out")
    assert (dataset.spec.step, dataset.spec.channel_names) == (60, tuple(STEADY))
