"""A real Slurm on which n1 has a probe, which samples a cgroup that holds its slurmd."""

import contextlib
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

from aadhpc.testbed.cgroups import own_cgroup
from aadhpc.testbed.servers.launch import require_programs, wait_for
from aadhpc.testbed.servers.receivers import start_webhook
from aadhpc.testbed.site import write_config
from tests.support import aad


@contextlib.contextmanager
def slurmd_in(cgroup, slurm):
    """Other tests need it afterwards, and whatever stays in the cgroup is killed."""
    pid = (slurm.folder / "run/slurmd-n1.pid").read_text()
    (cgroup / "cgroup.procs").write_text(pid)
    try:
        yield
    finally:
        (cgroup.parent / "cgroup.procs").write_text(pid)


@contextlib.contextmanager
def probed_site(slurm, folder, **alerts):
    with own_cgroup() as cgroup, slurmd_in(cgroup, slurm), start_webhook() as webhook:
        more = {"probe": {"source": str(folder / "counts")}, "alerts": {"webhook": {"url": webhook.url}, **alerts}}
        config = write_config(folder, slurm, slurm.profiles, wait=60, model=None, **more)
        # In the cluster's network namespace, where it learns the node's name from slurmstepd's socket.
        command = [slurm.folder / "in", sys.executable, "-m", "aadhpc", "probe", "--config", config, "--cgroup", cgroup]
        with subprocess.Popen(command) as probe:
            try:
                wait_for(lambda: any(folder.glob("counts/*/*/*.gz")), "the probe's first reading")
                yield SimpleNamespace(folder=folder, config=config, cgroup=cgroup, webhook=webhook)
                probe.terminate()
                assert probe.wait(60) == 0
            finally:
                probe.kill()


def records(site, *arguments):
    return aad(*arguments, "--config", site.config, "--format", "json").records


def built(name, folder):
    require_programs(["gcc"], "gcc libc6-dev")
    source = Path(__file__).with_name("programs") / f"{name}.c"
    subprocess.run(["gcc", "-O2", "-o", folder / name, source], check=True, timeout=120)
    (folder / name).chmod(0o755)
    return folder / name
