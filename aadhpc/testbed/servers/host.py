"""A throw-away controller: systemd as process 1 and a real Slurm, on a copy of this machine's files."""

import contextlib
import os
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from aadhpc.testbed.cgroups import own_cgroup
from aadhpc.testbed.servers.launch import require_programs, running, unavailable, wait_for
from aadhpc.testbed.servers.slurm import require_slurm

HOME = "/home/admin"
CLUSTER = "/srv/lab"

_SCRIPTS = Path(__file__).parent
_PATHS = {"root": "/usr/sbin:/usr/bin:/sbin:/bin", "nobody": "/usr/local/bin:/usr/bin:/bin"}
# The cluster gets the usual SlurmUser, configuration folder and unit.
_START_SLURM = f"""
    IN_NS=1 SLURM_USER=slurm SLURM_CONF={CLUSTER}/etc/slurm.conf bash {HOME}/slurm-up.sh {CLUSTER}
    mount --bind {CLUSTER}/etc /etc/slurm
    pid=$(cat {CLUSTER}/run/slurmctld.pid); kill $pid; tail --pid=$pid -s 0.1 -f /dev/null
    systemctl start slurmctld
"""


@dataclass
class Host:
    """`home` is the one folder that it shares with this machine, and sees as HOME."""

    pid: int
    home: Path

    def path(self, inside: str | Path) -> Path:
        return Path(f"/proc/{self.pid}/root{inside}")

    def attempt(
        self, script: str, user: str = "root", *, online: bool = False, **variables: str
    ) -> subprocess.CompletedProcess[str]:
        """Runs in bash, in HOME. Only a command that is `online` has this machine's network, and not the host's."""
        enter = ["nsenter", f"--target={self.pid}", "--mount", "--pid", "--uts", "--ipc", *["--net"] * (not online)]
        become = ["setpriv", f"--reuid={user}", "--regid=nogroup", "--clear-groups"] * (user != "root")
        variables = {"PATH": _PATHS[user], "HOME": HOME if become else "/tmp", "USER": user} | variables
        return subprocess.run(
            [*enter, *become, "/bin/bash", "-ec", f"cd {HOME}\n{script}"],
            input="y\n",  # sacctmgr asks before it changes anything
            capture_output=True,
            text=True,
            timeout=600,
            env=variables,
        )

    def run(self, script: str, user: str = "root", **options: Any) -> str:
        done = self.attempt(script, user, **options)
        assert done.returncode == 0, f"{script}\n{done.stdout}{done.stderr}"
        return done.stdout


@contextlib.contextmanager
def start_host() -> Iterator[Host]:
    if os.geteuid():
        unavailable("a host with a systemd of its own takes root")
    require_slurm()
    require_programs(["systemctl", "setpriv", "pivot_root", "findmnt"], "systemd util-linux")
    with tempfile.TemporaryDirectory(prefix="aad-host") as name, own_cgroup() as cgroup:
        folder = Path(name)
        for part in ("scratch", "home"):
            (folder / part).mkdir()
        shutil.copy(_SCRIPTS / "slurm-up.sh", folder / "home")
        shutil.chown(folder / "home", "nobody")

        def booted() -> int | None:
            """The number of its process 1, which moves itself to this scope."""
            with contextlib.suppress(OSError):
                for pid in (cgroup / "init.scope/cgroup.procs").read_text().split():
                    if Path(f"/proc/{pid}/root/run/systemd/journal/stdout").exists() and _is_init(pid):
                        return int(pid)
            return None

        with running([_SCRIPTS / "host-up.sh", cgroup, folder / "scratch", folder / "home"], folder, booted) as outer:
            host = Host(wait_for(booted, "its process 1"), folder / "home")
            try:
                host.run(_START_SLURM)
                yield host
            finally:
                os.kill(host.pid, signal.SIGKILL)
                outer.wait(120)


def _is_init(pid: str) -> bool:
    return any(line.startswith("NSpid:") and line.endswith("\t1") for line in _status(pid))


def _status(pid: str) -> list[str]:
    return Path(f"/proc/{pid}/status").read_text().splitlines()
