"""Real worker processes, the real Open MPI, and the real Slurm."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from aadhpc.core.files import bundled
from aadhpc.ensemble.fitting import fit_ensemble
from aadhpc.ensemble.local import LocalWorkers
from aadhpc.ensemble.plan import Plan
from aadhpc.testbed.servers import mpi
from aadhpc.testbed.servers.launch import require_programs
from aadhpc.testbed.servers.slurm import start_slurm
from tests.ensemble.rig import JSON, Inline, blobs, flows, write
from tests.support import aad

AAD = Path(sys.executable).with_name("aad")
PLAN = Plan(methods=("lr", "knn", "lda"), bags=2, iterations=2)
# Runs the command, with a fault on the first bag of LDA that any rank gets.
WITH_FAULT = """
import os, signal, sys
from aadhpc.cli.main import aad
from aadhpc.ensemble.worker import FITTERS
fault = getattr(signal, sys.argv.pop(1))
FITTERS["lda"] = lambda bag: os.kill(os.getpid(), fault)
aad()
"""


@pytest.fixture(scope="module")
def arguments(tmp_path_factory):
    noisy = [row | {"kind": "attack"} if number % 9 == 0 else row for number, row in enumerate(flows(200))]
    table = write(tmp_path_factory.mktemp("table") / "t.csv", noisy)
    return [str(table), "--label", "kind", "--bags", "1", "--iterations", "2", "--seed", "5", *JSON]


@pytest.fixture(scope="module")
def expected(arguments):
    """The last line holds the model's checksum."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("aadhpc.ensemble.local.LocalWorkers", lambda *_: Inline())
        return aad("ensemble", *arguments).records


@pytest.fixture
def mpirun(tmp_path_factory):
    pytest.importorskip("mpi4py")

    def run(ranks, *command):
        launcher = mpi.mpirun(ranks, tmp_path_factory.mktemp("mpi"))
        return subprocess.run([*launcher, *command], capture_output=True, text=True, timeout=300)

    return run


def records_in(text):
    return [json.loads(line) for line in text.splitlines()]


class Sabotaged(LocalWorkers):
    """The worker gets `fault` just before the first task of `method`."""

    def __init__(self, method, fault, bag_seconds=300):
        super().__init__(1, bag_seconds)
        self._faults, self.every_pid = {method: fault}, set()

    def submit(self, task):
        self.every_pid.update(self.pids)
        if fault := self._faults.pop(task.method, None):
            os.kill(self.pids[0], fault)
        super().submit(task)


@pytest.mark.parametrize("count", [pytest.param(1, marks=pytest.mark.full), 2])
def test_local_processes_give_the_same_model(arguments, expected, count):
    assert aad("ensemble", *arguments, "--workers", count).records == expected


@pytest.mark.full
def test_a_killed_worker_is_replaced_and_the_model_is_the_same():
    with Sabotaged("lr", signal.SIGKILL) as workers:
        assert fit_ensemble(blobs(), PLAN, workers).packed() == fit_ensemble(blobs(), PLAN, Inline()).packed()
    assert [Path(f"/proc/{pid}").exists() for pid in workers.every_pid] == [False, False]


@pytest.mark.full
def test_a_worker_that_hangs_costs_only_its_method():
    with Sabotaged("lr", signal.SIGSTOP, bag_seconds=5) as workers:
        done = fit_ensemble(blobs(), PLAN, workers)
    assert (done.failures, list(done.standing.weights)) == ({"lr": "a bag took over 5 s"}, ["knn", "lda"])


@pytest.mark.full
def test_a_bag_that_kills_every_worker_costs_only_its_method(tmp_path, monkeypatch):
    (tmp_path / "lightgbm.py").write_text("import os\ndef Dataset(*_, **__): os._exit(9)\ntrain = None")
    monkeypatch.syspath_prepend(tmp_path)
    with LocalWorkers(1, 300) as workers:
        done = fit_ensemble(blobs(), Plan(methods=("lr", "lightgbm"), bags=2, iterations=1), workers)
    assert done.failures == {"lightgbm": "two workers died on one bag, the last with status 9"}


@pytest.mark.full
def test_workers_do_not_outlive_a_killed_controller(arguments):
    command = [AAD, "ensemble", *arguments, "--iterations", "100", "--workers", "1"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as run:
        assert any("iteration 1" in line for line in run.stderr)
        run.kill()
        # The pipe ends when the worker, which shares it, has ended too.
        assert "Traceback" not in run.communicate(timeout=60)[1]


def test_mpirun_gives_the_same_model(mpirun, arguments, expected):
    done = mpirun(3, AAD, "ensemble", *arguments)
    assert (done.returncode, records_in(done.stdout)) == (0, expected), done.stderr


@pytest.mark.full
def test_bad_input_under_mpirun_is_said_once(mpirun, arguments):
    done = mpirun(3, AAD, "ensemble", *arguments, "--drop", "nothing")
    assert (done.returncode, done.stderr.count("aad: error:")) == (2, 1)


@pytest.mark.full
def test_a_killed_rank_ends_the_run(mpirun, arguments, tmp_path):
    done = mpirun(3, sys.executable, "-c", WITH_FAULT, "SIGKILL", "ensemble", *arguments, "--out", tmp_path / "m")
    assert (done.returncode, (tmp_path / "m").exists()) == (128 + signal.SIGKILL, False)


@pytest.mark.full
def test_a_rank_that_hangs_costs_only_its_method(mpirun, arguments):
    flags = "--methods", "lr,knn,lda", "--bag-timeout", "5", "--async"
    done = mpirun(3, sys.executable, "-c", WITH_FAULT, "SIGSTOP", "ensemble", *arguments, *flags)
    assert [record["method"] for record in records_in(done.stdout)] == ["lr", "knn", "ensemble"]
    assert (done.returncode, "lda failed, and is left out" in done.stderr) == (1, True)


def test_the_batch_script_is_clean():
    require_programs(["shellcheck"], "shellcheck")
    subprocess.run(["shellcheck", bundled("slurm") / "ensemble.sbatch"], check=True, timeout=60)


@pytest.fixture
def slurm(tmp_path, monkeypatch):
    """A cluster of its own: PMIx needs each node to have its own temporary folder."""
    for node in ("n1", "n2", "n3"):
        (tmp_path / node).mkdir()
    monkeypatch.setenv("EXTRA_CONF", f"TmpFS={tmp_path}/%n")
    with start_slurm() as cluster:
        yield cluster


@pytest.mark.full
@pytest.mark.usefixtures("mpirun")
def test_a_job_on_two_nodes_gives_the_same_model(slurm, arguments, expected, tmp_path):
    # The cluster's nodes are daemons on one machine, and its network has only loopback.
    settings = f"ALL,AAD={AAD},OMPI_MCA_pml=ob1,OMPI_MCA_btl_tcp_if_include=lo,OMPI_MCA_btl=^vader"
    flags = "--parsable", "--ntasks=3", f"--export={settings}", f"--output={tmp_path}/out", f"--error={tmp_path}/err"
    job = slurm.run("sbatch", *flags, bundled("slurm") / "ensemble.sbatch", *arguments).strip()
    slurm.wait_for_accounting([job])
    assert slurm.rows([job], "State,NNodes") == [["COMPLETED", "2"]], (tmp_path / "err").read_text()
    assert records_in((tmp_path / "out").read_text()) == expected
