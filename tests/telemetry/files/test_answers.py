"""Saved answers of Prometheus and KairosDB. Those of the real servers are tried in the tests of each."""

import gzip
import json

import numpy as np
import pytest

from aadhpc import open_source
from aadhpc.core.errors import InputError
from aadhpc.core.metrics import Metric
from aadhpc.testbed.samples import T0, make_job
from tests.support import public_data


def answer(kind, *results, **more):
    return json.dumps({"status": "success", "data": {"resultType": kind, "result": results}} | more, indent=2)


def matrix(seconds, **labels):
    return {"metric": {"instance": "n1:9100", "job": "node"} | labels, "values": [[T0 + n, str(n)] for n in seconds]}


def kairos(values, **tags):
    result = {"name": "m", "tags": {"node": ["n1"]} | tags, "values": [[T0 * 1000 + ms, value] for ms, value in values]}
    return json.dumps({"queries": [{"results": [result]}]}, indent=1)


def values(source, name="m", job=None, **details):
    streams = source.read(job or make_job(), "n1", [Metric(name, **details)], T0, T0 + 60)
    return [one.values.tolist() for one in streams]


def test_a_folder_of_overlapping_answers(tmp_path):
    (tmp_path / "a.json").write_text(answer("matrix", matrix([0, 1, 2], __name__="m_total")))
    (tmp_path / "b.json.gz").write_bytes(gzip.compress(answer("matrix", matrix([2, 3], __name__="m_total")).encode()))
    (tmp_path / "README").write_text("Saved by hand")
    source = open_source(tmp_path)
    assert (source.default_metrics(), values(source, "m_total")) == ((Metric("m_total", "counter"),), [[0, 1, 2, 3]])
    assert not source.is_per_job(Metric("m_total"))


@pytest.mark.parametrize("around", ["$ curl -i monitor\nHTTP/1.1 200 OK\n\n%s", "```json\n%s\n```\n", "# load\n%s"])
@pytest.mark.parametrize("text", [answer("matrix", matrix([0, 1], __name__="m")), kairos([(0, 0), (1000, 1)])], ids=len)
def test_what_was_saved_around_an_answer_is_passed_over(tmp_path, around, text):
    (path := tmp_path / "saved.txt").write_text(around % text)
    assert values(open_source(path)) == [[0, 1]]


def test_vectors_one_after_another_take_the_files_name(tmp_path):
    moments = (answer("vector", {"metric": {"instance": "n1"}, "value": [T0 + n, str(n)]}) for n in (0, 1))
    (path := tmp_path / "cpu_total.json").write_text("\n".join(moments))
    assert (open_source(path).default_metrics(), values(open_source(path), "cpu_total")) == (
        (Metric("cpu_total"),),
        [[0, 1]],
    )


def test_a_label_of_jobs(tmp_path):
    (path := tmp_path / "m.json").write_text(answer("matrix", matrix([1], jobid="1"), matrix([2], jobid="2")))
    assert values(open_source(path), job=make_job(job_id="2"), job_tag="jobid") == [[2]]


def test_a_warning_of_the_server_is_passed_on(tmp_path, caplog):
    (path := tmp_path / "m.json").write_text(answer("matrix", matrix([1]), warnings=["a store is down"]))
    assert values(open_source(path)) == [[1]]
    assert "a store is down" in caplog.text


def test_streams_that_kairosdb_merged_are_no_repeats(tmp_path, caplog):
    (path := tmp_path / "k.json").write_text(kairos([(0, 5), (0, 5), (1000, 6), (1000, 7)], core=["0", "1"]))
    assert values(open_source(path)) == [[5, 6], [5, 7]]
    assert "merged over its tag core" in caplog.text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"status":"error","errorType":"bad_data","error":"parse error at char 3"}', "parse error at char 3"),
        (answer("scalar", T0, "1"), "no whole answer of Prometheus"),
        (answer("matrix", matrix([1, 2]))[:-30], "truncated"),
        (answer("matrix"), "has no samples"),
        (kairos([(0, 1)], node=["n1", "n2"]), "merged over its tag node"),
        ('{"cpu": [1, 2]}', "is JSON, and no answer"),
    ],
)
def test_an_answer_without_samples_of_a_node(tmp_path, text, message):
    (path := tmp_path / "m.json").write_text(text)
    with pytest.raises(InputError, match=message):
        open_source(path).default_metrics()


def test_real_answers_of_examon():
    folder, job = public_data("kairosdb"), make_job(3600, ["node144"], 1510990000)
    cores = list(open_source(folder).read(job, "node144", [Metric("load_core")], *job.span))
    saved = json.loads((folder / "load_core_raw.json").read_text())["queries"][0]["results"]
    (own,) = (result["values"] for result in saved if result["tags"]["node"] == ["node144"])
    assert len(cores) == 16
    assert sorted(np.concatenate([one.values for one in cores])) == sorted(value for _, value in own)
    (raw,) = open_source(folder / "CPU1_Temp_raw.json").read(job, "node138", [Metric("CPU1_Temp")], *job.span)
    assert raw.values[:4].tolist() == [30, 30, 30, 31]
