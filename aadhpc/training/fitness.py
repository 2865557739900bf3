"""Whether a detector is fit to go live: by its own test, and beside the model that it would replace."""

import math
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from aadhpc.core.verdict import Outcome
from aadhpc.scoring.model import DETECTOR_LABELS, Model

# What a verdict is worth on a job with each label. A false alarm takes a person's time, and most jobs are normal.
_WORTH = {
    "abuse": {"suspect": 1, "unsure": 0.5, "unscored": 0.5, "normal": 0},
    "normal": {"normal": 0, "unsure": -0.25, "unscored": -0.25, "suspect": -3},
}
_CLEAR_LOSS = 0.1
_UNLIKELY = 0.05
_AUC_OF_CHANCE, _WEAK_RECALL = 0.5, 0.5


class Rescored(NamedTuple):
    """A job's verdicts from the live model and from a new one. `is_judged` if a person gave its label."""

    label: str
    old: Outcome
    new: Outcome
    is_judged: bool = False

    @property
    def gain(self) -> float:
        return _WORTH[self.label][self.new] - _WORTH[self.label][self.old]


def fault_in_test(model: Model) -> str | None:
    """A model that goes by shape is not meant to accuse, so its recall is no fault."""
    test = model.training.get("test") or {}
    recall, alarms = test.get("recall"), test.get("false_alarm_rate") or 0
    if not model.settings.is_detector or model.settings.by_shape or recall is None or recall > alarms:
        return None
    if not recall:
        return f"it caught none of the abuse in its test; {_remedy(model)}"
    lowest_auc, _ = (model.training.get("test_intervals") or {}).get("auc", (0, 1))
    if lowest_auc > _AUC_OF_CHANCE:
        return None
    return f"it is no better than chance, as it flagged {recall:.0%} of the abuse and {alarms:.0%} of normal jobs"


def caution(model: Model) -> str | None:
    """What a person should know of a model, even if it may go live."""
    if fault := fault_in_test(model):
        return f"model {model.id} is not fit to go live: {fault}"
    recall = (model.training.get("test") or {}).get("recall")
    if not model.training.get("calibration") or recall is None or recall >= _WEAK_RECALL:
        return None
    unseen = ", which was on programs that had been left out" * bool(model.training.get("tested_on_trials"))
    return f"model {model.id} caught only {recall:.0%} of the abuse in its test{unseen}"


def _remedy(model: Model) -> str:
    calibration, validation = (model.training.get(key) or {} for key in ("calibration", "validation"))
    if validation.get("recall") and model.training.get("tested_on_trials"):
        return (
            f"that test was on programs that had been left out, and it catches {validation['recall']:.0%} of the "
            "runs of those that it knows, so run more kinds of decoy"
        )
    if not calibration:
        return f"its threshold of {model.settings.threshold:g} was not set for any budget"
    needed, cases = calibration.get("for_half") or 0, calibration.get("cases_a_day")
    if cases and needed > cases:
        return f"catching half would open {needed:g} cases a day, and the budget is {cases:g}"
    if needed and not cases:
        return f"catching half would bring {needed:.0%} false alarms, so look for abuse among the normal jobs"
    return "run more decoys, or use metrics that tell them from other work, such as the probe's"


def fault_beside(jobs: Sequence[Rescored]) -> str | None:
    """How the new model is clearly worse: by a good margin over both labels, and on too many jobs for chance."""
    caught = [job for job in jobs if job.is_judged and job.label == "abuse" and job.old == "suspect"]
    if (lost := sum(job.new != "suspect" for job in caught)) > max(len(caught) / 2, 1):
        return f"it misses {lost} of the {len(caught)} jobs of confirmed abuse that the live model catches"
    by_label = {label: own for label in DETECTOR_LABELS if (own := [job for job in jobs if job.label == label])}
    if sum(fmean(job.gain for job in own) for own in by_label.values()) > -_CLEAR_LOSS:
        return None
    return "; ".join(_in_words(label, own) for label, own in by_label.items() if _is_beyond_chance(own)) or None


def fault_by_cards(new: Model, live: Model) -> str | None:
    """For when no job can be scored again. Only two tests of the same kind can be compared."""
    old, own = (model.training.get("test_intervals") or {} for model in (live, new))
    is_alike = all(model.training.get("calibration") for model in (live, new))
    if not is_alike or live.training["split_by"] != new.training["split_by"] or "recall" not in old.keys() & own:
        return None
    if own["recall"][1] < old["recall"][0] and own["false_alarm_rate"][1] >= old["false_alarm_rate"][0]:
        recall, before = (model.training["test"]["recall"] for model in (new, live))
        return f"it caught {recall:.0%} of the abuse in its test, and the live model caught {before:.0%} in its own"
    return None


def _is_beyond_chance(jobs: Sequence[Rescored]) -> bool:
    """The sign test, with each change counted at its worth."""
    spread = math.sqrt(sum(job.gain**2 for job in jobs))
    return bool(spread) and math.erfc(-sum(job.gain for job in jobs) / spread / math.sqrt(2)) / 2 < _UNLIKELY


def _in_words(label: str, jobs: Sequence[Rescored]) -> str:
    def counts(outcome: str) -> tuple[int, int]:
        return sum(job.new == outcome for job in jobs), sum(job.old == outcome for job in jobs)

    new, old = counts("suspect")
    outcome = "suspect" if (new < old if label == "abuse" else new > old) else "normal"
    new, old = counts(outcome)
    kind = "abusive" if label == "abuse" else "ordinary"
    return f"of {len(jobs)} {kind} jobs it calls {new} {outcome}, and the live model {old}"
