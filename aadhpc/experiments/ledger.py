"""What a campaign has submitted and how each job ended: its state file, and the labels file that follows from it."""

import csv
import io
import secrets
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from aadhpc.core.errors import InputError
from aadhpc.core.files import beside, write_atomically
from aadhpc.core.manifest import read_manifest, write_manifest
from aadhpc.experiments.plan import PlannedJob

VERSION = 1


class Entry(Struct):
    """`job_id` is None from just before sbatch runs until its answer is known."""

    job: PlannedJob
    submitted: float
    job_id: str | None = None
    ended: bool = False
    problem: str | None = None

    @property
    def labelled(self) -> bool:
        return self.ended and self.problem is None


class _State(Struct):
    version: int
    token: str
    entries: dict[int, Entry]


class Ledger:
    def __init__(self, labels: Path, plan: Sequence[PlannedJob]) -> None:
        self.labels = labels
        self.path = beside(labels, "state")
        self._state = self._read()
        self.entries = self._state.entries
        planned = {job.number: job for job in plan}
        if any(planned.get(number) != entry.job for number, entry in self.entries.items()):
            raise InputError(
                f"{labels} belongs to a campaign with other settings; repeat its command to resume it, "
                "or choose another --out"
            )

    def job_name(self, job: PlannedJob) -> str:
        """Unique, so that a job can be found again if sbatch's answer is lost."""
        return f"aad-campaign-{self._state.token}-{job.number}"

    def in_queue(self) -> list[Entry]:
        return [entry for entry in self.entries.values() if not entry.ended]

    def save(self) -> None:
        write_manifest(self.path, self._state)

    def write_labels(self) -> None:
        rows = [{"job_id": entry.job_id, **entry.job.describe()} for entry in self.entries.values() if entry.labelled]
        if rows:
            text = io.StringIO()
            writer = csv.DictWriter(text, list(rows[0]), lineterminator="\n")
            writer.writeheader()
            writer.writerows(rows)
            write_atomically(self.labels, text.getvalue().encode())

    def _read(self) -> _State:
        if not self.path.exists():
            if self.labels.exists():
                raise InputError(f"{self.labels} already exists and has no {self.path.name}; choose another --out")
            return _State(VERSION, secrets.token_hex(3), {})
        return read_manifest(self.path, _State, newest=VERSION, what="campaign", fix="choose another --out")
