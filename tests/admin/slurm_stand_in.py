"""Slurm's commands with some of their output changed, for set-ups that the shared test cluster does not have."""

import shlex


def edited_commands(folder, slurm, **edits):
    """A bin_dir in which each named command's output goes through a sed script. None makes the command fail."""
    folder.mkdir(exist_ok=True)
    for program in ("sacct", "sacctmgr", "scontrol", "sinfo"):
        real, edit = f'{slurm.bin_dir / program} "$@"', edits.get(program, "")
        body = "echo 'Connection refused' >&2; exit 1" if edit is None else f"{real} | sed -E {shlex.quote(edit)}"
        (folder / program).write_text(f"#!/bin/sh\n{body}\n")
        (folder / program).chmod(0o755)
    return folder


def setting(key, *values):
    """A sed script that gives a key of `show config` these values. Newer releases number even a single epilog."""
    lines = (
        [f"{key}[{number}] = {value}" for number, value in enumerate(values)]
        if values[1:]
        else [f"{key} = {values[0]}"]
    )
    return rf"s|^{key}(\[0\])? .*|" + r"\n".join(lines) + "|;"
