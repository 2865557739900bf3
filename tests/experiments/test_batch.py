"""Batch scripts, really run, without Slurm."""

import ast
import itertools
import os
import random
import re
import subprocess
from pathlib import Path

import pytest
import yaml
from msgspec.structs import replace

from aadhpc.experiments.cluster import batch_script
from aadhpc.experiments.node import decoys, gpu, ordinary, supervisor
from aadhpc.experiments.plan import Hiding, PlannedJob
from aadhpc.experiments.programs import Program, built_in_programs, load_programs, source_of

JOB = PlannedJob(1, "a", "normal", 7, 1, 1, 1, 1, srun=False, exclusive=False, duty=1, period=1, hiding=None)


@pytest.fixture
def start(tmp_path):
    """Afterwards, no scratch folder may be left."""
    scratch = tmp_path / "scratch"
    scratch.mkdir()

    def start(*programs, **changes):
        job = replace(JOB, program=programs[0].name, **changes)
        (tmp_path / "job.sh").write_text(batch_script(job, {program.name: program for program in programs}))
        environment = os.environ | {"TMPDIR": str(scratch)}
        return subprocess.Popen(
            ["bash", tmp_path / "job.sh"], env=environment, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )

    yield start
    assert not list(scratch.iterdir())


def finish(job):
    output = job.communicate(timeout=60)[0]
    return job.returncode, output


@pytest.mark.parametrize(
    "program", [one for one in built_in_programs() if not one.gpu], ids=lambda program: program.name
)
def test_a_built_in_program_works_and_stops_by_itself(program, tmp_path):
    environment = os.environ | {"AAD_SECONDS": "1", "AAD_SEED": "3"}
    output = subprocess.check_output(["bash", "-c", program.command], cwd=tmp_path, env=environment, timeout=60)
    assert re.search(rf"{program.name}: [1-9]\d* rounds", output.decode())


def test_the_bcrypt_search_stops_at_its_secret(capsys):
    misses = list(decoys.search_bcrypt("b", iter("abc"), random.Random(2)))
    assert (len(misses), capsys.readouterr().out) == (1, "found the made-up password\n")


@pytest.mark.parametrize("module", [decoys, gpu, ordinary, supervisor])
def test_what_runs_on_nodes_is_old_python_without_packages_or_a_network(module):
    nodes = list(ast.walk(ast.parse(source_of(module), feature_version=(3, 6))))
    imported = {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    imported |= {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    allowed = "array collections collections.abc contextlib ctypes gzip hashlib importlib itertools json math os "
    assert imported <= set(
        (allowed + "pathlib random signal string struct subprocess sys tempfile time typing").split()
    )


def test_a_hidden_program_runs_between_two_stretches_of_its_host(start):
    guest, host = (Program(name, "normal", f"echo {name} $AAD_SECONDS; sleep 600") for name in ("guest", "host"))
    assert finish(start(guest, host, seconds=4, hiding=Hiding("host", 1, 3))) == (0, "host 1\nguest 2\nhost 1\n")


def test_each_task_of_the_batch_step_has_a_seed_of_its_own(start):
    status, output = finish(start(Program("a", "normal", "echo $AAD_SEED; sleep 600"), tasks=3))
    assert (status, len(set(output.split()))) == (0, 3)


def test_a_throttled_program_is_paused_and_resumed_and_ends_with_its_job(start):
    job = start(Program("a", "normal", "echo $$; exec sleep 60"), seconds=60, duty=0.5, period=0.5)
    process = Path("/proc", job.stdout.readline().strip())
    states = ((process / "stat").read_text().split()[2] for _ in itertools.count())
    assert "T" in states
    assert "S" in states
    job.terminate()
    assert finish(job)[0] == 143
    assert not process.exists()


@pytest.mark.parametrize(("command", "words"), [("false; sleep 600", "failed with status 1"), ("true", "of 600 s")])
def test_a_program_that_fails_or_ends_early_fails_its_job(start, command, words):
    status, output = finish(start(Program("a", "normal", command), seconds=600))
    assert status == 1
    assert words in output


def test_a_short_program_can_be_repeated(start):
    job = start(Program("a", "normal", "echo $AAD_SEED", repeat=True), seconds=60)
    assert [job.stdout.readline() for _ in range(3)] == ["7\n", "8\n", "9\n"]
    job.terminate()
    assert finish(job)[0] == 143


def test_an_awkward_folder_name_stays_text(start, tmp_path):
    folder = tmp_path / "it's $(echo x) `echo y`\n#SBATCH --hold"
    folder.mkdir()
    listed = {"name": "a", "label": "normal", "command": 'echo "$AAD_FILES"; sleep 600'}
    (folder / "list.yaml").write_text(yaml.safe_dump({"programs": [listed]}))
    assert finish(start(load_programs(folder / "list.yaml")[-1])) == (0, f"{folder}\n")
    assert "\n#SBATCH" not in (tmp_path / "job.sh").read_text()
