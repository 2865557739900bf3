"""The watch, the sweep, the backup and the doctor, on generated counts in a real Prometheus or KairosDB."""

import json
import time

import pytest

from aadhpc.testbed.generated.counts import FLOAT_LOOP, SEARCH, Work, as_recording, readings
from aadhpc.testbed.servers.kairosdb import start_kairosdb
from aadhpc.testbed.servers.prometheus import start_prometheus

pytestmark = pytest.mark.server


@pytest.fixture(scope="module", params=["prometheus", pytest.param("kairosdb", marks=pytest.mark.full)])
def server(request, tmp_path_factory):
    """Not the session's, where these counts would be asked before other tests' metrics."""
    folder, start = tmp_path_factory.mktemp("server"), int(time.time()) - 400
    works = Work("7", start, start + 120, SEARCH), Work("8", start, start + 900, FLOAT_LOOP)
    recording = as_recording(
        readings("n1", start - 60, start + 400, works),
        readings("login1", start - 60, start + 400, [Work("uid-54321", start, start + 900, SEARCH)]),
    )
    is_kairosdb = request.param == "kairosdb"
    with start_kairosdb("1.3", folder) if is_kairosdb else start_prometheus(folder, recording) as server:
        if is_kairosdb:
            server.load(recording)
        yield server.location, start


@pytest.mark.parametrize("named_in", ["probe.source", "source"])
def test_each_service_reads_them(server, probed, tmp_path, named_in):
    location, start = server
    probed.job("7", "n1", start, start + 120)
    probed.job("8", "n1", start)
    if named_in == "source":
        probed.configure(probe={"source": {}}, source=location)
    else:
        probed.configure(probe={"source": location})

    watched = {one["job_id"]: one["verdict"] for one in probed.records("watch", "--once")}
    assert watched == {"8": "normal", "uid-54321": "suspect"}
    probed.records("sweep")
    assert [(one["job_id"], one["node"]) for one in probed.records("verdicts")] == [("uid-54321", "login1")]

    (scored,) = probed.records("score", 7)
    assert (scored["verdict"], scored["probed"]) == ("suspect", True)
    probed.records("backup", "--day", "yesterday..today", "--accept-empty", "--out", tmp_path / "archive")
    assert probed.records("score", 7, "--source", tmp_path / "archive") == [scored]

    checks = {one["check"]: one for one in map(json.loads, probed.aad("doctor", "--format", "json").out.splitlines())}
    assert [checks[name]["status"] for name in ("probe", "probe-model")] == ["ok", "ok"]
