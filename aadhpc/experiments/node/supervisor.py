"""Run a job's phases in turn, each for its time and at its duty cycle, and leave nothing behind."""

import contextlib
import json
import math
import os
import signal
import subprocess
import sys
import tempfile
import time
from typing import Any, NoReturn

LONGEST_NAP = 0.25
GRACE_SECONDS = 5
# Several numerical libraries would otherwise start a thread for each of the node's cores.
THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


class Task:
    """One copy of a program, in a scratch folder and a process group of its own."""

    def __init__(self, phase: "dict[str, Any]", rank: int, deadline: float) -> None:
        self.phase, self.deadline = phase, deadline
        self.seed = phase["seed"] + 1000 * rank
        self.start()

    def start(self) -> None:
        environment = dict.fromkeys(THREAD_VARIABLES, os.environ.get("SLURM_CPUS_PER_TASK", "1"))
        environment.update(os.environ)
        environment.update(AAD_SEED=str(self.seed), AAD_SECONDS=str(math.ceil(self.deadline - time.monotonic())))
        self.scratch = tempfile.TemporaryDirectory(prefix="aad-campaign-")
        self.process = subprocess.Popen(
            ["bash", "-e", "-c", self.phase["command"]],
            cwd=self.scratch.name,
            env=environment,
            stdin=subprocess.DEVNULL,
            start_new_session=True,
        )

    def carry_on(self) -> bool:
        """Whether the program still runs, having started it again if it is one to repeat."""
        status = self.process.poll()
        if status:
            sys.exit(f"aad campaign: {self.phase['program']} failed with status {status}")
        if status == 0 and self.phase["repeat"] and self.deadline - time.monotonic() > 1:
            self.stop()
            self.seed += 1
            self.start()
            return True
        return status is None

    def send(self, number: int) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, number)

    def stop(self) -> None:
        self.send(signal.SIGTERM)
        self.send(signal.SIGCONT)
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(GRACE_SECONDS)
        self.send(signal.SIGKILL)
        self.process.wait()
        with contextlib.suppress(OSError):
            self.scratch.cleanup()


def run_phase(phase: "dict[str, Any]", ranks: range, duty: float, period: float) -> None:
    began = time.monotonic()
    deadline = began + phase["seconds"]
    with contextlib.ExitStack() as stack:
        tasks = []
        for rank in ranks:
            tasks.append(Task(phase, rank, deadline))
            stack.callback(tasks[-1].stop)
        while time.monotonic() < deadline and sum(task.carry_on() for task in tasks):
            into_cycle = (time.monotonic() - began) % period
            working = into_cycle < duty * period
            if duty < 1:
                for task in tasks:
                    task.send(signal.SIGCONT if working else signal.SIGSTOP)
            time.sleep(min(LONGEST_NAP, (duty * period if working else period) - into_cycle))
    # The job's own length would not show that one short phase of three was missing.
    took = time.monotonic() - began
    if took < phase["shortest"]:
        sys.exit(f"aad campaign: {phase['program']} ended after {took:.0f} of {phase['seconds']} s")


def leave(number: int, frame: object) -> NoReturn:
    signal.signal(number, signal.SIG_IGN)
    sys.exit(128 + number)


def main(job: "dict[str, Any]") -> None:
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, leave)
    first = int(os.environ.get("SLURM_PROCID", "0"))
    for phase in job["phases"]:
        run_phase(phase, range(first, first + job["copies"]), job["duty"], job["period"])


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
