"""Logging in, TLS, and a store that fails, with a real Cassandra behind a relay."""

import gc
import logging
import socket
import subprocess
import sys
import tracemalloc
from urllib.parse import urlsplit

import pytest

from aadhpc.clients.cassandra import CassandraClient, Query
from aadhpc.core.config import Access
from aadhpc.core.errors import InputError, UnavailableError
from aadhpc.testbed.servers.cassandra import PASSWORD, USER
from aadhpc.testbed.servers.gateway import serving
from aadhpc.testbed.servers.launch import free_port
from aadhpc.testbed.servers.relay import Relay

NUMBERS = list(range(60))
EVERY_ROW = Query("SELECT number, padding FROM client.numbers WHERE key = ?", (0,), page_size=20)


@pytest.fixture(scope="module")
def server(cassandra):
    cassandra.create_keyspace("client")
    execute = cassandra.session.execute
    execute("CREATE TABLE client.numbers (key int, number int, padding text, PRIMARY KEY (key, number))")
    for number in NUMBERS:
        execute("INSERT INTO client.numbers (key, number, padding) VALUES (0, %s, %s)", (number, "x" * 2000))
    return cassandra


@pytest.fixture
def relay(server):
    with Relay(server.port) as relay:
        yield relay


def connect(address, **access):
    return CassandraClient(urlsplit(address), Access(**access), "source")


def through(relay, server, scheme="cassandra", **access):
    return connect(f"{scheme}://127.0.0.1:{relay.port}", **server.access, **access)


def numbers(client):
    return [number for number, _ in client.rows(EVERY_ROW)]


def failure(client, kind, message):
    with pytest.raises(kind, match=message) as error:
        numbers(client)
    assert "\n" not in str(error.value)
    return str(error.value)


@pytest.mark.parametrize("tls", [False, True])
def test_pages_come_in_order(server, tls):
    assert numbers(connect(server.location("client", tls=tls), **server.access)) == NUMBERS


def test_a_certificate_must_be_trusted_and_name_the_host(server):
    untrusting = connect(server.location("client", tls=True), **server.access | {"ca_file": None})
    failure(untrusting, UnavailableError, r"TLS with .*certificate verify failed.*source\.ca_file")
    misnamed = connect(f"cassandra+tls://localhost:{server.port}", **server.access)
    failure(misnamed, UnavailableError, "not valid for 'localhost'")


def test_a_wrong_password_is_named_but_not_shown(server, caplog):
    caplog.set_level(logging.DEBUG)
    client = connect(f"cassandra://{USER}:wr0ng@127.0.0.1:{server.port}")
    assert "wr0ng" not in failure(client, InputError, "refused the credentials") + caplog.text
    failure(connect(server.location("client")), InputError, r"asks for a password; set source\.user")


def test_select_is_the_only_permission_needed(server, monkeypatch):
    for role in ("reader", "stranger"):
        server.session.execute(f"CREATE ROLE {role} WITH PASSWORD = 'pw' AND LOGIN = true")
    server.session.execute("GRANT SELECT ON KEYSPACE client TO reader")
    monkeypatch.setenv("AADHPC_SOURCE_PASSWORD", "pw")
    reader = connect(server.location("client"), user="reader")
    assert (reader.tables("client"), numbers(reader)) == ({"numbers"}, NUMBERS)
    failure(connect(server.location("client"), user="stranger"), InputError, "no SELECT permission.*grant")


def test_a_store_that_is_down_and_comes_back(server, relay):
    client = through(relay, server)
    for _ in ("before the first connection", "after it"):
        relay.stop()
        failure(client, UnavailableError, "cannot reach .* Connection refused")
        relay.start()
        assert numbers(client) == NUMBERS


def test_a_restart_between_two_calls_goes_unnoticed(server, relay):
    client = through(relay, server)
    assert numbers(client) == NUMBERS
    relay.stop()
    relay.start()
    assert numbers(client) == NUMBERS


def test_a_store_that_stops_answering_and_recovers(server, relay):
    client = through(relay, server, timeout=3)
    assert numbers(client) == NUMBERS
    relay.stalled = True
    failure(client, UnavailableError, r"did not answer in 3 s; .*source\.timeout")
    relay.stalled = False
    assert numbers(client) == NUMBERS


@pytest.mark.parametrize("scheme", ["cassandra", "cassandra+tls"])
def test_a_port_that_never_answers(scheme):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        client = connect(f"{scheme}://127.0.0.1:{silent.getsockname()[1]}", timeout=0.3)
        failure(client, UnavailableError, r"did not answer in 0\.3 s")


def test_a_port_that_is_not_cassandras():
    with serving(lambda request: request.reply(200)) as port:
        failure(connect(f"cassandra://127.0.0.1:{port}", timeout=0.3), UnavailableError, "the port|the address")


def test_an_answer_that_breaks_off_is_resumed_without_loss_or_repeats(server, relay):
    rows = through(relay, server).pages((copy, EVERY_ROW) for copy in range(12))
    pages = [next(rows) for _ in range(3)]
    relay.cut_answers = 1
    pages += rows
    assert relay.cut_answers == 0
    for copy in range(12):
        assert [number for label, page in pages if label == copy for number, _ in page] == NUMBERS


@pytest.mark.parametrize("scheme", ["cassandra", "cassandra+tls"])
def test_answers_that_keep_breaking_off_are_tried_twice(server, relay, scheme):
    client = through(relay, server, scheme)
    relay.cut_answers = 10
    failure(client, UnavailableError, "broke off its answer")
    assert relay.cut_answers == 8
    relay.cut_answers = 0
    assert numbers(client) == NUMBERS


def _python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=60, check=False)


def test_a_process_exits_quietly_after_a_failure_and_with_queries_under_way(server, monkeypatch):
    monkeypatch.setenv("AADHPC_SOURCE_PASSWORD", PASSWORD)
    done = _python(f"""
import contextlib, logging, urllib.parse
from aadhpc.clients.cassandra import *
logging.basicConfig(level=logging.INFO)
for port in {free_port()}, {server.port}:
    client = CassandraClient(urllib.parse.urlsplit(f"cassandra://{USER}@127.0.0.1:{{port}}"), Access(), "source")
    with contextlib.suppress(UnavailableError):
        print(next(client.rows({EVERY_ROW!r}))[0])
""")
    assert (done.returncode, done.stdout, done.stderr) == (0, "0\n", "")


def test_a_missing_driver_names_the_extra():
    done = _python("import sys; sys.modules['cassandra'] = None; import aadhpc.clients.cassandra")
    assert "InputError: reading Cassandra needs the `cassandra` extra" in done.stderr


def test_pages_are_freed_without_waiting_for_the_collector(server):
    client, copies = connect(server.location("client"), **server.access), 200
    assert numbers(client) == NUMBERS
    gc.disable()
    tracemalloc.start()
    try:
        read = sum(len(padding) for _, page in client.pages([(None, EVERY_ROW)] * copies) for _, padding in page)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
        gc.enable()
    assert peak < read / 3
