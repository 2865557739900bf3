"""Running one command under the probe, with no Slurm."""

import signal
import subprocess
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from aadhpc.core import processes
from aadhpc.core.errors import AadError, InputError
from aadhpc.probe.folder import FolderSink
from aadhpc.probe.outbox import Outbox
from aadhpc.probe.owners import OneOwner, Owner
from aadhpc.probe.sampler import Sampler, Scope
from aadhpc.probe.service import Pace, Probe, decoder

# Four times the service's, so that a few seconds show as much as a short job does.
QUICK = Pace(rate=199, tick=0.0625, shortest_period=0.25, looks_a_node=256, looks_a_job=256)

_WRITING_PATIENCE = 30


class Trial(NamedTuple):
    """`status` is None if the command was still running when its time was up."""

    started: float
    ended: float
    status: int | None


def run_trial(
    command: Sequence[str], seconds: float, folder: Path, owner: Owner, pace: Pace = QUICK, **options: Any
) -> Trial:
    """The counts go to `folder`, as those of the job `owner`. `options` are those of Popen.

    The trial lasts while anything that the command started runs, and all of that is ended with it.
    """
    stop, outbox = threading.Event(), Outbox(FolderSink(folder))
    processes.adopt_orphans()
    with Sampler(Scope(children=True), pace.rate) as sampler:
        probe = Probe(sampler, OneOwner(owner), decoder(), outbox, pace)
        sampling = threading.Thread(target=probe.run, args=[stop], name="probe")
        started = time.time()
        try:
            child = _start(command, options)
            sampling.start()
            deadline = time.monotonic() + seconds
            while time.monotonic() < deadline and (child.poll() is None or processes.reap_children()):
                time.sleep(pace.tick)
            trial = Trial(started, time.time(), child.poll())
        finally:
            stop.set()
            if sampling.is_alive():
                sampling.join()
            processes.end_descendants()
    if outbox.close(_WRITING_PATIENCE):
        raise AadError(f"the counts could not be written to {folder}")
    return trial


def _start(command: Sequence[str], options: dict[str, Any]) -> "subprocess.Popen[bytes]":
    try:
        return processes.start(command, signal.SIGKILL, stdin=subprocess.DEVNULL, **options)
    except OSError as error:
        raise InputError(f"cannot run {command[0]}: {error.strerror}") from error
