"""Quality figures. A figure that the data cannot give, such as recall without positives, is None."""

from collections.abc import Sequence

import numpy as np

Figures = dict[str, float | int | None]


def detector_figures(is_abuse: Sequence[bool], verdicts: Sequence[str], scores: Sequence[float | None]) -> Figures:
    """Only `suspect` is a positive. Unsure and unscored jobs stay in every denominator."""
    truth, flagged = np.array(is_abuse, bool), np.array(verdicts, str) == "suspect"
    caught, false_alarms, abusive = (
        int((truth & flagged).sum()),
        int((~truth & flagged).sum()),
        int(truth.sum()),
    )
    return {
        "n": len(truth),
        "accuracy": _ratio(int((truth == flagged).sum()), len(truth)),
        "precision": _ratio(caught, caught + false_alarms),
        "recall": _ratio(caught, abusive),
        "f1": _ratio(2 * caught, caught + false_alarms + abusive),
        "auc": auc(is_abuse, [-1 if score is None else score for score in scores]),
        "false_alarm_rate": _ratio(false_alarms, len(truth) - abusive),
        "coverage": _ratio(sum(verdict != "unscored" for verdict in verdicts), len(truth)),
        "unsure_rate": _ratio(list(verdicts).count("unsure"), len(truth)),
    }


def auc(is_positive: Sequence[bool], scores: Sequence[float]) -> float | None:
    """The chance that a positive outscores a negative, with ties counting half."""
    truth, values = np.array(is_positive, bool), np.array(scores, float)
    negatives = np.sort(values[~truth])
    beaten = negatives.searchsorted(values[truth], "left") + negatives.searchsorted(values[truth], "right")
    return _ratio(int(beaten.sum()), 2 * len(negatives) * int(truth.sum()))


def _ratio(part: int, whole: int) -> float | None:
    return round(part / whole, 4) if whole else None
