"""Cgroups of a test's or a benchmark's own, so that it samples and ends nothing but what it started."""

import contextlib
import os
import secrets
import shutil
import signal
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pytest

from aadhpc.probe.cgroups import members
from aadhpc.testbed.servers.launch import unavailable, wait_for


@contextlib.contextmanager
def own_cgroup(controller: str = "") -> Iterator[Path]:
    """An empty one below this process's: in version 2's tree, or in version 1's tree of that controller.

    Whatever is in it at the end is killed.
    """
    kind = ["cgroup", "--options", controller] if controller else ["cgroup2"]
    mounts = subprocess.run(["findmnt", "-no", "TARGET", "-t", *kind], capture_output=True, text=True).stdout
    ours = Path("/proc/self/cgroup").read_text().partition(f":{controller}:/")[2].partition("\n")[0]
    try:
        (cgroup := Path(mounts.split()[0], ours, f"aad-test-{secrets.token_hex(4)}")).mkdir()
    except (IndexError, OSError):
        tree = f"cgroup v1 tree for {controller}" if controller else "cgroup2 file system"
        # A machine that has every server may well have no version 1.
        (pytest.skip if controller else unavailable)(f"this needs a {tree} that can be written")
    try:
        yield cgroup
    finally:
        end_all(cgroup)
        for below, _, _ in os.walk(cgroup, topdown=False):
            Path(below).rmdir()


def start_in(
    cgroup: Path, command: Sequence[str | Path], uid: int | None = None, **options: Any
) -> "subprocess.Popen[bytes]":
    """The cgroup is made if it is new. `options` are those of Popen."""

    def enter() -> None:
        (cgroup / "cgroup.procs").write_text("0")
        if uid is not None:  # Popen's own `user` would take effect too soon
            os.setgroups([])
            os.setgid(uid)
            os.setuid(uid)

    cgroup.mkdir(parents=True, exist_ok=True)
    return subprocess.Popen(command, preexec_fn=enter, **options)


def end_all(cgroup: Path) -> None:
    def is_empty() -> bool:
        with contextlib.suppress(FileNotFoundError):  # version 1 has no such file
            os.write(descriptor := os.open(cgroup / "cgroup.kill", os.O_WRONLY), b"1")
            os.close(descriptor)
        for pid in (pids := members(cgroup)):
            with contextlib.suppress(ProcessLookupError):
                if pid:  # 0 stands for a process that has no number here
                    os.kill(pid, signal.SIGKILL)
        return not pids

    wait_for(is_empty, f"the end of what runs in {cgroup}")


def stand_in_stepd(folder: Path) -> Path:
    """A shell by slurmstepd's name, for `start_step`."""
    return Path(shutil.copy("/bin/sh", folder / "slurmstepd"))


def start_step(cgroup: Path, stepd: Path, job: object, script: str, **options: Any) -> "subprocess.Popen[bytes]":
    """A process with slurmstepd's name and title, which runs the script below itself."""
    command = [f"slurmstepd: [{job}.batch]", "-c", '/bin/sh -c "$0"; :', script]
    return start_in(cgroup, command, executable=stepd, **options)
