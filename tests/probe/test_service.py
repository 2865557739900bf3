"""The probe's loop on a generated node, with real programs' samples. Job 7 searches, and job 8 computes."""

import errno
import os
import platform
import threading

import pytest

from aadhpc.core.errors import UnavailableError
from aadhpc.probe import outbox as outbox_module
from aadhpc.probe.counters import CPU, READ, SAMPLES, WATCHED
from aadhpc.probe.folder import FolderSink
from aadhpc.probe.outbox import Outbox
from aadhpc.probe.processes import Process
from aadhpc.telemetry.files.probe_folder import ProbeFolderSource
from aadhpc.telemetry.tallies import has_arrived
from aadhpc.testbed.replay import Frozen, ReplayedNode
from aadhpc.testbed.samples import T0, make_job
from aadhpc.testbed.servers.launch import wait_for
from tests.probe.support import on_x86, total_in, verdict_in

pytestmark = on_x86


class Bench:
    def __init__(self, folder, cores, sink=None, **limits):
        self.folder, self.outbox = folder, Outbox(sink or FolderSink(folder), **limits)
        self.node = ReplayedNode(self.outbox)
        self.node.cores = cores

    def finish(self):
        self.node.probe.close()
        assert self.outbox.close(60) == 0

    def verdict(self, job_id, seconds=None, start=0):
        return verdict_in(self.folder, make_job(seconds or self.node.seconds, start=T0 + start, job_id=job_id))

    def total(self, metric, job_id, **tags):
        return total_in(self.folder, metric, job_id, T0, **tags)

    def assert_gap(self, seconds):
        """The search is still found, the other job is not cleared, and the verdict says how much is missing."""
        search, other = self.verdict("7"), self.verdict("8")
        assert (search.verdict, other.verdict, other.reason) == ("suspect", "unscored", "partial-data")
        assert (1 - other.coverage) * self.node.seconds == pytest.approx(seconds, abs=5)
        assert "the longest gap is" in other.detail


@pytest.fixture
def cores(searching, computing):
    return [("7", searching), ("8", computing), ("8", computing)]


@pytest.fixture
def bench(tmp_path, cores):
    return Bench(tmp_path, cores)


def test_jobs_that_share_a_node_each_have_their_own_counts_and_verdict(bench):
    bench.node.run(60)
    bench.finish()
    assert [(one.verdict, one.coverage) for one in map(bench.verdict, "78")] == [("suspect", 1), ("normal", 1)]
    assert [bench.total(CPU, job) for job in "78"] == pytest.approx([60_000, 120_000], rel=0.03)
    assert bench.verdict("9").reason == "no-data"


def test_a_jobs_counts_arrive_within_seconds_of_its_end_and_then_stop(bench):
    bench.node.run(300)
    bench.node.cores = bench.node.cores[1:]
    bench.node.run(6)
    wait_for(lambda: has_arrived(ProbeFolderSource(bench.folder), make_job(300, job_id="7")), "the last reading")
    bench.node.run(60)
    bench.finish()
    assert 300_000 <= bench.total(WATCHED, "7") <= 306_000


def test_work_outside_any_job_is_kept_only_if_it_is_heavy(bench, searching, computing):
    bench.node.cores = [("uid-1000", searching), ("uid-1001", computing)]
    bench.node.run(1)
    del bench.node.cores[1]
    bench.node.run(59)
    bench.finish()
    assert bench.verdict("uid-1000").verdict == "suspect"
    assert bench.total(CPU, "uid-1000", outside="yes") > 55_000
    assert bench.total(WATCHED, "uid-1001") == 0


def test_another_processor_says_so_and_counts_what_it_can(tmp_path, cores, monkeypatch, caplog):
    with monkeypatch.context() as patch:
        patch.setattr(platform, "machine", lambda: "aarch64")
        bench = Bench(tmp_path, cores)
    bench.node.run(30)
    bench.finish()
    assert "only on x86-64; on aarch64" in caplog.text
    assert bench.total(CPU, "7") == pytest.approx(30_000, rel=0.03)
    assert bench.total(READ, "7") > bench.total(SAMPLES, "7") == 0
    assert (bench.verdict("7").verdict, bench.verdict("7").detail) == (
        "unscored",
        "the probe on n1 read no instructions",
    )


def test_a_read_that_blocks_holds_up_only_its_own_job(bench, computing, monkeypatch):
    released, real_open = threading.Event(), Process.open

    def blocking_open(process, name, *flags):
        if (process.pid, name) == (computing.pid, "mem"):
            released.wait()
        return real_open(process, name, *flags)

    monkeypatch.setattr(Process, "open", blocking_open)
    try:
        bench.node.run(20, patience=0.01)
        # The job leaves and comes back, again and again, and still ties up one thread.
        for job_cores in [bench.node.cores[:1], bench.node.cores] * 3:
            bench.node.cores = job_cores
            bench.node.run(8, patience=0.002)
        assert [thread.name for thread in threading.enumerate()].count("reader 8") == 1
        bench.finish()
    finally:
        released.set()
    blocked = bench.verdict("8", 20)
    assert (bench.verdict("7").verdict, blocked.verdict, blocked.reason) == ("suspect", "unsure", "indistinct")


def test_a_job_whose_processes_all_end_too_soon_does_not_pass_for_idle(bench, computing):
    no_process = 1 << 23
    bench.node.cores = [("8", Frozen(no_process, [(address, no_process, 1) for address, _, _ in computing.samples]))]
    bench.node.run(60)
    bench.finish()
    assert bench.total(CPU, "8") > 55_000
    assert bench.total(SAMPLES, "8", kind="gone") > bench.total(SAMPLES, "8", kind="decoded") == 0
    assert bench.verdict("8").verdict in ("unsure", "unscored")


def test_a_store_that_is_down_for_a_while_loses_nothing(tmp_path, cores, monkeypatch, caplog):
    class Failing(FolderSink):
        is_down = True

        def write(self, readings):
            if self.is_down:
                raise UnavailableError("the store is down")
            super().write(readings)

    monkeypatch.setattr(outbox_module, "_LAST_RETRY", 0.01)
    bench = Bench(tmp_path, cores, sink := Failing(tmp_path))
    bench.node.run(60)
    wait_for(lambda: caplog.text, "the complaint")
    sink.is_down = False
    wait_for(lambda: list(tmp_path.iterdir()), "the next try")
    bench.finish()
    assert bench.verdict("8").coverage == 1
    assert caplog.text.count("cannot write the counts") == 1


def test_a_hung_file_system_fills_a_bounded_queue_and_the_rest_is_a_gap(tmp_path, cores):
    released = threading.Event()

    class Hung(FolderSink):
        def write(self, readings):
            released.wait()
            super().write(readings)

    bench = Bench(tmp_path, cores, Hung(tmp_path), room=60)
    while not bench.outbox.is_full:
        bench.node.run(0.25)
    bench.node.run(100)
    released.set()
    wait_for(lambda: not bench.outbox.is_full, "the queue to empty")
    bench.node.run(20)
    bench.finish()
    bench.assert_gap(100)


def test_a_probe_that_is_held_up_shows_a_gap(bench):
    bench.node.run(30)
    bench.node.seconds += 40
    bench.node.run(30)
    bench.finish()
    bench.assert_gap(40)


def test_so_does_one_that_is_killed_and_started_again(bench):
    bench.node.run(30)
    killed = bench.node.probe
    bench.node.seconds += 40
    bench.node.restart()
    bench.node.run(30)
    bench.finish()
    killed.close()  # its threads; the outbox takes no more
    bench.assert_gap(40)


def test_and_one_that_is_out_of_descriptors(bench, monkeypatch, caplog):
    def refuse(path, *arguments, real_open=os.open, **options):
        if str(path).startswith("/proc/") or options.get("dir_fd"):
            raise OSError(errno.EMFILE, os.strerror(errno.EMFILE))
        return real_open(path, *arguments, **options)

    bench.node.run(30)
    with monkeypatch.context() as patch:
        patch.setattr(os, "open", refuse)
        bench.node.run(40)
    bench.node.run(30)
    bench.finish()
    bench.assert_gap(40)
    assert caplog.text.count("cannot look at the node's processes") == 1


@pytest.mark.parametrize("step", [-600, 600])
def test_the_counts_follow_a_clock_that_is_set(bench, step):
    bench.node.run(30)
    bench.node.ahead = step
    bench.node.run(30)
    bench.finish()
    before, after = bench.verdict("7", 30), bench.verdict("7", 29, start=31 + step)
    assert [(one.verdict, one.coverage) for one in (before, after)] == [("suspect", 1)] * 2
