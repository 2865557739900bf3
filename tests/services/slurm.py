"""A real three-node Slurm with accounting and profiling, and aadhpc's hook as its EpilogSlurmctld."""

import contextlib
import os
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from aadhpc.core.config import SlurmConfig
from aadhpc.core.files import bundled
from tests.services import require_programs, unavailable, wait_for

PACKAGES = (
    "slurmctld slurmd slurmdbd slurm-client slurm-wlm-mysql-plugin slurm-wlm-hdf5-plugin munge mariadb-server iproute2"
)
_SCRIPTS = Path(__file__).parent


@dataclass
class Slurm:
    """The daemons have a network namespace of their own. The commands in `bin_dir` enter it."""

    folder: Path

    @property
    def bin_dir(self):
        return self.folder / "bin"

    @property
    def profiles(self):
        return self.folder / "profile"

    @property
    def config(self):
        return SlurmConfig(bin_dir=str(self.bin_dir))

    def run(self, program, *arguments):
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

    def submit(self, script, *flags):
        return self.run("sbatch", "--parsable", *flags, f"--wrap={script}").strip()

    def rows(self, job_ids, fields):
        """What sacct shows of each run, for fields that hold no pipe."""
        lines = self.run("sacct", "-DXnP", f"--jobs={','.join(job_ids)}", f"--format={fields}").splitlines()
        return [line.split("|") for line in lines]

    def wait_until_idle(self):
        wait_for(lambda: not self.run("squeue", "--noheader"), "the queue to empty", 240)

    def wait_for_accounting(self, job_ids):
        """Until every run has ended, and has its true row rather than the placeholder."""

        def settled():
            rows = self.rows(job_ids, "End,Partition")
            return len(rows) >= len(job_ids) and all(end != "Unknown" and partition for end, partition in rows)

        self.wait_until_idle()
        wait_for(settled, "accounting to catch up")

    def spool_to(self, spool):
        """Point the hook at a new spool, so that each test sees its own jobs."""
        spool.mkdir()
        (self.folder / "hooks/ctld-epilog.conf").write_text(f"AADHPC_SPOOL={spool}\n")


@contextlib.contextmanager
def start_slurm():
    require_programs(["slurmctld", "slurmd", "slurmdbd", "sacct", "munged", "mariadbd", "ip", "nsenter"], PACKAGES)
    if not any(Path("/usr/lib").glob("*/slurm-wlm/acct_gather_profile_hdf5.so")):
        unavailable(f"Slurm's HDF5 plugin is missing; on Debian, install {PACKAGES}")
    as_user = ["--map-current-user"] if os.geteuid() else []
    if subprocess.run(["unshare", "-n", *as_user, "true"], capture_output=True, check=False).returncode:
        unavailable("the test cluster needs a network namespace, and this user may not make one")
    # Short, because socket paths are limited; and munged insists on folders that all can enter.
    parent = Path(tempfile.mkdtemp(prefix="aad", dir="/tmp"))
    parent.chmod(0o755)
    slurm = Slurm(parent / "s")
    try:
        subprocess.run([_SCRIPTS / "slurm-up.sh", slurm.folder], check=True, timeout=240, stdout=subprocess.DEVNULL)
        shutil.copy(bundled("slurm") / "epilog", slurm.folder / "hooks/ctld-epilog")
        slurm.spool_to(slurm.folder / "unread")
        slurm.bin_dir.mkdir()
        for program in ("sacct", "sacctmgr", "sbatch", "scancel", "scontrol", "sinfo", "squeue"):
            (slurm.bin_dir / program).write_text(f'#!/bin/sh\nexec {slurm.folder}/in {program} "$@"\n')
            (slurm.bin_dir / program).chmod(0o755)
        yield slurm
    finally:
        subprocess.run([_SCRIPTS / "slurm-down.sh", slurm.folder], check=False, timeout=180)
        shutil.rmtree(parent, ignore_errors=True)
