"""What the store holds about a job that is being explained: its verdict, its case, and what it ran."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from aadhpc.core.evidence import Evidence
from aadhpc.report import wording
from aadhpc.report.terminal import paragraph
from aadhpc.review.explanation import Explanation
from aadhpc.store.cases import Case, Cases
from aadhpc.store.verdicts import VerdictStore


class Filed(NamedTuple):
    record: dict[str, Any] | None = None
    case: Case | None = None
    evidence: Evidence | None = None

    def added_to(self, explanation: Explanation) -> Explanation:
        """The probe's files and Slurm's copy of the script expire sooner than a suspect job's evidence does."""
        verdict = explanation.verdict
        notes = [note] if self.record and (note := wording.difference(self.record, verdict)) else []
        if self.evidence and verdict.reason != "exempt" and _knows(self.evidence) > _knows(verdict.evidence):
            verdict = replace(verdict, evidence=self.evidence)
            notes.append("What it ran is shown as it was stored when the job was flagged.")
        return replace(explanation, verdict=verdict, notes=(*notes, *explanation.notes))

    def as_record(self) -> dict[str, Any]:
        return {"stored": self.record, "case": self.case and self.case.id}

    def lines(self, explanation: Explanation, flags: str) -> Iterator[str]:
        """`flags` are added to each command."""
        record, case = self.record, self.case
        if record and wording.why(record) != wording.why(explanation.verdict.as_record()):
            yield from paragraph([f"Its stored verdict is {record['verdict']}.", wording.why(record)])
        if case:
            yield from paragraph([f"It is in case {case.id}, which is {case.state}:"])
            yield f"  aad cases show {case.id}{flags}"
            if case.state == "open":
                yield from (f'  aad cases {verb} {case.id}{flags} --why "..."' for verb in ("allow", "confirm"))


def filed_in(store: VerdictStore, runs: Sequence[str]) -> dict[str, Filed]:
    cases = Cases(store)
    numbers = cases.of_runs(runs)
    by_number = {number: cases.get(number) for number in set(numbers.values())}
    return {
        run: Filed(stored.record, by_number[numbers[run]] if run in numbers else None, cases.evidence(run))
        for run in runs
        if (stored := store.current(run))
    }


def _knows(evidence: Evidence | None) -> tuple[bool, ...]:
    return (bool(evidence.executables), bool(evidence.submission.script)) if evidence else ()
