"""Checks that the small environment of a node can run the probe. It samples only its own child."""

import contextlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from aadhpc.probe import folder
from aadhpc.probe.counters import JOB_TAG, SAMPLES
from aadhpc.probe.identities import SUBFOLDER, identities_of
from aadhpc.testbed.cgroups import own_cgroup, start_in
from aadhpc.testbed.servers.launch import wait_for

_ONLY_WHAT_IT_NEEDS = """
import importlib.util, aadhpc.probe.exporter, aadhpc.probe.kairos, aadhpc.signatures.scanner
aadhpc.signatures.scanner.Signatures()
assert not any(map(importlib.util.find_spec, ("numpy", "pyarrow"))), "NumPy or PyArrow is installed"
"""


def has_decoded(counts: Path) -> bool:
    newest = folder.newest_file(counts)
    return any(
        row[place]
        for table in (folder.read_tables(newest, lambda tags: JOB_TAG in tags) if newest else ())
        for place, (name, tags) in enumerate(table.columns, 1)
        if name == SAMPLES and tags["kind"] == "decoded"
        for row in table.differences
    )


def check(environment: Path) -> None:
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    subprocess.run([environment / "bin/python", "-I", "-c", _ONLY_WHAT_IT_NEEDS], check=True, timeout=60)
    with tempfile.TemporaryDirectory() as name, own_cgroup() as cgroup, contextlib.ExitStack() as started:
        command = [environment / "bin/aad", "probe", "--config", os.devnull, "--to", name, "--cgroup", cgroup]
        busy = start_in(cgroup, ["sh", "-c", "while :; do :; done"])
        probe = subprocess.Popen(list(map(str, command)), env=variables)
        for process in (busy, probe):
            started.callback(process.wait)
            started.callback(process.kill)
        wait_for(lambda: probe.poll() is not None or has_decoded(Path(name)), "the probe's counts", 120)
        wait_for(lambda: probe.poll() is not None or any(Path(name, SUBFOLDER).rglob("*.json")), "what ran", 120)
        probe.terminate()
        assert probe.wait(60) == 0
        assert has_decoded(Path(name))
        assert any(one["sha256"] for one in identities_of(Path(name, SUBFOLDER), os.getuid()))


if __name__ == "__main__":
    check(Path(sys.argv[1]).absolute())
