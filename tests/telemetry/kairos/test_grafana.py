"""The real KairosDB behind a stand-in for Grafana.

The stand-in follows Grafana's HTTP API manual and its issue tracker. It has not been compared with a real one.
"""

import base64
import contextlib
import json
import re
from dataclasses import dataclass, field
from urllib.parse import unquote

import pytest
import trustme
import urllib3

from aadhpc import open_source
from aadhpc.clients.http import RefusedQueryError
from aadhpc.core.config import SourceConfig
from aadhpc.core.errors import InputError, UnavailableError
from aadhpc.core.metrics import Metric
from aadhpc.testbed.samples import T0
from aadhpc.testbed.servers.gateway import serving
from aadhpc.testbed.servers.launch import free_port
from tests.telemetry.contract import JOB, RECORDING, StoreContract

ROLES = {
    f"Basic {base64.b64encode(b'viewer:s3cret').decode()}": "viewer",
    f"Basic {base64.b64encode(b'admin:s3cret').decode()}": "admin",
    "Bearer t0ken": "viewer",
}
# By release: the proxy's answer for an id that it does not know, and its status on a time-out.
UNKNOWN_ID = {7: (500, "Unable to load datasource meta data"), 11: (404, "Unable to find datasource")}
TIMED_OUT = {7: 502, 11: 504}
ALL_SECONDS = [list(range(0, 120, 2))] * 2


@dataclass
class StandIn:
    """Release 7 proxies by numeric id and shows data sources to admins alone. Release 11 is asked by uid."""

    release: int
    store_port: int | None
    name: str = "kairosdb"
    number: int = 1
    prefix: str = ""
    longest_ms: int = 10**15
    paths: list[str] = field(default_factory=list)

    def __call__(self, request):
        self.paths.append(request.path)
        role = ROLES.get(request.headers["Authorization"])
        asked = re.fullmatch(
            rf"{self.prefix}/api/datasources(?:/(name|id)/([^/]+)|/proxy/(.+?)(/api/.*))?", request.path
        )
        described = {"id": self.number, "uid": f"u{self.number}", "name": self.name}
        if not role:
            self.refuse(request, 401, "Invalid username or password")
        elif not asked:
            self.refuse(request, 404, "Not found")
        elif asked[3]:
            self.proxy(request, asked[3], request.path.removesuffix(asked[4]))
        elif self.release == 7 and role != "admin" and asked[1] != "id":
            self.refuse(request, 403, "Permission denied")
        elif asked[1] and unquote(asked[2]) != self.name:
            self.refuse(request, 404, "Data source not found")
        else:
            answers = {None: [described], "name": described, "id": {"id": self.number}}
            request.reply(200, json.dumps(answers[asked[1]]).encode())

    def proxy(self, request, which, route):
        query = json.loads(request.body or "{}")
        if which != (str(self.number) if self.release == 7 else f"uid/u{self.number}"):
            self.refuse(request, *UNKNOWN_ID[self.release])
        elif self.store_port is None:
            request.reply(502)
        elif query and query["end_absolute"] - query["start_absolute"] > self.longest_ms:
            request.reply(TIMED_OUT[self.release])
        else:
            request.forward(self.store_port, route)

    @staticmethod
    def refuse(request, status, message):
        request.reply(status, json.dumps({"message": message}).encode())

    @property
    def look_ups(self):
        return sum("/name/" in path for path in self.paths)


@pytest.fixture(scope="module")
def loaded(kairosdb):
    kairosdb.load(RECORDING)
    return kairosdb


@pytest.fixture(autouse=True)
def _password(monkeypatch):
    monkeypatch.setenv("AADHPC_SOURCE_PASSWORD", "s3cret")


@pytest.fixture(params=[7, 11])
def grafana(request, loaded):
    return StandIn(request.param, loaded.port)


@contextlib.contextmanager
def through(answer, user="viewer", rest="?grafana=kairosdb"):
    with serving(answer) as port:
        yield open_source(f"kairosdb://{user}@127.0.0.1:{port}{rest}")


def seconds_read(source):
    return [(one.times - T0).tolist() for one in source.read(JOB, "c1", [Metric("RSS")], T0, T0 + 120)]


class TestRelease7WithAViewersPassword(StoreContract):
    @pytest.fixture
    def source(self, loaded):
        with through(StandIn(7, loaded.port)) as source:
            yield source


class TestRelease11WithTlsATokenAndAPrefix(StoreContract):
    @pytest.fixture
    def source(self, loaded, tmp_path, monkeypatch):
        authority = trustme.CA()
        authority.cert_pem.write_to_path(tmp_path / "ca.pem")
        monkeypatch.setenv("AADHPC_SOURCE_TOKEN", "t0ken")
        config = SourceConfig(ca_file=str(tmp_path / "ca.pem"), grafana_datasource="ExaMon / été")
        with serving(StandIn(11, loaded.port, "ExaMon / été", prefix="/grafana"), authority) as port:
            yield open_source(f"kairosdb+https://127.0.0.1:{port}/grafana/", config=config)


@pytest.mark.parametrize("user", ["viewer", "admin"])
def test_the_look_up_waits_for_first_use_and_is_redone_for_a_recreated_data_source(grafana, user):
    with through(grafana, user) as source:
        assert grafana.paths == []
        assert seconds_read(source) == seconds_read(source) == ALL_SECONDS
        assert grafana.look_ups == 1
        grafana.number += 1
        assert seconds_read(source) == ALL_SECONDS
        assert grafana.look_ups == 2


def test_a_source_opens_while_grafana_is_down():
    source = open_source(f"kairosdb://127.0.0.1:{free_port()}?grafana=kairosdb")
    with pytest.raises(UnavailableError, match="cannot reach"):
        source.metric_names()


def test_the_port_is_grafanas_unless_given(monkeypatch):
    def refuse(pool, method, url, **settings):
        raise urllib3.exceptions.SSLError(url)

    monkeypatch.setattr(urllib3.PoolManager, "request", refuse)
    with pytest.raises(UnavailableError, match=r"http://127\.0\.0\.1:3000/api/datasources/"):
        open_source("kairosdb://127.0.0.1?grafana=kairosdb").metric_names()


def test_the_address_overrides_the_configuration():
    source = open_source("kairosdb://viewer@127.0.0.1?grafana=new%20one", config=SourceConfig(grafana_datasource="old"))
    assert source.location == "kairosdb://127.0.0.1?grafana=new%20one"


@pytest.mark.parametrize("query", ["grafana", "grafana=", "graphana=kairosdb", "grafana=a&grafana=b"])
def test_a_mistyped_address(query):
    with pytest.raises(InputError, match="grafana=<data source name>"):
        open_source(f"kairosdb://127.0.0.1?{query}")


def test_an_unknown_name_gets_a_suggestion_where_grafana_lists_the_names(grafana):
    hint = {7: "list of data sources", 11: "Did you mean 'kairosdb'"}[grafana.release]
    with (
        through(grafana, rest="?grafana=kairos") as source,
        pytest.raises(InputError, match=f"no data source 'kairos'.*{hint}"),
    ):
        source.metric_names()


def test_a_wrong_password_is_tried_once_and_not_shown(grafana, monkeypatch):
    monkeypatch.setenv("AADHPC_SOURCE_PASSWORD", "wr0ng")
    with through(grafana) as source, pytest.raises(InputError, match="refused the credentials") as error:
        source.metric_names()
    assert "wr0ng" not in str(error.value)
    assert len(grafana.paths) == 1  # Grafana locks an account after a few failures


def test_a_wrong_prefix_is_not_taken_for_a_wrong_name(grafana):
    with through(grafana, rest="/wrong?grafana=kairosdb") as source, pytest.raises(InputError, match="path prefix"):
        source.metric_names()


def test_a_range_that_times_out_in_the_proxy_is_split(grafana):
    grafana.longest_ms = 40_000
    with through(grafana) as source:
        assert seconds_read(source) == ALL_SECONDS


def test_a_time_out_that_no_shorter_range_cures_names_grafanas_setting(grafana):
    grafana.longest_ms = -1
    with through(grafana) as source, pytest.raises(RefusedQueryError, match=r"gave up waiting.*\[dataproxy\]"):
        seconds_read(source)


def test_a_store_that_is_down_is_not_taken_for_a_time_out(grafana):
    grafana.store_port = None
    with through(grafana) as source, pytest.raises(UnavailableError, match="cannot reach KairosDB"):
        seconds_read(source)
    assert sum(path.endswith("/query") for path in grafana.paths) == 1


@pytest.mark.parametrize(
    ("status", "content", "error", "message"),
    [
        (404, b"404 page not found", InputError, "has no KairosDB API"),
        (403, b'{"message": "Access denied"}', InputError, "closed to this user"),
        (500, b'{"errors": ["out of memory"]}', RefusedQueryError, "HTTP 500.*out of memory"),
    ],
)
def test_a_refusal_from_behind_the_proxy(status, content, error, message):
    with (
        serving(lambda request: request.reply(status, content)) as port,
        through(StandIn(11, port)) as source,
        pytest.raises(error, match=message),
    ):
        source.metric_names()


@pytest.mark.parametrize(
    ("status", "content", "error", "message"),
    [(200, b"{}", UnavailableError, "does not answer as Grafana does"), (403, b"", InputError, "closed to this user")],
)
def test_a_look_up_that_gives_no_id(status, content, error, message):
    with through(lambda request: request.reply(status, content)) as source, pytest.raises(error, match=message):
        source.metric_names()
