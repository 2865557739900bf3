"""The catalogue of programs in model/programs, and the recordings that the probe made of them."""

import csv
from pathlib import Path
from typing import Literal

import msgspec
import yaml

from aadhpc.testbed.checkout import CHECKOUT, PROBE_RECORDINGS

CATALOGUE = CHECKOUT / "model/programs"
LISTS = ("searches", "look-alikes", "ordinary")
RUNS = PROBE_RECORDINGS / "jobs.csv"
# The probe's starter is not trained on these, so that the demo and the tests have programs that it has never seen.
DEMO_FAMILIES = ("ripemd", "tiger", "skein", "lorenz", "povray", "files-ripemd", "sfc")


class Program(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """`prepare` runs once in $AAD_BIN, and `setup` before each recording. Only `command` is recorded."""

    name: str
    family: str
    label: Literal["normal", "abuse"]
    language: str
    origin: Literal["ours", "theirs"]
    command: str
    kind: str
    build: str = ""
    packages: tuple[str, ...] = ()
    prepare: str = ""
    setup: str = ""
    repeat: bool = False


def programs() -> list[Program]:
    return [
        msgspec.convert(entry | {"kind": kind}, Program)
        for kind in LISTS
        for entry in yaml.safe_load((CATALOGUE / f"{kind}.yaml").read_text())["programs"]
    ]


def held_back_families() -> set[str]:
    return set(yaml.safe_load((CATALOGUE / "held-back.yaml").read_text())["families"])


def runs(path: Path = RUNS) -> list[dict[str, str]]:
    if not path.exists():
        return []
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def write_runs(path: Path, chosen: list[dict[str, str]]) -> Path:
    """Some of the runs, as a file of job records and labels."""
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(chosen[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(chosen)
    return path
