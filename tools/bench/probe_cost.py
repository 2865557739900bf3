"""What the probe costs a node: a job's speed, CPU time, memory and disk.

It needs root, and samples only its own cgroups. Give `slowdown`, `crowd` or `output` to run only those parts.
"""

import contextlib
import itertools
import os
import shlex
import signal
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import psutil
import urllib3

from aadhpc.probe.folder import FolderSink
from aadhpc.probe.outbox import Outbox
from aadhpc.probe.sampler import Sampler, Scope
from aadhpc.probe.service import Pace
from aadhpc.testbed.cgroups import end_all, own_cgroup, stand_in_stepd, start_in, start_step
from aadhpc.testbed.replay import ReplayedNode, frozen
from aadhpc.testbed.servers.gateway import serving
from aadhpc.testbed.servers.launch import free_port
from tools.bench.measure import scratch_folder

CORES, RATE = 128, Pace().rate
WARM_UP, MEASURED, SCRAPE_PERIOD = 30, 60, 15
PAIRS = 300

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

# `aad probe`, with samples that come `faster` than it takes them to. As it ends, it prints how many came a second.
_FASTER_PROBE = """
import atexit, sys, time
from aadhpc.cli.main import aad
from aadhpc.probe import node, sampler
faster, began, count = float(sys.argv.pop(1)), time.monotonic(), 0

class Faster(sampler.Sampler):
    def __init__(self, scope, rate):
        self.real = sampler.Sampler(scope, rate * faster)
        self.close, self.vary_period, self.follow_cpus = self.real.close, self.real.vary_period, self.real.follow_cpus

    period = property(lambda self: self.real.period * faster)

    def drain(self):
        global count
        count += sum(map(len, cores := self.real.drain()))
        return cores

node.Sampler = Faster
atexit.register(lambda: print(count / (time.monotonic() - began)))
aad()
"""

# Does the same work in and out of the sampled cgroup by turns, and prints how long each took.
_TIMED_JOB = """
import sys, time
inside, outside, pairs = sys.argv[1:]
def timed(cgroup):
    with open(cgroup + "/cgroup.procs", "w") as file:
        file.write("0")
    wall, cpu, x = time.perf_counter(), time.thread_time(), 0.5
    for _ in range(3_000_000):
        x = 3.7 * x * (1 - x)
    return time.perf_counter() - wall, time.thread_time() - cpu
for pair in range(int(pairs)):
    took = {cgroup: timed(cgroup) for cgroup in (inside, outside)[:: pair % 2 or -1]}
    print(*(sampled / spared - 1 for sampled, spared in zip(took[inside], took[outside])))
"""


@contextlib.contextmanager
def probing(cgroup: Path, to: object, faster: float = 1) -> Iterator[psutil.Popen]:
    command = [sys.executable, "-c", _FASTER_PROBE, str(faster), "probe", "--cgroup", cgroup, "--to", str(to)]
    probe = psutil.Popen([*command, "--config", os.devnull], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    try:
        if "sampling" not in (line := probe.stderr.readline()):
            sys.exit(line + probe.stderr.read())
        yield probe
    finally:
        probe.terminate()
        probe.wait()


def cpu_seconds(probe: psutil.Popen) -> float:
    """By the process's own clock, which is finer than /proc's."""
    return time.clock_gettime(~probe.pid << 3 | 2)


def peak_megabytes(probe: psutil.Popen) -> float:
    return int(Path(f"/proc/{probe.pid}/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


def job_folder(cgroup: Path, job: int) -> Path:
    return cgroup / f"slurmstepd.scope/job_{job}/step_batch"


def slowdown(folder: Path) -> None:
    """A faster rate shows the same cost above the noise."""
    for faster, pairs in ((1, PAIRS), (20, PAIRS // 3)):
        with own_cgroup() as cgroup:
            (inside := job_folder(cgroup / "sampled", 1)).mkdir(parents=True)
            with probing(cgroup / "sampled", folder / "slowdown", faster):
                command = [sys.executable, "-S", "-c", _TIMED_JOB, inside, cgroup / "spared", str(pairs)]
                lines = start_in(cgroup / "spared", command, stdout=subprocess.PIPE).communicate()[0].splitlines()
        for clock, losses in zip(("wall", "CPU"), zip(*(map(float, line.split()) for line in lines))):  # noqa: B905
            ordered, reach = sorted(loss / faster for loss in losses), round(pairs**0.5)
            low, high = ordered[pairs // 2 - reach], ordered[pairs // 2 + reach]
            print(
                f"a job sampled at {RATE * faster:g} Hz: its {clock} time grows by {statistics.median(ordered):.3%}",
                f"for each {RATE:g} Hz (95% interval {low:.3%} to {high:.3%})",
            )
    with own_cgroup() as cgroup, probing(cgroup, folder / "slowdown") as probe:
        for program in itertools.islice(itertools.cycle(PROGRAMS), cores := len(os.sched_getaffinity(0))):
            start_in(job_folder(cgroup, 1), program)
        share = measured(probe)
        print(f"a job on all {cores} cores: the probe itself takes {share:.2%} of one, or {share / cores:.2%} of all")


def measured(probe: psutil.Popen, port: int | None = None) -> float:
    """The probe's share of a core, once it has warmed up. It is scraped meanwhile, if it listens."""
    marks = []
    for seconds in (WARM_UP, MEASURED):
        for _ in range(seconds // SCRAPE_PERIOD):
            time.sleep(SCRAPE_PERIOD)
            if port:
                assert b"aad_probe_up" in urllib3.request("GET", f"http://127.0.0.1:{port}/metrics").data
        marks.append((cpu_seconds(probe), time.monotonic()))
    return (marks[1][0] - marks[0][0]) / (marks[1][1] - marks[0][1])


def busy_cores(cgroup: Path, seconds: float = 5) -> float:
    count = 0
    with Sampler(Scope(cgroup), 1000) as sampler:
        for _ in range(round(seconds)):
            time.sleep(1)
            count += sum(map(len, sampler.drain()))
        return count * sampler.period / seconds


def crowd(folder: Path) -> None:
    stepd, port = stand_in_stepd(folder), free_port()
    with own_cgroup() as cgroup, serving(lambda request: request.reply(204)) as store:
        sinks = {
            "a folder": folder / "crowd",
            "a stand-in for KairosDB": f"kairosdb://127.0.0.1:{store}",
            "Prometheus": f"prometheus://127.0.0.1:{port}",
        }
        for jobs, its_sinks in ((1, ["a folder"]), (CORES, sinks)):
            for slot, program in zip(range(CORES), itertools.cycle(PROGRAMS)):
                # Niced, so that the probe waits no longer for its turn than it would with a core for each.
                script = f"exec nice -n 19 {shlex.join(program)}"
                start_step(job_folder(cgroup, slot % jobs + 1), stepd, slot % jobs + 1, script)
            time.sleep(20)
            for name in its_sinks:
                with probing(cgroup, sinks[name], CORES / busy_cores(cgroup)) as probe:
                    share, memory = measured(probe, port if name == "Prometheus" else None), peak_megabytes(probe)
                    probe.send_signal(signal.SIGTERM)
                    samples = float(probe.stdout.read())
                print(
                    f"{CORES} processes as {jobs} job(s), to {name}: {share:.2%} of a core, {memory:.0f} MB;",
                    f"{samples:.0f} samples a second, where {CORES} cores give {CORES * RATE:g}",
                )
            end_all(cgroup)


def output(folder: Path) -> None:
    """Each hour has a file of its own, so a day is 24 times one. It is measured once the jobs are ten minutes old."""
    with contextlib.ExitStack() as stack:
        programs = [stack.enter_context(frozen(one, 500)) for one in itertools.islice(itertools.cycle(PROGRAMS), CORES)]
        for name, job_of in {
            "one long job": lambda slot, seconds: 0,
            f"{CORES} long jobs": lambda slot, seconds: slot,
            f"{CORES} slots of one-minute jobs": lambda slot, seconds: slot + CORES * int(seconds / 60 + slot / CORES),
        }.items():
            (counts := folder / name).mkdir()
            node = ReplayedNode(outbox := Outbox(FolderSink(counts)), pace=Pace(tick=1), seconds=3000)
            while node.seconds < 7200:
                node.cores = [(str(10**7 + job_of(slot, node.seconds)), one) for slot, one in enumerate(programs)]
                node.run(1)
            node.probe.close()
            assert not outbox.close(60)
            hour = sorted(counts.glob("*/*/*.gz"))[1]
            print(f"a generated node-day of {name}: {24 * hour.stat().st_size / 1e6:.2f} MB")


if __name__ == "__main__":
    with scratch_folder() as scratch:
        for part in (slowdown, crowd, output):
            if part.__name__ in sys.argv or len(sys.argv) == 1:
                part(scratch)
