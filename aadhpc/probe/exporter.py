"""Serving the latest counts for Prometheus to scrape."""

import socket
import threading
from collections.abc import Iterator, Sequence
from http.server import BaseHTTPRequestHandler
from socketserver import TCPServer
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
_CLIENT_PATIENCE = 2


class Exporter(Collector):
    """Each value carries the time at which it was counted, so Prometheus stores what the other sinks do.

    One thread answers, from a page that is made once for each reading. Clients can keep each other waiting, but
    take neither the probe's time nor its memory.
    """

    def __init__(self, url: SplitResult) -> None:
        self._latest: dict[tuple[object, ...], Reading] = {}
        self._page: tuple[object, bytes] = None, b""
        exporter, (host, port) = self, host_and_port(url, DEFAULT_PORT)

        class Handler(BaseHTTPRequestHandler):
            timeout = _CLIENT_PATIENCE

            def do_GET(self) -> None:
                page = exporter.page()
                self.send_response(200)
                self.send_header("Content-Type", CONTENT_TYPE_PLAIN_0_0_4)
                self.send_header("Content-Length", str(len(page)))
                self.end_headers()
                self.wfile.write(page)

            def log_message(self, *_: object) -> None:
                """Any user of the node could fill the journal."""

        class Server(TCPServer):
            address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
            allow_reuse_address = True

            def handle_error(self, *_: object) -> None:
                """A client that hangs up is no news."""

        try:
            self.server = Server((host, port), Handler)
        except OSError as error:
            raise InputError(f"cannot listen on {host}:{port}: {error.strerror}") from error
        threading.Thread(target=self.server.serve_forever, args=[None], name="exporter", daemon=True).start()

    def write(self, readings: Sequence[Reading]) -> None:
        oldest = max(reading.milliseconds for reading in readings) - _KEPT_MILLISECONDS
        kept = {key: reading for key, reading in self._latest.items() if reading.milliseconds >= oldest}
        self._latest = kept | {(reading.node, reading.tags, reading.columns): reading for reading in readings}

    def page(self) -> bytes:
        if self._page[0] is not (latest := self._latest):
            self._page = latest, generate_latest(self)
        return self._page[1]

    def collect(self) -> Iterator[Metric]:
        """One metric at a time, so that the samples of a node full of jobs are never all in memory."""
        readings = list(self._latest.values())
        for name in sorted({column.metric for reading in readings for column in reading.columns}):
            counts = name.endswith("_total")
            metric = Metric(name.removesuffix("_total"), "See aadhpc's manual.", "counter" if counts else "gauge")
            for reading in readings:
                for column, total in zip(reading.columns, reading.totals, strict=True):
                    if column.metric == name:
                        labels = {"node": reading.node} | dict(reading.tags + column.tags)
                        # The half keeps the library's rounding down from taking a millisecond off.
                        metric.add_sample(name, labels, total, (reading.milliseconds + 0.5) / 1000)
            yield metric
