"""The programs for GPUs. Their kernels really run, but on the CPU, through PoCL."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from aadhpc.experiments.node import gpu
from aadhpc.experiments.programs import built_in_programs
from aadhpc.testbed.servers.launch import unavailable

POCL = Path("/etc/OpenCL/vendors/pocl.icd")

# In a process of its own, which keeps a compiler and its threads out of the tests'.
_FIRST_FIGURES = """
import itertools, json, random, runpy, sys
gpu = runpy.run_path(sys.argv[1])
card, figures = gpu["Card"](gpu["CPU"]), {}
card.units = 1
for name, program in gpu["DECOYS"].items():
    figures[name] = next(filter(None, program(card, random.Random(1))))
for name, program in gpu["ORDINARY"].items():
    figures[name] = [*itertools.islice(program(card, random.Random(8)), 20)]
print(json.dumps(figures))
gpu["main"]("opencl-words", gpu["CPU"])
"""


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    """OpenCL sees PoCL alone, even on a machine that has a card."""
    if not POCL.exists():
        unavailable("PoCL is missing; on Debian, install pocl-opencl-icd")
    own = {"OCL_ICD_VENDORS": str(POCL), "POCL_CACHE_DIR": str(tmp_path_factory.mktemp("pocl"))}
    return os.environ | own | {"AAD_SECONDS": "0", "AAD_SEED": "3"}


@pytest.fixture(scope="module")
def output(environment):
    command = [sys.executable, "-c", _FIRST_FIGURES, gpu.__file__]
    return subprocess.check_output(command, env=environment, text=True, timeout=300).splitlines()


def test_each_decoy_finds_the_secret_that_it_made_up(output):
    assert {name: json.loads(output[0])[name] for name in gpu.DECOYS} == dict.fromkeys(gpu.DECOYS, 1)


def test_each_ordinary_program_computes_what_it_says(output):
    figures = json.loads(output[0])
    for name in ("opencl-n-body", "opencl-heat"):
        assert figures[name] == sorted(set(figures[name]), reverse=True)
    # After n steps, 5 / (4 pi n) of the heat is left where it began.
    assert figures["opencl-heat"][-1] == pytest.approx(5 / (4 * 3.1416 * 400), rel=0.01)
    assert figures["opencl-training"][-1] < figures["opencl-training"][0] / 2
    assert set(figures["opencl-words"]) == {64 - 7}


def test_a_program_stops_by_itself_and_names_its_device(output):
    assert output[1].startswith("opencl-words: 1 rounds on pthread")


def test_a_campaigns_program_refuses_to_run_on_the_cpu(environment):
    program = next(program for program in built_in_programs() if program.gpu)
    done = subprocess.run(["bash", "-c", program.command], env=environment, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout) == (1, "")
    assert "OpenCL finds no GPU for this job" in done.stderr
