"""Running Slurm's commands, always with a time limit."""

import os
import subprocess
from collections.abc import Sequence
from pathlib import Path

from aadhpc.core.config import SlurmConfig
from aadhpc.core.errors import InputError, UnavailableError


def run_slurm(config: SlurmConfig, program: str, arguments: Sequence[str]) -> str:
    """The command's output, with times as Unix seconds."""
    executable = str(Path(config.bin_dir, program)) if config.bin_dir else program
    try:
        done = subprocess.run(
            [executable, *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=config.timeout,
            env=os.environ | {"SLURM_TIME_FORMAT": "%s"},
            check=False,
        )
    except (FileNotFoundError, PermissionError) as error:
        raise InputError(
            f"cannot run {executable}: {error.strerror}; put Slurm's commands on PATH or set slurm.bin_dir "
            "(saved job records can be read with --jobs FILE)"
        ) from error
    except subprocess.TimeoutExpired as error:
        raise UnavailableError(
            f"{program} gave no answer in {config.timeout:g} s; check slurmdbd, or raise slurm.timeout"
        ) from error
    if done.returncode:
        said = (done.stderr.strip() or done.stdout.strip()).decode(errors="replace").splitlines()
        cause = said[-1].strip() if said else f"exit status {done.returncode}"
        raise UnavailableError(f"{program} failed: {cause}; check that slurmdbd is up and lets this user in")
    return done.stdout.decode(errors="replace")
