"""A job on this machine that is disturbed by one anomaly after another, under the probe and `aad watch`."""

import contextlib
import json
import os
import shlex
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

from aadhpc.testbed.cgroups import own_cgroup, stand_in_stepd, start_in, start_step
from aadhpc.testbed.servers.receivers import start_webhook
from tools.anomaly_rig import NODE, monitoring

AAD = (sys.executable, "-m", "aadhpc")
# Time for the services to start, which would otherwise be part of the first job's normal.
_SETTLING_SECONDS = 8


class Schedule(NamedTuple):
    """Seconds: healthy at first, then sick with each anomaly in turn, with a rest after each."""

    anomalies: tuple[str, ...]
    healthy: float
    sick: float
    rest: float

    def onset(self, place: int) -> float:
        return self.healthy + place * (self.sick + self.rest)

    @property
    def seconds(self) -> float:
        return self.onset(len(self.anomalies))


class Rig:
    """Without a cgroup of its own it has no probe. `webhooks` has one for each watch, by what that watch reads."""

    def __init__(self, work: Path, api, cgroup: Path | None, webhooks) -> None:
        self.work, self.api, self.webhooks, self._cgroup = work, api, webhooks, cgroup
        self.intervals, self.identities, self._jobs = work / "intervals.csv", work / "counts/identities", []
        self._stepd = stand_in_stepd(work)

    def run(self, name: str, command: list, schedule: Schedule) -> None:
        """The command must end by itself, after `schedule.seconds`."""
        inject = [*AAD, "inject", "--node", NODE, "--group", name, "--out", self.intervals, "--seconds", schedule.sick]
        # Only linkclog is inside the job, since it wraps the program.
        onsets = {anomaly: schedule.onset(place) for place, anomaly in enumerate(schedule.anomalies)}
        inside = ["linkclog", "--after", onsets.pop("linkclog")] if "linkclog" in onsets else ["healthy"]
        began, number = time.time(), len(self._jobs) + 1
        self._list_job(f"{number},{NODE},{began:.0f},")
        with contextlib.ExitStack() as started:
            job = started.enter_context(_ending(self._start([*inject, *inside, "--", *command], job=number)))
            for anomaly, onset in onsets.items():
                time.sleep(max(began + onset - time.time(), 0))
                started.enter_context(_ending(self._start([*inject, anomaly])))
            job.wait(schedule.seconds + 60)
        self._list_job(f"{self._jobs.pop()}{time.time():.0f}")

    def _start(self, command: list, job: int | None = None):
        words, quiet = list(map(str, command)), {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL}
        if not self._cgroup:
            return subprocess.Popen(words, **quiet)
        if job:
            return start_step(
                self._cgroup / f"slurmstepd.scope/job_{job}", self._stepd, job, shlex.join(words), **quiet
            )
        return start_in(self._cgroup / "outside", words, **quiet)

    def _list_job(self, line: str) -> None:
        self._jobs.append(line)
        (draft := self.work / "jobs.new").write_text("\n".join(["job_id,nodes,start,end", *self._jobs, ""]))
        draft.replace(self.work / "jobs.csv")


@contextlib.contextmanager
def _ending(process):
    with process:
        try:
            yield process
        finally:
            process.terminate()


@contextlib.contextmanager
def live_rig(work: Path):
    """One watch has node_exporter alone. As root, a second also has the probe, which sees only the rig's processes."""
    with contextlib.ExitStack() as stack:

        def serve(*arguments) -> None:
            stack.enter_context(_ending(subprocess.Popen([*AAD, *map(str, arguments)], stdout=subprocess.DEVNULL)))

        address, api = stack.enter_context(monitoring(work))
        (work / "jobs.csv").write_text(f"job_id,nodes,start,end\n0,{NODE},1000000000,1000000001\n")
        rig = Rig(work, api, cgroup := None if os.geteuid() else stack.enter_context(own_cgroup()), {})
        watches = {"node_exporter alone": {}}
        if cgroup:
            serve("probe", "--cgroup", cgroup, "--to", rig.identities.parent, "--node", NODE)
            watches["with the probe"] = {"folder": str(rig.identities)}
        for number, (name, evidence) in enumerate(watches.items()):
            rig.webhooks[name] = stack.enter_context(start_webhook())
            config = {
                "source": address,
                "jobs": str(work / "jobs.csv"),
                "diagnosis": {"model": "starter"},
                "evidence": evidence,
                "watch": {"period": 10, "lag": 2},
                "verdicts": {"store": str(work / f"{number}.db"), "log": str(work / f"{number}.log")},
                "alerts": {"webhook": {"url": rig.webhooks[name].url}, "quiet": 0},
            }
            (path := work / f"{number}.yaml").write_text(json.dumps(config))
            serve("watch", "--config", path)
        time.sleep(_SETTLING_SECONDS)
        yield rig
