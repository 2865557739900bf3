"""Finding runs by the ids that people type."""

from collections import defaultdict
from collections.abc import Iterable

from aadhpc.core.job import Job


class JobIndex:
    def __init__(self, jobs: Iterable[Job]) -> None:
        self._shown: dict[str, list[Job]] = defaultdict(list)
        self._raw: dict[str, list[Job]] = defaultdict(list)
        for job in jobs:
            for name in {job.job_id, job.parent_id}:
                self._shown[name].append(job)
            self._raw[job.raw_id].append(job)

    def find(self, job_id: str) -> list[Job]:
        """As in sacct: every run of the job, and every task or component if the id is a parent's."""
        return self._shown.get(job_id) or self._raw.get(job_id, [])
