"""The process that carries out a plan. It is apart from the command so that it can tidy up after a SIGKILL of that.

Signals stay blocked and are taken only while waiting, so none can fall between starting something and noting it.
"""

import math
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from aadhpc.core import keeper, processes
from aadhpc.core.errors import AadError, InputError
from aadhpc.core.times import HOUR
from aadhpc.experiments.inject import anomalies, intervals
from aadhpc.experiments.inject.intervals import Interval
from aadhpc.experiments.inject.linkclog import Linkclog
from aadhpc.experiments.inject.plan import HEALTHY, LINKCLOG, Plan


class Outcome(Struct):
    """`refused` says that the problem lies in what the user gave."""

    intervals: list[Interval] = []
    problems: list[str] = []
    refused: bool = False


def inject(plan: Plan) -> Outcome:
    """Carry out the plan in a keeper, passing on any signal to stop."""
    try:
        return keeper.ask(__name__, plan, Outcome)
    except keeper.KeeperDiedError as error:
        raise AadError(f"the injecting process {error}; check {plan.group} in {plan.out}") from error
    finally:
        shutil.rmtree(plan.scratch, ignore_errors=True)


class _Run:
    def __init__(self, plan: Plan, outcome: Outcome) -> None:
        self._plan, self._outcome, self._out = plan, outcome, Path(plan.out)
        self._linkclog = Linkclog(Path(plan.scratch), plan.intensity) if plan.label == LINKCLOG else None
        self._application: subprocess.Popen[bytes] | None = None
        self._interrupted = False

    def carry_out(self) -> None:
        plan = self._plan
        if not self._wait(0 if plan.application else plan.after):
            return
        began = time.time()
        if plan.application:
            self._start_application()
        if plan.label != HEALTHY:
            if self._wait(plan.after if plan.application else 0):
                self._run_anomaly()
            elif not self._interrupted:
                self._outcome.problems.append(f"the application ended before {plan.label} began; lower --after")
        if plan.application or plan.label == HEALTHY:
            self._wait(math.inf if plan.application else plan.seconds)
            # Last, so that a run that is killed outright claims no time as healthy.
            self._record(Interval(plan.node, began, time.time(), HEALTHY, plan.group, None))
        if self._application and (status := self._application.poll()):
            self._outcome.problems.append(f"{plan.application[0]} {processes.describe_exit(status)}")

    def _start_application(self) -> None:
        environment = os.environ | (self._linkclog.environment if self._linkclog else {})
        # Outside the terminal's foreground group, reading from it would stop the application.
        stdin = subprocess.DEVNULL if os.isatty(0) else None
        self._application = processes.start(self._plan.application, signal.SIGTERM, env=environment, stdin=stdin)

    def _run_anomaly(self) -> None:
        plan = self._plan
        # The row comes first, so that the anomaly is in the file whatever happens next.
        announced = self._from_now()
        intervals.write(self._out, announced)
        planned, deadline = self._from_now(), time.monotonic() + plan.seconds
        process = None
        try:
            if self._linkclog:
                self._linkclog.clog_until(deadline)
            else:
                script = [anomalies.__file__, plan.label, *map(str, (plan.intensity, plan.memory_cap, deadline))]
                process = processes.start([sys.executable, "-I", "-S", *script], signal.SIGKILL)
            intervals.write(self._out, planned, instead_of=announced)
            self._wait(deadline - time.monotonic(), process)
            if process and (status := process.poll()) not in (None, -signal.SIGALRM) and not self._interrupted:
                self._outcome.problems.append(f"{plan.label} {processes.describe_exit(status or 0)} before its time")
        finally:
            if self._linkclog:
                self._linkclog.clog_until(0)
            if process:
                process.kill()
        if self._linkclog and not self._linkclog.delayed_a_message():
            intervals.write(self._out, None, instead_of=planned)
            self._outcome.problems.append(
                "linkclog delayed no message, so it is not recorded; it needs a dynamically linked program that makes "
                "blocking calls to MPI's C interface on this node"
            )
        else:
            self._record(replace(planned, end=min(planned.end, time.time())), instead_of=planned)

    def _from_now(self) -> Interval:
        plan, now = self._plan, time.time()
        return Interval(plan.node, now, now + plan.seconds, plan.label, plan.group, plan.intensity)

    def _record(self, interval: Interval, instead_of: Interval | None = None) -> None:
        intervals.write(self._out, interval, instead_of)
        self._outcome.intervals.append(interval)

    def _wait(self, seconds: float, anomaly: "subprocess.Popen[bytes] | None" = None) -> bool:
        """False if a signal to stop, or the end of the application or the anomaly, came first."""
        deadline = time.monotonic() + seconds
        watched = [process for process in (self._application, anomaly) if process]
        while not self._interrupted:
            ended = any(process.poll() is not None for process in watched)
            left = 0 if ended else max(0, deadline - time.monotonic())
            received = signal.sigtimedwait(keeper.AWAITED, min(left, HOUR))
            if received and received.si_signo != signal.SIGCHLD:
                self._interrupted = True
                self._outcome.problems.append("interrupted")
            elif not left:
                return not ended
        return False


def _keep(plan: Plan) -> Outcome:
    outcome = Outcome()
    processes.adopt_orphans()
    try:
        _Run(plan, outcome).carry_out()
    except (AadError, OSError) as error:
        outcome.problems.append(str(error))
        outcome.refused = isinstance(error, InputError)
    finally:
        processes.end_descendants()
        shutil.rmtree(plan.scratch, ignore_errors=True)
    return outcome


if __name__ == "__main__":
    keeper.answer(Plan, _keep)
