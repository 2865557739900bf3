"""A real Prometheus, VictoriaMetrics and node_exporter. A recording's node names become the `instance` label."""

import contextlib
import json
import subprocess
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import urllib3

from aadhpc.testbed.samples import Recording
from aadhpc.testbed.servers.launch import free_port, require_server, running, unavailable, wait_for

LOGIN = ("grafana", "s3cret")
_BCRYPT_OF_PASSWORD = "$2b$04$l16KJ6zZKPsIX6oqhMmm7.xE3jqraUJmLomNbXbpklVxWm8n9QirW"
# Recordings have fixed times, which must never age out.
_RETENTION = "100y"


@dataclass
class Server:
    port: int
    login: tuple[str, str] | None = None

    @property
    def location(self) -> str:
        return f"prometheus://127.0.0.1:{self.port}"

    def call(self, path: str, body: str | None = None, **fields: Any) -> urllib3.BaseHTTPResponse:
        return urllib3.request(
            "GET" if body is None else "POST",
            f"http://127.0.0.1:{self.port}{path}",
            body=body,
            fields=fields or None,
            headers=urllib3.make_headers(basic_auth=":".join(self.login)) if self.login else None,
            timeout=60,
            retries=False,
        )

    def answers(self, path: str) -> bool:
        with contextlib.suppress(urllib3.exceptions.HTTPError):
            return self.call(path).status == 200
        return False


def _samples(recording: Recording) -> Iterator[tuple[str, int]]:
    """Each sample in the text format, and its time in milliseconds."""
    for node, stream in recording:
        labels = {"instance": node, **stream.tags}
        series = ",".join(f"{name}={json.dumps(value)}" for name, value in labels.items() if value)
        for seconds, value in zip(stream.times.tolist(), stream.values.tolist(), strict=True):
            yield f"{stream.metric}{{{series}}} {value!r}", round(seconds * 1000)


@contextlib.contextmanager
def start_prometheus(
    folder: Path,
    recording: Recording = (),
    scrape: Mapping[str, int] | None = None,
    login: bool = False,
    flags: Sequence[str] = (),
    port: int | None = None,
) -> Iterator[Server]:
    """Holds (node, Stream) pairs, or scrapes {instance: port} five times a second. With `login`, it asks for LOGIN.

    It is killed at the end, and can be started again in the same folder and on the same `port`.
    """
    require_server(["prometheus", "promtool"], "prometheus")
    server = Server(port or free_port(), LOGIN if login else None)
    # promtool cuts times down to a millisecond, so aim at the middle of each.
    if lines := [f"{sample} {(ms + 0.5) / 1000}\n" for sample, ms in _samples(recording)]:
        (folder / "samples.txt").write_text("".join(lines) + "# EOF\n")
        backfill = ["promtool", "tsdb", "create-blocks-from", "openmetrics", "--quiet", "samples.txt", "data"]
        subprocess.run(backfill, cwd=folder, check=True, timeout=120)
    targets = [
        {"targets": [f"127.0.0.1:{target}"], "labels": {"instance": instance}}
        for instance, target in (scrape or {}).items()
    ]
    jobs = [{"job_name": "nodes", "scrape_interval": "200ms", "static_configs": targets}]
    (folder / "prometheus.yml").write_text(json.dumps({"scrape_configs": jobs}))
    (folder / "web.yml").write_text(json.dumps({"basic_auth_users": {LOGIN[0]: _BCRYPT_OF_PASSWORD} if login else {}}))
    command = ["prometheus", "--config.file=prometheus.yml", "--web.config.file=web.yml", "--storage.tsdb.path=data"]
    command += [f"--web.listen-address=127.0.0.1:{server.port}", f"--storage.tsdb.retention.time={_RETENTION}", *flags]
    with running(command, folder, lambda: server.answers("/-/ready")):
        yield server


@contextlib.contextmanager
def start_victoria_metrics(folder: Path, recording: Recording, flags: Sequence[str] = ()) -> Iterator[Server]:
    """Holds (node, Stream) pairs, less their NaNs, which it drops."""
    require_server(["victoria-metrics"], "victoria-metrics")
    server, samples = Server(free_port()), [one for one in _samples(recording) if not one[0].endswith(" nan")]
    if max(ms for _, ms in samples) / 1000 > time.time():
        unavailable("VictoriaMetrics refuses samples from the future, and this machine's clock is behind the recording")
    command = ["victoria-metrics", f"-httpListenAddr=127.0.0.1:{server.port}", "-storageDataPath=data"]
    command += [f"-retentionPeriod={_RETENTION}", "-memory.allowedBytes=256MB", *flags]

    def all_readable() -> bool:
        server.call("/internal/force_flush")
        everything: dict[str, Any] = {"match[]": '{__name__!=""}', "format": "prometheus", "reduce_mem_usage": 1}
        rows = server.call("/api/v1/export", **everything).data
        return len(rows.splitlines()) == len(samples)

    with running(command, folder, lambda: server.answers("/health")):
        answer = server.call("/api/v1/import/prometheus", "".join(f"{sample} {ms}\n" for sample, ms in samples))
        assert answer.status == 204, answer.data
        wait_for(all_readable, "the samples in VictoriaMetrics")
        yield server


@contextlib.contextmanager
def start_node_exporter(folder: Path, collectors: Iterable[str]) -> Iterator[Server]:
    require_server(["prometheus-node-exporter"], "prometheus-node-exporter")
    server = Server(free_port())
    command = ["prometheus-node-exporter", f"--web.listen-address=127.0.0.1:{server.port}"]
    command += ["--collector.disable-defaults", *(f"--collector.{name}" for name in collectors)]
    command += ["--collector.netdev.device-exclude=^$"]  # Debian's build leaves out loopback, which may be all there is
    with running(command, folder, lambda: server.answers("/metrics")):
        yield server
