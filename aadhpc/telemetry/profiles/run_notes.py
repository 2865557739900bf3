"""What a profile folder knew about each run besides its samples, kept in the archive beside them."""

from pathlib import Path

import msgspec
from msgspec import Struct

from aadhpc.core.job import Job
from aadhpc.tables.reader import read_errors
from aadhpc.telemetry.profiles.tally import Tallies
from aadhpc.telemetry.source import BlindSpot


class CopiedProfile(Struct, frozen=True):
    """A file whose every row is in the archive. `path` is relative to the profile folder."""

    path: str
    bytes: int
    modified_ns: int


class RunNotes(Struct, frozen=True):
    nodes: tuple[str, ...]
    blind_spots: dict[str, tuple[BlindSpot, ...]]
    copied: tuple[CopiedProfile, ...]
    tallies: Tallies | None = None

    @staticmethod
    def key(job: Job) -> str:
        """Without the cluster, which a file of job records may not name."""
        return f"{job.raw_id}/{job.start or 0:.0f}"


def read_run_notes(path: Path) -> dict[str, RunNotes]:
    with read_errors(path):
        return msgspec.json.decode(path.read_bytes(), type=dict[str, RunNotes])
