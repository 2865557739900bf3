"""A second model beside the first. Where one finds a job suspect and the other normal, neither is believed."""

from dataclasses import dataclass, replace

from aadhpc.core.errors import InputError
from aadhpc.core.verdict import Finding, Opinion, Verdict
from aadhpc.scoring.neighbours import Neighbours
from aadhpc.scoring.pair import Pair


@dataclass
class SecondOpinion:
    """An examiner of the jobs that `first` has scored. Their score, node and window stay its own."""

    first: Pair
    second: Pair
    failure = "there is no second opinion"

    def check(self) -> None:
        self.second.check()
        if self.first.is_per_job != self.second.is_per_job:
            raise InputError(
                f"of models {self.first.model.id} and {self.second.model.id}, one reads a job's own metrics and the "
                "other its nodes'; train both on one dataset"
            )

    def examine(self, verdict: Verdict, pair: Pair, neighbours: Neighbours) -> Verdict:
        if pair is not self.first or verdict.score is None:
            return verdict
        self.check()
        return with_opinion(verdict, self.second.score(verdict.job, neighbours))


def with_opinion(first: Verdict, second: Verdict) -> Verdict:
    verdict = replace(first, second_opinion=Opinion(second.model, second.verdict, second.score, second.reason))
    views = [(one, (one.host or one).verdict) for one in (first, second)]
    if {outcome for _, outcome in views} != {"normal", "suspect"}:
        return verdict
    what = "its host" if first.host else "it"
    said = ", but ".join(f"model {one.model} finds {what} {outcome} ({one.score:.2f})" for one, outcome in views)
    return verdict.with_findings(Finding("second-opinion", said)).remarking(said)
