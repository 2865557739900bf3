"""What each sink writes is a source like any other, and gives the same verdict. KairosDB and Prometheus are real."""

import contextlib
import itertools
import socket
import time
from urllib.parse import urlsplit

import psutil
import pytest
import urllib3

from aadhpc.core.config import SourceConfig
from aadhpc.core.metrics import Metric
from aadhpc.probe.counters import CPU, NODE_COLUMNS, UP, Column, Reading
from aadhpc.probe.exporter import Exporter
from aadhpc.probe.folder import FolderSink
from aadhpc.probe.kairos import KairosSink
from aadhpc.probe.outbox import Outbox
from aadhpc.telemetry.sources import open_probe_source
from aadhpc.telemetry.tallies import has_arrived
from aadhpc.testbed.cgroups import start_in
from aadhpc.testbed.replay import ReplayedNode
from aadhpc.testbed.samples import T0, make_job
from aadhpc.testbed.servers.gateway import serving
from aadhpc.testbed.servers.kairosdb import start_kairosdb
from aadhpc.testbed.servers.launch import free_port, unavailable, wait_for
from aadhpc.testbed.servers.prometheus import start_prometheus
from tests.probe.support import floats, on_x86, probing, search, verdict_from
from tests.support import aad
from tests.telemetry.contract import RECORDING, StoreContract

pytestmark = on_x86

EXAMON = SourceConfig(tags={"org": "cineca", "cluster": "lab"})
JOBS = [make_job(60, job_id=job) for job in "78"]
# The last that is written. Both stores keep the order.
LAST = Reading("last", (), 1000 * (T0 + 200), NODE_COLUMNS, (1,))


@pytest.fixture(scope="module")
def batches(searching, computing):
    """The contract's recording, and a minute of a generated node, as the readings of each moment."""
    readings = [
        Reading(node, tuple(one.tags.items()), round(1000 * moment), (Column(one.metric),), (value,))
        for node, one in RECORDING
        for moment, value in zip(one.times.tolist(), one.values.tolist(), strict=True)
    ]

    class Collecting:
        write = readings.extend

    node = ReplayedNode(outbox := Outbox(Collecting()))
    node.cores = [("7", searching), ("8", computing)]
    node.run(60)
    node.cores = []
    node.run(30)
    node.probe.close()
    assert outbox.close(60) == 0
    readings.sort(key=lambda one: one.milliseconds)
    return [list(batch) for _, batch in itertools.groupby([*readings, LAST], lambda one: one.milliseconds)]


def once_complete(location, config):
    source = open_probe_source(location, None, config)
    wait_for(lambda: list(source.read(JOBS[0], LAST.node, [Metric(UP)], T0, T0 + 300)), f"the counts in {location}")
    return source


@pytest.fixture(scope="module")
def in_folder(batches, tmp_path_factory):
    sink = FolderSink(folder := tmp_path_factory.mktemp("counts"))
    for batch in batches:
        sink.write(batch)
    return once_complete(str(folder), SourceConfig())


@pytest.fixture(scope="module")
def kairosdb(tmp_path_factory):
    """Not the session's, which holds the same recording under other tags."""
    with start_kairosdb("1.3", tmp_path_factory.mktemp("kairosdb")) as server:
        yield server


@pytest.fixture(scope="module")
def in_kairosdb(batches, kairosdb):
    KairosSink(urlsplit(kairosdb.location), EXAMON).write(list(itertools.chain(*batches)))
    return once_complete(kairosdb.location, EXAMON)


@contextlib.contextmanager
def exporting():
    with contextlib.closing(Exporter(urlsplit(f"prometheus://127.0.0.1:{(port := free_port())}"))) as exporter:
        yield exporter, port


def page_at(port):
    return urllib3.request("GET", f"http://127.0.0.1:{port}/metrics", timeout=60, retries=False).data


def pages_of(batches, period=0):
    """What scrapes of the exporter find: after each reading, or that many seconds apart."""
    with exporting() as (exporter, port):
        for _, unscraped in itertools.groupby(batches, lambda batch: batch[0].milliseconds // (1000 * period or 1)):
            for batch in unscraped:
                exporter.write(batch)
            yield page_at(port)


@pytest.fixture(scope="module")
def live_port():
    return free_port()


@pytest.fixture(scope="module")
def prometheus(batches, live_port, tmp_path_factory):
    """It scrapes `live_port`, and is handed the exporter's pages all at once, so as not to wait minutes for them.

    The node `slow` has the counts of n1, but was scraped only every 15 s.
    """
    if time.time() < T0 + 200:
        unavailable("Prometheus refuses samples from the future, and this machine's clock is behind the recording")
    of_slow = ([one._replace(node="slow") for one in batch if one.node == "n1"] for batch in batches)
    pages = [b"".join([*pages_of(filter(None, of_slow), 15), *pages_of(batches)])]
    takes_old_samples = ["--storage.tsdb.min-block-duration=50y", "--storage.tsdb.max-block-duration=50y"]
    with serving(lambda request: request.reply(200, pages.pop() if pages else b"")) as port:
        targets = {"replayed": port, "live": live_port}
        with start_prometheus(tmp_path_factory.mktemp("prometheus"), scrape=targets, flags=takes_old_samples) as server:
            yield server


@pytest.fixture(scope="module")
def in_prometheus(prometheus):
    return once_complete(prometheus.location, SourceConfig())


class TestFolder(StoreContract):
    @pytest.fixture
    def source(self, in_folder):
        return in_folder


class TestKairosDB(StoreContract):
    @pytest.fixture
    def source(self, in_kairosdb):
        return in_kairosdb

    def test_the_tags_are_examons(self, kairosdb, source):
        query = {"start_absolute": 1000 * T0, "end_absolute": LAST.milliseconds, "metrics": [{"name": CPU}]}
        tags = kairosdb.call("datapoints/query", query).json()["queries"][0]["results"][0]["tags"]
        expected = {"org": ["cineca"], "cluster": ["lab"], "node": ["n1"], "plugin": ["aad_probe"], "chnl": ["data"]}
        assert {tag: tags[tag] for tag in expected} == expected


class TestPrometheus(StoreContract):
    @pytest.fixture
    def source(self, in_prometheus):
        return in_prometheus

    def test_a_scrape_every_15_seconds_is_enough(self, source):
        verdicts = [verdict_from(source, make_job(60, ["slow"], job_id=job)) for job in "78"]
        assert [(one.verdict, one.coverage) for one in verdicts] == [("suspect", 1), ("normal", 1)]


def test_the_same_counts_give_the_same_verdict_through_all_three(in_folder, in_kairosdb, in_prometheus):
    first, *others = ([verdict_from(one, job) for job in JOBS] for one in (in_folder, in_kairosdb, in_prometheus))
    assert [one.verdict for one in first] == ["suspect", "normal"]
    assert others == [first, first]


def test_aad_probe_writes_to_all_three_with_no_numpy_or_pyarrow(cgroup, tmp_path, kairosdb, prometheus, live_port):
    locations = [str(tmp_path / "counts"), kairosdb.location, prometheus.location]
    wait_for(lambda: b'"live"' in prometheus.call("/api/v1/query", query="up").data, "the first scrape")
    with contextlib.ExitStack() as stack:
        sinks = [*locations[:2], f"prometheus://127.0.0.1:{live_port}"]
        probes = [stack.enter_context(probing(cgroup, to)) for to in sinks]
        started = time.time()
        for program in [
            start_in(cgroup / f"slurmstepd.scope/job_{job}/step_0", command)
            for job, command in ((7, search(5)), (8, floats(5)))
        ]:
            program.wait()
        jobs = [make_job(time.time() - started, start=started, job_id=job) for job in "78"]
        for source in (open_probe_source(location, None, SourceConfig()) for location in locations):
            wait_for(lambda source=source: all(has_arrived(source, job) for job in jobs), "the last readings")
        for probe in probes:
            libraries = " ".join(one.path for one in psutil.Process(probe.pid).memory_maps())
            assert [name for name in ("iced_x86", "numpy", "pyarrow") if name in libraries] == ["iced_x86"]
    assert [probe.returncode for probe in probes] == [0] * 3
    rows = "".join(f"{job.job_id},n1,{job.start:.0f},{int(job.end)}\n" for job in jobs)
    (tmp_path / "jobs.csv").write_text(f"job_id,nodes,start,end\n{rows}")
    for location in locations:
        scored = aad("score", 7, 8, "--jobs", tmp_path / "jobs.csv", "--probe", location, "--format", "json")
        assert [one["verdict"] for one in scored.records] == ["suspect", "normal"], (location, scored.out)


def test_the_exporter_forgets_a_job_some_minutes_after_its_last_reading():
    ended = Reading("n1", (("jobid", '7"\n'),), 1000 * T0, NODE_COLUMNS, (1,))
    pages = list(pages_of([[ended], [LAST], [LAST._replace(milliseconds=LAST.milliseconds + 200_000)]]))
    assert [page.count(rb'jobid="7\"\n"') for page in pages] == [1, 1, 0]


def test_clients_that_say_nothing_cannot_keep_prometheus_waiting():
    with exporting() as (exporter, port), contextlib.ExitStack() as stack:
        exporter.write([LAST])
        silent = [stack.enter_context(socket.create_connection(("127.0.0.1", port), 5)) for _ in range(40)]
        assert UP.encode() in page_at(port)
        assert silent[0].recv(1) == b""
