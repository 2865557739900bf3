"""A real three-node Slurm with accounting and profiling, and aadhpc's hook as its EpilogSlurmctld."""

import contextlib
import getpass
import os
import pwd
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from aadhpc.core.config import SlurmConfig
from aadhpc.core.files import bundled
from aadhpc.core.job import Job
from aadhpc.jobs.accounting import open_accounting
from aadhpc.slurm.accounting import Accounting
from aadhpc.testbed.cgroups import own_cgroup
from aadhpc.testbed.servers.launch import require_server, unavailable, wait_for

PACKAGES = (
    "slurmctld slurmd slurmdbd slurm-client slurm-wlm-mysql-plugin slurm-wlm-hdf5-plugin munge mariadb-server iproute2"
)
# If this is set, the cluster tracks and measures jobs by cgroups.
CGROUPS = "AADHPC_TEST_CGROUPS"
_SCRIPTS = Path(__file__).parent


@dataclass
class Slurm:
    """The daemons have a network namespace of their own. The commands in `bin_dir` enter it."""

    folder: Path

    @property
    def bin_dir(self) -> Path:
        return self.folder / "bin"

    @property
    def profiles(self) -> Path:
        return self.folder / "profile"

    @property
    def config(self) -> SlurmConfig:
        return SlurmConfig(bin_dir=str(self.bin_dir))

    @property
    def accounting(self) -> Accounting:
        return open_accounting(self.config)

    def run(self, program: str, *arguments: str | Path) -> str:
        done = subprocess.run(
            [self.bin_dir / program, *arguments],
            cwd=self.folder / "out",
            capture_output=True,
            text=True,
            timeout=120,
            env=os.environ | {"SLURM_TIME_FORMAT": "%s"},
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    def submit(self, script: str, *flags: str) -> str:
        return self.run("sbatch", "--parsable", *flags, f"--wrap={script}").strip()

    def rows(self, job_ids: Sequence[str], fields: str) -> list[list[str]]:
        """What sacct shows of each run, for fields that hold no pipe."""
        lines = self.run("sacct", "-DXnP", f"--jobs={','.join(job_ids)}", f"--format={fields}").splitlines()
        return [line.split("|") for line in lines]

    def wait_until_idle(self) -> None:
        wait_for(lambda: not self.run("squeue", "--noheader"), "the queue to empty", 240)

    def wait_for_accounting(self, job_ids: Sequence[str]) -> None:
        """Until every run has ended, and has its true row rather than the placeholder."""

        def settled() -> bool:
            rows = self.rows(job_ids, "End,Partition")
            return len(rows) >= len(job_ids) and all(end != "Unknown" and partition for end, partition in rows)

        self.wait_until_idle()
        wait_for(settled, "accounting to catch up")

    def sql(self, statements: str) -> None:
        """On slurmdbd's own database, for histories that would take hours to run."""
        socket, user = f"--socket={self.folder}/run/db.sock", f"--user={getpass.getuser()}"
        command = ["mariadb", "--no-defaults", socket, user, "slurm_acct_db"]
        subprocess.run(command, input=statements, text=True, check=True, timeout=120)

    def finished_array(self, tasks: int, seconds: int, start: int) -> list[Job]:
        """Run an array, and then move each task in accounting to `seconds` of its own. Returns the runs in order."""
        array = self.submit("true", f"--array=0-{tasks - 1}", "--profile=none", "--output=/dev/null")
        wait_for(lambda: not self.run("squeue", "--noheader"), "the array to end", 240 + tasks)
        wait_for(lambda: self.rows([array], "State,Partition") == [["COMPLETED", "main"]] * tasks, "its records", 300)
        time.sleep(6)  # slurmctld may still correct them
        began = f"{start} + job.id_array_task * {seconds + 10}"
        self.sql(f"""
            UPDATE lab_job_table job LEFT JOIN lab_step_table step USING (job_db_inx)
            SET job.time_submit = {start}, job.time_eligible = {start}, job.time_start = {began},
                job.time_end = {began} + {seconds}, step.time_start = {began}, step.time_end = {began} + {seconds}
            WHERE job.id_array_job = {array}""")
        return sorted(self.accounting.runs_of([array]), key=lambda run: run.start or 0)

    @contextlib.contextmanager
    def without_slurmdbd(self) -> Iterator[None]:
        pid_file = self.folder / "run/slurmdbd.pid"

        def answers() -> bool:
            return not subprocess.run([self.bin_dir / "sacctmgr", "list", "cluster"], capture_output=True).returncode

        os.kill(int(pid_file.read_text()), signal.SIGKILL)
        try:
            yield
        finally:
            # Through a shell, so that it is no child of ours, as before.
            start = f"setsid slurmdbd -D >>{self.folder}/log/slurmdbd.out 2>&1 </dev/null & echo $! >{pid_file}"
            subprocess.run([self.folder / "in", "sh", "-c", start], check=True, timeout=60)
            wait_for(answers, "slurmdbd to return")

    @contextlib.contextmanager
    def with_dbd_settings(self, *lines: str) -> Iterator[None]:
        conf = self.folder / "etc/slurmdbd.conf"
        usual = conf.read_text()
        try:
            with self.without_slurmdbd():
                conf.write_text("\n".join([usual, *lines, ""]))
            yield
        finally:
            with self.without_slurmdbd():
                conf.write_text(usual)

    def run_as(self, user: str, program: str, *arguments: str) -> str:
        """Only root can."""
        become = ["setpriv", f"--reuid={user}", f"--regid={pwd.getpwnam(user).pw_gid}", "--clear-groups"]
        command = [str(self.folder / "in"), *become, program, *arguments]
        return subprocess.check_output(command, cwd=self.folder / "out", text=True, timeout=120)

    def spool_to(self, spool: Path) -> None:
        """Point the hook at a new spool, so that each test sees its own jobs."""
        spool.mkdir()
        (self.folder / "hooks/ctld-epilog.conf").write_text(f"AADHPC_SPOOL={spool}\n")


def require_slurm() -> None:
    require_server(["slurmctld", "slurmd", "slurmdbd", "sacct", "munged", "mariadbd", "ip", "nsenter"], PACKAGES)
    if not any(Path("/usr/lib").glob("*/slurm-wlm/acct_gather_profile_hdf5.so")):
        unavailable(f"Slurm's HDF5 plugin is missing; on Debian, install {PACKAGES}")


@contextlib.contextmanager
def start_slurm() -> Iterator[Slurm]:
    require_slurm()
    as_user = ["--map-current-user"] if os.geteuid() else []
    if subprocess.run(["unshare", "-n", *as_user, "true"], capture_output=True, check=False).returncode:
        unavailable("the test cluster needs a network namespace, and this user may not make one")
    with contextlib.ExitStack() as stack:
        # Short, because socket paths are limited; and munged insists on folders that all can enter.
        parent = Path(tempfile.mkdtemp(prefix="aad", dir="/tmp"))
        stack.callback(shutil.rmtree, parent, ignore_errors=True)
        parent.chmod(0o755)
        slurm = Slurm(parent / "s")
        settings = dict(os.environ)
        if os.environ.get(CGROUPS):
            settings["CGROUP_MOUNT"] = str(stack.enter_context(_private_cgroups(parent / "cgroup")))
        stack.callback(subprocess.run, [_SCRIPTS / "slurm-down.sh", slurm.folder], check=False, timeout=180)
        up = [_SCRIPTS / "slurm-up.sh", slurm.folder]
        subprocess.run(up, check=True, timeout=240, stdout=subprocess.DEVNULL, env=settings)
        shutil.copy(bundled("slurm") / "epilog", slurm.folder / "hooks/ctld-epilog")
        slurm.spool_to(slurm.folder / "unread")
        slurm.bin_dir.mkdir()
        for program in ("sacct", "sacctmgr", "sbatch", "scancel", "scontrol", "sinfo", "squeue", "sstat"):
            (slurm.bin_dir / program).write_text(f'#!/bin/sh\nexec {slurm.folder}/in {program} "$@"\n')
            (slurm.bin_dir / program).chmod(0o755)
        yield slurm


@contextlib.contextmanager
def _private_cgroups(mount: Path) -> Iterator[Path]:
    """Of version 1. Slurm refuses version 2 on a machine that has both."""
    mount.mkdir()
    with contextlib.ExitStack() as stack:
        for controller in ("freezer", "memory", "cpuacct"):
            (mount / controller).symlink_to(stack.enter_context(own_cgroup(controller)))
        yield mount
