"""What alerts are sent to: a web server, a mail server and syslog sockets, each on loopback or in a test's folder."""

import contextlib
import email
import email.policy
import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

import pytest

from tests.services import free_port


class Post(NamedTuple):
    path: str
    headers: dict
    body: dict


class Webhook(ThreadingHTTPServer):
    """Answers with `status(body)` once `answering` is set. `tried` has every post, and `taken` those it accepted."""

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"http{'s' * bool(tls)}://127.0.0.1:{self.server_port}"
        self.tried, self.taken = [], []
        self.status = lambda body: 200
        self.answering = threading.Event()
        self.answering.set()

    @property
    def job_ids(self):
        return [[alert["job_id"] for alert in post.body["alerts"]] for post in self.taken]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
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

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def start_webhook(tls=None):
    with Webhook(tls) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield server
        finally:
            server.answering.set()
            server.shutdown()


class _Mailbox(list):
    async def handle_DATA(self, server, session, envelope):  # noqa: N802 - aiosmtpd's name
        self.append((envelope.rcpt_tos, email.message_from_bytes(envelope.content, policy=email.policy.default)))
        return "250 OK"


@contextlib.contextmanager
def start_mail_server(**options):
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
def start_syslog(transport, path):
    """Yields its address, and a function that gives the next line."""
    family = socket.AF_UNIX if transport.startswith("unix") else socket.AF_INET
    kind = socket.SOCK_DGRAM if transport in ("unix", "udp") else socket.SOCK_STREAM
    with socket.socket(family, kind) as server:
        server.settimeout(30)
        server.bind(str(path) if family == socket.AF_UNIX else ("127.0.0.1", 0))
        if kind == socket.SOCK_STREAM:
            server.listen()

        def next_line():
            if kind == socket.SOCK_DGRAM:
                return server.recv(1 << 16).decode()
            with server.accept()[0] as connection, connection.makefile() as stream:
                return stream.read().removesuffix("\n")

        yield str(path) if family == socket.AF_UNIX else f"{transport}://127.0.0.1:{server.getsockname()[1]}", next_line
