"""Starting a server and waiting for it. A test whose server is missing is skipped."""

import contextlib
import os
import shutil
import socket
import subprocess
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NoReturn, TypeVar

import pytest

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "aadhpc"
POMS = Path(__file__).parent / "maven"
# Set while a test runs that has no `server` mark.
NO_SERVERS = "AADHPC_NO_SERVERS"

Result = TypeVar("Result")


def unavailable(reason: str) -> NoReturn:
    """Skip, unless this is CI, where every server must be there."""
    if os.environ.get("AADHPC_REQUIRE_SERVERS"):
        pytest.fail(reason)
    pytest.skip(reason)


def require_programs(programs: Iterable[str], packages: str) -> None:
    path = f"{os.environ['PATH']}:/usr/sbin:/sbin"
    if missing := [program for program in programs if not shutil.which(program, path=path)]:
        unavailable(f"{missing[0]} is missing; on Debian, install {packages}")


def require_server(programs: Iterable[str], packages: str) -> None:
    """Whatever starts a server calls this first."""
    if os.environ.get(NO_SERVERS):
        pytest.fail("this test starts a server: mark it `server`, or name its fixture in tests/conftest.py")
    require_programs(programs, packages)


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def wait_for(condition: Callable[[], Result | None], what: str, seconds: float = 60) -> Result:
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up after {seconds} s on {what}"
        time.sleep(0.2)
    return result


@contextlib.contextmanager
def running(
    command: Sequence[str | Path], folder: Path, ready: Callable[[], object], seconds: float = 180
) -> Iterator[subprocess.Popen[bytes]]:
    """Run a server in `folder` until the block ends. Its output goes to server.log there."""
    log = folder / "server.log"
    with log.open("ab") as output:
        process = subprocess.Popen(command, cwd=folder, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
    try:
        wait_for(lambda: process.poll() is not None or ready(), f"the server that logs to {log}", seconds)
        assert process.poll() is None, log.read_text(errors="replace")[-3000:]
        yield process
    finally:
        process.kill()
        process.wait()


def maven_classpath(name: str) -> str:
    """The jars that maven/<name>.xml lists, fetched the first time and kept in the user's cache."""
    require_server(["java", "mvn"], "default-jre-headless maven")
    pom, jars = POMS / f"{name}.xml", CACHE / name
    done = jars / "pom.xml"
    if not done.exists() or done.read_bytes() != pom.read_bytes():
        shutil.rmtree(jars, ignore_errors=True)
        command = ["mvn", "-q", "-B", "-f", str(pom), "dependency:copy-dependencies", f"-DoutputDirectory={jars}"]
        fetched = subprocess.run(command, capture_output=True, text=True, timeout=900, check=False)
        if fetched.returncode:
            unavailable(f"Maven could not fetch {name}: {fetched.stdout[:500]}")
        shutil.copyfile(pom, done)
    return f"{jars}/*"
