from collections import Counter

import pytest

from aadhpc.experiments.cluster import gpu_flags
from aadhpc.experiments.plan import Variety, make_plan
from aadhpc.experiments.programs import Program, built_in_programs, load_programs
from aadhpc.testbed.checkout import CHECKOUT
from tests.support import aad

PROGRAMS = [program for program in built_in_programs() if not program.gpu]


def plan_of(runs, seed=0, programs=PROGRAMS, **variety):
    return make_plan(programs, [*PROGRAMS, *programs], runs, Variety(**variety), seed)


@pytest.fixture
def dry_run(tmp_path):
    """On a cluster whose nodes have 48 cores, and which has no sbatch."""
    (tmp_path / "sinfo").write_text("#!/bin/sh\necho 32; echo 48\n")
    (tmp_path / "sinfo").chmod(0o755)
    (tmp_path / "aadhpc.yaml").write_text(f"slurm: {{bin_dir: {tmp_path}}}")
    common = ("--dry-run", "--config", tmp_path / "aadhpc.yaml", "--out", tmp_path / "labels.csv", "--format", "json")
    return lambda *flags: aad("campaign", *common, *flags)


def test_the_seed_decides_the_plan_and_more_runs_only_add_to_it():
    assert plan_of(5)[: 2 * len(PROGRAMS)] == plan_of(2)
    assert [job.program for job in plan_of(2, seed=1)] != [job.program for job in plan_of(2)]


def test_a_campaign_cut_short_has_run_its_programs_equally_often():
    assert Counter(job.program for job in plan_of(9)[: 3 * len(PROGRAMS)]) == {one.name: 3 for one in PROGRAMS}


@pytest.mark.parametrize("label", ["normal", "abuse"])
def test_both_labels_are_varied_alike(label):
    jobs = [job for job in plan_of(200) if job.label == label]
    for trait in (lambda job: job.exclusive, lambda job: job.duty < 1, lambda job: job.hiding is not None):
        assert sum(map(trait, jobs)) / len(jobs) == pytest.approx(0.25, abs=0.06)
    assert {(job.nodes, job.srun) for job in jobs} == {(1, False), (1, True), (2, True)}
    assert {job.tasks for job in jobs} == {1, 2, 4}
    assert all(300 <= job.seconds <= 1800 and job.seconds < 60 * job.limit_minutes for job in jobs)


def test_a_hidden_stretch_lies_inside_another_ordinary_program_that_needs_no_flags():
    programs = [*PROGRAMS, Program("gpu", "normal", "true", sbatch=("--gres=gpu:1",))]
    plan = plan_of(50, programs=programs, hidden=1, seconds=(4, 100))
    assert all(0 < job.hiding.start < job.hiding.end < job.seconds for job in plan)
    assert all(job.hiding.host != job.program for job in plan)
    assert {job.hiding.host for job in plan} == {one.name for one in PROGRAMS if one.label == "normal"}


def test_a_program_with_its_own_launcher_runs_as_written():
    mpi = Program("mpi", "normal", "srun solver", nodes=3, tasks=8, own_launcher=True)
    plan = plan_of(10, programs=[mpi], hidden=1, throttled=1)
    assert {(job.nodes, job.tasks, job.srun, job.duty, job.hiding) for job in plan} == {(3, 8, False, 1, None)}


@pytest.mark.parametrize(("exclusive", "core_hours"), [(0, 4), (1, 48)])
def test_a_dry_run_shows_the_cost_and_writes_nothing(dry_run, tmp_path, exclusive, core_hours):
    done = dry_run("--only", "nonce", "--seconds", 1800, "--nodes", 2, "--tasks", 4, "--exclusive", exclusive)
    assert [(row["group"], row["core_hours"]) for row in done.records] == [("nonce", core_hours)] * 5
    assert f"{5 * core_hours:.1f} core-hours" in done.err
    assert sorted(path.name for path in tmp_path.iterdir()) == ["aadhpc.yaml", "sinfo"]


@pytest.mark.parametrize("folder", ["etc", "model"])
def test_the_shipped_lists_add_programs_under_both_labels(folder):
    added = load_programs(CHECKOUT / folder / "campaign.yaml")[len(built_in_programs()) :]
    assert {program.label for program in added} == {"normal", "abuse"}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("programs: [{name: a, label: normal, comand: x}]", ["programs[0].comand", "Did you mean 'command'?"]),
        ("programs: [{name: a, label: abusive, command: x}]", ["Did you mean 'abuse'?"]),
        ("programs: [{name: a, label: normal}]", ["programs[0]", "command"]),
        ("programs: [{name: '=a,b', label: normal, command: x}]", ["programs[0].name"]),
        ("programs: [{name: nonce, label: normal, command: x}]", ["more than one", "nonce"]),
        ("programs: [{name: a, label: normal, command: x, sbatch: [--arr=1-9]}]", ["--arr is the campaign's"]),
        ("programs: [{name: a, label: normal, command: x, sbatch: [-N9]}]", ["long form"]),
        ("built_in: false", ["lists no program"]),
        ("version: 2", ["upgrade"]),
        ("- a", ["etc/campaign.yaml"]),
    ],
)
def test_a_wrong_list_is_explained(dry_run, tmp_path, text, words):
    (tmp_path / "list.yaml").write_text(text)
    dry_run("--programs", tmp_path / "list.yaml").fails_with(2, "list.yaml", *words)


@pytest.mark.parametrize(
    ("flag", "words"),
    [
        ("--only=scrpyt", "Did you mean 'scrypt'?"),
        ("--seconds=9..3", "300..1800"),
        ("--tasks=0", "1,2,4"),
        ("--sbatch=--time=0", "--time is the campaign's"),
    ],
)
def test_a_wrong_flag_is_explained(dry_run, flag, words):
    dry_run(flag).fails_with(2, words)


def test_programs_for_gpus_run_only_when_asked_for_and_hide_in_each_other(dry_run):
    assert not [job for job in dry_run("--hidden=1").records if "opencl" in job["group"] + job["host"]]
    run = dry_run("--gpu", "--hidden=1", "--exclusive=1", "--seconds=1800", "--runs=2")
    assert all(job[key].startswith("opencl-") for job in run.records for key in ("group", "host"))
    assert {(job["nodes"], job["tasks"], job["sharing"]) for job in run.records} == {(1, 1, "shared")}
    assert Counter(job["label"] for job in run.records) == {"abuse": 6, "normal": 8}
    assert "7.0 GPU-hours" in run.err


@pytest.mark.parametrize(
    ("gpu", "given", "added"),
    [(True, [], True), (True, ["--gres=gpu:a100:1"], False), (True, ["--gpus=1"], False), (False, [], False)],
)
def test_a_card_is_asked_for_unless_the_site_has_done_so(gpu, given, added):
    assert gpu_flags(Program("a", "normal", "true", gpu=gpu), given) == ["--gres=gpu:1"] * added
