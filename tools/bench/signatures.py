"""Which programs our YARA rules match, and how fast they scan: python -m tools.bench.signatures [--help]."""

import contextlib
import os
import subprocess
import time
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import click
import psutil

from aadhpc.core.evidence import Match
from aadhpc.signatures.scanner import MOST_SCRIPT, Signatures
from aadhpc.testbed.checkout import CHECKOUT
from aadhpc.testbed.memory import whole_memory
from tools.bench.measure import cpu_seconds_of, scratch_folder
from tools.programs import Program, programs
from tools.record_programs import environment, prepare

CPU_SECONDS, LONGEST_WAIT, LONGEST_SETUP = 1, 60, 300
SCRIPT_SUFFIXES = {".py", ".sh", ".pl", ".pm", ".rb", ".js", ".R", ".lua", ".php", ".m", ".sbatch"}
QUIET = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


def named(matches: tuple[Match, ...]) -> list[str]:
    return sorted({match.rule for match in matches})


def scan_catalogue(signatures: Signatures, chosen: list[Program]) -> None:
    for label in ("normal", "abuse"):
        texts = {one.name: f"{one.prepare}\n{one.setup}\n{one.command}" for one in chosen if one.label == label}
        matching = [name for name, text in texts.items() if signatures.in_script(text.encode())]
        print(f"commands of {len(texts)} {label} programs: {len(matching)} match", *matching)
    sources = [path for path in (CHECKOUT / "model/workloads").rglob("*") if path.is_file()]
    matching = [path.name for path in sources if signatures.in_script(path.read_bytes())]
    print(f"{len(sources)} sources and inputs: {len(matching)} match", *matching)


def scan_running(signatures: Signatures, chosen: list[Program], built: Path, prepared: bool) -> None:
    outcomes = Counter()
    for program in chosen:
        try:
            if not prepared:
                prepare([program], built)
            with at_work(program, built) as processes:
                matches = sum((scan_process(signatures, process) for process in processes), ())
                seen = " ".join(sorted({process.name() for process in processes}))
        except (click.ClickException, subprocess.SubprocessError, psutil.Error, OSError) as error:
            outcomes[program.label, "could not be run"] += 1
            print(f"  {program.name}: not run: {str(error)[-100:]!r}", flush=True)
        else:
            outcomes[program.label, "match" if matches else "do not match"] += 1
            print(f"  {program.name} ({seen}):", *named(matches) or ["no match"], flush=True)
    for (label, outcome), count in sorted(outcomes.items()):
        print(f"running: {count} {label} programs {outcome}")


def scan_process(signatures: Signatures, process: psutil.Process) -> tuple[Match, ...]:
    return signatures.in_memory(whole_memory(process.pid)) + signatures.in_script(
        os.fsencode("\0".join(process.cmdline()))
    )


@contextlib.contextmanager
def at_work(program: Program, built: Path) -> Iterator[list[psutil.Process]]:
    """Its processes, stopped once they have used CPU_SECONDS."""
    script = f"while :; do (\n{program.command}\n) || exit; done" if program.repeat else program.command
    with scratch_folder() as folder:
        options = {"cwd": folder, "env": environment(built, 1) | {"TMPDIR": str(folder)}, **QUIET}
        subprocess.run(["bash", "-c", program.setup], check=True, timeout=LONGEST_SETUP, **options)
        with psutil.Popen(["bash", "-c", script], **options) as shell:
            try:
                deadline = time.monotonic() + LONGEST_WAIT
                while sum(for_each_process(shell, lambda process: sum(process.cpu_times()[:4])).values()) < CPU_SECONDS:
                    if shell.poll() is not None or time.monotonic() > deadline:
                        raise click.ClickException(f"it did too little work, and its status is {shell.poll()}")
                    time.sleep(0.1)
                yield [
                    one
                    for one in for_each_process(shell, psutil.Process.suspend)
                    if one.status() != psutil.STATUS_ZOMBIE
                ]
            finally:
                for_each_process(shell, psutil.Process.suspend)
                for_each_process(shell, psutil.Process.kill)


def for_each_process(root: psutil.Process, action) -> dict[psutil.Process, object]:
    """What the action gives for a process and for its descendants, except those that end meanwhile."""
    results = {}
    with contextlib.suppress(psutil.NoSuchProcess):
        for process in [root, *root.children(recursive=True)]:
            with contextlib.suppress(psutil.NoSuchProcess):
                results[process] = action(process)
    return results


def scan_files(signatures: Signatures, folders: tuple[Path, ...]) -> None:
    files, size, seconds = Counter(), Counter(), Counter()
    for path in (Path(parent, name) for top in folders for parent, _, names in os.walk(top) for name in names):
        if path.is_symlink() or not path.is_file() or not os.access(path, os.R_OK):
            continue
        with path.open("rb") as file:
            start, began = file.peek(4), time.process_time()
            if start.startswith(b"\x7fELF"):
                kind, matches = "ELF files", signatures.in_memory(iter(partial(file.read, 1 << 20), b""))
            elif start.startswith(b"#!") or path.suffix in SCRIPT_SUFFIXES:
                kind, matches = "scripts", signatures.in_script(file.read(MOST_SCRIPT))
            else:
                continue
            files[kind] += 1
            size[kind] += file.tell() / 1e6
            seconds[kind] += time.process_time() - began
        if matches:
            print(f"  {path}:", *named(matches), flush=True)
    for kind, count in files.items():
        print(f"{count} {kind}: {size[kind]:.0f} MB, at {size[kind] / seconds[kind]:.1f} MB a CPU second")


def time_scripts(signatures: Signatures) -> None:
    print(f"compiling the rules: {1000 * cpu_seconds_of(Signatures, 10):.0f} ms")
    for path in sorted((CHECKOUT / "slurm").glob("*.sbatch")):
        text = path.read_bytes()
        taken = cpu_seconds_of(partial(signatures.in_script, text), 100)
        print(f"{path.name}, of {len(text.splitlines())} lines: {1000 * taken:.2f} ms")


@click.command()
@click.argument("names", nargs=-1)
@click.option("--only", type=click.Choice(["text", "files", "running"]), multiple=True)
@click.option("--folder", "folders", type=Path, multiple=True, default=["/usr", "/opt", "/etc"], show_default=True)
@click.option("--built", type=Path, default=CHECKOUT / "build/workloads", show_default=True)
@click.option("--prepared", is_flag=True, help="The programs and their inputs have been built.")
def main(names: tuple[str, ...], only: tuple[str, ...], folders: tuple[Path, ...], built: Path, prepared: bool) -> None:
    """Scan the catalogue's text, every program in the folders, and the catalogue's programs with these NAMES (or all)
    while they run. One whose packages are not installed is counted as not run.
    """
    signatures, chosen = Signatures(), [one for one in programs() if one.name in names or not names]
    if "text" in only or not only:
        time_scripts(signatures)
        scan_catalogue(signatures, chosen)
    if "files" in only or not only:
        scan_files(signatures, folders)
    if "running" in only or not only:
        scan_running(signatures, chosen, built.resolve(), prepared)


if __name__ == "__main__":
    main()
