"""The one way from a job to its verdict: exemptions, the sources with their models, and the examiners."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Protocol

from aadhpc.core.config import ExemptConfig
from aadhpc.core.errors import UnavailableError, first_line, if_unexpected
from aadhpc.core.job import Job
from aadhpc.core.verdict import Verdict, conclude
from aadhpc.jobs.outside import OutsideWork
from aadhpc.scoring.judging import reads_gpus, verdict_without_telemetry
from aadhpc.scoring.live_model import check_detector
from aadhpc.scoring.neighbours import NO_NEIGHBOURS, Neighbours, find_neighbours
from aadhpc.scoring.observer import NO_OBSERVER, Observer
from aadhpc.scoring.pair import Pair
from aadhpc.scoring.subjects import RuleFinder, accused
from aadhpc.slurm.accounting import JobSource
from aadhpc.telemetry.absence import why_no_samples

# The reasons for which the next pair is asked, those that tell most about the job first.
_UNDECIDED = ("mismatch", "partial-data", "too-coarse", "too-short", "no-data")

log = logging.getLogger(__name__)


class NotArrivedError(Exception):
    """The job's telemetry may still be on its way."""


class Decision(NamedTuple):
    """A verdict that no examiner has seen, and the pair that gave it."""

    verdict: Verdict
    pair: Pair

    @property
    def is_final(self) -> bool:
        return self.verdict.reason not in _UNDECIDED


class Examiner(Protocol):
    """Adds evidence beside the score. `failure` is how a verdict's detail says that the evidence is lacking."""

    failure: str

    def check(self) -> None:
        """Raise what is wrong with its settings."""

    def examine(self, verdict: Verdict, pair: Pair, neighbours: Neighbours) -> Verdict:
        """The verdict with its findings added. What they mean for the outcome is left to `conclude`.

        `pair` gave the verdict, which may have no score. UnavailableError has the job tried again.
        """


@dataclass(frozen=True)
class Scorer:
    """`pairs` are in order, the best-informed first. An error in one is raised, and never passes a job to the next."""

    pairs: Sequence[Pair]
    examiners: Sequence[Examiner] = ()
    exempt: ExemptConfig = field(default_factory=ExemptConfig)
    rule_for: RuleFinder = lambda *_: None

    def check(self) -> None:
        """Raise now what would otherwise fail on the first job, or leave every verdict without its findings."""
        self.check_pairs()
        for examiner in self.examiners:
            examiner.check()

    def check_pairs(self) -> None:
        for pair in self.pairs:
            pair.check()

    def check_detectors(self) -> None:
        for pair in self.pairs:
            check_detector(pair.model)

    def verdicts(self, jobs: Sequence[Job], records: JobSource) -> Iterator[Verdict]:
        """`records` tell which other jobs were on their nodes."""
        neighbours = find_neighbours(jobs, records)
        return (self.score(job, neighbours) for job in jobs)

    def score(self, job: Job, neighbours: Neighbours = NO_NEIGHBOURS, *, patient: bool = False) -> Verdict:
        return self.examine(self.decide(job, neighbours, patient=patient), neighbours)

    def decide(
        self,
        job: Job,
        neighbours: Neighbours,
        *,
        patient: bool = False,
        observer_of: Callable[[Pair], Observer] = lambda _: NO_OBSERVER,
    ) -> Decision:
        """If `patient`, a pair whose telemetry has not reached the job's end raises NotArrivedError."""
        if verdict := self.exemption(job):
            return Decision(verdict, self.pairs[0])
        tried = []
        for place, pair in enumerate(self.pairs, 1):
            if not (verdict := verdict_without_telemetry(job, pair.model)):
                if patient and not pair.has_arrived(job):
                    raise NotArrivedError
                verdict = pair.score(job, neighbours, observer_of(pair))
            tried.append(Decision(verdict, pair))
            # A host with nothing against it leaves the say to a model that sees the cards.
            has_clean_host = verdict.host and verdict.host.verdict == "normal"
            if has_clean_host and any(reads_gpus(later.model) for later in list(self.pairs)[place:]):
                continue
            if tried[-1].is_final or isinstance(job, OutsideWork):  # which only the probe sees
                break
        return best_of(tried)

    def examine(self, decision: Decision, neighbours: Neighbours) -> Verdict:
        """An examiner that fails costs no job its verdict: the verdict says what it lacks."""
        verdict, pair = decision
        for examiner in self.examiners if verdict.reason != "exempt" else ():
            try:
                verdict = examiner.examine(verdict, pair, neighbours)
            except UnavailableError:
                raise
            except Exception as error:
                remark = f"{examiner.failure}: {first_line(error)}"
                log.warning("job %s: %s", verdict.job.job_id, remark, exc_info=if_unexpected(error))
                verdict = verdict.remarking(remark)
        subject, rule = accused(verdict, self.rule_for)
        return conclude(replace(verdict, subject=subject), rule=rule)

    def why_no_data(self, verdict: Verdict) -> str:
        """It asks the source more questions, so it is for a person at a terminal, and not for the services."""
        pair = next((pair for pair in reversed(self.pairs) if pair.model.id == verdict.model), self.pairs[0])
        return why_no_samples(pair.source, pair.model.settings.series.metrics, [verdict.job])

    def needs_telemetry(self, job: Job) -> bool:
        return not (self.exemption(job) or all(verdict_without_telemetry(job, pair.model) for pair in self.pairs))

    def exemption(self, job: Job) -> Verdict | None:
        """The verdict of a job that the site has chosen not to score. No model has a part in it."""
        # Slurm keeps the names of accounts and QOSs in lower case, however they were typed.
        rules = (
            ("user", job.user, map(str, self.exempt.users)),
            ("account", job.account.lower(), (str(name).lower() for name in self.exempt.accounts)),
            ("partition", job.partition, map(str, self.exempt.partitions)),
            ("QOS", job.qos.lower(), (str(name).lower() for name in self.exempt.qos)),
        )
        for what, own, exempt in rules:
            if own and own in exempt:
                return Verdict(job, "unscored", model="", reason="exempt", detail=f"the {what} {own} is exempt")
        return None


def best_of(tried: Sequence[Decision]) -> Decision:
    """The last that is final, or else the one that tells most. Its detail says why each other did not decide."""
    finals = [one for one in tried if one.is_final]
    best = finals[-1] if finals else min(tried, key=lambda one: _UNDECIDED.index(one.verdict.reason))
    verdict = best.verdict
    for other, pair in (one for one in tried if one is not best):
        why = "had no data for it" if other.reason == "no-data" else f"could not decide ({other.detail})"
        verdict = verdict.remarking(f"{pair.source.location} {why}")
    return Decision(verdict, best.pair)
