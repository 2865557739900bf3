"""What a job's owner can do to profiles ends as that job's verdict. All the files are generated."""

import json
import os
import pwd
import shutil
import signal
import subprocess
import sys
import zlib
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pytest

from aadhpc import open_source, score_job
from aadhpc.backup import copying
from aadhpc.core.job import Step
from aadhpc.telemetry.profiles import source as profiles
from aadhpc.telemetry.profiles.reader import ProfileReader, shared_reader
from aadhpc.testbed.generated.profiles import COLUMNS, task_rows, write_profile
from aadhpc.testbed.samples import T0, make_job
from aadhpc.testbed.servers.launch import wait_for
from tests.backup.archive import back_up
from tests.support import aad

BUSY = task_rows(range(61), CPUTime=1, RSS=100_000, WriteMB=2)
JOB = make_job(60, user="ada", cpus=1, steps=(Step("batch", ("n1",), T0, T0 + 60),))
NOBODY, STRANGER = pwd.getpwnam("nobody").pw_uid, 54_321

as_root = pytest.mark.skipif(
    os.geteuid() or not shutil.which("setpriv"), reason="changing users takes root and setpriv"
)


@pytest.fixture
def path(tmp_path):
    return write_profile(tmp_path / "profile/ada", 1, "batch", "n1", {"0": BUSY})


def source_of(path):
    return open_source(path.parents[1])


def give(path, uid, mode=0o600):
    """As Slurm leaves a file and its folder."""
    for one, its_mode in ((path, mode), (path.parent, 0o700)):
        os.chown(one, uid, uid)
        one.chmod(its_mode)


def children_of(pid):
    """Those that are alive."""
    found = []
    for status in Path("/proc").glob("[0-9]*/stat"):
        try:
            state, parent = status.read_text().rpartition(")")[2].split()[:2]
        except OSError:
            continue
        found += [int(status.parent.name)] * (int(parent) == pid and state != "Z")
    return found


def current_reader():
    (pid,) = children_of(shared_reader()._process.pid)
    return pid


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
    except OSError:
        return True


def with_table(**options):
    def make(path):
        with h5py.File(path, "w") as profile:
            profile.create_dataset("n1/Tasks/0", **options)

    return make


def virtual(path):
    layout = h5py.VirtualLayout(BUSY.shape, COLUMNS)
    layout[:] = h5py.VirtualSource(path.rename(path.with_name("other")), "n1/Tasks/0", BUSY.shape)
    with h5py.File(path, "w") as profile:
        profile.create_virtual_dataset("n1/Tasks/0", layout)


def external_storage(path):
    with_table(data=BUSY, external=[(str(path.with_name("raw")), 0, BUSY.nbytes)])(path)


def soft_link(path):
    with h5py.File(path, "r+") as profile:
        profile["n1/Tasks/1"] = h5py.SoftLink("/n1/Tasks/0")


def many_tasks(path):
    with h5py.File(path, "r+") as profile:
        tasks, table = profile["n1/Tasks"], profile["n1/Tasks/0"]
        for task in range(1, 4097):
            tasks[str(task)] = table


def chunk_that_inflates_past_its_size(path):
    packer = zlib.compressobj(1)
    block = packer.compress(bytes(1 << 20)) + packer.flush(zlib.Z_FULL_FLUSH)
    again = packer.compress(bytes(1 << 20)) + packer.flush(zlib.Z_FULL_FLUSH)
    with h5py.File(path, "w") as profile:
        table = profile.create_dataset("n1/Tasks/0", (10_000,), COLUMNS, chunks=(10_000,), compression="gzip")
        table.id.write_direct_chunk((0,), block + again * 1000)


def linked_folder(path):
    path.parent.symlink_to(path.parent.rename(path.parents[2] / "elsewhere"))


REFUSED = [
    (virtual, "outside itself"),
    (external_storage, "outside itself"),
    (soft_link, "outside itself"),
    (linked_folder, "folder that is a symbolic link"),
    (many_tasks, "more than 4,096 tasks"),
    (lambda path: os.truncate(path, 17 << 30), "larger than 16 GiB"),
    (with_table(shape=(10**12,), dtype=COLUMNS, chunks=(10,)), "more than 10,000,000 rows"),
    (with_table(shape=(10**6,), dtype=COLUMNS, chunks=(10,)), "times as much data"),
    (with_table(data=np.zeros(200_000, COLUMNS), compression="gzip"), "times as much data"),
    (with_table(shape=(9,), maxshape=(None,), dtype=COLUMNS, chunks=(10**7,)), "chunks of more than"),
    (with_table(data=BUSY, compression="lzf"), "compressed in a way"),
    (with_table(shape=(9,), dtype=[("EpochTime", "u8"), ("RSS", h5py.string_dtype())]), "holds no numbers"),
    (with_table(shape=(9,), dtype=[("EpochTime", "u8"), ("\x1b[2J", "u8")]), "not laid out"),
    (with_table(data=np.array([(2**63,)], [("EpochTime", "u8")])), "impossible time"),
    (chunk_that_inflates_past_its_size, "damaged"),
]


@pytest.mark.parametrize(("spoil", "why"), REFUSED)
def test_a_file_that_slurm_would_not_write_is_refused(path, detector, spoil, why):
    spoil(path)
    verdict = score_job(JOB, source_of(path), detector)
    assert (verdict.verdict, verdict.reason) == ("unscored", "no-data")
    assert why in verdict.detail


def test_a_backup_refuses_the_same_files_and_copies_the_rest(tmp_path):
    rows = ["JobID|User|NodeList|Start|End"]
    for number, (spoil, _) in enumerate([(lambda path: None, ""), *REFUSED]):
        spoil(write_profile(tmp_path / f"profile/user{number}", number, "batch", "n1", {"0": BUSY}))
        rows += [f"{number}|user{number}|n1|{T0}|{T0 + 60}", f"{number}.batch||n1|{T0}|{T0 + 60}"]
    (jobs := tmp_path / "jobs").write_text("\n".join(rows))
    assert back_up(tmp_path / "profile", tmp_path / "archive", jobs=jobs) == (0, "", "")
    verdicts = aad("score", "--source", tmp_path / "archive", "--format", "json").records
    assert [verdict["verdict"] for verdict in verdicts] == ["unsure"] + ["unscored"] * len(REFUSED)
    assert verdicts == aad("score", "--source", tmp_path / "profile", "--jobs", jobs, "--format", "json").records


def test_made_up_columns_do_not_flood_an_archive_and_their_file_is_not_removed(path, tmp_path, monkeypatch):
    monkeypatch.setattr(copying, "MAX_PROFILE_METRICS", 8)
    with h5py.File(path, "r+") as profile:
        profile["n1/Energy"] = np.array([(T0, *range(9))], [(name, "u8") for name in ("EpochTime", *"abcdefghi")])
    os.utime(path, (T0, T0))
    (jobs := tmp_path / "jobs").write_text(f"job_id,user,nodes,start,end\n1,ada,n1,{T0},{T0 + 60}\n")
    assert back_up(path.parents[1], tmp_path / "archive", "--prune-profiles", 0, jobs=jobs).status == 0
    assert len(open_source(tmp_path / "archive").metric_names()) == 8
    assert path.exists()


def test_a_reader_that_hangs_is_ended_and_costs_its_job_one_wait(path, detector, monkeypatch):
    other = replace(JOB, raw_id="2")
    write_profile(path.parent, 2, "batch", "n1", {"0": BUSY})
    source = source_of(path)
    assert score_job(other, source, detector).verdict == "normal"
    os.kill(hung := current_reader(), signal.SIGSTOP)
    with monkeypatch.context() as patch:
        patch.setattr(profiles, "PATIENCE_SECONDS", 0.05)
        assert source.has_arrived(JOB, detector.settings.series)
    assert score_job(JOB, source, detector).detail == "the profile of step batch on n1 takes too long to read"
    wait_for(lambda: has_ended(hung), "the reader to be ended")
    assert score_job(other, source, detector).verdict == "normal"
    assert "took too long" in score_job(JOB, source, detector).detail


@pytest.mark.parametrize("victim", [current_reader, lambda: shared_reader()._process.pid])
def test_a_process_that_died_between_jobs_costs_no_job_its_verdict(path, detector, victim):
    score_job(JOB, source_of(path), detector)
    reader = current_reader()
    os.kill(pid := victim(), signal.SIGKILL)
    wait_for(lambda: has_ended(pid) and has_ended(reader), "the processes to end")
    assert score_job(JOB, source_of(path), detector).verdict == "normal"


def test_a_file_that_crashes_every_reader_is_blamed(path, detector, monkeypatch):
    start = ProfileReader._reader_for

    def start_and_crash(self, uid):
        channel = start(self, uid)
        os.kill(pid := current_reader(), signal.SIGSEGV)
        wait_for(lambda: has_ended(pid), "the reader to end")
        return channel

    monkeypatch.setattr(ProfileReader, "_reader_for", start_and_crash)
    assert "crashes the process" in score_job(JOB, source_of(path), detector).detail


def test_nothing_outlives_a_parent_that_is_killed_and_no_password_is_passed_on(path):
    script = (
        "import sys, aadhpc; job = aadhpc.Job('1', '1', user='ada'); source = aadhpc.open_source(sys.argv[1]); "
        "print(source.files(job, 'n1'), flush=True); input()"
    )
    command, pipe = [sys.executable, "-c", script, path.parents[1]], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, env=os.environ | {"AADHPC_SOURCE_TOKEN": "x"}) as parent:
        parent.stdout.readline()
        (keeper,) = children_of(parent.pid)
        (reader,) = children_of(keeper)
        assert b"AADHPC" not in Path(f"/proc/{keeper}/environ").read_bytes()
        os.kill(reader, signal.SIGSTOP)
        parent.kill()
    wait_for(lambda: has_ended(keeper) and has_ended(reader), "the children to end")


@as_root
@pytest.mark.parametrize("uid", [NOBODY, STRANGER])
def test_a_reader_has_the_owners_rights_and_no_way_back(path, detector, uid):
    give(path, uid)
    assert score_job(JOB, source_of(path), detector).verdict == "normal"
    lines = Path(f"/proc/{current_reader()}/status").read_text().splitlines()
    status = {name: value.split() for name, _, value in (line.partition(":") for line in lines)}
    assert status["Uid"] == [str(uid)] * 4
    assert "0" not in status["Gid"] + status["Groups"]
    assert (int(status["CapPrm"][0], 16), status["NoNewPrivs"]) == (0, ["1"])


@as_root
@pytest.mark.parametrize(
    ("spoil", "why"),
    [
        (lambda path: path.chmod(0), "not readable by its owner"),
        (lambda path: path.parent.chmod(0), "not readable by its owner"),
        (lambda path: os.chown(path, STRANGER, STRANGER), "not readable by its owner"),
        (lambda path: (os.chown(path, 0, 0), os.link(path, path.parents[2] / "roots")), "another user's file"),
    ],
)
def test_what_the_owner_cannot_read_is_not_read_for_them(path, detector, spoil, why):
    give(path, NOBODY)
    spoil(path)
    assert why in score_job(JOB, source_of(path), detector).detail
    assert score_job(replace(JOB, steps=()), source_of(path), detector).verdict == "unscored"


def score_without(capabilities, path):
    (jobs := path.parents[2] / "jobs").write_text(
        f"JobID|User|NodeList|Start|End\n1|ada|n1|{T0}|{T0 + 60}\n1.batch||n1|{T0}|{T0 + 60}\n"
    )
    lost = ",".join(f"-{name}" for name in ("dac_override", "dac_read_search", *capabilities))
    command = ["setpriv", f"--bounding-set={lost}", f"--inh-caps={lost}", sys.executable, "-m", "aadhpc", "score"]
    flags = ["--source", path.parents[1], "--jobs", jobs, "--format", "json"]
    return subprocess.run([*command, *flags], capture_output=True, text=True, timeout=120, check=False)


@as_root
@pytest.mark.full
def test_the_right_to_change_users_is_enough(path):
    give(path, NOBODY)
    assert json.loads(score_without(["kill"], path).stdout)["score"] is not None


@as_root
def test_our_own_lack_of_rights_is_an_error_and_an_owners_chmod_is_not(path):
    give(path, NOBODY)
    refused = score_without(["setuid", "setgid"], path)
    assert (refused.returncode, refused.stdout) == (2, "")
    assert "CAP_SETUID" in refused.stderr
    path.parent.chmod(0o755)
    path.chmod(0)
    assert "not readable by its owner" in json.loads(score_without(["setuid", "setgid"], path).stdout)["detail"]
