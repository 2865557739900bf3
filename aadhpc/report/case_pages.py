"""What the pages say of cases, and the commands with which a reviewer settles a case or a job."""

import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from aadhpc.review.cases import ranked
from aadhpc.scoring.subjects import can_be_allowed
from aadhpc.store.cases import Case, Cases
from aadhpc.store.verdicts import VerdictStore


class CaseLine(NamedTuple):
    case: Case
    is_new: bool

    @property
    def user(self) -> str:
        return self.case.user


class Command(NamedTuple):
    when: str
    text: str


@dataclass
class CasePages:
    """Cases that were opened after `new_since` are new. Without that, the store lasts only for this report.

    `flags` make a command use the same store as the report.
    """

    store: VerdictStore
    new_since: float | None
    flags: Sequence[str] = ()

    def __post_init__(self) -> None:
        self.cases = Cases(self.store)
        self._every = {case.id: case for case in self.cases.find(("open", "allowed", "confirmed"))}
        self._shown: dict[int, Case] = {}

    def of_runs(self, runs: Iterable[str]) -> dict[str, Case]:
        """Those cases are then among the report's `lines`."""
        found = {run: case for run, case_id in self.cases.of_runs(runs).items() if (case := self._every.get(case_id))}
        self._shown |= {case.id: case for case in found.values()}
        return found

    def lines(self) -> list[CaseLine]:
        since = self.new_since
        return [CaseLine(case, since is not None and case.opened_at > since) for case in ranked(self._shown.values())]

    def count_open_elsewhere(self) -> int:
        return sum(case.state == "open" and case.id not in self._shown for case in self._every.values())

    def commands(self, case: Case | None, record: Mapping[str, Any] | None = None) -> list[Command]:
        """A blank --why is refused, so one that is pasted unread does nothing."""
        if self.new_since is None:
            return []

        def command(when: str, *words: object, last: str = '--why ""') -> Command:
            return Command(when, f"{shlex.join(['aad', *map(str, words), *self.flags])} {last}")

        commands = []
        if case and case.state == "open":
            quiet = ", and keep the user's reruns quiet" * can_be_allowed(case.subject)
            commands += [
                command(f"If it is benign, close case {case.id}{quiet}", "cases", "allow", case.id),
                command(f"If it is abuse, confirm case {case.id}", "cases", "confirm", case.id),
            ]
        elif record:
            labels = (label for label in ("normal", "abuse") if not (record["reviewer"] and label == record["label"]))
            commands += [command(f"If this job is {label}", "label", record["job_id"], label) for label in labels]
        if case and not record:
            commands.append(command("To hand it on", "cases", "export", case.id, last=f"--out case-{case.id}"))
        return commands


def program_of(case: Case) -> str:
    """A job's name must not pass for that of a program."""
    subject = case.subject
    if subject.path or not subject.name:
        return subject.name or "unknown"
    known_by = {"batch-script": "the batch script of ", "job-name": "jobs named "}
    return known_by.get(subject.known_by, "") + subject.name
