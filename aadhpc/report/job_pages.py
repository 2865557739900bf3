"""What a flagged job's page says beyond its stored verdict. Whatever cannot be had is said, and stops nothing."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from aadhpc.core.errors import AadError, InputError, UnavailableError
from aadhpc.core.evidence import LONGEST_PATH, Evidence, Submission, cut
from aadhpc.core.job import Job
from aadhpc.report.pages import file_stem
from aadhpc.report.wording import difference
from aadhpc.review.explainer import Explainer
from aadhpc.review.explanation import Explanation
from aadhpc.scoring.neighbours import find_neighbours
from aadhpc.site import Site
from aadhpc.slurm.accounting import JobSource
from aadhpc.store.snapshot import Flagged

# Each may have waited out a time limit, and the rest would too.
_FAILURES_IN_A_ROW = 3

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class JobPage:
    run: str
    scored_at: float
    record: dict[str, Any]
    job: Job | None
    explanation: Explanation | None = None
    notes: tuple[str, ...] = ()

    @property
    def evidence(self) -> Evidence | None:
        """For a job whose evidence is not stored: what scoring it again has found, or else what its record says."""
        if self.explanation and self.explanation.verdict.evidence:
            return self.explanation.verdict.evidence
        if not (job := self.job) or not job.span:
            return None
        folder, seconds = cut(job.work_dir, LONGEST_PATH), job.span[1] - job.span[0]
        return Evidence(Submission(work_dir=folder, cpus=job.cpus, gpus=job.gpus, seconds=seconds))

    @property
    def file_name(self) -> str:
        return f"job-{file_stem(self.record['job_id'], self.run)}.html"


class JobPages:
    """Without an `explainer`, `no_plots` says why there is none."""

    def __init__(self, records: JobSource, explainer: Explainer | None, no_plots: str = "") -> None:
        self._records, self._explainer, self._no_plots = records, explainer, no_plots
        self._no_records = ""
        self._failures = 0

    def look_up(self, flagged: Sequence[Flagged]) -> list[JobPage]:
        jobs = {}
        if not self._no_records:
            try:
                jobs = {
                    job.key: job for job in self._records.runs_of(sorted({one.record["raw_id"] for one in flagged}))
                }
            except AadError as error:
                log.warning("going on without job names and plots: %s", error)
                self._no_records = f"the job records could not be read: {error}"
        return [JobPage(*one, jobs.get(one.run)) for one in flagged]

    def explained(self, page: JobPage) -> JobPage:
        if self._explainer is None:
            return without_plots(page, self._no_plots)
        if page.job is None or not page.job.finished:
            return without_plots(page, self._no_records or "this run is not in the job records")
        try:
            explanation = self._explainer.explain(page.job, find_neighbours([page.job], self._records))
        except (AadError, OSError) as error:
            log.warning("job %s gets no plots: %s", page.job.job_id, error)
            self._failures += isinstance(error, UnavailableError)
            if self._failures == _FAILURES_IN_A_ROW:
                log.warning("going on without plots")
                self._explainer, self._no_plots = None, f"the telemetry of other jobs could not be read: {error}"
            return without_plots(page, f"its telemetry could not be read: {error}")
        self._failures = 0
        notes = filter(None, [difference(page.record, explanation.verdict), *explanation.notes])
        page = replace(page, explanation=explanation, notes=tuple(notes))
        return page if explanation.sketches else without_plots(page, explanation.verdict.detail)


def without_plots(page: JobPage, why: str) -> JobPage:
    return replace(page, notes=(*page.notes, f"There are no plots, because {why}."))


def explainer_of(site: Site) -> Explainer:
    # A page takes its sick nodes from the verdict.
    scorer = site.scorer(diagnose=False)
    scorer.check_pairs()
    scorer.check_detectors()
    return Explainer(scorer)


def stored_job_pages(site: Site, *, by_flags: bool) -> JobPages:
    """Verdicts can be reviewed while the telemetry is away, but a wrong source or model `by_flags` is refused."""
    try:
        explainer = explainer_of(site)
    except AadError as error:
        if isinstance(error, InputError) and by_flags:
            raise
        log.warning("going on without plots: %s", error)
        return JobPages(site.job_records(()), None, f"the report could not read telemetry: {error}")
    return JobPages(site.job_records(), explainer)
