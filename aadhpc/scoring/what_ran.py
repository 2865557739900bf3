"""Two examiners, which say what a job ran: one from Slurm's record, and one from what the probe saw."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from msgspec import structs

from aadhpc.core.config import EvidenceConfig
from aadhpc.core.errors import UnavailableError, listing
from aadhpc.core.evidence import (
    LONGEST_COMMAND,
    LONGEST_PATH,
    LONGEST_SCRIPT,
    Evidence,
    Executable,
    Match,
    Sightings,
    Subject,
    Submission,
    cut,
)
from aadhpc.core.job import Job
from aadhpc.core.times import iso
from aadhpc.core.verdict import Finding, Program, Verdict
from aadhpc.scoring.neighbours import Neighbours
from aadhpc.scoring.pair import Pair
from aadhpc.scoring.subjects import fingerprint, workers_of

if TYPE_CHECKING:
    from aadhpc.signatures.scanner import Signatures

# Of arrays and of running jobs, which are asked about again and again. The bound is in characters.
_REMEMBERED = 32 << 20


class _Read(NamedTuple):
    script: str
    fingerprint: str
    matches: tuple[Match, ...]


class AsSubmitted:
    """`script_of` gives a job's batch script, or nothing."""

    failure = "its script was not examined"

    def __init__(self, config: EvidenceConfig, script_of: Callable[[Job], str]) -> None:
        self._config, self._script_of = config, script_of
        self._remembered: dict[tuple[object, ...], _Read] = {}
        self._size = 0

    def check(self) -> None:
        """A bad rule is named when the rules are loaded, and stops nothing."""

    def examine(self, verdict: Verdict, pair: Pair, neighbours: Neighbours) -> Verdict:
        job, keeps = verdict.job, self._config.command_lines
        if job.start is None or not job.nodes:
            return verdict
        line = job.submit_line or job.extra.get("SubmitLine", "")
        try:
            read = self._read(job, line)
        except UnavailableError as error:  # a sacct that always refuses must not hold back every verdict
            read, verdict = self._scanned(line, ""), verdict.remarking(f"{self.failure}: {error}")
        submission = Submission(
            name=cut(job.name, LONGEST_PATH),
            submit_line=cut(line, LONGEST_COMMAND) * keeps,
            work_dir=cut(job.work_dir or job.extra.get("WorkDir", ""), LONGEST_PATH),
            cpus=job.cpus,
            gpus=job.gpus,
            seconds=(job.end or job.start) - job.start,
            **read._asdict(),
        )
        findings = _signed(read.matches, "its batch script or submit line")
        return replace(verdict, evidence=Evidence(submission)).with_findings(*findings)

    def _read(self, job: Job, line: str) -> _Read:
        key = job.cluster, job.parent_id, job.user, line, job.submit if job.parent_id == job.job_id else None
        if not (read := self._remembered.get(key)):
            read = self._scanned(line, self._script_of(job))
            if self._size > _REMEMBERED:
                self._remembered, self._size = {}, 0
            self._remembered[key], self._size = read, self._size + len(read.script) + len(line) + 500
        return read

    def _scanned(self, line: str, script: str) -> _Read:
        texts = (text.encode(errors="replace") for text in (script, line) if text)
        matches = tuple(dict.fromkeys(match for text in texts for match in self._signatures.in_script(text)))
        code = script or "".join(line.partition(" --wrap")[1:])
        return _Read(cut(script, LONGEST_SCRIPT) * self._config.command_lines, code and fingerprint(code), matches)

    @cached_property
    def _signatures(self) -> "Signatures":
        from aadhpc.signatures.scanner import Signatures

        return Signatures(Path(self._config.rules) if self._config.rules else None)


@dataclass
class AsProbed:
    """`read` takes a raw job id, nodes, a start and an end, and gives what the probes saw."""

    config: EvidenceConfig
    read: Callable[[str, Sequence[str], float, float | None], tuple[Executable, ...]]
    sightings: Callable[[Job, Subject], Sightings | None] = lambda *_: None
    failure = "what it ran is not known"

    def check(self) -> None:
        """The probes may not have made the folder yet."""

    def examine(self, verdict: Verdict, pair: Pair, neighbours: Neighbours) -> Verdict:
        job = verdict.job
        nodes = sorted(job.nodes, key=lambda node: node != verdict.node)
        if job.start is None or not (seen := self.read(job.raw_id, nodes, job.start, job.end)):
            return verdict
        if not self.config.command_lines:
            seen = tuple(structs.replace(one, command=None) for one in seen)
        evidence = Evidence(verdict.evidence.submission if verdict.evidence else Submission(job.name), seen)
        findings = [finding for one in seen for finding in _signed(one.matches, one.path)]
        findings += [
            Finding("remote-peer", f"{one.path} was connected to {listing(one.peers, 3)}, outside the cluster")
            for one in seen
            if one.peers
        ]
        news = [new for subject in workers_of(evidence) if (new := self._novelty(job, subject))]
        return replace(
            verdict,
            evidence=evidence,
            program=Program(seen[0].path, seen[0].sha256),
            novelty=max((novelty for novelty, _ in news), default=0),
        ).with_findings(*findings, *(finding for _, finding in news))

    def _novelty(self, job: Job, subject: Subject) -> tuple[int, Finding] | None:
        if not (sightings := self.sightings(job, subject)) or sightings.by_user:
            return None
        began = iso(min(sightings.since or job.start or 0, job.start or 0)) or ""
        text = f"{subject.name} is new for {'this user' if sightings.by_anyone else 'the site'}"
        return 1 if sightings.by_anyone else 2, Finding("new-program", f"{text}, in records from {began[:10]} on")


def _signed(matches: Iterable[Match], where: str) -> Iterator[Finding]:
    return (Finding("signature", f"{one.description}: the rule {one.rule} matches {where}") for one in matches)
