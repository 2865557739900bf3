"""What the probe costs a node: a job's speed, CPU time, memory and disk.

It needs root, and samples only its own cgroups. Give `slowdown`, `crowd` or `output` to run only those parts.
"""

import contextlib
import itertools
import multiprocessing
import os
import shlex
import signal
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

import urllib3

from aadhpc.probe.cgroups import members
from aadhpc.probe.folder import FolderSink
from aadhpc.probe.outbox import Outbox
from aadhpc.probe.sampler import Sampler, Scope
from aadhpc.probe.service import Pace
from aadhpc.testbed.cgroups import own_cgroup, stand_in_stepd, start_in, start_step
from aadhpc.testbed.replay import Frozen, ReplayedNode
from aadhpc.testbed.servers.gateway import serving
from aadhpc.testbed.servers.launch import free_port
from tools.bench.measure import scratch_folder

CORES, RATE = 128, Pace().rate
WARM_UP, SCRAPE_PERIOD = 4, 15
# A node with a job on each core writes once in this many seconds.
CROWDED_PERIOD = 103

_PYTHON = (
    "import hashlib\nfor n in range(1 << 60): hashlib.sha256(b'%d' % n).digest()",
    "import hashlib\nwhile True: hashlib.scrypt(b'a', salt=b'b', n=256, r=8, p=8)",
    "import math\nx = 0.5\nwhile True: x = math.sin(x) * 1.1 + math.sqrt(x)",
    "import json\nd = {str(n): [n, n / 7] for n in range(999)}\nwhile True: json.loads(json.dumps(d))",
    "import re\nt = open(re.__file__).read()\nwhile True: re.findall(r'(\\w+)\\s*=\\s*(\\w+)', t)",
    "import re\nt = open(re.__file__).read()\nwhile True: compile(t, 't', 'exec')",
    "import re, zlib\nt = open(re.__file__, 'rb').read()\nwhile True: zlib.decompress(zlib.compress(t))",
    "import bz2, re\nt = open(re.__file__, 'rb').read()\nwhile True: bz2.compress(t, 1)",
    "import random\nwhile True: sorted(random.random() for _ in range(9999))",
    "while True: pow(3, 7**700, 11**600)",
    "import decimal\ndecimal.getcontext().prec = 999\nwhile True: decimal.Decimal(2).ln()",
    "import sqlite3\nc = sqlite3.connect('')\nwhile True: c.execute('with recursive r(n) as (select 1 union all '"
    "'select n + 1 from r where n < 999) select sum(n) from r group by n % 97').fetchall()",
)
PROGRAMS = (
    *([sys.executable, "-S", "-c", script] for script in _PYTHON),
    ["perl", "-e", 'while (1) { my %h = map { $_ => "a$_" } 1 .. 999; s/a/b/ for sort values %h }'],
    ["awk", 'BEGIN { for (;;) { n = split("a b c d", w); t[int(rand() * 999)] += sin(n) } }'],
    ["bash", "-c", "while :; do (( n += 7, n %= 999 )); word=${n//1/2}; done"],
    ["b2sum", "/dev/zero"],
)

# `aad probe`, whose clock is hurried until it gives as many samples as that many cores would.
_HURRIED_PROBE = """
import atexit, sys, time
from aadhpc.cli.main import aad
from aadhpc.probe import node, sampler
cores, began, total = int(sys.argv.pop(1)), time.monotonic(), 0

class Hurried(sampler.Sampler):
    def __init__(self, scope, rate):
        super().__init__(scope, cores * rate / 2)
        self.period, self.since, self.count = 1 / rate, time.monotonic(), 0

    def drain(self):
        global total
        count = sum(map(len, drained := super().drain()))
        total, self.count = total + count, self.count + count
        return drained

    def vary_period(self):
        period, now = self.period, time.monotonic()
        if self.count:
            self._rate = min(self._rate * (cores * (now - self.since) / period / self.count) ** 0.5, 60_000)
        super().vary_period()
        self.period, self.since, self.count = period, now, 0

if cores:
    node.Sampler = Hurried
    atexit.register(lambda: print(total / (time.monotonic() - began)))
aad()
"""

# Does the same work in and out of the sampled cgroup by turns, and prints how much longer it took inside.
_TIMED_JOB = """
import sys, time
inside, outside, seconds = sys.argv[1:]
def timed(cgroup):
    with open(cgroup + "/cgroup.procs", "w") as file:
        file.write("0")
    began, x = time.thread_time(), 0.5
    for _ in range(1_500_000):
        x = 3.7 * x * (1 - x)
    return time.thread_time() - began
order, end = [inside, outside], time.monotonic() + float(seconds)
while time.monotonic() < end:
    took = {cgroup: timed(cgroup) for cgroup in order}
    print(took[inside] / took[outside] - 1)
    order.reverse()
"""


@contextlib.contextmanager
def probing(cgroup: Path, to: object, rate: float = RATE, cores: int = 0) -> Iterator["subprocess.Popen[str]"]:
    command = [sys.executable, "-c", _HURRIED_PROBE, cores, "probe", "--cgroup", cgroup, "--to", to, "--rate", rate]
    # In a session of its own, the scheduler treats it as a service and not as one of the crowd.
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "start_new_session": True}
    with subprocess.Popen([*map(str, command), "--config", os.devnull], text=True, **options) as probe:
        try:
            if "sampling" not in (line := probe.stderr.readline()):
                sys.exit(line)
            yield probe
        finally:
            probe.terminate()
            probe.wait()


def cpu_seconds(pid: int) -> float:
    """By the process's own clock, which is finer than /proc's."""
    return time.clock_gettime(~pid << 3 | 2)


def peak_megabytes(pid: int) -> float:
    return int(Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


def job_folder(cgroup: Path, job: int) -> Path:
    """With no folders for steps: only --cgroup walks them, where a node's own probe lists /proc."""
    return cgroup / f"slurmstepd.scope/job_{job}"


def slowdown(folder: Path) -> None:
    """The interrupts are charged to the job. A faster rate shows their cost above the noise."""
    for faster, seconds in ((1, 14), (20, 10)):
        with own_cgroup() as cgroup:
            (inside := job_folder(cgroup / "sampled", 1)).mkdir(parents=True)
            with probing(cgroup / "sampled", folder / "slowdown", RATE * faster):
                command = [sys.executable, "-S", "-c", _TIMED_JOB, inside, cgroup / "spared", str(seconds)]
                lines = start_in(cgroup / "spared", command, stdout=subprocess.PIPE).communicate()[0].split()
        losses = sorted(float(line) / faster for line in lines)
        outside = max(int(len(losses) / 2 - len(losses) ** 0.5), 0)
        low, high = losses[outside], losses[-1 - outside]
        print(
            f"a job sampled at {RATE * faster:g} Hz takes {statistics.median(losses):.3%} longer for each {RATE:g} Hz",
            f"(median of {len(losses)} pairs; 95% interval {low:.3%} to {high:.3%})",
        )
    with own_cgroup() as cgroup:
        for program in PROGRAMS[:2]:
            start_in(job_folder(cgroup, 1), program)
        measure("one job of 2 processes", cgroup, {"a folder": folder / "slowdown"}, (WARM_UP, 12), cores=2)


@contextlib.contextmanager
def crowded_node(folder: Path) -> Iterator[tuple[Path, list["subprocess.Popen[bytes]"]]]:
    """A cgroup with a busy job for each core, and their stand-ins for slurmstepd."""
    stepd, steps = stand_in_stepd(folder), []
    with own_cgroup() as cgroup:
        for job, program in zip(range(1, CORES + 1), itertools.cycle(PROGRAMS)):
            # Niced, so that the probe waits no longer for its turn than it would with a core for each.
            steps.append(start_step(job_folder(cgroup, job), stepd, job, f"exec nice -n 19 {shlex.join(program)}"))
        time.sleep(WARM_UP)
        yield cgroup, steps


def measure(
    what: str, cgroup: Path, sinks: Mapping[str, object], ages: tuple[int, int], cores: int = CORES, port: int = 0
) -> None:
    """A probe for each sink, all at once, from the first of these `ages` in seconds to the second."""
    with contextlib.ExitStack() as stack:
        probes = {name: stack.enter_context(probing(cgroup, to, cores=cores)) for name, to in sinks.items()}
        time.sleep(ages[0])
        before, began = {name: cpu_seconds(probe.pid) for name, probe in probes.items()}, time.monotonic()
        while (left := began + ages[1] - ages[0] - time.monotonic()) > 0:
            time.sleep(min(left, SCRAPE_PERIOD))
            if port:
                assert b"aad_probe_up" in urllib3.request("GET", f"http://127.0.0.1:{port}/metrics", timeout=60).data
        seconds = time.monotonic() - began
        costs = {name: (cpu_seconds(one.pid) - before[name], peak_megabytes(one.pid)) for name, one in probes.items()}
        for name, probe in probes.items():
            probe.terminate()
            print(
                f"{what}, to {name}: {costs[name][0] / seconds:.2%} of a core and {costs[name][1]:.0f} MB, at",
                f"{float(probe.stdout.read()):.0f} samples a second, where {cores} cores give {cores * RATE:g}",
            )


def crowd(folder: Path, cgroup: Path, steps: list["subprocess.Popen[bytes]"]) -> None:
    with serving(lambda request: request.reply(204)) as store:
        sinks = {
            "a folder": folder / "crowd",
            "a stand-in for KairosDB": f"kairosdb://127.0.0.1:{store}",
            "Prometheus": f"prometheus://127.0.0.1:{(port := free_port())}",
        }
        measure(f"{CORES} jobs", cgroup, sinks, (20, CROWDED_PERIOD + 2), port=port)
    for step in steps[1:]:
        step.kill()
        step.wait()
    for pid in members(cgroup):
        (job_folder(cgroup, 1) / "cgroup.procs").write_text(str(pid))
    measure(f"one job of {CORES} processes", cgroup, {"a folder": folder / "crowd"}, (WARM_UP, 16))


def freeze(cgroup: Path, steps: list["subprocess.Popen[bytes]"]) -> list[Frozen]:
    samples = {pid: [] for pid in set(members(cgroup)) - {step.pid for step in steps}}
    with Sampler(Scope(cgroup), 10_000) as sampler:
        while min(map(len, samples.values())) < 50:
            time.sleep(0.5)
            for sample in itertools.chain(*sampler.drain()):
                samples.get(sample[1], []).append(sample)
    for pid in samples:
        os.kill(pid, signal.SIGSTOP)
    return list(itertools.starmap(Frozen, samples.items()))


def megabytes_a_day(folder: Path, programs: list[Frozen], jobs: int, minutes: int | None) -> float:
    """From the first part of an hour's file, which is the least well packed. The jobs began before that hour."""
    before, seconds = 120, 5 * CROWDED_PERIOD
    (counts := folder / f"{jobs}-{minutes}").mkdir()
    node = ReplayedNode(outbox := Outbox(FolderSink(counts)), pace=Pace(tick=1), seconds=3600 - before)
    while node.seconds < 3600 + seconds:
        turns = [int(node.seconds / 60 / minutes + slot / jobs) if minutes else 0 for slot in range(jobs)]
        ids = [str(10**7 + turn * jobs + slot) for slot, turn in enumerate(turns)]
        node.cores = list(zip(itertools.cycle(ids), programs))
        node.run(1)
    assert not outbox.close(60)
    node.probe.close()
    return max(counts.glob("*/*/*.gz")).stat().st_size * 86_400 / seconds / 1e6


def output(folder: Path, programs: list[Frozen]) -> None:
    loads = [(CORES, None), (CORES, 10), (CORES, 1), (1, None), (1, 1)]
    with multiprocessing.Pool(2) as pool:
        sizes = pool.starmap(megabytes_a_day, [(folder, programs, *load) for load in loads], chunksize=1)
    for (jobs, minutes), size in zip(loads, sizes, strict=True):
        length = f"for {minutes} min each" if minutes else "all day"
        print(f"a generated node-day of {jobs} job(s) at a time, {length}: {size:.1f} MB")


if __name__ == "__main__":
    parts = sys.argv[1:] or ["slowdown", "crowd", "output"]
    with scratch_folder() as scratch:
        if "slowdown" in parts:
            slowdown(scratch)
        if parts != ["slowdown"]:
            with crowded_node(scratch) as node:
                if "crowd" in parts:
                    crowd(scratch, *node)
                if "output" in parts:
                    output(scratch, freeze(*node))
