import json
import time

import numpy as np
import pytest
import trustme

from aadhpc import open_source, score_job
from aadhpc.core.config import SourceConfig
from aadhpc.core.errors import InputError, UnavailableError
from aadhpc.core.metrics import Metric, SeriesSpec
from aadhpc.telemetry.presets import PRESETS, PROFILE_METRICS
from aadhpc.testbed.checkout import GROMACS, TWO_NODE_BCRYPT
from aadhpc.testbed.samples import T0, make_job, recording_of, stream
from aadhpc.testbed.servers.gateway import serving
from aadhpc.testbed.servers.launch import free_port
from tests.support import public_data, whole_series
from tests.telemetry.contract import JOB, RECORDING, StoreContract


@pytest.fixture(scope="module")
def loaded(kairosdb):
    kairosdb.load(RECORDING)
    return kairosdb


@pytest.fixture(scope="module")
def secrets(tmp_path_factory):
    folder, authority = tmp_path_factory.mktemp("secrets"), trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    (folder / "token").write_text("t0ken\n")
    (folder / "password").write_text("s3cret\n")
    return folder, authority


@pytest.fixture(scope="module")
def gateway(loaded, secrets):
    """TLS, a bearer token and a path prefix in front of the real server."""

    def answer(request):
        if request.headers["Authorization"] != "Bearer t0ken":
            request.reply(401)
        elif not request.path.startswith("/metrics/kairos/"):
            request.reply(404)
        else:
            request.forward(loaded.port, "/metrics/kairos")

    with serving(answer, secrets[1]) as port:
        yield f"kairosdb+https://127.0.0.1:{port}"


def trusting(folder, **settings):
    return SourceConfig(ca_file=str(folder / "ca.pem"), **settings)


class TestRelease13(StoreContract):
    @pytest.fixture
    def source(self, loaded):
        return open_source(loaded.location)


class TestRelease12WithBasicAuth(StoreContract):
    @pytest.fixture(scope="class")
    @classmethod
    def source(cls, old_kairosdb, secrets):
        old_kairosdb.load(RECORDING)
        config = SourceConfig(user="examon", password_file=str(secrets[0] / "password"))
        return open_source(old_kairosdb.location, config=config)


class TestBehindAGateway(StoreContract):
    @pytest.fixture
    def source(self, gateway, secrets):
        return open_source(
            f"{gateway}/metrics/kairos/", config=trusting(secrets[0], token_file=str(secrets[0] / "token"))
        )


@pytest.mark.parametrize("job_id", [TWO_NODE_BCRYPT, GROMACS])
def test_a_recording_scores_the_same_as_from_its_file(kairosdb, recorded_jobs, recorded_profiles, detector, job_id):
    job = recorded_jobs[job_id]
    kairosdb.load(recording_of(recorded_profiles, job, PROFILE_METRICS))
    assert score_job(job, open_source(kairosdb.location), detector) == score_job(job, recorded_profiles, detector)


def test_the_davide_preset_gives_18_channels_on_a_5_second_grid(kairosdb):
    metrics, step = PRESETS["davide"]
    channels = [(metric.name, channel.tags) for metric in metrics for channel in metric.channels()]
    recording = []
    for number, (name, tags) in enumerate(channels):
        seconds = np.arange(0, 100, 5 if tags else 10)
        recording.append(("davide17", stream(name, seconds, 1000 * number + seconds, org="e4", **tags)))
    kairosdb.load(recording)
    series = whole_series(open_source(kairosdb.location), make_job(95), "davide17", SeriesSpec(metrics, step))
    np.testing.assert_allclose(series, 1000 * np.arange(18) + np.arange(0, 95, 5)[:, None])


def test_text_values_are_passed_over_and_site_wide_tags_filter(kairosdb):
    def series(cluster, points):
        return {"name": "mixed", "tags": {"host": "m1", "cluster": cluster}, "datapoints": points}

    at = T0 * 1000
    kairosdb.put([series("a", [[at, 1], [at + 1000, "failed"], [at + 2000, 2.5]]), series("b", [[at, 9]])])
    source = open_source(kairosdb.location, config=SourceConfig(node_tag="host", tags={"cluster": "a"}))
    (one,) = source.read(JOB, "m1", [Metric("mixed")], T0, T0 + 10)
    assert one.values.tolist() == [1, 2.5]


def test_a_wrong_password_is_named_but_not_shown(old_kairosdb):
    with pytest.raises(InputError, match="refused the credentials") as error:
        open_source(f"kairosdb://examon:wr0ng@127.0.0.1:{old_kairosdb.port}").metric_names()
    assert "wr0ng" not in str(error.value)


def test_the_password_can_come_from_the_environment(old_kairosdb, monkeypatch):
    location = f"kairosdb://examon@127.0.0.1:{old_kairosdb.port}"
    with pytest.raises(InputError, match="no password for examon"):
        open_source(location)
    monkeypatch.setenv("AADHPC_SOURCE_PASSWORD", "s3cret")
    assert not list(open_source(location).read(JOB, "nowhere", [Metric("RSS")], T0, T0 + 1))


def test_an_unknown_certificate_is_refused(gateway):
    with pytest.raises(UnavailableError, match=r"source\.ca_file"):
        open_source(gateway).metric_names()


def test_a_wrong_prefix_is_named(gateway, secrets, monkeypatch):
    monkeypatch.setenv("AADHPC_SOURCE_TOKEN", "t0ken")
    with pytest.raises(InputError, match="path prefix"):
        open_source(gateway, config=trusting(secrets[0])).metric_names()


def test_a_range_past_the_servers_limit_is_split(loaded):
    def answer(request):
        query = json.loads(request.body)
        if query["end_absolute"] - query["start_absolute"] > 40_000:
            request.reply(500, b'{"errors": ["Query exceeded limit of 20 data points"]}')
        else:
            request.forward(loaded.port)

    with serving(answer) as port:
        streams = open_source(f"kairosdb://127.0.0.1:{port}").read(JOB, "c1", [Metric("RSS")], T0, T0 + 120)
        assert [(one.times - T0).tolist() for one in streams] == [list(range(0, 120, 2))] * 2


def test_a_store_that_is_down():
    with pytest.raises(UnavailableError, match=r"cannot reach .* Connection refused"):
        open_source(f"kairosdb://127.0.0.1:{free_port()}").metric_names()


def _drip(request):
    request.reply(200, **{"Content-Length": 100})
    for _ in range(20):
        time.sleep(0.1)
        request.wfile.write(b" ")


def _break_off(request):
    request.reply(200, b'{"results": [', **{"Content-Length": 100})
    request.close_connection = True


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (lambda request: time.sleep(2), "did not answer in 0.5 s"),
        (_drip, "did not answer in 0.5 s"),
        (_break_off, "broke off its answer"),
        (lambda request: request.reply(200, b"<html>Grafana</html>"), "not this kind of store's"),
        (lambda request: request.reply(500, b'{"errors": ["out of memory"]}'), "HTTP 500.*out of memory"),
    ],
)
def test_a_store_that_misbehaves(answer, message):
    with serving(answer) as port, pytest.raises(UnavailableError, match=message):
        open_source(f"kairosdb://127.0.0.1:{port}", config=SourceConfig(timeout=0.5)).metric_names()


def test_examons_own_answer_with_jitter_and_repeated_timestamps():
    content = public_data("kairosdb/pow_pkg_raw.json").read_bytes()
    points = np.array(json.loads(content)["queries"][0]["results"][0]["values"])
    job = make_job(600, ["node144"], start=points[0, 0] / 1000)
    with serving(lambda request: request.reply(200, content)) as port:
        source = open_source(f"kairosdb://127.0.0.1:{port}")
        series = whole_series(source, job, "node144", SeriesSpec((Metric("pow_pkg"),), 2))
    assert series[0, 0] == pytest.approx(points[:2, 1].mean())
    assert not np.isnan(series).any()


def test_a_node_with_a_domain(loaded):
    loaded.load(
        [("d1.example.org", stream("far", [0, 1], 1)), ("d10", stream("far", [0], 2)), ("d1", stream("near", [0], 3))]
    )
    streams = open_source(loaded.location).read(JOB, "d1", [Metric("far"), Metric("near")], T0, T0 + 9)
    assert {one.metric: one.values.tolist() for one in streams} == {"far": [1, 1], "near": [3]}


class TestSavedAnswers(StoreContract):
    @pytest.fixture
    def source(self, loaded, tmp_path):
        grouped = [{"name": "tag", "tags": ["node", "step", "task"]}]
        metrics = [{"name": name, "group_by": grouped} for name in ("RSS", "CPUTime", "Pages")]
        for query in metrics:
            query["tags"] = {"node": ["c1", "c10"]}
        answer = loaded.call(
            "datapoints/query",
            {"start_absolute": (T0 - 60) * 1000, "end_absolute": (T0 + 600) * 1000, "metrics": metrics},
        )
        (tmp_path / "answer.json").write_bytes(answer.data)
        return open_source(tmp_path / "answer.json")
