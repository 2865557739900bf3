"""Starting processes that cannot outlive this one, and ending all that they started."""

import contextlib
import ctypes
import os
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

STOP_SIGNALS = frozenset({signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT})

_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36
_GRACE_SECONDS = 5

_prctl = ctypes.CDLL(None).prctl


def start(
    command: Sequence[str], when_orphaned: signal.Signals, blocked: frozenset[int] = frozenset(), **options: Any
) -> "subprocess.Popen[bytes]":
    """The child has a process group of its own, and gets `when_orphaned` from the kernel if this process dies."""
    parent = os.getpid()

    def prepare() -> None:
        signal.pthread_sigmask(signal.SIG_SETMASK, blocked)
        _prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(when_orphaned))
        if os.getppid() != parent:
            os._exit(1)

    return subprocess.Popen(command, preexec_fn=prepare, process_group=0, **options)


@contextlib.contextmanager
def on_stop(action: Callable[[], object]) -> Iterator[None]:
    """What a signal to stop does until the block ends. One that is ignored, as under nohup, stays so."""
    heeded = [number for number in STOP_SIGNALS if signal.getsignal(number) != signal.SIG_IGN]
    before = {number: signal.signal(number, lambda *_: action()) for number in heeded}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def adopt_orphans() -> None:
    """Descendants that lose their parent become children of this process, even those in another session."""
    _prctl(_PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1))


def end_descendants() -> None:
    """SIGTERM lets mpirun or srun end its ranks on other nodes. SIGKILL follows."""
    asked: set[int] = set()
    patience = time.monotonic() + _GRACE_SECONDS
    # A process that is stuck in the kernel dies when it comes out, and need not be waited for.
    while (children := set(_children())) and time.monotonic() < patience + _GRACE_SECONDS:
        late = time.monotonic() > patience
        for child in children:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                if late or child not in asked:
                    send = os.killpg if os.getpgid(child) == child else os.kill
                    send(child, signal.SIGKILL if late else signal.SIGTERM)
            os.waitpid(child, os.WNOHANG)
        asked |= children
        time.sleep(0.05)


def reap_children() -> bool:
    """Returns whether any is still running."""
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return False
    return True


def _children() -> Iterator[int]:
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError, IndexError):
            if int((process / "stat").read_bytes().rpartition(b")")[2].split()[1]) == os.getpid():
                yield int(process.name)


def describe_exit(status: int) -> str:
    return f"was ended by signal {-status}" if status < 0 else f"exited with status {status}"
