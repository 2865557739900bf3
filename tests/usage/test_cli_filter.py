"""slurm/cli_filter.lua in the real sbatch, and `aad advise --submitted` against the real queue."""

import json
import os
import pty
import re
import select
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from aadhpc.core.files import bundled
from aadhpc.testbed.servers.launch import unavailable, wait_for
from aadhpc.usage.advice.planned import submitted_request
from tests.support import aad

NAME = 'a|b\'; touch "$HOME"/x; $(true) %s'


class Login:
    """A terminal on a host whose sbatch has the filter. Only that sbatch reads the changed slurm.conf."""

    def __init__(self, slurm, folder):
        self.slurm, self.folder, self.aad = slurm, folder, folder / "aad"
        (folder / "slurm.conf").write_text((slurm.folder / "etc/slurm.conf").read_text() + "CliFilterPlugins=lua\n")
        script = (bundled("slurm") / "cli_filter.lua").read_text()
        (folder / "cli_filter.lua").write_text(script.replace("/opt/aadhpc/bin/aad", str(self.aad)))
        self.screen, self.terminal = pty.openpty()
        self.jobs = []

    def aad_is(self, script):
        self.aad.write_text(f"#!/bin/sh\n{script}\n")
        self.aad.chmod(0o755)

    def sbatch(self, *flags, stderr=None):
        """Its output is read to the end, as `$(sbatch ...)` does."""
        command = [self.slurm.folder / "in", "env", f"SLURM_CONF={self.folder}/slurm.conf", "sbatch", "--parsable"]
        done = subprocess.run(
            [*command, "--hold", *flags, "--wrap=true"],
            stdout=subprocess.PIPE,
            stderr=stderr or self.terminal,
            text=True,
            timeout=60,
            check=True,
        )
        assert re.fullmatch(r"\d+\n", done.stdout)
        assert not done.stderr
        self.jobs.append(done.stdout.strip())
        return self.jobs[-1]

    def shown(self, seconds):
        text = b""
        while not text.endswith(b"\n") and select.select([self.screen], [], [], seconds)[0]:
            text += os.read(self.screen, 4096)
        return text.decode()


@pytest.fixture
def login(slurm, tmp_path):
    if not any(Path("/usr/lib").glob("*/slurm-wlm/cli_filter_lua.so")):
        unavailable("this Slurm has no cli_filter_lua.so; on Debian, install slurm-wlm-basic-plugins")
    yield (login := Login(slurm, tmp_path))
    slurm.run("scancel", *login.jobs)
    os.close(login.screen)
    os.close(login.terminal)


def test_a_submitted_job_gets_one_line_from_the_prepared_model(login, slurm, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("SBATCH_JOB_NAME", NAME)
        slurm.finished_array(20, 500, int(time.time()) - 6 * 86_400)
    settings = {"slurm": {"bin_dir": str(slurm.bin_dir)}, "advice": {"folder": str(tmp_path / "advice")}}
    (config := tmp_path / "aadhpc.yaml").write_text(json.dumps(settings | {"verdicts": {"store": f"{tmp_path}/db"}}))
    assert aad("advise", "--config", config, "--prepare", "--format", "json").records[0]["jobs_are_public"]
    # The filter's time limit is for a login node, and a machine that runs the tests may be far busier.
    script = tmp_path / "cli_filter.lua"
    script.write_text(script.read_text().replace("KILL 10", "KILL 100"))
    login.aad_is(f'exec {sys.executable} -m aadhpc "$@" --config {config}')
    job = login.sbatch("--time=5:00:00", f"--job-name={NAME}")
    assert re.fullmatch(rf"aad: job {job}: next time try --time=00:\d\d:00 \(risk about \d%\).*\r\n", login.shown(100))


def test_the_queue_gives_the_request_with_slurms_defaults(login, slurm):
    job = login.sbatch("-N2", "-n4", "-pshort", "--array=1-3", f"--job-name={NAME}", stderr=subprocess.PIPE)
    _, request = submitted_request(slurm.config, int(job))
    assert (request.name, request.partition, request.time_limit) == (NAME, "short", 3600)
    assert (request.nodes, request.cpus, request.memory, request.gpus) == (2, 4, 400 * 2**20, 0)


def test_advice_that_hangs_delays_nothing_and_is_not_started_again(login, tmp_path):
    login.aad_is(f'echo $$ "$@" >>{(calls := tmp_path / "calls")}; exec sleep 60')
    job = login.sbatch(f"--job-name={NAME}")
    wait_for(lambda: calls.exists() and calls.read_text(), "the advice to start")
    pid, *arguments = calls.read_text().split()
    try:
        login.sbatch()
        assert not login.shown(0.5)
        assert (arguments, len(calls.read_text().splitlines())) == (["advise", "--submitted", job], 1)
    finally:
        os.kill(int(pid), signal.SIGKILL)  # which fails if sbatch has waited for its end


def test_nothing_is_printed_if_aad_fails_or_there_is_no_terminal(login, tmp_path):
    login.aad_is(f"touch {tmp_path}/called")
    login.sbatch(stderr=subprocess.PIPE)
    assert not login.shown(0.2)
    assert not (tmp_path / "called").exists()
    login.aad.unlink()
    login.sbatch()
    login.aad_is("echo broken >&2; exit 1")
    login.sbatch()
    assert not login.shown(0.5)
