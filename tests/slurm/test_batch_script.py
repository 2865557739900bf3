import re
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from aadhpc.core.errors import InputError
from aadhpc.slurm.batch_script import Request, parse_time_limit, read_request, slurm_duration

MIB = 2**20

# What follows the #! line, and what it asks for beyond the defaults.
SCRIPTS = {
    "long": ("#SBATCH --time=90\n#SBATCH --nodes=2\n", {"minutes": 90, "nodes": 2, "cpus": 2}),
    "short": ("#SBATCH -t5 -N 2 -n4 -c 2 -Jmd\n", {"name": "md", "minutes": 5, "nodes": 2, "cpus": 8}),
    "apart": ("#SBATCH --time 1-2\n#SBATCH\t--mem\t1g\n", {"minutes": 1560, "mib": 1024}),
    "bundled": ("#SBATCH -Ht 7\n#SBATCH -ot.log -e -t9\n", {"minutes": 7}),
    "cut short": ("#SBATCH --job=md --part=short --cpus-per-t=3\n", {"name": "md", "partition": "short", "cpus": 3}),
    "other options": ("#SBATCH --time=9 --time-min=2 --mem-bind=none --comment '-t 5'\n", {"minutes": 9}),
    "seconds": ("#SBATCH -t 10:01\n", {"minutes": 11}),
    "hours": ("#SBATCH -t 25:61:00\n", {"minutes": 1561}),
    "days": ("#SBATCH -t 1-0:30\n", {"minutes": 1470}),
    "no limit": ("#SBATCH -t 5\n#SBATCH -t 0\n", {}),
    "unlimited": ("#SBATCH -t unlimited\n", {}),
    "the last counts": ("#SBATCH -t 5\n\n  \n # note\n#SBATCH -t 6 # -t 7\n", {"minutes": 6}),
    "not directives": ("##SBATCH -t 5\n# SBATCH -t 5\n #SBATCH -t 5\n#sbatch -t 5\n", {}),
    "after a command": ("#SBATCH -t 5\nset -e\n#SBATCH -t 6\n", {"minutes": 5}),
    "no space": ("#SBATCH--time=5\n", {"minutes": 5}),
    "over two lines": ("#SBATCH --time\n#SBATCH 5\n", {"minutes": 5}),
    "quotes": ("#SBATCH -J \"a #b\"' c'\\#d -t5\n", {"name": "a #b c#d", "minutes": 5}),
    "no shell": ("#SBATCH -J $USER#rest\n", {"name": "$USER"}),
    "a range": ("#SBATCH -N 2-3 -n 2\n", {"nodes": 2, "cpus": 2}),
    "by node": ("#SBATCH -N2 --ntasks-per-node=3 --mem=500\n", {"nodes": 2, "cpus": 6, "mib": 1000}),
    "nodes follow": ("#SBATCH -n6 --ntasks-per-node=4 --tasks-per-node=2\n", {"nodes": 3, "cpus": 6}),
    "by CPU": ("#SBATCH -n2 -c2 --mem-per-cpu=200MB\n", {"cpus": 4, "mib": 800, "per_cpu": True}),
}  # fmt: skip
REFUSED = {
    "--time=2h": "not a time limit",
    "--time = 5": "not a time limit",
    "--time": "needs a value",
    "--mem=1.5G": "not a size",
    "--mem=1G --mem-per-cpu=1G": "either",
    "-n 0": "not a count",
    "-N two": "not a count",
    "-J 'open": "never closed",
}


def script_with(folder, lines):
    (path := folder / "job.sh").write_text(f"#!/bin/sh\n{lines}true\n")
    return path


def expected(name="job.sh", partition=None, minutes=None, nodes=None, cpus=1, mib=None, per_cpu=False):
    return Request(None, partition, None, name, minutes and 60 * minutes, nodes, cpus, mib and mib * MIB, 0, per_cpu)


def as_slurm_took_it(slurm, script, *flags):
    job_id = slurm.run("sbatch", "--parsable", "--hold", *flags, script).strip()
    try:
        shown = slurm.run("scontrol", "show", "job", job_id)
    finally:
        slurm.run("scancel", job_id)
    return dict(re.findall(r"(\w+)=([^\s,]+)", shown)) | {"JobName": re.search("JobName=(.*)", shown)[1]}


def agree(request, job):
    """The cluster's defaults are one node, the partition `main` and 100 MiB for each CPU."""
    mib = float(job["mem"][:-1]) * {"M": 1, "G": 1024}[job["mem"][-1]]
    assert request.name == job["JobName"]
    assert (request.partition or "main") == job["Partition"]
    assert (request.nodes or 1, request.cpus) == (int(job["NumNodes"].split("-")[0]), int(job["NumCPUs"]))
    assert (request.memory or 100 * MIB * request.cpus) == mib * MIB
    no_limit = "01:00:00" if request.partition == "short" else "UNLIMITED"
    assert (slurm_duration(request.time_limit) if request.time_limit else no_limit) == job["TimeLimit"]


@pytest.mark.parametrize("case", SCRIPTS)
def test_what_a_script_asks_for(tmp_path, case):
    lines, asked = SCRIPTS[case]
    assert read_request(script_with(tmp_path, lines), {}, {}) == expected(**asked)


def test_a_backslash_does_not_escape_a_space(tmp_path):
    """As in sbatch 22.05. In 24.11 it does, so the real one is not asked."""
    assert read_request(script_with(tmp_path, "#SBATCH -J md\\ -t5\n"), {}, {}) == expected("md", minutes=5)


@pytest.mark.parametrize("case", SCRIPTS)
def test_sbatch_reads_it_the_same(slurm, tmp_path, case):
    script = script_with(tmp_path, SCRIPTS[case][0])
    agree(read_request(script, {}, {}), as_slurm_took_it(slurm, script))


@pytest.mark.parametrize("directive", REFUSED)
def test_a_bad_directive_is_named(tmp_path, directive):
    with pytest.raises(InputError, match=REFUSED[directive]):
        read_request(script_with(tmp_path, f"#SBATCH {directive}\n"), {}, {})


@pytest.mark.parametrize("directive", REFUSED)
def test_sbatch_refuses_it_too(slurm, tmp_path, directive):
    command = [slurm.bin_dir / "sbatch", "--test-only", script_with(tmp_path, f"#SBATCH {directive}\n")]
    assert subprocess.run(command, capture_output=True, timeout=60).returncode


def test_flags_beat_the_environment_which_beats_the_script_as_in_sbatch(slurm, tmp_path, monkeypatch):
    script = script_with(tmp_path, "#SBATCH -t 5 -J script -n 2 --mem-per-cpu=900\n")
    environment = {"SBATCH_TIMELIMIT": "6", "SBATCH_JOB_NAME": "exported"}
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    request = read_request(script, environment, {"time": "7", "mem-per-cpu": "50"})
    assert request == expected("exported", minutes=7, cpus=2, mib=100, per_cpu=True)
    agree(request, as_slurm_took_it(slurm, script, "--time=7", "--mem-per-cpu=50"))


@pytest.mark.parametrize(
    ("options", "gpus"),
    [
        ("--gres=gpu", 1),
        ("--gres=gpu:2 -N3", 6),
        ("--gres=gpu:a100", 1),
        ("--gres=gres/gpu:a100:2,tmp:10G,gpu:1g.5gb:1", 3),
        ("--gres=shard:4", 1),
        ("--gres=none", 0),
        ("--gres-flags=enforce-binding --gpu-bind=closest", 0),
        ("-G a100:3 -N2", 3),
        ("--gpus=8 --gpus-per-node=4", 8),
        ("--gpus-per-node=v100:2,a100:1 -N2", 6),
        ("--gpus-per-task=1 -N2 --ntasks-per-node=4 -c8", 8),
    ],
)
def test_the_gpus_of_the_whole_job(tmp_path, options, gpus):
    assert read_request(script_with(tmp_path, f"#SBATCH {options}\n"), {}, {}).gpus == gpus


def test_gpus_from_the_environment_and_memory_for_each(tmp_path):
    request = read_request(
        script_with(tmp_path, "#SBATCH --gres=gpu:1 --mem-per-gpu=1G\n"), {"SBATCH_GRES": "gpu:2"}, {}
    )
    assert (request.gpus, request.memory) == (2, 2048 * MIB)
    for count in ("-1", "a100:two", "9" * 20):
        with pytest.raises(InputError, match="no count of GPUs"):
            read_request(None, {}, {"gpus": count})


def test_flags_alone_leave_the_rest_open():
    assert read_request(None, {}, {"nodes": "2", "account": "physics"}) == Request(account="physics", nodes=2)


@pytest.mark.parametrize(
    ("lines", "warning"),
    [
        ("#SBATCH -t 5\nmodule load x\n#SBATCH -t 6\n", "line 4 follows a command"),
        ("#SBATCH -t 5\n  #SBATCH -t 6\n", "line 3 is indented"),
        ("#SBATCH -t 5\n#SBATCH hetjob\n#SBATCH -t 6\n", "first part"),
        ("#SBATCH -t 5\n#PBS -l nodes=2\n", "only #SBATCH lines"),
        ("#SBATCH -t 5\r\n", "DOS line breaks"),
    ],
)
def test_what_its_author_may_not_expect_is_said(tmp_path, caplog, lines, warning):
    assert read_request(script_with(tmp_path, lines), {}, {}).time_limit == 300
    assert warning in caplog.text


def test_lines_that_end_in_a_carriage_return_alone_are_refused(tmp_path):
    with pytest.raises(InputError, match="old Mac line breaks"):
        read_request(script_with(tmp_path, "# fit\r#SBATCH -t 5\r"), {}, {})


@pytest.mark.parametrize(
    "content", [b"", b"JobID|User\n1|ada\n", "#!/bin/sh\n".encode("utf-16"), b"#!" * 2_100_000], ids=len
)
def test_another_kind_of_file_is_refused(tmp_path, content):
    (path := tmp_path / "file").write_bytes(content)
    with pytest.raises(InputError, match="not a batch script"):
        read_request(path, {}, {})


@given(st.integers(1, 10**6))
def test_a_time_reads_back(minutes):
    assert parse_time_limit(slurm_duration(60 * minutes)) == 60 * minutes
