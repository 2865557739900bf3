"""A sample of a site's recent jobs, which takes the same memory however many there were."""

import hashlib
import itertools
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from aadhpc.core.archive import is_archive
from aadhpc.core.job import Job
from aadhpc.core.times import DAY, HOUR
from aadhpc.jobs.sources import is_live
from aadhpc.scoring.subjects import without_numbers
from aadhpc.site import Site


class Period(NamedTuple):
    """Without `since`, it is `days` long. Without `until`, it ends now, or with the last job of a file."""

    since: float | None
    until: float | None
    days: float

    def bounds(self, site: Site) -> tuple[int, int]:
        """The first second of it, and the last."""
        last = time.time() if self.until is None else self.until
        if self.until is None and _is_file(site):
            last = max((job.end or 0 for job in site.job_records().runs_between(None, None) if job.finished), default=0)
        return int(last - self.days * DAY if self.since is None else self.since), int(last)


class Sample(NamedTuple):
    """`jobs` were drawn from `of_jobs`, which are of `of_kinds` kinds and ended within `days`."""

    jobs: list[Job]
    of_jobs: int
    of_kinds: int
    days: float


def kind_of(job: Job) -> str:
    """What would share a case, as far as job records tell: one user's jobs whose names differ only in numbers."""
    return f"{job.user}/{without_numbers(job.name)}" if job.user else f"/{job.parent_id}"


def draw_sample(jobs: Iterable[Job], most: int) -> Sample:
    """A job of each kind comes before a second of any, so that one user's flood of jobs does not crowd out the rest."""
    kept, kinds, count, first, last = list[Job](), set[int](), 0, float("inf"), 0.0
    for job in jobs:
        kept.append(job)
        kinds.add(hash(kind_of(job)))
        count, first, last = count + 1, min(first, job.end or 0), max(last, job.end or 0)
        if len(kept) >= 4 * most:
            kept = _thinned(kept, most)
    return Sample(_thinned(kept, most), count, len(kinds), max((last - first) / DAY, 1))


def _thinned(jobs: Iterable[Job], most: int) -> list[Job]:
    """By lots that depend only on the job, so that thinning as they come gives what thinning once would."""
    by_kind = defaultdict(list)
    for job in sorted(jobs, key=lambda job: _lot(job.key)):
        by_kind[kind_of(job)].append(job)
    turns = itertools.zip_longest(*(by_kind[kind] for kind in sorted(by_kind, key=_lot)))
    return list(itertools.islice((job for turn in turns for job in turn if job), most))


def _lot(text: str) -> bytes:
    return hashlib.sha256(ascii(text).encode()).digest()


def ended_in(site: Site, first: int, last: int) -> Iterator[Job]:
    """The runs that ended in those seconds. Those from accounting lack their steps, which `with_steps` adds."""
    read: Callable[[int, int], list[Job]] = site.job_records().runs_between
    seconds = max(last + 1 - first, 1) if _is_file(site) else DAY
    if _is_accounting(site):
        # slurmdbd answers each question in one piece, so it gets small ones.
        read, seconds = site.accounting.runs_ended, HOUR
    for start, stop in itertools.pairwise([*range(first, last + 1, seconds), last + 1]):
        yield from (job for job in read(start, stop) if job.finished and job.span and start <= job.span[1] < stop)


def with_steps(site: Site, jobs: list[Job]) -> list[Job]:
    if not _is_accounting(site):
        return jobs
    whole = {run.key: run for run in site.job_records().runs_of(sorted({job.job_id for job in jobs}))}
    return [whole.get(job.key, job) for job in jobs]


def _is_accounting(site: Site) -> bool:
    return site.jobs_location is None or is_live(site.jobs_location)


def _is_file(site: Site) -> bool:
    location = site.jobs_location or ""
    return not (_is_accounting(site) or "://" in location or is_archive(Path(location)))
