"""`aad probe` as a process, on a cgroup that the test made."""

import contextlib
import json
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
import urllib3

from aadhpc.probe.counters import CPU, SAMPLES, WATCHED
from aadhpc.testbed.cgroups import end_all, stand_in_stepd, start_in, start_step
from aadhpc.testbed.samples import make_job
from aadhpc.testbed.servers.gateway import serving
from aadhpc.testbed.servers.launch import free_port, wait_for
from tests.probe.support import AAD, NOBODY, floats, on_x86, probing, search, total_in, verdict_in

pytestmark = on_x86

OWNER = 64_001
BUSY = ["sh", "-c", "while :; do :; done"]
DAC_READ_SEARCH, SYS_PTRACE, PERFMON = 1 << 2, 1 << 19, 1 << 38


def start_job(cgroup, job, command, uid=None):
    return start_in(cgroup / f"slurmstepd.scope/job_{job}/step_0", command, uid)


def wait_for_count(folder, metric, job, least, **tags):
    wait_for(lambda: total_in(folder, metric, job, time.time(), **tags) >= least, f"{least} of {metric} of job {job}")


def job_since(started, job_id):
    return make_job(time.time() - started, start=started, job_id=job_id)


def test_root_keeps_three_capabilities_and_writes_as_the_folders_owner(cgroup, open_folder):
    """So it needs no right of root's to the folder, and that is all that squashing root takes away."""
    (counts := open_folder / "counts").mkdir(0o755)
    os.chown(counts, OWNER, OWNER)
    with probing(cgroup, counts) as probe:
        start_job(cgroup, 7, BUSY, NOBODY)
        wait_for_count(counts, SAMPLES, "7", 10, kind="decoded")
        threads = [path.read_text() for path in Path(f"/proc/{probe.pid}/task").glob("*/status")]
    assert len(threads) >= 3
    for status in threads:
        assert f"CapPrm:\t{DAC_READ_SEARCH | SYS_PTRACE | PERFMON:016x}\n" in status
        assert "NoNewPrivs:\t1\n" in status
    written = list(counts.rglob("*"))
    assert {(path.stat().st_uid, path.stat().st_gid) for path in written} == {(OWNER, OWNER)}
    for uid, may_write in ((OWNER, True), (NOBODY, False)):
        writable = subprocess.run(
            ["find", counts, "-writable"], user=uid, group=uid, extra_groups=[], cwd="/", capture_output=True
        ).stdout
        assert len(writable.splitlines()) == may_write * (len(written) + 1)


def test_those_capabilities_are_enough_without_root_and_work_outside_jobs_is_the_users(cgroup, tmp_path):
    os.chown(tmp_path, OWNER, OWNER)
    needed = "-all,+perfmon,+sys_ptrace,+dac_read_search"
    as_owner = ["setpriv", f"--reuid={OWNER}", f"--regid={OWNER}", "--clear-groups"]
    with probing(cgroup, tmp_path, prefix=[*as_owner, f"--inh-caps={needed}", f"--ambient-caps={needed}"]) as probe:
        start_in(cgroup / "login", BUSY, NOBODY)
        wait_for_count(tmp_path, SAMPLES, f"uid-{NOBODY}", 10, kind="decoded")
    assert len(probe.said.splitlines()) == 1


def test_it_warns_of_too_few_rights_and_of_an_open_folder(cgroup, tmp_path):
    tmp_path.chmod(0o777)
    with probing(cgroup, tmp_path, prefix=["setpriv", "--bounding-set=-sys_ptrace"]) as probe:
        assert "other users' code cannot be read" in probe.said
        assert "every user can write to" in probe.said


def test_only_the_cgroup_is_sampled_and_an_idle_job_is_seen(cgroup, tmp_path):
    start_job(cgroup / "spared", 8, BUSY)
    start_step(cgroup / "sampled", stand_in_stepd(tmp_path), 7, "sleep 600")
    with probing(cgroup / "sampled", counts := tmp_path / "counts"):
        wait_for_count(counts, WATCHED, "7", 1000)
    assert total_in(counts, WATCHED, "8", time.time()) == 0


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ([], "say where the probe is to write"),
        (["--to", "absent/counts"], "its file system is mounted"),
        (["--to", "kairos://127.0.0.1"], "Did you mean 'kairosdb'"),
        (["--to", "prometheus://127.0.0.1:{taken}"], "Address already in use"),
        (["--to", "counts", "--node", "n\n1"], "cannot be a node's name"),
        (["--to", "counts", "--cgroup", "."], "is not a cgroup"),
    ],
)
def test_bad_input(cgroup, tmp_path, flags, words):
    with serving(lambda request: request.reply(204)) as taken:
        command = [*AAD, "probe", "--cgroup", cgroup, *(flag.format(taken=taken) for flag in flags)]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=60)
    assert (done.returncode, len(done.stderr.splitlines())) == (2, 1), done.stderr
    assert words in done.stderr


@pytest.mark.full
def test_kill_9_spares_the_jobs_and_leaves_a_gap(cgroup, tmp_path):
    with probing(cgroup, tmp_path) as probe:
        started, programs = time.time(), [start_job(cgroup, 7, search()), start_job(cgroup, 8, floats())]
        wait_for_count(tmp_path, CPU, "7", 4000)
        probe.kill()
    time.sleep(10)
    with probing(cgroup, tmp_path):
        wait_for_count(tmp_path, CPU, "7", 8000)
        jobs = [job_since(started, job) for job in "78"]
    assert [program.poll() for program in programs] == [None, None]
    found, other = (verdict_in(tmp_path, job) for job in jobs)
    assert (found.verdict, other.reason) == ("suspect", "partial-data")
    assert (1 - other.coverage) * (jobs[1].end - started) >= 9


@pytest.mark.full
def test_a_write_that_hangs_does_not_keep_the_probe_from_stopping(cgroup, tmp_path):
    """Opening a FIFO that nobody reads blocks, as opening a file on a dead server does."""
    wait_for(lambda: time.time() % 3600 < 3540, "an hour that is not about to end, and its file with it", 120)
    with probing(cgroup, counts := tmp_path / "counts") as probe:
        start_job(cgroup, 7, BUSY)
        path = wait_for(lambda: next(counts.glob("*/*/*.gz"), None), "a file")
        os.mkfifo(fifo := tmp_path / "fifo")
        fifo.replace(path)
        time.sleep(5)
        probe.send_signal(signal.SIGTERM)
        assert probe.wait(30) == 0
        assert "will show as a gap" in probe.stderr.read()


@pytest.mark.full
def test_a_store_that_hangs_gets_everything_once_it_answers(cgroup):
    wakes, points = time.monotonic() + 10, []

    def answer(request):
        time.sleep(max(wakes - time.monotonic(), 0))
        points.extend(one for one in json.loads(request.body) if one["name"] == WATCHED)
        request.reply(204)

    with serving(answer) as port, probing(cgroup, f"kairosdb://127.0.0.1:{port}"):
        start_job(cgroup, 7, BUSY)
        wait_for(lambda: points and points[-1]["value"] > 12_000, "the readings")
    assert points[-1]["value"] == pytest.approx(points[-1]["timestamp"] - 1000 * float(points[0]["tags"]["since"]), 0.1)


@pytest.mark.full
def test_a_fork_storm_neither_hides_a_neighbour_nor_swells_the_probe(cgroup, tmp_path):
    """Each loop has one child at a time, so the storm is bounded."""
    with probing(cgroup, tmp_path) as probe:
        started, process = time.time(), psutil.Process(probe.pid)
        for _ in range(3):
            start_job(cgroup, 8, ["sh", "-c", "while :; do /bin/true; done"], NOBODY)
        start_job(cgroup, 7, search(5)).wait()
        jobs = [job_since(started, job) for job in "78"]
        assert process.num_fds() < 200 + os.cpu_count()
        assert process.memory_info().rss < 60e6
    neighbour, storm = (verdict_in(tmp_path, job) for job in jobs)
    assert (neighbour.verdict, neighbour.coverage) == ("suspect", pytest.approx(1, abs=0.1))
    assert storm.verdict != "suspect"
    assert total_in(tmp_path, CPU, "8", started) > 0


@pytest.mark.full
@pytest.mark.skipif(not Path("/dev/fuse").exists(), reason="this needs FUSE")
def test_a_read_that_blocks_in_the_kernel_stops_neither_the_probe_nor_its_successor(cgroup, tmp_path):
    (mount := tmp_path / "mount").mkdir()
    program = ["unshare", "--mount", sys.executable, Path(__file__).with_name("hung_library.py"), mount]
    hung, port = start_job(cgroup, 8, program), free_port()
    start_job(cgroup, 7, BUSY)

    def counted(job, kind):
        page = urllib3.request("GET", f"http://127.0.0.1:{port}/metrics", timeout=60).data.decode()
        return sum(map(float, re.findall(rf'jobid="{job}",kind="{kind}".*}} (\S+)', page)))

    with contextlib.ExitStack() as stack:
        for _ in range(2):
            probe = psutil.Process(stack.enter_context(probing(cgroup, f"prometheus://127.0.0.1:{port}")).pid)
            stack.callback(end_all, cgroup)  # until then, the kernel keeps the probe's blocked thread
            wait_for(lambda: counted(8, "refused") > 20, "the reads to block")
            so_far = counted(7, "decoded")
            wait_for(lambda so_far=so_far: counted(7, "decoded") > so_far + 20, "more of the other job's samples")
            probe.terminate()
            wait_for(lambda probe=probe: probe.status() == psutil.STATUS_ZOMBIE, "the probe to stop")
        assert hung.poll() is None
