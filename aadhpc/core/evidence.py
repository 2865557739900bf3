"""What a job ran. All of its text is the job's owner's, so it is cut at these lengths and never trusted."""

from typing import Literal

from msgspec import Struct

# In characters.
LONGEST_PATH, LONGEST_COMMAND, LONGEST_SCRIPT = 1024, 4096, 65_536


def cut(text: str, longest: int) -> str:
    return text if len(text) <= longest else text[: longest - 1] + "…"


class Match(Struct, frozen=True):
    """A YARA rule that matched. `description` says what it knows, such as `John the Ripper, a password cracker`."""

    rule: str
    description: str


class Library(Struct, frozen=True):
    """`share` is of its program's samples."""

    path: str
    share: float


class Script(Struct, frozen=True):
    """What an interpreter was told to run. Code that was given on the command line has no `path`."""

    path: str
    sha256: str


class Executable(Struct, frozen=True):
    """The processes of one job that ran one program, or one script of an interpreter.

    `sha256` is empty if the file could not be read. `searching_seconds` is the part of `cpu_seconds` that looked like
    a search. `command` is None where the site keeps no command lines. `peers` are addresses outside the cluster.
    """

    path: str
    sha256: str
    origin: Literal["file", "deleted", "memory"] = "file"
    cpu_seconds: float = 0
    searching_seconds: float = 0
    command: str | None = None
    is_interpreter: bool = False
    script: Script | None = None
    libraries: tuple[Library, ...] = ()
    peers: tuple[str, ...] = ()
    matches: tuple[Match, ...] = ()


class Submission(Struct, frozen=True):
    """What Slurm knows. Text that it lacks, or that the site does not keep, is empty.

    `fingerprint` is of the batch script, and `matches` were found in that or in the submit line.
    """

    name: str = ""
    submit_line: str = ""
    work_dir: str = ""
    cpus: int | None = None
    gpus: int = 0
    seconds: float = 0
    script: str = ""
    fingerprint: str = ""
    matches: tuple[Match, ...] = ()


class Evidence(Struct, frozen=True):
    """The busiest of the `executables` is first. There are none without the probe."""

    submission: Submission
    executables: tuple[Executable, ...] = ()


class Subject(Struct, frozen=True):
    """What a case is about, and what a rule allows. Jobs with the same `key` ran the same thing.

    `name` is for a person. `path` and `sha256` are those of the executable, if the probe saw one.
    """

    known_by: Literal["executable", "script", "batch-script", "job-name", "nothing"]
    key: str
    name: str
    path: str | None = None
    sha256: str | None = None


class Sightings(Struct, frozen=True):
    """Whether a program had run before a job began. The store's records of programs go back to `since`."""

    by_user: bool
    by_anyone: bool
    since: float | None
