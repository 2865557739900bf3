"""The command: what it writes, what it refuses, and what it leaves behind. Load can only make these tests slower."""

import contextlib
import csv
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path

import pytest
from msgspec.structs import replace

from aadhpc.experiments.inject import anomalies, intervals
from aadhpc.experiments.inject.intervals import Interval
from aadhpc.experiments.inject.plan import MIB, available_bytes, choose_cap
from aadhpc.testbed.samples import T0
from aadhpc.testbed.servers import mpi
from aadhpc.testbed.servers.launch import wait_for
from tests.support import aad

JSON = ("--format", "json")
HEADER = "node,start,end,label,group,intensity\n"


@pytest.fixture
def out(tmp_path):
    (tmp_path / "out").mkdir()
    return tmp_path / "out/intervals.csv"


def rows(out):
    with out.open() as file:
        return [
            row | {edge: datetime.fromisoformat(row[edge]).timestamp() for edge in ("start", "end")}
            for row in csv.DictReader(file)
        ]


@contextlib.contextmanager
def injecting(out, label, *flags):
    command = [sys.executable, "-m", "aadhpc", "inject", label, "--out", out, "--seconds", 600, *flags]
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as run:
        try:
            yield run
        finally:
            run.terminate()


def proc(pid, name):
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/{name}").read_text()
    return ""


def status(pid, key):
    return int(proc(pid, "status").partition(f"\n{key}:")[2].split()[0])


def alive(pid):
    return proc(pid, "stat").rpartition(") ")[2][:1] not in ("", "Z")


def descendants(pid):
    parents = {
        int(path.name): proc(path.name, "stat").rpartition(")")[2].split()[1:2] for path in Path("/proc").glob("[0-9]*")
    }
    found = [pid]
    for parent in found:
        found += [child for child, its in parents.items() if its == [str(parent)]]
    return found[1:]


def process_of(run, word="anomalies.py"):
    return wait_for(lambda: [pid for pid in descendants(run.pid) if word in proc(pid, "cmdline")], word)[-1]


def cpu_seconds(pid):
    return sum(map(int, proc(pid, "stat").rpartition(")")[2].split()[11:13])) / os.sysconf("SC_CLK_TCK")


def test_an_anomaly_stops_by_itself(out):
    (printed,) = aad(
        "inject", "dial", "--intensity", 0.1, "--seconds", 0.3, "--node", "n7", "--out", out, *JSON
    ).records
    assert out.read_text() == HEADER + ",".join(map(str, printed.values())) + "\n"
    (row,) = rows(out)
    assert (row["node"], row["label"], row["intensity"]) == ("n7", "dial", "0.1")
    assert row["end"] - row["start"] == pytest.approx(0.3, abs=0.002)


def test_an_applications_run_is_healthy_around_the_anomaly(out):
    until_noted = f"until grep -q leak {out}; do sleep 0.1; done 2>/dev/null"
    assert aad("inject", "leak", "--after", 0.2, "--out", out, "--", "sh", "-c", until_noted).status == 0
    leak, healthy = rows(out)
    assert (healthy["label"], healthy["intensity"], healthy["group"]) == ("healthy", "", leak["group"])
    assert healthy["start"] + 0.198 <= leak["start"] <= leak["end"] <= healthy["end"]


def test_runs_with_no_anomaly(out):
    assert aad("inject", "healthy", "--seconds", 0.1, "--out", out).status == 0
    aad("inject", "healthy", "--out", out, "--", "sh", "-c", "exit 3").fails_with(1, "sh exited with status 3")
    aad("inject", "dial", "--after", 600, "--out", out, "--", "true").fails_with(1, "ended before dial began")
    assert [row["label"] for row in rows(out)] == ["healthy"] * 3
    assert len({row["group"] for row in rows(out)}) == 3


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_run_leaves_only_its_true_times(out, stop):
    # A shell that is started in the background passes on an ignored SIGINT.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with injecting(out, "leak", "--intensity", 0.02, "--", "sh", "-c", "(setsid sleep 601 &); sleep 602 & wait") as run:
        signal.signal(signal.SIGINT, before)
        for word in ("anomalies.py", "sleep\x00601", "sleep\x00602"):
            process_of(run, word)
        started, stopped = descendants(run.pid), time.time()
        run.send_signal(stop)
        wait_for(lambda: not any(map(alive, started)), "every process to end")
        assert stop == signal.SIGKILL or (run.wait() == 1 and "interrupted" in run.stderr.read())
    leak, healthy = rows(out)
    assert stopped - 0.002 <= leak["end"] <= healthy["end"] <= time.time()
    assert list(out.parent.iterdir()) == [out]


def test_a_run_that_is_killed_outright_claims_no_healthy_time(out):
    with injecting(out, "leak", "--intensity", 0.02, "--", "sleep", 600) as run:
        process_of(run)
        started = descendants(run.pid)
        os.kill(started[0], signal.SIGKILL)
        wait_for(lambda: not any(map(alive, started)), "every process to end")
        assert run.wait() == 1
    (leak,) = rows(out)
    assert (leak["label"], leak["end"] - leak["start"]) == ("leak", pytest.approx(600, abs=0.002))


def test_an_anomaly_that_dies_is_recorded_to_its_death(out):
    with injecting(out, "leak", "--intensity", 0.02) as run:
        os.kill(process_of(run), signal.SIGKILL)
        assert "leak was ended by signal 9" in run.stderr.read()
    assert rows(out)[0]["end"] <= time.time()


def test_several_writers_lose_nothing(out):
    def one_run(number):
        planned = Interval(f"n{number}", T0, T0 + 600, "leak", f"run{number}", 0.2)
        intervals.write(out, planned)
        intervals.write(out, replace(planned, end=T0 + number + 0.5) if number % 2 else None, instead_of=planned)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(one_run, range(40)))
    assert sorted(row["end"] - T0 for row in rows(out)) == [number + 0.5 for number in range(1, 40, 2)]


def test_an_existing_file_keeps_its_columns(out):
    out.write_text("label,node,note,start,end,intensity,group\nleak,n1,mine,2026-01-01,2026-01-02,1,a")
    intervals.write(out, Interval("n2", T0, T0 + 1, "dial", "b", 0.5))
    assert [(row["node"], row["note"], row["group"]) for row in rows(out)] == [("n1", "mine", "a"), ("n2", "", "b")]


def test_another_kind_of_file_is_left_alone(out):
    out.write_text("job_id,label\n")
    aad("inject", "dial", "--out", out).fails_with(2, "no column for node")
    assert out.read_text() == "job_id,label\n"


def test_a_dry_run_does_nothing(out):
    flags = ("--max-memory", "100M", "--out", out, "--dry-run", *JSON)
    outcome = aad("inject", "memeater", *flags, "--", "touch", out)
    assert (outcome.records[0]["memory_mib"], outcome.records[0]["application"]) == (100, f"touch {out}")
    assert "would take 368M" in outcome.err
    assert not any(out.parent.iterdir())


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["leek"], "Did you mean 'leak'"),
        (["dial", "--intensity", 20], "from 0.001 to 1"),
        (["dial", "--seconds", "nan"], "--seconds must be"),
        (["leak", "--max-memory", "lots"], "not a size"),
        (["leak", "--max-memory", "1M"], "at least 20M"),
        (["leak", "--max-memory", "999999G"], "is available"),
        (["leak", "--node", "=cmd"], "must begin with"),
        (["leak", "--out", "/no/folder/file"], "folder that exists"),
        (["leak", "--", "/no/program"], "not found"),
        (["linkclog"], "mpirun"),
    ],
)
def test_bad_input(out, arguments, words):
    aad("inject", "--out", out, *arguments).fails_with(2, words)
    assert not out.exists()


@pytest.mark.parametrize(
    ("membership", "files", "left"),
    [
        ("0::/", {}, 1000),
        ("0::/job/task", {"job/task/memory.max": "max", "job/memory.max": 500, "job/memory.current": 100}, 400),
        (
            "0::/job",
            {"job/memory.high": 300, "job/memory.current": 300, "job/memory.stat": f"inactive_file {90 * MIB}"},
            90,
        ),
        (
            "3:cpu:/\n4:memory:/job",
            {"memory/job/memory.limit_in_bytes": 200, "memory/job/memory.usage_in_bytes": 40},
            160,
        ),
    ],
)
def test_the_default_cap_follows_the_tightest_limit(tmp_path, membership, files, left):
    files = {f"sys/fs/cgroup/{name}": content for name, content in files.items()}
    for name, content in (files | {"proc/self/cgroup": membership, "proc/meminfo": "MemAvailable: 1024000 kB"}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(str(content * MIB if isinstance(content, int) else content))
    assert choose_cap(None, available_bytes(tmp_path)) == left * MIB // 4


@pytest.mark.parametrize("intensity", [0.2, 0.6])
def test_dial_uses_its_share_of_each_period(out, intensity):
    def after_sleeps(count):
        wait_for(lambda: status(pid, "voluntary_ctxt_switches") >= count, "dial to sleep")
        # Stopped, so that both counts are of one moment.
        os.kill(pid, signal.SIGSTOP)
        wait_for(lambda: "(stopped)" in proc(pid, "status"), "dial to stop")
        reading = status(pid, "voluntary_ctxt_switches"), cpu_seconds(pid), time.monotonic()
        os.kill(pid, signal.SIGCONT)
        return reading

    with injecting(out, "dial", "--intensity", intensity) as run:
        pid = process_of(run)
        wait_for(lambda: cpu_seconds(pid) > 0.15, "dial to begin")
        first = after_sleeps(0)
        sleeps, cpu, wall = (b - a for a, b in zip(first, after_sleeps(first[0] + 12), strict=True))
    # Stopping adds up to two switches, and either end may fall inside a period.
    assert (sleeps - 3) * 0.25 * intensity - 0.02 <= cpu <= (sleeps + 1) * 0.25 * intensity + 0.05
    assert cpu <= (wall + 0.5) * intensity + 0.05


@pytest.mark.parametrize(("name", "step_kib", "rests"), [("leak", 2000, []), ("memeater", 3600, [120])])
@pytest.mark.parametrize("room_kib", [100_000, 9000])
def test_memory_grows_in_ten_steps_and_restarts(name, step_kib, rests, room_kib):
    """The real allocations, in a process whose sleeps only report what it holds."""
    code = f"""
import runpy, sys, time
naps = []
def report(seconds):
    naps.append(seconds)
    print(seconds, open("/proc/self/smaps_rollup").read().partition("Anonymous:")[2].split()[0])
    if len(naps) > {11 + len(rests)}:
        sys.exit()
time.sleep = report
anomaly = runpy.run_path({anomalies.__file__!r})[{name!r}]
report(0)
anomaly(0.1, {room_kib * 1024})
"""
    printed = subprocess.run([sys.executable, "-I", "-c", code], capture_output=True, check=True, timeout=60).stdout
    (_, base), *naps = (tuple(map(int, line.split())) for line in printed.splitlines())
    assert [seconds for seconds, _ in naps] == [2] * 10 + rests + [2]
    steps = [*range(1, 11), *[10] * len(rests), 1]
    assert [kib - base for _, kib in naps] == pytest.approx([min(n * step_kib, room_kib) for n in steps], abs=700)


@pytest.mark.parametrize("name", ["leak", "memeater"])
def test_the_process_stays_under_its_cap(out, name):
    with injecting(out, name, "--max-memory", "30M") as run:
        pid = process_of(run)
        wait_for(lambda: status(pid, "RssAnon") > 14 << 10, "the memory to be filled")
        slept = status(pid, "voluntary_ctxt_switches")
        wait_for(lambda: status(pid, "voluntary_ctxt_switches") > slept, "another step")
        assert status(pid, "VmHWM") <= 30 << 10
        assert proc(pid, "oom_score_adj") == "1000\n"


def test_dcopy_sizes_follow_the_data_caches(tmp_path):
    for number, (kind, size) in enumerate([("Data", "10K"), ("Instruction", "32K"), ("Unified", "1000K")]):
        (folder := tmp_path / f"cache/index{number}").mkdir(parents=True)
        (folder / "type").write_text(f"{kind}\n")
        (folder / "size").write_text(f"{size}\n")
    assert [size / 1024 for size in anomalies.matrix_sizes(0.5, tmp_path)] == [4.5, 25, 50, 450, 2500, 5000]


def test_dcopy_works_without_rest_and_fills_no_more_than_its_cap(out):
    with injecting(out, "dcopy", "--max-memory", "24M") as run:
        pid = process_of(run)
        wait_for(lambda: cpu_seconds(pid) > 0.15, "dcopy to begin")
        slept = status(pid, "voluntary_ctxt_switches")
        wait_for(lambda: status(pid, "RssAnon") > 10 << 10, "both matrices to be written", 300)
        assert status(pid, "VmHWM") <= 24 << 10
        assert status(pid, "voluntary_ctxt_switches") <= slept + 5


PING_PONG = r"""
/* For each of two sizes: the seconds of the quickest round trip. Then a check of collectives. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

static char data[4000000];

int main(int argc, char **argv) {
    int rank, sum, both[2];
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    FILE *results = rank ? NULL : fopen(argv[1], "w");
    for (long bytes = 1000; bytes <= 2000000; bytes *= 2000) {
        double quickest = 1e9;
        for (int trip = 1; trip <= 3; trip++) {
            double start = MPI_Wtime();
            if (!rank) data[bytes - 1] = trip, MPI_Send(data, bytes, MPI_CHAR, 1, 0, MPI_COMM_WORLD);
            MPI_Recv(data, sizeof data, MPI_CHAR, !rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            if (rank) MPI_Send(data, bytes, MPI_CHAR, 0, 0, MPI_COMM_WORLD);
            if (data[bytes - 1] != trip) abort();
            if (MPI_Wtime() - start < quickest) quickest = MPI_Wtime() - start;
        }
        if (results) fprintf(results, "%f\n", quickest);
    }
    both[rank] = sum = rank + 1;
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, both, 1, MPI_INT, MPI_COMM_WORLD);
    if (sum != 3 || both[0] != 1 || both[1] != 2) abort();
    return MPI_Finalize();
}
"""

# Loaded after the wrapper, it notes each sleep that the wrapper asks for: a figure that load cannot raise.
SLEEP_LOG = r"""
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

int nanosleep(const struct timespec *pause, struct timespec *left) {
    Dl_info caller;
    if (dladdr(__builtin_return_address(0), &caller) && strstr(caller.dli_fname, "linkclog.so")) {
        FILE *log = fopen(getenv("SLEEP_LOG"), "a");
        fprintf(log, "%ld\n", pause->tv_nsec);
        fclose(log);
    }
    return clock_nanosleep(CLOCK_MONOTONIC, 0, pause, left) ? -1 : 0;
}
"""


@pytest.fixture(scope="module")
def ping_pong(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mpi")
    program = mpi.build(PING_PONG, folder / "ping-pong")
    return [*mpi.mpirun(2, folder), program]


def once_clogged():
    """Hold an application back until linkclog is on, which the first double of its control file shows."""
    switched_on = 'od -An -N8 -tx8 "$AAD_LINKCLOG_CONTROL" | grep -q "[1-9a-f]"'
    return ["sh", "-c", f'until {switched_on}; do sleep 0.1; done; exec "$@"', "sh"]


@pytest.mark.parametrize("intensity", [0.2, 1])
def test_linkclog_delays_messages_by_size_and_intensity(out, tmp_path, monkeypatch, ping_pong, intensity):
    monkeypatch.setenv("SLEEP_LOG", str(tmp_path / "sleeps"))
    monkeypatch.setenv("LD_PRELOAD", str(mpi.build(SLEEP_LOG, tmp_path / "log.so", "-shared", "-fPIC")))
    application = [*once_clogged(), *ping_pong, tmp_path / "trips"]
    outcome = aad("inject", "linkclog", "--intensity", intensity, "--out", out, "--", *application)
    assert outcome.status == 0, outcome.err
    # A round trip of 2 MB is delayed leaving and entering each rank.
    each = 0.02 * intensity
    assert float((tmp_path / "trips").read_text().split()[-1]) >= 4 * each - 0.002
    sleeps = [int(line) / 1e9 for line in (tmp_path / "sleeps").read_text().split()]
    assert sum(sleeps) == pytest.approx(3 * 4 * each, abs=0.004)
    assert [row["label"] for row in rows(out)] == ["linkclog", "healthy"]
    assert list(out.parent.iterdir()) == [out]


@pytest.mark.parametrize("when", ["on another node", "after its time"])
def test_linkclog_that_delays_nothing_is_not_recorded(out, tmp_path, ping_pong, when):
    if when == "on another node":
        seconds, wrapper = 600, [*once_clogged(), "env", "AAD_LINKCLOG_HOST=another-node"]
    else:
        withdrawn = f'[ "$(cat {out} 2>/dev/null)" = {HEADER.strip()} ]'
        seconds, wrapper = 0.1, ["sh", "-c", f'until {withdrawn}; do sleep 0.1; done; exec "$@"', "sh"]
    outcome = aad("inject", "linkclog", "--seconds", seconds, "--out", out, "--", *wrapper, *ping_pong, tmp_path / "t")
    outcome.fails_with(1, "delayed no message")
    assert [row["label"] for row in rows(out)] == ["healthy"]
    assert len((tmp_path / "t").read_text().split()) == 2


def test_linkclog_leaves_no_file_after_sigkill(out, ping_pong):
    with injecting(out, "linkclog", "--after", 600, "--", "sleep", 603) as run:
        wait_for(lambda: any(proc(pid, "comm") == "sleep\n" for pid in descendants(run.pid)), "the application")
        assert any(out.parent.glob(".*/linkclog.so"))
        started = descendants(run.pid)
        run.kill()
        wait_for(lambda: not any(map(alive, started)), "every process to end")
    assert list(out.parent.iterdir()) == [out]


@pytest.mark.parametrize(("compiler", "words"), [("no-mpicc", "needs no-mpicc"), ("false", "could not build")])
def test_linkclog_without_a_working_compiler(out, monkeypatch, compiler, words):
    monkeypatch.setenv("MPICC", compiler)
    aad("inject", "linkclog", "--out", out, "--", "true").fails_with(2, words)
    assert not any(out.parent.iterdir())
