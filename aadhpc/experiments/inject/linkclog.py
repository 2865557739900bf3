"""Building the MPI wrapper with the site's compiler, and switching it on and off in the running ranks."""

import mmap
import os
import shutil
import socket
import subprocess
from pathlib import Path

from aadhpc.core.errors import InputError, UnavailableError, first_line

# At full intensity, as if each rank's link carried 100 MB/s.
SECONDS_PER_BYTE = 1e-8

# The doubles of `control` in linkclog.c.
_UNTIL, _RATE, _USED = range(3)
_COMPILE_SECONDS = 120


def check_buildable(folder: Path) -> None:
    _compiler()
    if {" ", ":", "$"} & set(str(folder)):
        raise InputError(f"linkclog is built beside --out, and LD_PRELOAD cannot name {folder}; choose another --out")


def _compiler() -> str:
    name = os.environ.get("MPICC") or "mpicc"
    if not (found := shutil.which(name)):
        raise InputError(f"linkclog needs {name}; load the MPI that the application was built with, or set MPICC")
    return found


class Linkclog:
    def __init__(self, folder: Path, intensity: float) -> None:
        folder.mkdir(0o700)
        library, control = folder / "linkclog.so", folder / "control"
        _compile(library)
        with control.open("w+b", buffering=0) as file:
            file.write(bytes(mmap.PAGESIZE))
            self._control = memoryview(mmap.mmap(file.fileno(), 0)).cast("d")
        self._control[_RATE] = SECONDS_PER_BYTE * intensity
        self.environment = {
            "LD_PRELOAD": f"{library} {os.environ.get('LD_PRELOAD', '')}".strip(),
            "AAD_LINKCLOG_CONTROL": str(control),
            "AAD_LINKCLOG_HOST": socket.gethostname(),
        }

    def clog_until(self, deadline: float) -> None:
        self._control[_UNTIL] = deadline

    def delayed_a_message(self) -> bool:
        return bool(self._control[_USED])


def _compile(library: Path) -> None:
    source = Path(__file__).with_suffix(".c")
    command = [_compiler(), "-O2", "-shared", "-fPIC", "-o", str(library), str(source)]
    try:
        done = subprocess.run(command, capture_output=True, errors="replace", timeout=_COMPILE_SECONDS, check=False)
    except subprocess.TimeoutExpired:
        raise UnavailableError(f"{command[0]} did not build linkclog in {_COMPILE_SECONDS} s") from None
    if done.returncode:
        errors = [line for line in done.stderr.splitlines() if "error" in line]
        raise InputError(f"{command[0]} could not build linkclog: {first_line(errors[0] if errors else done.stderr)}")
