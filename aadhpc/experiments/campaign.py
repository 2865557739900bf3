"""Running a plan: keep a few jobs in the queue, and label each one that ends well."""

import logging
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from aadhpc.core.errors import UnavailableError
from aadhpc.core.files import beside
from aadhpc.core.job import Job
from aadhpc.experiments.cluster import CLOCK_SLACK, Cluster, RefusedError, batch_script, gpu_flags, sbatch_flags
from aadhpc.experiments.ledger import Entry, Ledger
from aadhpc.experiments.plan import SHORTEST_SHARE, PlannedJob
from aadhpc.experiments.programs import Program
from aadhpc.slurm.comments import is_placeholder

log = logging.getLogger(__name__)

MOST_FAILURES_IN_A_ROW = 5
MOST_UNANSWERED_POLLS = 20
_LOST_AFTER_SECONDS = 900


@dataclass
class Campaign:
    """`flags` go to every sbatch, ahead of each program's own."""

    cluster: Cluster
    ledger: Ledger
    programs: Mapping[str, Program]
    flags: Sequence[str]
    at_once: int
    poll_seconds: float
    refusals: dict[int, str] = field(default_factory=dict, init=False)
    _failures_in_a_row: int = field(default=0, init=False)

    def run(self, plan: Sequence[PlannedJob], report: Callable[[int], None] = lambda ended: None) -> None:
        """Returns when no job of the campaign is left in the queue. `report` is told how many have ended."""
        beside(self.ledger.labels, "logs").mkdir(exist_ok=True)
        self.ledger.write_labels()
        unanswered = 0
        while True:
            try:
                self._find_unconfirmed()
                self._collect()
                self._fill_queue(plan)
                unanswered = 0
                if not self.ledger.in_queue():
                    return
            except UnavailableError as error:
                if (unanswered := unanswered + 1) >= MOST_UNANSWERED_POLLS:
                    raise UnavailableError(f"{error}; the same command resumes the campaign") from error
                log.warning("%s; trying again", error)
            report(sum(entry.ended for entry in self.ledger.entries.values()))
            time.sleep(self.poll_seconds)

    def _fill_queue(self, plan: Sequence[PlannedJob]) -> None:
        due = deque(job for job in plan if job.number not in self.ledger.entries and job.number not in self.refusals)
        while due and len(self.ledger.in_queue()) < self.at_once and self._failures_in_a_row < MOST_FAILURES_IN_A_ROW:
            self._submit(due.popleft())

    def _submit(self, job: PlannedJob) -> None:
        name, logs = self.ledger.job_name(job), beside(self.ledger.labels, "logs").resolve()
        own = [*self.flags, *self.programs[job.program].sbatch]
        flags = [f"--output={str(logs).replace('%', '%%')}/%j.out", *own, *gpu_flags(self.programs[job.program], own)]
        flags += [*sbatch_flags(job), f"--job-name={name}"]
        entry = self.ledger.entries[job.number] = Entry(job, time.time())
        self.ledger.save()
        try:
            entry.job_id = self.cluster.submit(flags, batch_script(job, self.programs))
        except RefusedError as error:
            # A busy controller can take a job although sbatch has given up on its answer.
            entry.job_id = self.cluster.queued_as(name)
            if entry.job_id is None:
                del self.ledger.entries[job.number]
                self.refusals[job.number] = str(error)
                log.warning("Slurm refused a run of %s: %s", job.program, error)
                self._count_failure()
        self.ledger.save()

    def _find_unconfirmed(self) -> None:
        """A job whose sbatch was cut short is adopted if Slurm has it, and else is due again."""
        for entry in self.ledger.in_queue():
            if entry.job_id is None:
                entry.job_id = self.cluster.known_as(self.ledger.job_name(entry.job), entry.submitted)
                if entry.job_id is None:
                    del self.ledger.entries[entry.job.number]
                self.ledger.save()

    def _collect(self) -> None:
        waiting = {entry.job_id: entry for entry in self.ledger.in_queue() if entry.job_id}
        runs = self.cluster.runs_of(list(waiting)) if waiting else []
        for job_id, entry in waiting.items():
            if own := [run for run in runs if _is_run_of(entry, run)]:
                if all(run.finished for run in own):
                    self._end(entry, _problem_with(entry.job, own))
            elif self._is_lost(entry):
                self._end(entry, f"is neither in the queue nor in accounting; see `sacct -j {job_id}`")

    def _is_lost(self, entry: Entry) -> bool:
        overdue = time.time() - entry.submitted > entry.job.limit_minutes * 60 + _LOST_AFTER_SECONDS
        return overdue and self.cluster.queued_as(self.ledger.job_name(entry.job)) is None

    def _end(self, entry: Entry, problem: str | None) -> None:
        entry.ended, entry.problem = True, problem
        self.ledger.save()
        if problem:
            log.warning("job %s (%s) gets no label: it %s", entry.job_id, entry.job.program, problem)
            self._count_failure()
        else:
            self.ledger.write_labels()
            log.info("job %s (%s) is labelled %s", entry.job_id, entry.job.program, entry.job.label)
            if self._failures_in_a_row < MOST_FAILURES_IN_A_ROW:
                self._failures_in_a_row = 0

    def _count_failure(self) -> None:
        self._failures_in_a_row += 1
        if self._failures_in_a_row == MOST_FAILURES_IN_A_ROW:
            log.warning("%d jobs in a row failed, so no more are submitted", MOST_FAILURES_IN_A_ROW)


def _is_run_of(entry: Entry, run: Job) -> bool:
    # Where job ids have wrapped, accounting also has older jobs with the same id.
    recent = run.submit is None or run.submit > entry.submitted - CLOCK_SLACK
    return run.job_id == entry.job_id and recent and not is_placeholder(run)


def _problem_with(job: PlannedJob, runs: Sequence[Job]) -> str | None:
    if len(runs) > 1:
        return "was requeued"
    if runs[0].state != "COMPLETED":
        return f"ended as {runs[0].state}"
    start, end = runs[0].span or (0, 0)
    return f"ended after {end - start:.0f} of {job.seconds} s" if end - start < job.seconds * SHORTEST_SHARE else None
