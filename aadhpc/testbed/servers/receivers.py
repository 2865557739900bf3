"""What alerts are sent to: a web server, a mail server and syslog sockets, each on loopback or in a test's folder."""

import contextlib
import email
import email.message
import email.policy
import json
import socket
import ssl
import threading
from collections.abc import Callable, Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, NamedTuple

import pytest

from aadhpc.testbed.servers.launch import free_port


class Post(NamedTuple):
    path: str
    headers: dict[str, str]
    body: dict[str, Any]


class Webhook(ThreadingHTTPServer):
    """Answers with `status(body)` once `answering` is set. `tried` has every post, and `taken` those it accepted."""

    def __init__(self, tls: ssl.SSLContext | None = None) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"http{'s' * bool(tls)}://127.0.0.1:{self.server_port}"
        self.tried: list[Post] = []
        self.taken: list[Post] = []
        self.status: Callable[[dict[str, Any]], int] = lambda body: 200
        self.answering = threading.Event()
        self.answering.set()

    @property
    def job_ids(self) -> list[list[str]]:
        return [[alert["job_id"] for alert in post.body["alerts"]] for post in self.taken]


class _Handler(BaseHTTPRequestHandler):
    server: Webhook

    def do_POST(self) -> None:
        post = Post(self.path, dict(self.headers), json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        status = self.server.status(post.body)
        self.server.tried.append(post)
        self.server.answering.wait()
        if status == 200:
            self.server.taken.append(post)
        with contextlib.suppress(OSError):
            self.send_response(status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()
            self.wfile.write(f"you asked for {self.path} with {self.headers}".encode())

    def log_message(self, *_: Any) -> None:
        pass


@contextlib.contextmanager
def start_webhook(tls: ssl.SSLContext | None = None) -> Iterator[Webhook]:
    with Webhook(tls) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield server
        finally:
            server.answering.set()
            server.shutdown()


class _Mailbox(list[tuple[list[str], email.message.Message]]):
    async def handle_DATA(self, server: object, session: object, envelope: Any) -> str:  # noqa: N802 - aiosmtpd's name
        self.append((envelope.rcpt_tos, email.message_from_bytes(envelope.content, policy=email.policy.default)))
        return "250 OK"


@contextlib.contextmanager
def start_mail_server(**options: Any) -> Iterator[tuple[int, _Mailbox]]:
    """Yields its port, and a list of each mail's recipients and content."""
    controller = pytest.importorskip("aiosmtpd.controller").Controller
    mailbox = _Mailbox()
    server = controller(mailbox, "127.0.0.1", free_port(), server_hostname="test", ready_timeout=60, **options)
    server.start()
    try:
        yield server.port, mailbox
    finally:
        server.stop()


@contextlib.contextmanager
def start_syslog(transport: str, path: Path) -> Iterator[tuple[str, Callable[[], str]]]:
    """Yields its address, and a function that gives the next line."""
    family = socket.AF_UNIX if transport.startswith("unix") else socket.AF_INET
    kind = socket.SOCK_DGRAM if transport in ("unix", "udp") else socket.SOCK_STREAM
    with socket.socket(family, kind) as server:
        server.settimeout(30)
        server.bind(str(path) if family == socket.AF_UNIX else ("127.0.0.1", 0))
        if kind == socket.SOCK_STREAM:
            server.listen()

        def next_line() -> str:
            if kind == socket.SOCK_DGRAM:
                return server.recv(1 << 16).decode()
            with server.accept()[0] as connection, connection.makefile() as stream:
                return stream.read().removesuffix("\n")

        yield str(path) if family == socket.AF_UNIX else f"{transport}://127.0.0.1:{server.getsockname()[1]}", next_line
