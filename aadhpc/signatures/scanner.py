"""Applies our rules and a site's own to a process's memory and to scripts."""

import logging
import math
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

import yara

from aadhpc.core.errors import first_line
from aadhpc.core.evidence import Match, cut
from aadhpc.signatures.commands import commands_in
from aadhpc.signatures.site_rules import compiled, read_site_rules

log = logging.getLogger(__name__)

OUR_RULES = Path(__file__).parent / "rules"
# In bytes.
MOST_MEMORY, MOST_SCRIPT = 256 << 20, 256 << 10
_BATCH, _OVERLAP = 16 << 20, 1 << 20
# For one call. Ours and the site's have this much each, so a slow rule of the site's cannot starve ours.
MEMORY_SECONDS, SCRIPT_SECONDS = 10, 2
_LONGEST_DESCRIPTION = 200


class Signatures:
    """Threads may share one. A scan never raises for its input: at its time limit it logs, and gives what it found."""

    def __init__(self, site_rules: Path | None = None) -> None:
        self._ours = {path.stem: compiled({"ours": path.read_text("utf-8")}) for path in OUR_RULES.glob("*.yar")}
        self._sites, self.problems = read_site_rules(site_rules) if site_rules else (None, [])
        for problem in self.problems:
            log.warning("%s", problem)

    def in_memory(self, chunks: Iterable[bytes]) -> tuple[Match, ...]:
        """Feed it one process's code and constants: the mappings that are executable or read-only, of its executable
        first, then the anonymous ones (where a packed program unpacks itself), then its libraries'. Keep each file's in
        the order of their addresses. Leave out the heap, the stack, other writable data and mapped files that have no
        code, because a program that only copies, compiles or studies a miner holds its text there.

        The pieces are joined and scanned 16 MiB at a time, with an overlap, so a rule's strings may lie in different
        pieces, but not far apart. Nothing after the first MOST_MEMORY bytes is asked for.
        """
        ours, sites = _Scan("memory", MEMORY_SECONDS), _Scan("memory", MEMORY_SECONDS)
        for batch in _batches(chunks):
            ours.apply(self._ours["memory"], batch)
            sites.apply(self._sites, batch)
            if ours.is_over:
                break
        return tuple(dict.fromkeys([*ours.matches, *sites.matches]))

    def in_script(self, text: bytes) -> tuple[Match, ...]:
        """For a script in any language, or a command line with spaces or NULs between its words.

        Our rules see only what it would do, without its comments and messages. A site's rules see all of it.
        """
        text = text[:MOST_SCRIPT].replace(b"\0", b" ")
        ours, sites = _Scan("script", SCRIPT_SECONDS), _Scan("script", SCRIPT_SECONDS)
        commands = commands_in(text)
        ours.apply(self._ours["script"], b"\n".join(commands))
        for command in dict.fromkeys(commands):
            if b" -" in command:
                ours.apply(self._ours["command"], command)
        sites.apply(self._sites, text)
        return tuple(dict.fromkeys([*ours.matches, *sites.matches]))


class _Scan:
    """The matches in one process or script, and the time that is left for it."""

    def __init__(self, place: str, seconds: float) -> None:
        self._place, self._seconds_left = place, seconds
        self.matches: list[Match] = []
        self.is_over = False

    def apply(self, rules: yara.Rules | None, data: bytes | bytearray) -> None:
        if rules is None or self.is_over:
            return
        started = time.monotonic()
        try:
            if self._seconds_left <= 0:
                raise yara.TimeoutError("scanning timed out")
            found = rules.match(
                data=data,
                fast=True,
                timeout=math.ceil(self._seconds_left),
                warnings_callback=_carry_on,
                console_callback=_carry_on,
            )
        except yara.Error as error:
            log.warning("the search for signatures in a job's %s ended early: %s", self._place, first_line(error))
            self.is_over = True
            return
        self._seconds_left -= time.monotonic() - started
        self.matches += [
            Match(one.rule, cut(str(one.meta.get("description") or "a site's own signature"), _LONGEST_DESCRIPTION))
            for one in found
            if one.meta.get("applies_to", self._place) == self._place
        ]


def _carry_on(*_: object) -> int:
    return int(yara.CALLBACK_CONTINUE)


def _batches(chunks: Iterable[bytes]) -> Iterator[bytearray]:
    """Each is valid until the next is asked for."""
    batch, left, is_new = bytearray(), MOST_MEMORY, False
    for chunk in chunks:
        batch += chunk[:left]
        left, is_new = left - len(chunk), True
        if left <= 0:
            break
        if len(batch) >= _BATCH:
            yield batch
            batch, is_new = batch[-_OVERLAP:], False
    if is_new:
        yield batch
