"""Against a real Prometheus and a real VictoriaMetrics, which hold the same generated samples."""

import re
import threading
from urllib.parse import parse_qsl, urlencode, urlsplit

import numpy as np
import pytest

from aadhpc import open_source
from aadhpc.clients import http
from aadhpc.core.config import SourceConfig
from aadhpc.core.errors import InputError, UnavailableError
from aadhpc.core.metrics import Metric, SeriesSpec
from aadhpc.testbed.samples import T0, make_job, stream
from aadhpc.testbed.servers.gateway import serving
from aadhpc.testbed.servers.launch import free_port
from aadhpc.testbed.servers.prometheus import LOGIN, start_prometheus, start_victoria_metrics
from tests.support import aad, whole_series
from tests.telemetry.contract import JOB, RECORDING, StoreContract

ODD_NODE = "a+b\"}'`\\"
INSTANCES = {
    "n1": "n1",
    "n1:9100": "n1",
    "n1.example.org": "n1",
    "n1.example.org:9100": "n1",
    "n10:9100": "n10",
    "n1-ib:9100": "n1-ib",
    "10:9100": "10",
    "10.0.0.1:9100": "10.0.0.1",
    "[fd00::1]:9100": "[fd00::1]",
    "https://n1/health": "https://n1/health",
    ODD_NODE: ODD_NODE,
    "": "",
}
SCRAPES = np.arange(-593, 1200, 15)
AFTER_AN_OUTAGE = SCRAPES[(SCRAPES < 0) | (SCRAPES > 200)]
HOURS = np.arange(0, 12_000, 10)

SAMPLES = [
    *RECORDING,
    *((instance, stream("seen", [0], 1)) for instance in INSTANCES),
    ("n1", stream("odd", range(4), [np.nan, np.inf, -np.inf, 0.25])),
    ("n1", stream("fine", [-0.001, 0, 0.001, 9.999, 10, 10.001], 1)),
    ("n1", stream("site", [0], 1, cluster="a")),
    ("n1", stream("site", [0], 2, cluster="b", rack="r.1")),
    ("n1", stream("site", [0], 3, cluster="b", rack="rx1")),
    ("10.0.0.1:9100", stream("site", [0], 4, cluster="a", host="n1")),
    # The job before ran a hundred times as hard.
    ("n1:9100", stream("busy", SCRAPES, np.where(SCRAPES < 0, 100, 1))),
    ("n10:9100", stream("busy", AFTER_AN_OUTAGE, np.where(AFTER_AN_OUTAGE < 0, 100, 10))),
    ("n1:9100", stream("work_total", SCRAPES, 60_000 + np.where(SCRAPES < 0, 100, 1) * SCRAPES)),
    ("n1:9100", stream("clock", HOURS, HOURS)),
]


@pytest.fixture(scope="module")
def prometheus(tmp_path_factory):
    with start_prometheus(tmp_path_factory.mktemp("prometheus"), SAMPLES) as server:
        yield server


@pytest.fixture(scope="module")
def victoria_metrics(tmp_path_factory):
    with start_victoria_metrics(tmp_path_factory.mktemp("victoria"), SAMPLES) as server:
        yield server


@pytest.fixture(scope="module")
def strict_prometheus(tmp_path_factory):
    """Asks for a password, and loads at most 10 samples for a query."""
    folder = tmp_path_factory.mktemp("strict")
    with start_prometheus(folder, SAMPLES, login=True, flags=["--query.max-samples=10"]) as server:
        yield server


@pytest.fixture(params=[pytest.param(name, marks=pytest.mark.server) for name in ("prometheus", "victoria_metrics")])
def server(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def source(server):
    return open_source(server.location)


@pytest.fixture
def strict(strict_prometheus, monkeypatch):
    monkeypatch.setenv("AADHPC_SOURCE_PASSWORD", LOGIN[1])
    return open_source(strict_prometheus.location, config=SourceConfig(user=LOGIN[0]))


@pytest.fixture
def jobs_file(tmp_path):
    (tmp_path / "jobs.csv").write_text(f"job_id,nodes,start,end\n1,n1,{T0},{T0 + 600}\n")
    return tmp_path / "jobs.csv"


def evaluate(source, query, node="n1", seconds=1200, **fields):
    job = make_job(seconds, [node])
    return list(source.read(job, node, [Metric("q", query=query, **fields)], job.start, job.end))


class TestEachServer(StoreContract):
    pass


class TestSavedAnswers(StoreContract):
    """Raw samples of one metric; another at each step; and the third a moment at a time."""

    @pytest.fixture
    def source(self, server, tmp_path):
        of_nodes, steps = '{instance=~"c1|c10"}', {"start": T0 - 20, "end": T0 + 138, "step": 2, "nocache": 1}
        answers = {
            "raw": [server.call("/api/v1/query", query=f"RSS{of_nodes}[5m]", time=T0 + 200)],
            "steps": [server.call("/api/v1/query_range", query=f"last_over_time(CPUTime{of_nodes}[1s])", **steps)],
            "moments": [
                server.call("/api/v1/query", query=f"last_over_time(Pages{of_nodes}[1s])", time=T0 + second)
                for second in range(-20, 140, 2)
            ],
        }
        for name, parts in answers.items():
            (tmp_path / f"{name}.json").write_bytes(b"".join(part.data for part in parts))
        return open_source(tmp_path)


class TestWithAPasswordAndASampleLimit(StoreContract):
    @pytest.fixture
    def source(self, strict):
        return strict


class TestUnderAPrefixWithRangesOpenOnTheLeft(StoreContract):
    """The gateway takes a millisecond off each range, which makes Prometheus 2 select what Prometheus 3 does."""

    @pytest.fixture(scope="class")
    @classmethod
    def source(cls, prometheus):
        def answer(request):
            url = urlsplit(request.path)
            arguments = [
                (name, re.sub(r"\[(\d+)ms\]$", lambda found: f"[{int(found[1]) - 1}ms]", value))
                for name, value in parse_qsl(url.query)
            ]
            request.path = f"{url.path}?{urlencode(arguments)}"
            request.forward(prometheus.port, "/select/0/prometheus")

        with serving(answer) as port:
            yield open_source(f"prometheus://127.0.0.1:{port}/select/0/prometheus/")


def test_both_ends_are_right_to_the_millisecond(source):
    (one,) = source.read(JOB, "n1", [Metric("fine")], T0, T0 + 10)
    assert np.rint((one.times - T0) * 1000).tolist() == [0, 1, 9999]
    scanned = np.concatenate([part.times for part in source.scan(Metric("fine"), T0, T0 + 20)])
    assert (scanned - T0 * 10**6).tolist() == [0, 1000, 9_999_000, 10_000_000, 10_001_000]


@pytest.mark.parametrize("node", ["n1", "n10", "10.0.0.1", ODD_NODE])
def test_a_node_is_found_with_any_domain_and_port(source, node):
    streams = source.read(JOB, node, [Metric("seen")], T0, T0 + 1)
    assert {one.tags["instance"] for one in streams} == {label for label, its in INSTANCES.items() if its == node}


def test_scanning_node_by_node_gives_each_series_once_with_its_label(source):
    nodes = source.nodes_with(Metric("seen"), T0, T0 + 1)
    parts = [part for node in nodes for part in source.scan(Metric("seen"), T0, T0 + 1, node)]
    assert len(parts) == len(INSTANCES)
    assert {part.tags.get("instance", ""): part.node for part in parts} == INSTANCES
    assert not any("__name__" in part.tags for part in parts)


def test_a_scan_keeps_nan_and_infinities(prometheus):
    (part,) = open_source(prometheus.location).scan(Metric("odd"), T0, T0 + 10)
    np.testing.assert_array_equal(part.values, [np.nan, np.inf, -np.inf, 0.25])


@pytest.mark.parametrize(
    ("config", "tags", "values"),
    [
        (SourceConfig(tags={"cluster": "b"}), {}, [2, 3]),
        (SourceConfig(), {"rack": ""}, [1]),
        (SourceConfig(), {"rack": ("", "r.1")}, [1, 2]),
        (SourceConfig(node_tag="host"), {}, [4]),
    ],
)
@pytest.mark.parametrize("query", [None, "site{$node_labels}"])
def test_filters(server, config, tags, values, query):
    streams = open_source(server.location, config=config).read(
        JOB, "n1", [Metric("site", tags=tags, query=query)], T0, T0 + 1
    )
    assert sorted(one.values[0] for one in streams) == values


def test_an_answer_too_large_to_hold_is_split(source, monkeypatch):
    monkeypatch.setattr(http, "MAX_ANSWER_BYTES", 4000)
    (one,) = source.read(JOB, "n1", [Metric("clock")], T0, T0 + 12_000)
    assert one.values.tolist() == HOURS.tolist()
    scanned = np.concatenate([part.values for part in source.scan(Metric("clock"), T0, T0 + 12_000)])
    assert scanned.tolist() == HOURS.tolist()


@pytest.mark.server
def test_a_range_past_the_limit_of_victoria_metrics_is_split(tmp_path):
    seconds = np.arange(60_000)
    recording = [("n1", stream("long", seconds, seconds))]
    with start_victoria_metrics(tmp_path, recording, ["-search.maxSamplesPerQuery=40000"]) as server:
        (one,) = open_source(server.location).read(JOB, "n1", [Metric("long")], T0, T0 + 60_000)
    assert one.values.tolist() == seconds.tolist()


def test_a_limit_that_no_split_can_meet_is_explained(strict):
    with pytest.raises(InputError, match=r"seen: .* too many samples .* raise the server's limit"):
        list(strict.scan(Metric("seen"), T0, T0 + 1))


@pytest.mark.parametrize(
    ("query", "node", "level", "first"),
    [
        ("busy{$node_labels}", "n1", 1, 30),
        ("avg_over_time(busy{$node_labels}[2m])", "n1", 1, 150),
        ("busy{$node_labels} offset 1m", "n1", 1, 90),
        ("sum(rate(work_total{$node_labels}[1m]))", "n1", 1, 90),
        ("max_over_time(rate(work_total{$node_labels}[1m])[2m:$step])", "n1", 1, 210),
        ("busy{$node_labels}", "n10", 10, 210),
    ],
)
def test_no_value_comes_from_the_job_before(source, query, node, level, first):
    (one,) = evaluate(source, query, node)
    np.testing.assert_allclose(one.values, level)
    assert (one.times - T0).tolist() == list(range(first, 1200, 30))


def test_a_selector_that_cannot_be_probed_costs_the_whole_lookback(prometheus):
    (one,) = evaluate(open_source(prometheus.location), 'max({__name__=~"busy|work_total",$node_labels}) > bool 0')
    assert one.times[0] == T0 + 300


def test_a_query_that_also_finds_other_nodes_gives_only_this_one(source):
    assert [one.tags for one in evaluate(source, 'busy{instance=~"$node.*"}')] == [{"instance": "n1:9100"}]


@pytest.mark.parametrize("matcher", ['="$node"', "='$node'", "=`$node`", '=~"$node"', "=~'$node'", "=~`$node`"])
def test_a_value_stays_text(source, matcher):
    (one,) = evaluate(source, f"seen{{instance{matcher}}}", ODD_NODE, seconds=1)
    assert one.tags == {"instance": ODD_NODE}


def test_a_query_of_more_than_11000_steps(source):
    (one,) = evaluate(source, "clock{$node_labels}", seconds=11_990, query_step=1)
    assert (one.times - T0).tolist() == list(range(11_990))
    assert one.values.tolist() == [second // 10 * 10 for second in range(11_990)]


def test_a_query_past_the_sample_limit_is_split_on_its_steps(strict):
    (one,) = evaluate(strict, "clock{$node_labels}", seconds=1000, query_step=70)
    assert one.values.tolist() == list(range(0, 1000, 70))


def test_steps_count_from_the_jobs_start_whatever_part_is_read(source):
    job, metric = make_job(9000, start=T0 + 7), Metric("q", query="clock{$node_labels}")
    (one,) = source.read(job, "n1", [metric], T0 + 3000, T0 + 9007)
    assert (one.times - T0).tolist() == list(range(3007, 9007, 30))


def test_a_counter_named_on_its_own_becomes_a_rate_from_the_jobs_first_step(source):
    series = whole_series(source, make_job(600), "n1", SeriesSpec((source.describe("work_total"),), 15))
    np.testing.assert_allclose(series, np.ones((40, 1)))


def test_a_misspelt_metric(server, jobs_file):
    outcome = aad("series", "1", "--jobs", jobs_file, "--source", server.location, "--metrics", "bussy")
    outcome.fails_with(2, "no metric 'bussy'", "Did you mean 'busy'")


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ("rat(busy[1m])", ["refused the query", "unknown func", "rat"]),
        ("sum(busy", ["refused the query"]),
        ("sum(bussy)", ["no metric 'bussy'", "Did you mean 'busy'"]),
        ('busy{a="$jobid"}', ["$jobid is no placeholder", "'$job'"]),
    ],
)
def test_a_bad_query(server, jobs_file, tmp_path, query, words):
    (tmp_path / "aad.yaml").write_text(f"series:\n  metrics:\n    - name: load\n      query: '{query}'\n")
    outcome = aad("series", "1", "--jobs", jobs_file, "--source", server.location, "--config", tmp_path / "aad.yaml")
    outcome.fails_with(2, "the query of load: ", *words)


def test_a_wrong_password_is_named_but_not_shown(strict_prometheus, jobs_file, monkeypatch):
    monkeypatch.setenv("AADHPC_SOURCE_PASSWORD", "wr0ng")
    location = f"prometheus://{LOGIN[0]}@127.0.0.1:{strict_prometheus.port}"
    outcome = aad("series", "1", "--jobs", jobs_file, "--source", location, "--metrics", "busy")
    outcome.fails_with(2, "refused the credentials", "password_file")
    assert "wr0ng" not in outcome.err


def test_a_wrong_prefix_is_named(server):
    with pytest.raises(InputError, match="path prefix"):
        open_source(f"{server.location}/graph").metric_names()


def test_a_store_that_is_down(jobs_file):
    outcome = aad(
        "series", "1", "--jobs", jobs_file, "--source", f"prometheus://127.0.0.1:{free_port()}", "--metrics=m"
    )
    outcome.fails_with(1, "cannot reach", "check the address")


def test_a_store_that_is_slow():
    given_up = threading.Event()
    with serving(lambda request: given_up.wait(30)) as port:
        with pytest.raises(UnavailableError, match=r"did not answer in 0.2 s.* source.timeout"):
            open_source(f"prometheus://127.0.0.1:{port}", config=SourceConfig(timeout=0.2)).metric_names()
        given_up.set()


@pytest.mark.parametrize(
    ("status", "body", "message"),
    [
        (503, b'{"errorType":"timeout","error":"query timed out"}', "failed: query timed out"),
        (422, b'{"errorType":"422","error":"timeout exceeded during the query"}', "failed: timeout exceeded"),
        (502, b"Bad Gateway", "HTTP 502"),
        (200, b'{"isPartial":true,"data":{"result":[]}}', "only part of its data"),
        (200, b'{"warnings":["remote_read: refused"],"data":{"result":[]}}', "only part.*remote_read"),
        (200, b"<html>Grafana</html>", "not this kind of store's"),
    ],
)
def test_trouble_that_may_pass_is_not_taken_for_bad_input_or_for_no_data(status, body, message):
    with serving(lambda request: request.reply(status, body)) as port, pytest.raises(UnavailableError, match=message):
        list(open_source(f"prometheus://127.0.0.1:{port}").scan(Metric("m"), T0, T0 + 1))
