"""Running Slurm's commands, always with a time limit."""

import os
import subprocess
from collections.abc import Sequence
from pathlib import Path

from aadhpc.core.config import SlurmConfig
from aadhpc.core.errors import InputError, UnavailableError

# Slurm takes no smaller number for a time.
_EARLIEST = 1_000_000


def run_slurm(config: SlurmConfig, program: str, arguments: Sequence[str]) -> str:
    """The command's output, with times as Unix seconds."""
    executable = str(Path(config.bin_dir, program)) if config.bin_dir else program
    try:
        return output_of(program, run_limited(config, program, [executable, *arguments]))
    except (FileNotFoundError, PermissionError) as error:
        raise InputError(
            f"cannot run {executable}: {error.strerror}; put Slurm's commands on PATH or set slurm.bin_dir "
            "(saved job records can be read with --jobs FILE)"
        ) from error


def run_limited(
    config: SlurmConfig, name: str, command: Sequence[str], request: bytes = b""
) -> subprocess.CompletedProcess[bytes]:
    try:
        return subprocess.run(
            command,
            input=request,
            capture_output=True,
            timeout=config.timeout,
            env=os.environ | {"SLURM_TIME_FORMAT": "%s"},
            check=False,
        )
    except subprocess.TimeoutExpired as error:
        raise UnavailableError(
            f"{name} gave no answer in {config.timeout:g} s; check slurmdbd, or raise slurm.timeout"
        ) from error


def output_of(name: str, done: subprocess.CompletedProcess[bytes]) -> str:
    if done.returncode:
        raise UnavailableError(f"{name} failed: {last_words(done)}; check that slurmdbd is up and lets this user in")
    return done.stdout.decode(errors="replace")


def last_words(done: subprocess.CompletedProcess[bytes]) -> str:
    said = (done.stderr.strip() or done.stdout.strip()).decode(errors="replace").splitlines()
    return said[-1].strip() if said else f"exit status {done.returncode}"


def between(since: float | None, until: float | None) -> list[str]:
    """As Unix seconds, because a local time is ambiguous when the clocks go back."""
    bounds = {"--starttime": since, "--endtime": until}
    return [f"{flag}=uts{max(int(time), _EARLIEST)}" for flag, time in bounds.items() if time is not None]
