"""A second model beside the first. Where one finds a job suspect and the other normal, neither is believed."""

from dataclasses import replace

from aadhpc.core.errors import InputError
from aadhpc.core.verdict import Opinion, Verdict
from aadhpc.scoring.model import Model
from aadhpc.telemetry.source import Source


def with_opinion(first: Verdict, second: Verdict) -> Verdict:
    """The score, the node and the window stay the first model's."""
    verdict = replace(first, second_opinion=Opinion(second.model, second.verdict, second.score, second.reason))
    if {first.verdict, second.verdict} != {"normal", "suspect"}:
        return verdict
    said = [f"model {one.model} finds it {one.verdict} ({one.score:.2f})" for one in (first, second)]
    return replace(verdict, verdict="unsure", reason="disagreement").remarking(", but ".join(said))


def check_pair(first: Model, second: Model, source: Source) -> None:
    """The two are told of the same neighbours, which only a model of whole nodes needs."""
    if len({all(map(source.is_per_job, model.settings.series.metrics)) for model in (first, second)}) > 1:
        raise InputError(
            f"of models {first.id} and {second.id}, one reads a job's own metrics and the other its nodes'; "
            "train both on one dataset"
        )
