"""What the verdict store says to training: the jobs that people judged, and those that cannot pass as normal."""

import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal, Self

from aadhpc.core.config import VerdictsConfig
from aadhpc.core.errors import listing
from aadhpc.core.job import Job
from aadhpc.slurm.accounting import JobSource
from aadhpc.store.cases import Cases
from aadhpc.store.search import Search
from aadhpc.store.verdicts import Stored, VerdictStore
from aadhpc.training.labels import Label, Labelled, Record, Run, label_runs, run_of_job, run_of_record, with_judgements

Doubt = Literal["suspect", "beside-case", "allowed"]

_KEPT = ("job_id", "raw_id", "start", "label")
_WHY = {
    "suspect": "job %s is suspect, so it is left out until its case is closed",
    "beside-case": "job %s is unsure, and its user has an open case, so it is left out until that is closed",
    "allowed": "job %s would be suspect but for an allow rule, so it is left out",
}

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Reviewed:
    """`judgements` are in the order of their making. `doubts` concern runs that nobody has judged."""

    judgements: Sequence[Record] = ()
    doubts: dict[Run, Doubt] = field(default_factory=dict)

    @classmethod
    def read(cls, config: VerdictsConfig, since: float | None = None) -> Self:
        """The doubts are those about runs that ended after `since`."""
        with VerdictStore.of(config, "read") as store:
            judged = {stored.run: {key: stored.record[key] for key in _KEPT} for stored in store.judged()}
            cases, doubts = Cases(store), dict[Run, Doubt]()
            case_of, users = cases.of_runs(judged), tuple({user for user, _ in cases.open_subjects() if user})

            def note(doubt: Doubt, found: Iterable[Stored]) -> None:
                doubts.update((run_of_record(one.record), doubt) for one in found if not one.record["reviewer"])

            note("suspect", store.find(Search(since, verdicts=("suspect",))))
            note("allowed", store.find(Search(since, reasons=("allowed",))))
            note("beside-case", store.find(Search(since, users=users, verdicts=("unsure",))) if users else ())
        return cls([record | {"case": case_of.get(run)} for run, record in judged.items()], doubts)

    def latest(self, most: int, most_a_case: int) -> Self:
        """With only the newest judgements."""
        sizes, kept = Counter[int](), list[Record]()
        for record in reversed(self.judgements):
            sizes[record["case"]] += 1
            if len(kept) < most and (not record["case"] or sizes[record["case"]] <= most_a_case):
                kept.append(record)
        return type(self)(kept[::-1], self.doubts)

    def labelled(self, of_file: dict[str, Label], records: JobSource) -> Labelled:
        """The runs that a file or a person has labelled."""
        wanted = list(dict.fromkeys([*of_file, *(record["raw_id"] for record in self.judgements)]))
        jobs = records.runs_of(wanted) if wanted else []
        return with_judgements(label_runs(of_file, jobs), jobs, self.judgements)

    def doubt(self, job: Job) -> Doubt | None:
        return self.doubts.get(run_of_job(job))

    def beyond_doubt(self, jobs: Sequence[Job]) -> list[Job]:
        """It says which of the jobs are not."""
        for doubt, why in _WHY.items():
            if left_out := [job.job_id for job in jobs if self.doubt(job) == doubt]:
                log.warning(why, listing(left_out))
        return [job for job in jobs if not self.doubt(job)]
