"""Finding out which program a process runs. Any of this can block for as long as the process's owner likes."""

import contextlib
import os
import time
from collections import Counter
from dataclasses import dataclass, field
from typing import Literal

from aadhpc.core.evidence import LONGEST_COMMAND, LONGEST_PATH, Executable, Library, Match, Script, cut
from aadhpc.probe.contents import HASHED_AT_FIRST, LARGEST_FILE, Content, Contents
from aadhpc.probe.identities import MOST_LIBRARIES, bounded
from aadhpc.probe.interpreters import Invocation, Language, Named, is_worker, language_named, script_of
from aadhpc.probe.mappings import DELETED, MEMFD
from aadhpc.probe.processes import Process
from aadhpc.probe.reach import Reach

_MOST_COMMAND_BYTES = _MOST_ENVIRONMENT_BYTES = 256 << 10
_VARIABLES = (b"PWD=", b"PYTHONPATH=", b"CLASSPATH=")
# A file server's clock may differ a little.
_CHANGE_SLACK_SECONDS = 2


def as_text(name: str | bytes, longest: int = LONGEST_PATH) -> str:
    return cut(os.fsencode(name)[: 4 * longest + 4].decode(errors="backslashreplace"), longest)


@dataclass(slots=True, eq=False)
class Program:
    """An executable with its script, and what its processes have done since `first`."""

    uid: int
    path: str
    origin: Literal["file", "deleted", "memory"]
    content: Content
    language: Language | None
    command: str | None = None
    script: Script | None = None
    matches: tuple[Match, ...] = ()
    peers: tuple[str, ...] = ()
    first: float | None = None
    last: float = 0
    cpu: float = 0
    searching: float = 0
    seconds_in: Counter[str] = field(default_factory=Counter)
    scan_at: float = 0

    @property
    def key(self) -> object:
        return self.content if self.content.size else self.path, self.script and self.script.sha256

    def see(self, moment: float) -> None:
        self.first, self.last = self.first or moment, moment

    def executable(self) -> Executable:
        placed = self.seconds_in.total()
        shares = [(path, round(seconds / placed, 3)) for path, seconds in self.seconds_in.most_common(MOST_LIBRARIES)]
        found = Executable(
            self.path,
            self.content.sha256 or "",
            self.origin,
            round(self.cpu, 2),
            round(self.searching, 2),
            self.command,
            bool(self.language or self.content.language),
            self.script,
            tuple(Library(path, share) for path, share in shares if share),
            self.peers,
            self.matches,
        )
        return bounded(found)


class Inquiry:
    """One look at one process."""

    def __init__(self, process: Process, contents: Contents) -> None:
        self._process, self._contents, self._reach = process, contents, Reach(process)
        self.command = process.read_all("cmdline", _MOST_COMMAND_BYTES)
        self._words = os.fsdecode(self.command).removesuffix("\0").split("\0")
        self._environment: dict[str, str] = {}
        self._matches: list[Match] = []
        self._read_at = 0.0

    def is_part_of(self, parent: Process) -> bool:
        """A fork runs its parent's script, whatever has become of the file, and so does a worker of a pool."""
        with contextlib.suppress(OSError):
            if parent.status().uid == self._reach.uid and parent.link("exe") == self._process.link("exe"):
                is_fork = parent.read("auxv") == self._process.read("auxv")
                is_alike = is_fork and parent.read_all("cmdline", _MOST_COMMAND_BYTES) == self.command
                return is_alike or is_worker(self._words)
        return False

    def program(self, other_until: float, *, may_hash: bool) -> Program:
        """The process was last seen to run another program at `other_until`."""
        path, uid, content, is_deleted = self._process.link("exe"), self._reach.uid, Content(sha256=""), None
        with contextlib.suppress(PermissionError), self._process.opened("exe") as descriptor:
            content, is_deleted = self._contents.of(descriptor, uid), not os.fstat(descriptor).st_nlink
            if may_hash:
                content.hash_more(descriptor, self._process, is_program=True, most=HASHED_AT_FIRST)
        origin: Literal["file", "deleted", "memory"] = "file"
        if path.endswith(DELETED) and is_deleted is not False:
            path, origin = path.removesuffix(DELETED), "memory" if path.startswith(MEMFD) else "deleted"
        program = Program(uid, as_text(path), origin, content, content.language or language_named(path))
        if program.language and may_hash and len(self.command) < _MOST_COMMAND_BYTES:
            self._read_at = max(self._started(), other_until)
            variables = self._process.read_all("environ", _MOST_ENVIRONMENT_BYTES).split(b"\0")
            pairs = (os.fsdecode(one).partition("=") for one in variables if one.startswith(_VARIABLES))
            self._environment = {name: value for name, _, value in pairs}
            program.script = script_of(program.language, Invocation(self._words, self._environment, self._find))
        program.command = as_text(self.command.rstrip(b"\0").replace(b"\0", b" "), LONGEST_COMMAND)
        program.matches = tuple(dict.fromkeys(self._matches))
        return program

    def _started(self) -> float:
        ticks = int(self._process.read("stat").rpartition(b")")[2].split()[19])
        return time.time() - time.clock_gettime(time.CLOCK_BOOTTIME) + ticks / os.sysconf("SC_CLK_TCK")

    def _find(self, name: str, is_program: bool) -> Named | None:
        """The process may have left the folder that it began in, which a shell notes in PWD."""
        here, there = self._process.link("cwd"), self._environment.get("PWD", "")
        paths = dict.fromkeys(os.path.join(folder, name) for folder in (here, there) if folder)  # noqa: PTH118
        if not (files := [file for path in paths if (file := self._read(path, is_program=is_program))]):
            return None
        return files[0] if files[0].sha256 == files[-1].sha256 else files[0]._replace(sha256="")

    def _read(self, path: str, *, is_program: bool) -> Named | None:
        with contextlib.suppress(OSError), self._reach.file(path) as descriptor:
            content = self._contents.of(descriptor, self._reach.uid)
            if content.changed > self._read_at + _CHANGE_SLACK_SECONDS or not content.size:
                return Named(path, "")
            content.hash_more(descriptor, self._process, is_program=is_program, most=LARGEST_FILE)
            self._matches += self._contents.in_script(content, descriptor)
            return Named(as_text(os.path.normpath(path)), content.sha256 or "", content.language)
        return None
