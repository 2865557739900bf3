import json
import os
import shlex
import signal
import subprocess
from datetime import datetime

import pytest

from aadhpc.probe import sampler
from aadhpc.probe.cgroups import members
from aadhpc.probe.sampler import Scope
from aadhpc.testbed.cgroups import start_in
from aadhpc.testbed.checkout import CHECKOUT, GROMACS, RECORDED
from aadhpc.testbed.replay import sampler_of
from aadhpc.testbed.servers.launch import require_programs, wait_for
from tests.probe.support import AAD, floats, on_x86, search
from tests.support import aad

# One child leaves its session and its parent.
SCATTERING = "(setsid sleep 600 &); sleep 600 & touch started; wait"


@pytest.fixture(autouse=True)
def _may_sample():
    sampler_of(Scope(children=True), 1).close()


def tried(*words, seconds=120):
    (record,) = aad("try", "--format", "json", "--seconds", seconds, *words).records
    return record


def lasted(record):
    return (datetime.fromisoformat(record["ended"]) - datetime.fromisoformat(record["started"])).total_seconds()


@on_x86
def test_a_search_is_suspect_even_behind_a_wrapper_that_has_left():
    record = tried("--", "sh", "-c", f"{shlex.join(search(3.5))} &")
    assert record["verdict"] == "suspect"
    assert "hash" in record["detail"]
    assert 3 <= lasted(record) < 120


@on_x86
def test_a_numeric_loop_is_normal():
    assert tried("--", *floats(3.5))["verdict"] == "normal"


def test_a_command_of_very_brief_processes_is_not_taken_for_idle():
    record = tried("--", "sh", "-c", "while :; do echo guess | md5sum; done", seconds=4)
    assert record["verdict"] != "normal"


def test_an_idle_command_is_stopped_in_time_and_has_the_keys_of_aad_score():
    record = tried("sleep", "600", seconds=3.5)
    (scored,) = aad("score", GROMACS, *RECORDED, "--format", "json").records
    assert record.keys() == scored.keys() | {"started", "ended"}
    assert record["verdict"] == "normal"
    assert 3 <= lasted(record) < 60


@pytest.mark.parametrize("flags", [[], ["--show-output"]])
def test_output_is_thrown_away_unless_it_is_asked_for(flags):
    command = [*AAD, "try", "--format", "json", *flags, "--", "sh", "-c", "echo one; echo two >&2; exit 3"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert json.loads(done.stdout)["reason"] == "too-short"
    *output, warning = done.stderr.splitlines()
    assert output == ["one", "two"] * len(flags)
    assert "exited with status 3" in warning


@pytest.mark.parametrize("stop", [None, signal.SIGTERM, signal.SIGKILL], ids=["time is up", "stopped", "killed"])
def test_nothing_is_left(cgroup, tmp_path, stop):
    (scratch := tmp_path / "scratch").mkdir()
    command = [*AAD, "try", "--seconds", "600" if stop else "1", "--", "sh", "-c", SCATTERING]
    trying = start_in(cgroup, command, cwd=tmp_path, env=os.environ | {"TMPDIR": str(scratch)})
    wait_for((tmp_path / "started").exists, "the command to start")
    if stop:
        trying.send_signal(stop)
    assert bool(trying.wait(60)) == bool(stop)
    if stop == signal.SIGKILL:
        wait_for(lambda: not members(cgroup), "the keeper to tidy up")
    assert (members(cgroup), list(scratch.iterdir())) == ([], [])


@pytest.mark.full
def test_a_command_that_ignores_sigterm_is_killed(cgroup):
    command = [*AAD, "try", "--seconds", "1", "--", "sh", "-c", f"trap '' TERM; {SCATTERING.replace('touch', ':')}"]
    assert start_in(cgroup, command).wait(60) == 0
    assert members(cgroup) == []


def test_bad_input():
    aad("try", "--", "no-such-program").fails_with(2, "cannot run no-such-program", "No such file")
    aad("try", "--model", CHECKOUT / "model", "--", "true").fails_with(2, "does not read the probe's counts")
    aad("try").fails_with(2, "missing argument")


@on_x86
def test_where_the_kernel_forbids_sampling_it_says_what_to_do(tmp_path):
    """The launcher gives itself a seccomp filter that refuses perf_event_open, as a container's does."""
    require_programs(["gcc"], "gcc")
    launcher = """
    #include <linux/filter.h>
    #include <linux/seccomp.h>
    #include <sys/prctl.h>
    #include <sys/syscall.h>
    #include <unistd.h>
    int main(int count, char **words) {
        struct sock_filter rules[] = {
            BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_perf_event_open, 0, 1),
            BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | 1), BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)};
        prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, rules});
        return execv(words[1], words + 1);
    }"""
    subprocess.run(["gcc", "-xc", "-o", tmp_path / "confined", "-"], input=launcher, text=True, check=True)
    command = [tmp_path / "confined", *AAD, "try", "--", "touch", tmp_path / "ran"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (2, "", 1)
    assert "does not let this user sample" in done.stderr
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(("level", "advice"), [(2, "seccomp profile"), (4, "sysctl kernel.perf_event_paranoid=2")])
def test_the_advice_follows_the_kernels_setting(tmp_path, monkeypatch, level, advice):
    (tmp_path / "paranoid").write_text(f"{level}\n")
    monkeypatch.setattr(sampler, "_PARANOID", tmp_path / "paranoid")
    assert advice in str(sampler._refusal(13, Scope(children=True)))
