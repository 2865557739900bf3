"""Running commands in a copy of a release's site, and comparing what they give with what that release gave."""

import contextlib
import json
import math
import os
import shlex
import shutil
import sys
from pathlib import Path
from unittest import mock

import click
from click.testing import CliRunner

from aadhpc.cli.main import root, run
from tests.compat import stand_ins

# Another CPU rounds a network's 32-bit sums differently, and some results are printed to four decimals.
TOLERANCE = {"rel_tol": 1e-4, "abs_tol": 2e-4}
_WINDOW = ("window_start", "window_end")
ANY = "<any>"


@contextlib.contextmanager
def working_in(site, now):
    """The clock stands at `now`, so that nothing expires, and Slurm's commands are stand-ins."""
    (site / "bin").mkdir(exist_ok=True)
    for name in stand_ins.PROGRAMS:
        program = site / "bin" / name
        program.write_text(f'#!/bin/sh\nexec {shlex.join([sys.executable, "-IS", stand_ins.__file__, name])} "$@"\n')
        program.chmod(0o755)
    environment = mock.patch.dict(os.environ, AADHPC_CONFIG="aadhpc.yaml")
    with contextlib.chdir(site), environment, mock.patch("time.time", return_value=float(now)):
        yield


@contextlib.contextmanager
def copy_of(site, copy, clock):
    """Git keeps neither times nor modes, and a spool entry's time is part of it."""
    shutil.copytree(site, copy, symlinks=True, copy_function=shutil.copyfile)
    for path in (copy, *copy.rglob("*")):
        path.chmod(0o700 if path.is_dir() else 0o600)
        os.utime(path, (changed := clock["changed"].get(str(path.relative_to(copy)), clock["now"] - 60), changed))
    with working_in(copy, clock["now"]):
        yield


def aad(line):
    command = click.Command("aad", callback=lambda: run(root, shlex.split(line), "aad"))
    return CliRunner().invoke(command, catch_exceptions=False)


def observe(step):
    """What one step gives, and what it said on stderr. A step is `aad ...`, or `cat` and a pattern of files."""
    program, _, line = step.partition(" ")
    if program == "cat":
        return {str(path): _content(path) for path in sorted(Path().glob(line))}, ""
    result = aad(line)
    return {"status": result.exit_code, "records": _records(result.stdout)}, result.stderr


def _records(text):
    return [json.loads(line) for line in text.splitlines()]


def _content(path):
    return _records(path.read_text()) if path.suffix == ".jsonl" else path.read_text()


def key_paths(value, above=""):
    """Every key at any depth, such as `sick_nodes[].label`."""
    if isinstance(value, list):
        return {path for item in value for path in key_paths(item, above and f"{above}[]")}
    if not isinstance(value, dict):
        return set()
    paths = {f"{above}.{key}".lstrip("."): item for key, item in value.items()}
    return set(paths).union(*(key_paths(item, path) for path, item in paths.items()))


def differences(old, new, place=""):
    """Where `new` departs from `old`. It may have more keys, and anything where `old` has ANY."""
    if old == ANY:
        return
    if isinstance(old, dict) and isinstance(new, dict):
        if _windows_overlap(old, new):
            old = old | dict.fromkeys(_WINDOW, ANY)
        for key, value in old.items():
            yield from differences(value, new[key], f"{place}.{key}") if key in new else [f"{place}.{key} is gone"]
    elif isinstance(old, list) and isinstance(new, list):
        if len(old) != len(new):
            yield f"{place} had {len(old)} items, and has {len(new)}"
        for number, pair in enumerate(zip(old, new, strict=False)):
            yield from differences(*pair, f"{place}[{number}]")
    elif not _same(old, new):
        yield f"{place} was {old!r}, and is {new!r}"


def _windows_overlap(old, new):
    """A release gave the highest window, and today's stretch, which need not end where a window does, must meet it."""
    ends = [record.get(key) for record in (old, new) for key in _WINDOW]
    if None in ends or ANY in ends or len(set(map(type, ends))) > 1:
        return False
    return max(ends[::2]) < min(ends[1::2])


def _same(old, new):
    if type(old) is float and type(new) in (int, float):
        # Unix times are so large that a relative tolerance would hide hours.
        return math.isclose(old, new, **TOLERANCE) if abs(old) < 1e9 else abs(old - new) < 1e-3
    return type(old) is type(new) and old == new
