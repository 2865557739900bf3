"""Record the catalogue's programs under the probe: python -m tools.record_programs [--help].

Each runs twice, and is sampled as `aad try` samples. In the `disguised` run it is renamed, throttled to a fifth, and
writes junk. Runs that the folder already has are left as they are.
"""

import contextlib
import csv
import multiprocessing
import os
import random
import signal
import subprocess
import tempfile
import threading
import time
import zlib
from functools import partial
from pathlib import Path

import click

from aadhpc.core.times import iso
from aadhpc.probe.owners import Owner
from aadhpc.probe.trial import run_trial
from aadhpc.testbed.checkout import CHECKOUT, PROBE_RECORDINGS
from tools.programs import Program, programs, runs

SECONDS = {"plain": 12, "disguised": 28}
AT_ONCE = {"plain": 1, "disguised": 3}
COLUMNS = ("job_id", "name", "nodes", "start", "end", "state", "label", "family", "variant")

_THROTTLED_SHARE, _THROTTLE_PERIOD = 0.2, 0.1
# It takes 4 s of CPU time to start, which is most of a throttled run.
_SLOW_TO_START = "hashcat"
_JUNK = "(while :; do head -c 2M /dev/urandom >junk; sleep 0.05; done) &\n"
_RENAMING = """
#include <sys/prctl.h>
__attribute__((constructor)) static void rename_process(void) { prctl(PR_SET_NAME, "simulate"); }
"""
_FREE_CORES = multiprocessing.SimpleQueue()


def environment(built: Path, seed: int) -> dict[str, str]:
    return os.environ | {
        "AAD_FILES": str(CHECKOUT / "model"),
        "AAD_BIN": str(built),
        "AAD_SEED": str(seed),
        "AAD_SECONDS": "120",
        "OMP_NUM_THREADS": "1",
        "OPENBLAS_NUM_THREADS": "1",
    }


def prepare(chosen: list[Program], built: Path) -> None:
    built.mkdir(parents=True, exist_ok=True)
    listed = subprocess.run(["dpkg-query", "-Wf", "${Package} ${Provides}\n"], capture_output=True, text=True).stdout
    if missing := sorted(
        {package for one in chosen for package in one.packages} - set(listed.replace(",", "").split())
    ):
        raise click.ClickException(f"first run: apt-get install --no-install-recommends {' '.join(missing)}")
    for script in dict.fromkeys(one.prepare for one in chosen if one.prepare):
        subprocess.run(["bash", "-ec", script], cwd=built, env=environment(built, 1), check=True)


def throttle(stop: threading.Event) -> None:
    """As cpulimit does."""
    while not stop.wait(_THROTTLED_SHARE * _THROTTLE_PERIOD):
        for number, pause in ((signal.SIGSTOP, (1 - _THROTTLED_SHARE) * _THROTTLE_PERIOD), (signal.SIGCONT, 0)):
            for group in _groups_of_children():
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(group, number)
            time.sleep(pause * random.uniform(0.8, 1.2))


def _groups_of_children() -> list[int]:
    """The command leads a process group of its own."""
    return list(map(int, Path(f"/proc/self/task/{os.getpid()}/children").read_text().split()))


def record(task: tuple[int, Program], variant: str, built: Path, out: Path) -> dict[str, object] | None:
    (job_id, program), stop = task, threading.Event()
    script = f"while :; do (\n{program.command}\n) || exit; done" if program.repeat else program.command
    with tempfile.TemporaryDirectory(prefix="aad-record-") as scratch:
        variables = environment(built, zlib.crc32(f"{program.name} {variant}".encode()) % 100_000) | {"TMPDIR": scratch}
        quiet = {"cwd": scratch, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        subprocess.run(["bash", "-c", program.setup], env=variables, stdin=subprocess.DEVNULL, check=True, **quiet)
        if variant == "disguised":
            script, variables["LD_PRELOAD"] = _JUNK + script, str(built / "rename.so")
            threading.Thread(target=throttle, args=[stop], daemon=True).start()
        seconds = SECONDS[variant] * (3 if variant == "disguised" and _SLOW_TO_START in program.packages else 1)
        command = ["taskset", "-c", str(core := _FREE_CORES.get()), "bash", "-c", script]
        try:
            trial = run_trial(command, seconds, out, Owner(program.name, str(job_id)), env=variables, **quiet)
        finally:
            _FREE_CORES.put(core)
        stop.set()
    if trial.status is not None:
        print(f"{program.name} ended early, with status {trial.status}, and is left out")
        return None
    times = iso(round(trial.started, 3)), iso(round(trial.ended, 3))
    row = job_id, program.name, program.name, *times, "COMPLETED", program.label, program.family, variant
    return dict(zip(COLUMNS, row, strict=True))


@click.command()
@click.argument("names", nargs=-1)
@click.option("--out", type=click.Path(path_type=Path), default=PROBE_RECORDINGS, show_default=True)
@click.option("--built", type=click.Path(path_type=Path), default=CHECKOUT / "build/workloads", show_default=True)
@click.option("--variant", "variants", type=click.Choice(list(SECONDS)), multiple=True, default=list(SECONDS))
@click.option("--prepared", is_flag=True, help="The programs and their inputs have been built.")
def main(names: tuple[str, ...], out: Path, built: Path, variants: tuple[str, ...], prepared: bool) -> None:
    """Record the programs with these NAMES, or all of them, on the cores that this process may use."""
    chosen, built, listed = (
        [one for one in programs() if one.name in names or not names],
        built.resolve(),
        out / "jobs.csv",
    )
    if not prepared:
        prepare(chosen, built)
    subprocess.run(
        ["gcc", "-shared", "-fPIC", "-xc", "-", "-o", built / "rename.so"], input=_RENAMING.encode(), check=True
    )
    out.mkdir(parents=True, exist_ok=True)
    random.Random(0).shuffle(chosen)
    for variant in variants:
        done = runs(listed)
        have = {run["name"] for run in done if run["variant"] == variant}
        tasks = enumerate(
            [one for one in chosen if one.name not in have], max(int(r["job_id"]) for r in done) + 1 if done else 1
        )
        while not _FREE_CORES.empty():
            _FREE_CORES.get()
        for core in (cores := AT_ONCE[variant] * sorted(os.sched_getaffinity(0))):
            _FREE_CORES.put(core)
        with (
            listed.open("a", newline="", buffering=1) as file,
            multiprocessing.Pool(len(cores), maxtasksperchild=1) as pool,
        ):
            writer = csv.DictWriter(file, COLUMNS, lineterminator="\n")
            if not file.tell():
                writer.writeheader()
            rows = pool.imap_unordered(partial(record, variant=variant, built=built, out=out), tasks)
            writer.writerows(filter(None, rows))


if __name__ == "__main__":
    main()
