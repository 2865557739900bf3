"""A real KairosDB, with its built-in H2 store unless told otherwise."""

import contextlib
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import urllib3

from aadhpc.testbed.samples import Recording
from aadhpc.testbed.servers.launch import free_port, maven_classpath, running, wait_for

_OPENED = ("java.lang", "java.lang.reflect", "java.util")


@dataclass
class KairosDB:
    port: int
    login: tuple[str, str] | None = None

    @property
    def location(self) -> str:
        return f"kairosdb://127.0.0.1:{self.port}"

    def call(self, path: str, body: object = None) -> urllib3.BaseHTTPResponse:
        return urllib3.request(
            "GET" if body is None else "POST",
            f"http://127.0.0.1:{self.port}/api/v1/{path}",
            json=body,
            headers=urllib3.make_headers(basic_auth=":".join(self.login)) if self.login else None,
            timeout=120,
            retries=False,
        )

    def is_up(self) -> bool:
        with contextlib.suppress(urllib3.exceptions.HTTPError):
            return self.call("version").status == 200
        return False

    def load(self, recording: Recording) -> None:
        """Store (node, Stream) pairs, and wait until they can be read: writes are queued."""
        self.put(
            [
                {
                    "name": stream.metric,
                    "tags": {**stream.tags, "node": node},
                    "datapoints": [
                        [round(time * 1000), value]
                        for time, value in zip(stream.times.tolist(), stream.values.tolist(), strict=True)
                        if not math.isnan(value)
                    ],
                    "type": "double",
                }
                for node, stream in recording
            ]
        )

    def put(self, series: Sequence[dict[str, Any]]) -> None:
        """Store series in KairosDB's own form, and wait until they can be read."""
        series = [one for one in series if one["datapoints"]]
        answer = self.call("datapoints", series)
        assert answer.status == 204, answer.data
        # They are written in order, so of many it is enough to ask for the last.
        for one in series[-200:]:
            wait_for(partial(self._holds, one), f"{one['name']} in KairosDB", 120)

    def _holds(self, one: dict[str, Any]) -> bool:
        times = [time for time, _ in one["datapoints"]]
        metric = {"name": one["name"], "tags": {tag: [value] for tag, value in one["tags"].items()}}
        query = {"start_absolute": min(times), "end_absolute": max(times), "metrics": [metric]}
        return int(self.call("datapoints/query", query).json()["queries"][0]["sample_size"]) >= len(times)


@contextlib.contextmanager
def start_kairosdb(
    version: str, folder: Path, login: tuple[str, str] | None = None, settings: Mapping[str, object] | None = None
) -> Iterator[KairosDB]:
    """`version` is 1.2 or 1.3. Only 1.2 takes a `login` this way."""
    classpath, server = maven_classpath(f"kairosdb-{version}"), KairosDB(free_port(), login)
    settings = {
        "jetty.address": "127.0.0.1",
        "jetty.port": server.port,
        "service.telnet": "<disabled>" if version == "1.3" else "",
        "datastore.h2.database_path": "h2",
        "queue_processor.min_batch_wait": 50,
        "queue_processor.page_size": 4 << 20,
        **({"jetty.basic_auth.user": login[0], "jetty.basic_auth.password": login[1]} if login else {}),
        **(settings or {}),
    }
    conf = folder / "conf"
    conf.mkdir()
    (conf / "kairosdb.properties").write_text("".join(f"kairosdb.{key}={value}\n" for key, value in settings.items()))
    (folder / "logback.xml").write_text(
        '<configuration><appender name="out" class="ch.qos.logback.core.ConsoleAppender">'
        "<encoder><pattern>%level %logger %msg%n</pattern></encoder></appender>"
        '<root level="WARN"><appender-ref ref="out"/></root></configuration>'
    )
    command = ["java", "-Xmx1g", f"-Djava.io.tmpdir={folder}", "-Dlogback.configurationFile=logback.xml"]
    command += [f"--add-opens=java.base/{package}=ALL-UNNAMED" for package in _OPENED]
    command += ["-cp", classpath, "org.kairosdb.core.Main", "-c", "run", "-p", str(conf / "kairosdb.properties")]
    with running(command, folder, server.is_up):
        yield server
