"""Running one command under the probe, with no Slurm."""

import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from aadhpc.core import keeper, processes
from aadhpc.core.config import EvidenceConfig
from aadhpc.core.errors import AadError, InputError
from aadhpc.core.text import printable
from aadhpc.probe.folder import FolderSink
from aadhpc.probe.identifier import AfterIdentities, Identifier
from aadhpc.probe.identities import SUBFOLDER
from aadhpc.probe.outbox import Outbox
from aadhpc.probe.owners import OneOwner, Owner
from aadhpc.probe.sampler import Sampler, Scope
from aadhpc.probe.service import Pace, Probe, decoder

# Four times the service's, so that a few seconds show as much as a short job does.
QUICK = Pace(rate=199, tick=0.0625, shortest_period=0.25, looks_a_node=256, looks_a_job=256)

_WRITING_PATIENCE = 30
_NEGLIGIBLE_CORES = 0.05


class Trial(NamedTuple):
    """`status` is None if the command was still running when its time was up.

    `missed_most` says that most of its CPU time gave no samples. Each new process starts a sampling period afresh, so
    those that end within one are never seen. The service, which samples cores and not processes, does see them.
    """

    started: float
    ended: float
    status: int | None
    missed_most: bool = False


class _Request(NamedTuple):
    """Words are bytes here, since those of a command need not be text."""

    command: list[bytes]
    seconds: float
    folder: bytes
    owner: Owner
    shows_output: bool
    evidence: EvidenceConfig


class _Answer(NamedTuple):
    trial: Trial | None = None
    problem: str = ""
    is_bad_input: bool = False


def run_kept_trial(
    command: Sequence[str],
    seconds: float,
    folder: Path,
    owner: Owner,
    *,
    shows_output: bool,
    evidence: EvidenceConfig | None = None,
) -> Trial:
    """As `run_trial`, but if this process is stopped, or even killed, nothing of the command or the folder is left."""
    request = _Request(
        list(map(os.fsencode, command)), seconds, bytes(folder), owner, shows_output, evidence or EvidenceConfig()
    )
    try:
        trial, problem, is_bad_input = keeper.ask(__name__, request, _Answer)
    except keeper.KeeperDiedError as error:
        raise AadError(f"the sampling process {error}; check that nothing of the command is left") from error
    if not trial:
        raise (InputError if is_bad_input else AadError)(problem)
    return trial


def run_trial(
    command: Sequence[str],
    seconds: float,
    folder: Path,
    owner: Owner,
    pace: Pace = QUICK,
    evidence: EvidenceConfig | None = None,
    **options: Any,
) -> Trial:
    """The counts go to `folder`, as those of the job `owner`. `options` are those of Popen. With `evidence`,
    what ran goes to the usual place inside `folder`, whichever the site has.

    The trial lasts while anything that the command started runs, and all of that is ended with it. So are this
    process's other children. Where signals to stop are blocked, one that comes ends the trial early.
    """
    sink, identifier = FolderSink(folder), Identifier(folder / SUBFOLDER, evidence) if evidence else None
    stop, outbox = threading.Event(), Outbox(AfterIdentities(sink, identifier) if identifier else sink)
    processes.adopt_orphans()
    with Sampler(Scope(children=True), pace.rate) as sampler:
        probe = Probe(sampler, OneOwner(owner), decoder(), outbox, pace, identifier=identifier)
        sampling = threading.Thread(target=probe.run, args=[stop], name="probe")
        started, cpu_before = time.time(), os.times().children_user
        try:
            child = _start(command, options)
            sampling.start()
            deadline = time.monotonic() + seconds
            while time.monotonic() < deadline and (child.poll() is None or processes.reap_children()):
                if _is_interrupted():
                    break
                time.sleep(pace.tick)
            trial = Trial(started, time.time(), child.poll())
        finally:
            stop.set()
            if sampling.is_alive():
                sampling.join()
            processes.end_descendants()
    if outbox.close(_WRITING_PATIENCE):
        raise AadError(f"the counts could not be written to {folder}")
    if identifier:
        identifier.wait()
    missed = os.times().children_user - cpu_before - sampler.seconds
    return trial._replace(missed_most=missed > max(sampler.seconds, _NEGLIGIBLE_CORES * (trial.ended - started)))


def _is_interrupted() -> bool:
    return any(signal.getsignal(number) != signal.SIG_IGN for number in processes.STOP_SIGNALS & signal.sigpending())


def _start(command: Sequence[str], options: dict[str, Any]) -> "subprocess.Popen[bytes]":
    try:
        return processes.start(command, signal.SIGKILL, stdin=subprocess.DEVNULL, **options)
    except OSError as error:
        raise InputError(f"cannot run {command[0]}: {error.strerror}") from error


def _keep(request: _Request) -> _Answer:
    command, folder = list(map(os.fsdecode, request.command)), Path(os.fsdecode(request.folder))
    output = sys.stderr if request.shows_output else subprocess.DEVNULL
    try:
        trial = run_trial(
            command, request.seconds, folder, request.owner, QUICK, request.evidence, stdout=output, stderr=output
        )
    except (AadError, OSError) as error:
        return _Answer(problem=printable(str(error)), is_bad_input=isinstance(error, InputError))
    if _is_interrupted():
        shutil.rmtree(folder, ignore_errors=True)
        return _Answer(problem="interrupted")
    return _Answer(trial)


if __name__ == "__main__":
    keeper.answer(_Request, _keep)
