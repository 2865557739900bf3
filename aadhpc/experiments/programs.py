"""The programs that a campaign runs: the built-in ones, and a site's own from a YAML list."""

import re
import shlex
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from types import ModuleType
from typing import Annotated, Literal

from msgspec import Meta
from msgspec.structs import replace

from aadhpc.core.config import Section, read_settings, validated
from aadhpc.core.errors import InputError, listing, suggestion
from aadhpc.experiments.node import decoys, gpu, ordinary

VERSION = 1

Count = Annotated[int, Meta(ge=1, le=100_000)]
LabelName = Literal["normal", "abuse"]

# sbatch's options that the plan decides, or that would make one job into several or none.
_RESERVED_FLAGS = (
    *("array", "cpus-per-task", "exclusive", "job-name", "nodes", "ntasks", "ntasks-per-node", "time"),
    *("clusters", "requeue", "test-only", "time-min", "wait", "wrap"),
)


class Program(Section, frozen=True):
    name: Annotated[str, Meta(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.+-]{0,63}\Z")]
    label: LabelName
    command: Annotated[str, Meta(min_length=1)]
    sbatch: tuple[str, ...] = ()
    nodes: Count | None = None
    tasks: Count | None = None
    cpus: Count = 1
    repeat: bool = False
    own_launcher: bool = False
    gpu: bool = False

    @property
    def can_host(self) -> bool:
        """Whether it is normal work that fits in any other program's allocation, given a GPU if it needs one."""
        needs = self.sbatch or self.nodes or self.tasks or self.cpus > 1 or self.own_launcher
        return self.label == "normal" and not needs


class ProgramList(Section, frozen=True):
    version: int = VERSION
    built_in: bool = True
    programs: tuple[Program, ...] = ()


def source_of(module: ModuleType) -> str:
    return Path(str(module.__file__)).read_text()


def built_in_programs() -> list[Program]:
    kinds: list[tuple[ModuleType, LabelName]] = [(decoys, "abuse"), (ordinary, "normal")]
    of_gpus: list[tuple[Iterable[str], LabelName]] = [(gpu.DECOYS, "abuse"), (gpu.ORDINARY, "normal")]
    return [
        *(Program(name, label, _command(module, name)) for module, label in kinds for name in module.PROGRAMS),
        *(Program(name, label, _command(gpu, name), gpu=True) for names, label in of_gpus for name in names),
    ]


def _command(module: ModuleType, name: str) -> str:
    return "exec " + shlex.join(["python3", "-c", source_of(module), name])


def load_programs(path: Path | None) -> list[Program]:
    """A command from the list finds the list's own folder in $AAD_FILES."""
    if path is None:
        return built_in_programs()
    listed = validated(read_settings(path, VERSION, "the list of programs", "etc/campaign.yaml"), ProgramList, path)
    programs = built_in_programs() if listed.built_in else []
    preamble = f"export AAD_FILES={shlex.quote(str(path.resolve().parent))}\n"
    for program in listed.programs:
        check_sbatch_flags(program.sbatch, f"{path}: {program.name}")
        programs.append(replace(program, command=preamble + program.command))
    if repeated := [name for name, count in Counter(program.name for program in programs).items() if count > 1]:
        raise InputError(f"{path}: more than one program, built-in ones included, is named {listing(repeated)}")
    if not programs:
        raise InputError(f"{path} lists no program, and turns the built-in ones off")
    return programs


def choose_programs(programs: Sequence[Program], names: Sequence[str] | None, *, on_gpus: bool) -> list[Program]:
    """Those that are named, or else all that do, or do not, need a GPU."""
    if names is None:
        if not (chosen := [program for program in programs if program.gpu == on_gpus]):
            raise InputError("no program has `gpu: true`" if on_gpus else "every program needs a GPU; give --gpu")
        return chosen
    known = [program.name for program in programs]
    for name in names:
        if name not in known:
            raise InputError(f"there is no program {name!r}. {suggestion(name, known)}")
    return [program for program in programs if program.name in names]


def check_sbatch_flags(flags: Iterable[str], where: str) -> None:
    for flag in flags:
        if not (found := re.fullmatch(r"--([a-z][a-z-]*)(=[^\0]*)?", flag)):
            raise InputError(f"{where}: write the sbatch flag {flag!r} in its long form, such as --gres=gpu:1")
        # sbatch takes abbreviations.
        if any(reserved.startswith(found[1]) for reserved in _RESERVED_FLAGS):
            raise InputError(
                f"{where}: --{found[1]} is the campaign's to set; a program's size goes in its nodes, tasks and cpus"
            )
