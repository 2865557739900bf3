"""Real processes in real cgroups, laid out as Slurm lays them out. A shell stands in for slurmstepd."""

import os
import subprocess
from pathlib import Path

import psutil
import pytest

from aadhpc.probe.cgroups import Cgroups
from aadhpc.probe.owners import Owner, SlurmOwners
from aadhpc.probe.processes import Process
from aadhpc.testbed.cgroups import own_cgroup, stand_in_stepd, start_in, start_step
from aadhpc.testbed.servers.launch import wait_for
from tests.probe.support import NOBODY

SLUID = "s8FXJCB4C9EG00"
SLEEP = ["sleep", "600"]
OUTSIDE = f"uid-{NOBODY}"


@pytest.fixture
def stepd(open_folder):
    return stand_in_stepd(open_folder)


def job_of(pid, cgroup):
    return SlurmOwners("n1", cgroup).of(Process(pid)).job


def sleeper_below(parent):
    def find():
        return next((one.pid for one in psutil.Process(parent.pid).children(True) if one.name() == "sleep"), None)

    return wait_for(find, "sleep to start")


@pytest.mark.parametrize(
    ("folder", "job"),
    [
        ("system.slice/slurmstepd.scope/job_7/step_batch/user/task_0", "7"),
        ("system.slice/n1_slurmstepd.scope/job_67108863/step_extern/user/task_special", "67108863"),
        ("hpc.slice/slurmstepd.scope/job_7", "7"),
        ("system.slice/sshd.service", OUTSIDE),
        ("system.slice/job_7/step_0", OUTSIDE),
        ("system.slice/slurmstepd.scope/job_7x", OUTSIDE),
        ("system.slice/slurmstepd.scope/system", OUTSIDE),
    ],
)
def test_cgroup_v2(cgroup, folder, job):
    assert job_of(start_in(cgroup / folder, SLEEP, NOBODY).pid, cgroup) == job


@pytest.mark.parametrize("folder", ["slurm/uid_65534/job_7/step_0", "slurm_n1/uid_65534/job_7/step_batch"])
def test_cgroup_v1(folder):
    with own_cgroup("freezer") as cgroup:
        assert job_of(start_in(cgroup / folder, SLEEP, NOBODY).pid, cgroup) == "7"


def test_a_folder_named_by_sluid_has_its_id_from_the_slurmstepd_in_it(cgroup, stepd):
    step = cgroup / f"system.slice/slurmstepd.scope/{SLUID}/step_batch"
    start_step(step / "user/task_0", stepd, 8, "sleep 600", uid=NOBODY)
    orphan = start_in(step / "user/task_0", SLEEP, NOBODY)
    assert job_of(orphan.pid, cgroup) == OUTSIDE
    start_step(step / "slurm", stepd, 7, "sleep 600")
    assert job_of(orphan.pid, cgroup) == "7"


def test_under_linuxproc_a_job_is_what_descends_from_its_slurmstepd(cgroup, stepd):
    script = f"setpriv --reuid {NOBODY} sh -c 'sleep 600; :'"
    sleepers = [sleeper_below(start_step(cgroup, stepd, job, script)) for job in (7, 8)]
    assert [job_of(pid, cgroup) for pid in sleepers] == ["7", "8"]


def test_a_container_is_its_jobs_whatever_it_makes_below(cgroup):
    inner = cgroup / "slurmstepd.scope/job_7/step_0/user/task_0/system.slice/slurmstepd.scope/job_9/step_0"
    container = start_in(inner, ["unshare", "--cgroup", "--pid", "--fork", "--map-root-user", *SLEEP])
    assert job_of(sleeper_below(container), cgroup) == "7"


def test_a_user_cannot_join_a_job_by_naming_a_folder_of_a_delegated_subtree(cgroup):
    (delegated := cgroup / "delegated").mkdir()
    os.chown(delegated, NOBODY, NOBODY)
    subprocess.run(["mkdir", "-p", forged := delegated / "slurmstepd.scope/job_7"], user=NOBODY, check=True)
    assert job_of(start_in(forged, SLEEP, NOBODY).pid, cgroup) == OUTSIDE


def test_nor_by_taking_slurmstepds_name_and_title(cgroup, stepd):
    forged = start_step(cgroup, stepd, 7, "sleep 600", uid=NOBODY)
    assert job_of(sleeper_below(forged), cgroup) == OUTSIDE
    assert not SlurmOwners("n1", cgroup).census()


def test_the_title_of_a_setuid_program_is_not_believed(cgroup, tmp_path):
    (stepd := stand_in_stepd(tmp_path)).chmod(0o4700)
    assert job_of(sleeper_below(start_step(cgroup, stepd, 7, "sleep 600")), cgroup) == "uid-0"


def test_a_name_cannot_forge_the_user(cgroup, open_folder):
    (link := open_folder / "x\nUid:\t0").symlink_to("/bin/sh")
    shell = start_in(cgroup, [link, "-c", "sleep 600; :"], NOBODY)
    assert job_of(shell.pid, cgroup) == OUTSIDE


def test_the_census_finds_idle_jobs_and_forgets_those_that_end(cgroup, stepd):
    owners, steps = SlurmOwners("n1", cgroup), [start_step(cgroup, stepd, job, "sleep 600") for job in (7, 8)]
    assert owners.census() == {Owner("n1", "7"), Owner("n1", "8")}
    steps[0].kill()
    steps[0].wait()
    assert owners.census() == {Owner("n1", "8")}


def test_the_census_finds_a_step_that_had_another_name_when_it_was_first_seen(cgroup, stepd):
    owners, step = SlurmOwners("n1", cgroup), start_step(cgroup, stepd, 7, "sleep 600")
    read = Process.read
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Process, "read", lambda one, name: b"conn\n" if name == "comm" else read(one, name))
        assert not owners.census()
    assert owners.census() == {Owner("n1", "7")}
    assert step.pid not in owners.members()[Owner("n1", "7")]


def test_a_process_that_has_ended_stays_ended(cgroup):
    process = Process((child := start_in(cgroup, SLEEP)).pid)
    child.kill()
    child.wait()
    assert not process.exists
    with pytest.raises((ProcessLookupError, FileNotFoundError)):
        SlurmOwners("n1", cgroup).of(process)


@pytest.mark.skipif(os.geteuid() != 0, reason="only folders that root made are believed")
def test_a_tree_that_is_mounted_from_below_its_root(tmp_path):
    """As when slurmd and the probe run in a container."""
    (folder := tmp_path / "tree/slurmstepd.scope/job_7").mkdir(parents=True)
    (mounts := tmp_path / "mountinfo").write_text(f"9 1 0:9 /docker/ab {tmp_path}/tree rw - cgroup2 cgroup2 rw\n")
    assert Cgroups(mounts).job_folder(b"0::/docker/ab/slurmstepd.scope/job_7/step_0\n") == ("7", Path(folder))
    assert Cgroups(mounts).job_folder(b"0::/docker/cd/slurmstepd.scope/job_7/step_0\n") is None
