"""Debian's Open MPI, on shared memory. mpirun listens on every interface, so it gets a network namespace of its own."""

import subprocess
from pathlib import Path

from aadhpc.testbed.servers.launch import require_programs, require_server

_PROGRAMS, _PACKAGES = ("mpicc", "mpirun", "unshare", "ip"), "openmpi-bin libopenmpi-dev iproute2"


def build(source: str, program: Path, *flags: str) -> Path:
    require_programs(_PROGRAMS, _PACKAGES)
    command = ["mpicc", "-O2", *flags, "-x", "c", "-", "-o", str(program)]
    subprocess.run(command, input=source, text=True, check=True, timeout=120)
    return program


def mpirun(ranks: int, scratch: Path) -> list[str]:
    require_server(_PROGRAMS, _PACKAGES)
    alone = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    settings = {"pml": "ob1", "btl": "self,vader", "btl_vader_single_copy_mechanism": "none"}
    settings |= {"mpi_yield_when_idle": "1", "orte_tmpdir_base": str(scratch)}
    flags = [word for setting in settings.items() for word in ("--mca", *setting)]
    return [*alone, "mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none", *flags, "-n", str(ranks)]
