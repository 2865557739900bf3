"""A small HTTP server on loopback: a reverse proxy in front of a real store, or a store that misbehaves."""

import contextlib
import ssl
import threading
from collections.abc import Callable, Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

import trustme
import urllib3


class Request(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: "_Server"

    def handle_any(self) -> None:
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        with contextlib.suppress(ConnectionError):
            self.server.answer(self)

    do_GET = do_POST = handle_any  # noqa: N815

    def reply(self, status: int, content: bytes = b"", **headers: Any) -> None:
        self.send_response(status)
        for name, value in ({"Content-Length": len(content)} | headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    def fetch(self, port: int, prefix: str = "") -> urllib3.BaseHTTPResponse:
        """The real store's answer to this request."""
        url = f"http://127.0.0.1:{port}{self.path.removeprefix(prefix)}"
        headers = {"Content-Type": self.headers.get("Content-Type", "application/json")}
        return urllib3.request(self.command, url, body=self.body or None, headers=headers, timeout=120)

    def forward(self, port: int, prefix: str = "") -> None:
        answer = self.fetch(port, prefix)
        self.reply(answer.status, answer.data)

    def log_message(self, *arguments: Any) -> None:
        pass


class _Server(ThreadingHTTPServer):
    answer: Callable[[Request], object]


@contextlib.contextmanager
def serving(answer: Callable[[Request], object], authority: trustme.CA | None = None) -> Iterator[int]:
    """Yield the port of a server that gives each Request to `answer`; with TLS, given a trustme authority."""
    server = _Server(("127.0.0.1", 0), Request)
    server.answer = answer
    if authority:
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        authority.issue_cert("127.0.0.1").configure_cert(context)
        server.socket = context.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
    try:
        yield server.server_port
    finally:
        server.shutdown()
        server.server_close()
