"""What a flagged job's page says beyond its stored verdict. Whatever cannot be had is said, and stops nothing."""

import hashlib
import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from aadhpc.core.errors import AadError, InputError, UnavailableError
from aadhpc.core.job import Job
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
class Case:
    run: str
    scored_at: float
    record: dict[str, Any]
    job: Job | None
    explanation: Explanation | None = None
    notes: tuple[str, ...] = ()

    @property
    def file_name(self) -> str:
        """The same in every report, so that a link in a ticket goes on working."""
        digest = hashlib.sha256(self.run.encode()).hexdigest()[:12]
        return f"job-{re.sub(r'[^0-9A-Za-z_]', '-', self.record['job_id'][:24])}-{digest}.html"


class Cases:
    """Without an `explainer`, `no_plots` says why there is none."""

    def __init__(self, records: JobSource, explainer: Explainer | None, no_plots: str = "") -> None:
        self._records, self._explainer, self._no_plots = records, explainer, no_plots
        self._no_records = ""
        self._failures = 0

    def look_up(self, flagged: Sequence[Flagged]) -> list[Case]:
        jobs = {}
        if not self._no_records:
            try:
                jobs = {
                    job.key: job for job in self._records.runs_of(sorted({one.record["raw_id"] for one in flagged}))
                }
            except AadError as error:
                log.warning("going on without job names and plots: %s", error)
                self._no_records = f"the job records could not be read: {error}"
        return [Case(*one, jobs.get(one.run)) for one in flagged]

    def explained(self, case: Case) -> Case:
        if self._explainer is None:
            return without_plots(case, self._no_plots)
        if case.job is None or not case.job.finished:
            return without_plots(case, self._no_records or "this run is not in the job records")
        try:
            explanation = self._explainer.explain(case.job, find_neighbours([case.job], self._records))
        except (AadError, OSError) as error:
            log.warning("job %s gets no plots: %s", case.job.job_id, error)
            self._failures += isinstance(error, UnavailableError)
            if self._failures == _FAILURES_IN_A_ROW:
                log.warning("going on without plots")
                self._explainer, self._no_plots = None, f"the telemetry of other jobs could not be read: {error}"
            return without_plots(case, f"its telemetry could not be read: {error}")
        self._failures = 0
        notes = filter(None, [difference(case.record, explanation.verdict), *explanation.notes])
        case = replace(case, explanation=explanation, notes=tuple(notes))
        return case if explanation.sketches else without_plots(case, explanation.verdict.detail)


def without_plots(case: Case, why: str) -> Case:
    return replace(case, notes=(*case.notes, f"There are no plots, because {why}."))


def explainer_of(site: Site) -> Explainer:
    # A page takes its sick nodes from the verdict.
    scorer = site.scorer(diagnose=False)
    scorer.check_pairs()
    scorer.check_detectors()
    return Explainer(scorer)


def stored_cases(site: Site, *, by_flags: bool) -> Cases:
    """Verdicts can be reviewed while the telemetry is away, but a wrong source or model `by_flags` is refused."""
    try:
        explainer = explainer_of(site)
    except AadError as error:
        if isinstance(error, InputError) and by_flags:
            raise
        log.warning("going on without plots: %s", error)
        return Cases(site.job_records(()), None, f"the report could not read telemetry: {error}")
    return Cases(site.job_records(), explainer)
