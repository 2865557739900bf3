"""Finding runs by the ids that people type."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from aadhpc.core.job import Job
from aadhpc.core.times import iso


def time_covered(jobs: Sequence[Job]) -> tuple[float, float | None]:
    """From the first start to the last end; open-ended if one of them still runs."""
    ends = [job.end for job in jobs]
    return min(job.start or 0 for job in jobs), None if None in ends else max(end or 0 for end in ends)


def within(jobs: Iterable[Job], first: float | None, last: float | None) -> list[Job]:
    return [
        job
        for job in jobs
        if (first is None or job.end is None or job.end >= first)
        and (last is None or (job.start or job.submit or 0) < last)
    ]


def summary_of(jobs: Sequence[Job]) -> str:
    """How many there are, with the range of their ids and times."""
    ids = sorted({job.parent_id for job in jobs} - {""}, key=lambda job_id: (len(job_id), job_id))
    times = [time for job in jobs for time in (job.start, job.end) if time is not None]
    summary = f"{len(jobs):,} job{'s' * (len(jobs) != 1)}"
    summary += f" with ids from {ids[0][:40]} to {ids[-1][:40]}" if ids else " with no ids" * bool(jobs)
    return summary + (f", between {iso(min(times))} and {iso(max(times))}" if times else "")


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
