"""Headless Chromium, driven over its DevTools pipe, which needs neither a driver nor a port."""

import base64
import contextlib
import itertools
import json
import os
import select
import signal
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from aadhpc.testbed.servers.launch import require_server

_FLAGS = (
    "--headless --remote-debugging-pipe --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --disable-dev-shm-usage --hide-scrollbars"
)
_PATIENCE_SECONDS = 120


class Browser:
    """One tab. `events` has all that it has reported since the last page was opened."""

    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        assert process.stdin
        assert process.stdout
        self._requests, self._answers, self._ids, self._unread = process.stdin, process.stdout, itertools.count(1), b""
        self._session: dict[str, str] = {}
        self.events: list[Any] = []
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Log", "Network", "Runtime"):
            self.call(f"{domain}.enable")
        self.call("Page.setLifecycleEventsEnabled", enabled=True)

    def open(self, path: Path, width: int = 1366) -> None:
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=768, deviceScaleFactor=1, mobile=False)
        self.events.clear()
        opened = self.call("Page.navigate", url=path.resolve().as_uri())
        assert "errorText" not in opened, opened
        loaded = {"name": "load", "loaderId": opened["loaderId"]}
        while not any(loaded.items() <= event.items() for event in self.reported("Page.lifecycleEvent")):
            self.events.append(self._receive())

    def run(self, script: str) -> Any:
        answer = self.call("Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def pdf(self) -> bytes:
        return base64.b64decode(self.call("Page.printToPDF")["data"])

    def reported(self, method: str) -> list[Any]:
        return [event["params"] for event in self.events if event.get("method") == method]

    def call(self, method: str, **params: Any) -> Any:
        request = {"id": next(self._ids), "method": method, "params": params, **self._session}
        self._requests.write(json.dumps(request).encode() + b"\0")
        self._requests.flush()
        while (message := self._receive()).get("id") != request["id"]:
            self.events.append(message)
        assert "error" not in message, message
        return message["result"]

    def _receive(self) -> Any:
        while b"\0" not in self._unread:
            assert select.select([self._answers], [], [], _PATIENCE_SECONDS)[0], "Chromium does not answer"
            chunk = os.read(self._answers.fileno(), 1 << 20)
            assert chunk, "Chromium has ended; see its log"
            self._unread += chunk
        message, _, self._unread = self._unread.partition(b"\0")
        return json.loads(message)


@contextlib.contextmanager
def chromium(folder: Path) -> Iterator[Browser]:
    require_server(["chromium"], "chromium")
    folder.mkdir(exist_ok=True)
    # Chromium does not start as root with its sandbox.
    flags = [*_FLAGS.split(), f"--user-data-dir={folder}", *["--no-sandbox"] * (os.geteuid() == 0)]
    command = ["sh", "-c", 'exec chromium "$@" 3<&0 4>&1 </dev/null >chromium.log 2>&1', "sh", *flags]
    pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, cwd=folder, start_new_session=True, **pipes) as process:
        try:
            yield Browser(process)
        finally:
            os.killpg(process.pid, signal.SIGKILL)
