"""Serving the latest counts for Prometheus to scrape."""

import contextlib
import socket
import threading
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from socketserver import StreamRequestHandler, ThreadingTCPServer
from typing import Any, NamedTuple
from urllib.parse import SplitResult

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.core import Metric
from prometheus_client.registry import Collector

from aadhpc.clients.access import host_and_port
from aadhpc.core.errors import InputError
from aadhpc.probe.counters import Reading

DEFAULT_PORT = 9756

# The last counts of a job that has ended stay this long, for a scrape to find.
_KEPT_MILLISECONDS = 300_000
_CLIENT_PATIENCE, _MOST_CLIENTS = 10, 16
_LONGEST_LINE, _MOST_LINES = 8192, 100
_HEAD = f"HTTP/1.1 200 OK\r\nContent-Type: {CONTENT_TYPE_PLAIN_0_0_4}\r\nConnection: close\r\n".encode()


class _Text(NamedTuple):
    """A reading's lines of one metric. They are kept packed, as a node that runs short jobs has 60,000 lines."""

    comments: bytes
    packed: bytes
    length: int


class Exporter:
    """Each value carries the time at which it was counted, so Prometheus stores what the other sinks do.

    It listens at once, and answers from the first reading on: the probe has no thread until it has given up its rights.
    """

    def __init__(self, url: SplitResult) -> None:
        self._latest: dict[tuple[object, ...], tuple[int, dict[str, _Text]]] = {}
        host, port = host_and_port(url, DEFAULT_PORT)
        try:
            self._server = _Server(host, port, self)
        except OSError as error:
            raise InputError(f"cannot listen on {host}:{port}: {error.strerror}") from error
        self._serving = threading.Thread(target=self._server.serve_forever, name="exporter", daemon=True)

    def write(self, readings: Sequence[Reading]) -> None:
        now = readings[-1].milliseconds
        kept = {key: one for key, one in self._latest.items() if abs(now - one[0]) <= _KEPT_MILLISECONDS}
        newest = {(reading.node, reading.tags, reading.columns[0]): reading for reading in readings}
        self._latest = kept | {key: (reading.milliseconds, _texts(reading)) for key, reading in newest.items()}
        if not self._serving.ident:
            self._serving.start()

    def close(self) -> None:
        if self._serving.ident:
            self._server.shutdown()
        self._server.server_close()

    def answer(self) -> Iterator[bytes]:
        by_metric = defaultdict(list)
        for _, of_reading in self._latest.values():
            for name, text in of_reading.items():
                by_metric[name].append(text)
        length = sum(len(texts[0].comments) + sum(text.length for text in texts) for texts in by_metric.values())
        yield b"%sContent-Length: %d\r\n\r\n" % (_HEAD, length)
        for texts in by_metric.values():
            yield texts[0].comments
            yield from (zlib.decompress(text.packed) for text in texts)


class _One(Collector):
    def __init__(self, metric: Metric) -> None:
        self._metric = metric

    def collect(self) -> list[Metric]:
        return [self._metric]


def _texts(reading: Reading) -> dict[str, _Text]:
    metrics = {}
    for name in dict.fromkeys(column.metric for column in reading.columns):
        kind = "counter" if name.endswith("_total") else "gauge"
        metrics[name] = Metric(name.removesuffix("_total"), "See aadhpc's manual.", kind)
    # The half keeps the library's rounding down from taking a millisecond off.
    labels, seconds = {"node": reading.node, **dict(reading.tags)}, (reading.milliseconds + 0.5) / 1000
    for column, total in zip(reading.columns, reading.totals, strict=True):
        metrics[column.metric].add_sample(column.metric, labels | dict(column.tags), total, seconds)
    texts = {}
    for name, metric in metrics.items():
        helping, typing, lines = generate_latest(_One(metric)).split(b"\n", 2)
        texts[name] = _Text(b"%s\n%s\n" % (helping, typing), zlib.compress(lines, 1), len(lines))
    return texts


class _Handler(StreamRequestHandler):
    """Every request gets the page. http.server would let each client fill 6 MB with its headers."""

    server: "_Server"
    timeout, wbufsize = _CLIENT_PATIENCE, 1 << 16

    def handle(self) -> None:
        if any(self.rfile.readline(_LONGEST_LINE) == b"\r\n" for _ in range(_MOST_LINES)):
            self.wfile.writelines(self.server.exporter.answer())


class _Server(ThreadingTCPServer):
    """Any user of the node can connect. So that none can keep Prometheus waiting, a new client displaces the oldest."""

    allow_reuse_address = daemon_threads = True
    request_queue_size = 128

    def __init__(self, host: str, port: int, exporter: Exporter) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self.exporter = exporter
        self._clients: list[socket.socket] = []
        super().__init__((host, port), _Handler)

    def verify_request(self, request: Any, client_address: Any) -> bool:
        self._clients = [client for client in self._clients if client.fileno() >= 0] + [request]
        if len(self._clients) > _MOST_CLIENTS:
            with contextlib.suppress(OSError):
                self._clients.pop(0).shutdown(socket.SHUT_RDWR)
        return True

    def handle_error(self, *_: object) -> None:
        """A client that hangs up is no news, and any user could fill the journal with it."""
